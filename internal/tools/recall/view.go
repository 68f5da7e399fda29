package recall

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// view is the index as one run may see it. Every query of it goes through visible.
type view struct {
	tx       *store.Tx
	postgres bool
	tag      string

	everyone bool   // all people's turns
	person   string // else this person's
	current  string // and all of this session,
	question int64  // up to the message that is being answered
	only     string // if set, nothing outside this session
}

const visible = `e.profile_id = $1 AND ($2 OR e.person = $3 AND $3 <> '' OR e.session_id = $4)
	AND (e.session_id <> $4 OR e.seq < $5) AND ($6 = '' OR e.session_id = $6)
	AND NOT EXISTS (SELECT 1 FROM undone_turns u WHERE u.profile_id = $1 AND u.session_id = e.session_id AND u.undo_seq > e.seq AND u.first_seq <= e.seq)`

func (v *view) args(more ...any) store.Args {
	return append(store.Args{v.everyone, v.person, v.current, v.question, v.only}, more...)
}

// place is where an event is.
type place struct {
	session string
	seq     int64
}

type match struct {
	place
	at      time.Time
	partial bool
}

// maxPerTerm is how many of a term's latest matches count, when no event has all the terms.
const maxPerTerm = 500

// find returns the best matches first: those with every word, then those with every word's beginning,
// each from the latest back, and failing both those with the rarest ones. The databases' own ranks are
// no use: they differ, and SQLite's draws on all profiles' texts. An event may come twice.
func (v *view) find(wanted []string, limit int) ([]match, error) {
	found, err := v.matching(wanted, false, limit)
	if err == nil && len(found) < limit && slices.ContainsFunc(wanted, standsForLonger) {
		var longer []match
		longer, err = v.matching(wanted, true, limit)
		found = append(found, longer...)
	}
	// In the current session, a match may be just an earlier form of the question.
	if err != nil || len(wanted) == 1 || slices.ContainsFunc(found, func(m match) bool { return m.session != v.current }) {
		return found, err
	}
	partial, err := v.matchingSome(wanted, limit)
	return append(found, partial...), err
}

func (v *view) matchingSome(wanted []string, limit int) (found []match, err error) {
	type score struct {
		match
		terms  int
		rarity float64
	}
	scores := map[place]score{}
	for _, term := range wanted {
		some, err := v.matching([]string{term}, true, maxPerTerm)
		if err != nil {
			return nil, err
		}
		for _, m := range some {
			s := scores[m.place]
			scores[m.place] = score{m, s.terms + 1, s.rarity + math.Log(2*maxPerTerm/float64(len(some)))}
		}
	}
	ranked := slices.SortedFunc(maps.Values(scores), func(a, b score) int {
		return cmp.Or(cmp.Compare(b.rarity, a.rarity), b.at.Compare(a.at), cmp.Compare(b.seq, a.seq), cmp.Compare(a.session, b.session))
	})
	for _, s := range ranked[:min(limit, len(ranked))] {
		s.partial = s.terms < len(wanted)
		found = append(found, s.match)
	}
	return found, nil
}

// matching quotes terms safely, since they have no ASCII but letters and digits.
func (v *view) matching(wanted []string, beginnings bool, limit int) ([]match, error) {
	const columns, latest = `SELECT DISTINCT e.session_id, e.seq, e.created_at FROM `, ` ORDER BY e.created_at DESC, e.seq DESC, e.session_id LIMIT $8`
	// CROSS JOIN makes SQLite start from the terms.
	query, quote, star, and := columns+`search_terms CROSS JOIN search_entries e ON e.id = search_terms.rowid WHERE search_terms MATCH $7 AND `+visible+latest, `"`, "*", " AND "
	if v.postgres {
		query, quote, star, and = columns+`search_entries e WHERE e.terms @@ $7::tsquery AND `+visible+latest, "'", ":*", " & "
	}
	quoted := make([]string, len(wanted))
	for i, term := range wanted {
		quoted[i] = quote + v.tag + term + quote
		if beginnings && standsForLonger(term) {
			quoted[i] += star
		}
	}
	return store.Collect(v.tx, query, v.args(strings.Join(quoted, and), limit), func(m *match) []any { return []any{&m.session, &m.seq, &m.at} })
}

// said is a message or reply, with its chat.
type said struct {
	sessions.Event
	chat sessions.Ref
}

const selectSaid = `SELECT s.id, s.realm, s.name, v.seq, v.kind, v.created_at, v.detail, v.text FROM search_entries e
	JOIN events v ON v.profile_id = $1 AND v.session_id = e.session_id AND v.seq = e.seq
	JOIN sessions s ON s.profile_id = $1 AND s.id = e.session_id
	WHERE ` + visible + ` AND e.part = 0 AND e.session_id = $7 `

// around returns, in order, up to through events that end at a place, and up to after that follow it.
func (v *view) around(at place, through, after int) ([]said, error) {
	earlier, err := v.load(selectSaid+`AND e.seq <= $8 ORDER BY e.seq DESC LIMIT $9`, at, through)
	if err != nil {
		return nil, err
	}
	slices.Reverse(earlier)
	later, err := v.load(selectSaid+`AND e.seq > $8 ORDER BY e.seq LIMIT $9`, at, after)
	return append(earlier, later...), err
}

func (v *view) load(query string, at place, limit int) (all []said, err error) {
	err = v.tx.Each(query, v.args(at.session, at.seq, limit), func(row store.Row) (bool, error) {
		var s said
		var detail []byte
		if err := row.Scan(&s.chat.ID, &s.chat.Realm, &s.chat.Name, &s.Seq, &s.Kind, &s.At, &detail, &s.Text); err != nil {
			return false, err
		}
		err := json.Unmarshal(detail, &s.Detail)
		all = append(all, s)
		return true, err
	})
	return all, err
}
