package kanban

import (
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	maxTitle = 400 // characters, as are the next two
	maxText  = 32_000
	maxNote  = 4_000

	maxMembers       = 1000
	maxOpenTasks     = 10_000 // on a board
	maxOpenPerPerson = 100    // of anyone but owners
	maxFamily        = 200    // tasks made from one
	maxSteps         = 50     // of one plan
	maxParents       = 100
	maxPriority      = 1000
	maxSkills        = 20
	maxComments      = 200
	maxSubscriptions = 20
	maxRejections    = 5  // in a row, before a person must look
	maxRunsShown     = 50 // the latest
	maxNotices       = 100

	maxArtifacts          = 20 // of a task
	maxTaskArtifactBytes  = 50 << 20
	maxBoardArtifactBytes = 1 << 30

	firstBackOff = 2 * time.Second
	maxBackOff   = 5 * time.Minute
)

func backOff(failures int) time.Duration {
	return min(firstBackOff<<min(failures-1, 16), maxBackOff)
}

func invalid(code, format string, args ...any) error {
	return fault.New(fault.Invalid, code, format, args...)
}

func conflict(code, format string, args ...any) error {
	return fault.New(fault.Conflict, code, format, args...)
}

// text is a field that a caller has written.
type text struct {
	name     string
	value    *string // nil if it is not given
	limit    int
	required bool
}

// tidy checks texts, and trims and scrubs them in place. It may query, so it comes before the transaction.
func (s *shared) tidy(ctx context.Context, texts ...text) (err error) {
	for _, t := range texts {
		if t.value == nil {
			continue
		}
		value := strings.TrimSpace(store.CleanText(*t.value))
		if count := utf8.RuneCountInString(value); count > t.limit {
			return invalid("text_too_long", "the %s has %d characters and may have %d; shorten it, or attach the rest as a file", t.name, count, t.limit)
		}
		if value == "" && t.required {
			return invalid("text_missing", "the %s is empty; write one", t.name)
		}
		if value != "" && profiles.NameIn(ctx) != "" {
			if value, err = s.options.Scrub(ctx, value); err != nil {
				return err
			}
		}
		if t.limit == maxTitle {
			value = strings.Join(strings.Fields(value), " ")
		}
		*t.value = value
	}
	return nil
}

// excerpt scrubs and shortens a text that must not be refused, such as an error.
func (s *shared) excerpt(ctx context.Context, value string) (string, error) {
	value, err := s.options.Scrub(ctx, value)
	return excerpt.Chars(value, maxNote), err
}
