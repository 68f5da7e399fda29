package recall

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	catchUpTime = 10 * time.Second
	eventPage   = 200
	// partTerms bounds an entry, far below PostgreSQL's 1 MB for a tsvector, and roughly a commit,
	// for which every profile's writes wait on SQLite.
	partTerms = 4096
)

// tagOf is what each of a profile's terms starts with in the index, so that a search never reads
// another profile's matches. It is for speed alone: queries also check the profile's id.
func tagOf(scope *profiles.Scope) string { return ids.Digest(scope.ID())[:8] }

// backlog is a session with events that are not indexed.
type backlog struct {
	session string
	created time.Time // tells it from a deleted session of the same name, which has the same id
	seq     int64
	person  string
}

type entry struct {
	seq    int64
	part   int
	person string
	at     time.Time
	terms  []string
}

var errSessionGone = errors.New("the session was deleted")

// catchUp indexes what is new in one session, or with "" in all from the latest back.
// It reports false if its time ran out first.
func (s *Search) catchUp(ctx context.Context, tag, only string) (complete bool, err error) {
	deadline := time.Now().Add(s.catchUpTime)
	turn, err := s.indexing.Get(ctx)
	if err != nil {
		return false, err
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	behind, err := store.Collect(s.db.Read(ctx), `SELECT s.id, s.created_at, coalesce(p.seq, 0), coalesce(p.person, '')
		FROM sessions s LEFT JOIN search_progress p ON p.profile_id = $1 AND p.session_id = s.id
		WHERE s.profile_id = $1 AND ($2 = '' OR s.id = $2) AND s.last_seq > coalesce(p.seq, 0)
		AND s.realm <> 'run:completion' ORDER BY s.updated_at DESC`, store.Args{only},
		func(b *backlog) []any { return []any{&b.session, &b.created, &b.seq, &b.person} })
	for err == nil && len(behind) > 0 {
		var more bool
		if more, err = s.indexPage(ctx, tag, &behind[0]); errors.Is(err, errSessionGone) {
			err = nil
		}
		if !more {
			behind = behind[1:]
		}
		if time.Now().After(deadline) {
			break
		}
	}
	return len(behind) == 0, err
}

// indexPage reads and splits outside any transaction. Writing an entry twice is harmless, so it can be cut short anywhere.
func (s *Search) indexPage(ctx context.Context, tag string, b *backlog) (more bool, err error) {
	events, more, err := sessions.After(s.db.Read(ctx), b.session, b.seq, eventPage)
	if err != nil {
		return false, err
	}
	var batch []entry
	size := 0
	for _, event := range events {
		if event.Kind == sessions.Message {
			b.person = event.Person
		}
		for part, some := range partsOf(event) {
			if size += len(some); size > partTerms {
				if err := s.save(ctx, tag, b, batch); err != nil {
					return false, err
				}
				batch, size = nil, len(some)
			}
			batch = append(batch, entry{seq: event.Seq, part: part, person: b.person, at: event.At, terms: some})
		}
		b.seq = event.Seq
	}
	return more, s.save(ctx, tag, b, batch)
}

// partsOf gives each message and reply at least one part, since entries also say who may read it.
func partsOf(event sessions.Event) [][]string {
	if event.Kind != sessions.Message && event.Kind != sessions.Steer && event.Kind != sessions.Reply {
		return nil
	}
	var distinct []string
	seen := map[string]bool{}
	for _, term := range terms(textOf(event)) {
		if !seen[term] {
			seen[term], distinct = true, append(distinct, term)
		}
	}
	if distinct == nil {
		return [][]string{nil}
	}
	return slices.Collect(slices.Chunk(distinct, partTerms))
}

// textOf is all that the people in the chat saw of an event.
func textOf(event sessions.Event) string {
	text := event.Text
	if event.Earlier != "" {
		text = event.Earlier + "\n\n" + text
	}
	for _, file := range event.Files {
		text += "\n[file: " + file.Name + "]"
	}
	return text
}

func (s *Search) save(ctx context.Context, tag string, b *backlog, batch []entry) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.db.Write(ctx, func(tx *store.Tx) error {
		var id string
		err := tx.Get(tx.Locking(`SELECT id FROM sessions WHERE profile_id = $1 AND id = $2 AND created_at = $3`), store.Args{b.session, b.created}, &id)
		if errors.Is(err, store.ErrNoRows) {
			return errSessionGone
		} else if err != nil {
			return err
		}
		for _, e := range batch {
			if _, err := tx.Exec(`INSERT INTO search_entries (profile_id, session_id, seq, part, person, created_at, terms)
				VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING`, b.session, e.seq, e.part, e.person, e.at, tag+strings.Join(e.terms, " "+tag)); err != nil {
				return err
			}
		}
		_, err = tx.Exec(`INSERT INTO search_progress (profile_id, session_id, seq, person) VALUES ($1, $2, $3, $4)
			ON CONFLICT (profile_id, session_id) DO UPDATE SET seq = $3, person = $4`, b.session, b.seq, b.person)
		return err
	})
}
