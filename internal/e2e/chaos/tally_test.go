package chaos_test

import (
	"maps"
	"slices"
	"sync"
	"testing"
	"time"
)

// The counts that a test judges.
const (
	messages = "messages"
	givenUp  = "turns and job runs that died three times"
)

// tally is what a run reports.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
	times  map[string][]time.Duration
}

func newTally() *tally { return &tally{counts: map[string]int{}, times: map[string][]time.Duration{}} }

func (y *tally) count(what string, n int) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.counts[what] += n
}

func (y *tally) counted(what string) int {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.counts[what]
}

func (y *tally) timed(what string, since time.Time) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.times[what] = append(y.times[what], time.Since(since).Round(10*time.Millisecond))
}

func (y *tally) report(t *testing.T) {
	y.mu.Lock()
	defer y.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(y.counts)) {
		t.Logf("%6d %s", y.counts[what], what)
	}
	for _, what := range slices.Sorted(maps.Keys(y.times)) {
		t.Logf("%s: %v", what, slices.Sorted(slices.Values(y.times[what])))
	}
}
