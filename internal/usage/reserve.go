package usage

import (
	"cmp"
	"context"
	"time"

	"bulkhead/internal/llm"
	"bulkhead/profiles"
)

// recheckInterval is how soon a waiting call sees a raised cap or a new day.
const recheckInterval = time.Second

// Call is a model call that is about to be made.
type Call struct {
	Model profiles.Model
	Kind  string // the run's kind, or compaction or probe
	Input int    // tokens, estimated
	Base  int    // those of them that any call of its kind has: the prompt and the tools
}

func (c Call) subject() subject { return subject{cmp.Or(c.Model.Name, c.Model.Provider), c.Kind} }

// Reservation holds a call's estimate against the budget.
type Reservation struct {
	account *account
	call    Call
	entry   entry
	held    amount // as stored; zero if no cap applied
}

// Reserve returns a fault of the kind TooMany, with the code Exceeded, if the call would pass a cap
// of ctx's profile or person. If it fits only without the calls in flight, it waits for them.
func (l *Ledger) Reserve(ctx context.Context, call Call) (*Reservation, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return nil, err
	}
	for {
		limits, day, err := l.limitsOn(scope)
		if err != nil {
			return nil, err
		}
		r := &Reservation{account: a, call: call, entry: entry{day, call.subject().model, call.Kind, scope.Run().Person.ID}}
		if len(limits) == 0 {
			a.mu.Lock()
			r.begin()
			a.mu.Unlock()
			return r, nil
		}
		var passed []shortfall
		var settled <-chan struct{}
		if err := a.withTotals(ctx, day, func(t *totals) { passed, settled = r.admit(t, limits) }); err != nil {
			return nil, err
		}
		if len(passed) > 0 {
			return nil, a.refuse(ctx, scope, passed)
		}
		if settled == nil {
			if err := a.save(); err != nil {
				r.end(amount{})
				return nil, err
			}
			return r, nil
		}
		select {
		case <-settled:
		case <-time.After(recheckInterval):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// admit begins the call, unless it returns the caps that it would pass, or a signal to wait for.
func (r *Reservation) admit(t *totals, limits []limit) (passed []shortfall, settled <-chan struct{}) {
	a := r.account
	need, hold := a.lessons.estimate(t.day, r.call)
	var all, own amount
	for other := range a.inFlight {
		_, theirs := a.lessons.estimate(t.day, other.call) // which may have improved since it began
		if all = all.plus(theirs); other.entry.person == r.entry.person {
			own = own.plus(theirs)
		}
	}
	crowded := false
	for _, l := range limits {
		l = t.raised(l)
		spent, others := t.spent(l), l.measure(all)
		if l.person != "" {
			others = l.measure(own)
		}
		switch {
		case l.measure(hold) == 0: // a free model under a cap in dollars
		case spent+l.measure(need) > l.most:
			passed = append(passed, r.shortfallAt(t, l, need))
		case others > 0 && spent+others+l.measure(hold) > l.most:
			crowded = true
		}
	}
	switch {
	case len(passed) > 0:
		return passed, nil
	case crowded:
		if a.settled == nil {
			a.settled = make(chan struct{})
		}
		return nil, a.settled
	}
	r.held = hold
	a.note(r.entry, change{held: hold})
	r.begin()
	return nil, nil
}

func (r *Reservation) begin() {
	a := r.account
	if a.inFlight == nil {
		a.inFlight = map[*Reservation]struct{}{}
	}
	a.inFlight[r] = struct{}{}
}

func (r *Reservation) end(used amount) {
	a := r.account
	a.mu.Lock()
	defer a.mu.Unlock()
	if delete(a.inFlight, r); len(a.inFlight) == 0 {
		a.inFlight = nil
	}
	if c := (change{used: used, held: r.held.negated(), lesson: a.lessons.learn(r.entry, r.call, used)}); c != (change{}) {
		a.note(r.entry, c)
	}
	if a.settled != nil {
		close(a.settled)
		a.settled = nil
	}
}

// Settle replaces the estimate with what the call used, which may be nothing. Call it once, even after ctx has ended.
func (r *Reservation) Settle(ctx context.Context, reported llm.Usage) {
	a, used := r.account, priced(reported, r.call.Model.Price)
	r.end(used)
	scope, err := profiles.From(ctx)
	if err != nil {
		a.setUnsaved(false) // the profile has been deleted
		return
	}
	if used.calls > 0 {
		a.options.Metrics.CountCall(scope.Name(), r.entry.model, r.entry.kind, used.input, used.output, used.cost.dollars())
	}
	limits, day, _ := a.limitsOn(scope) // a profile that has since broken has none
	// A context that has ended may mean a shutdown, after which no timer fires.
	if len(limits) == 0 && r.held == (amount{}) && ctx.Err() == nil {
		a.saveAfter(saveDelay)
		return
	}
	a.saveOrLog()
	if len(limits) > 0 {
		a.warnIfNearlyUsed(ctx, scope, day, limits)
	}
}
