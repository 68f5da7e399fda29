package recall

import (
	"context"
	"strings"

	"bulkhead/profiles"
)

const (
	excerptBytes   = 120
	excerptMatches = 200
)

// Excerpt is a session's best match for a query.
type Excerpt struct {
	Session string
	Seq     int64
	Text    string
}

// Excerpts searches what the scope's person may read, for up to limit sessions with all of a query's words.
// It is not complete if some sessions are still to be indexed.
func (s *Search) Excerpts(ctx context.Context, query string, limit int) (found []Excerpt, complete bool, err error) {
	scope, err := profiles.From(ctx)
	wanted, _ := queryTerms(query)
	if err != nil || len(wanted) == 0 {
		return nil, true, err
	}
	v, err := s.viewFor(ctx, scope, "", "")
	if err != nil {
		return nil, false, err
	}
	if complete, err = s.catchUp(ctx, v.tag, ""); err != nil {
		return nil, false, err
	}
	matches, err := v.matching(wanted, true, excerptMatches)
	seen := map[string]bool{}
	for _, m := range matches {
		if seen[m.session] || len(found) == limit {
			continue
		}
		seen[m.session] = true
		near, err := v.around(m.place, 1, 0)
		if err != nil {
			return nil, false, err
		}
		for _, said := range near { // none if it was deleted just now
			found = append(found, Excerpt{m.session, m.seq, strings.Join(strings.Fields(snippet(textOf(said.Event), wanted, excerptBytes)), " ")})
		}
	}
	return found, complete, err
}
