// Package usage counts what each profile spends on models, and holds it to its budget.
package usage

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"bulkhead/internal/audit"
	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Exceeded is the code of a fault, and of a failed turn, that a cap has caused.
const Exceeded = "budget_exceeded"

// Options are a ledger's parts.
type Options struct {
	DB      *store.DB
	Audit   *audit.Log
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Ledger has every profile's usage.
type Ledger struct {
	options  Options
	now      func() time.Time
	courier  Courier
	accounts profiles.Local[*account]

	mu      sync.Mutex
	unsaved map[*account]struct{}
}

// New returns the ledger in a database.
func New(options Options) *Ledger {
	l := &Ledger{options: options, now: time.Now, unsaved: map[*account]struct{}{}}
	l.accounts.Build = func(ctx context.Context) (*account, error) { return &account{Ledger: l, ctx: ctx}, nil }
	l.accounts.Drop = (*account).close
	return l
}

// TakeOver counts at their estimates the calls that were in flight when the last holder of these profiles, by id, died.
// The context must have no scope.
func (l *Ledger) TakeOver(ctx context.Context, gained map[string]bool) error {
	err := l.options.DB.UpdateAmong(ctx, gained, `SELECT DISTINCT profile_id FROM usage WHERE held_calls > 0`,
		`UPDATE usage SET calls = calls + held_calls, input = input + held_input, output = output + held_output, cost = cost + held_cost,
		held_calls = 0, held_input = 0, held_output = 0, held_cost = 0 WHERE profile_id = $1 AND held_calls > 0`)
	if err != nil {
		return fmt.Errorf("count interrupted model calls: %w", err)
	}
	return nil
}

// account is one profile's part of the ledger.
type account struct {
	*Ledger
	ctx context.Context // the profile alone, for writes, which no cancellation interrupts

	saving sync.Mutex // taken before mu
	unsure *batch     // its write failed, or seemed to

	mu        sync.Mutex
	pending   map[entry]change // not yet in a batch
	saveIsDue bool
	totals    *totals // nil until a cap needs them
	inFlight  map[*Reservation]struct{}
	settled   chan struct{} // closed when a call ends; nil while nobody waits
	lessons   lessons
}
