package gateway

import (
	"context"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/runs"
	"bulkhead/internal/store"
)

// lastSends is for starting deliveries after the turns have ended, and at least as long again for finishing them.
const lastSends = time.Second

func shuttingDown() error {
	return fault.New(fault.Unavailable, "shutting_down", "the server is shutting down; try again shortly, with the same message id")
}

// isDraining reports whether the profile's work on this node is ending.
func (t *tenant) isDraining() bool {
	select {
	case <-t.draining:
		return true
	default:
		return t.hasMoved()
	}
}

// Drain stops taking messages and gives running turns until ctx ends to finish. Whatever is left stays stored,
// and goes on after the next start. If the profiles have been handed over, clients get as long for replies from other nodes.
func (g *Gateway) Drain(ctx context.Context, handedOver bool) error {
	g.mu.Lock()
	g.stopping.Store(true)
	g.mu.Unlock()
	g.windDown(ctx, g.allTenants())
	if handedOver {
		g.awaiting.wait(ctx.Done())
	}
	for _, w := range g.allWatchers() {
		w.close()
	}
	// A turn that we interrupted did not die.
	return g.options.DB.WriteAll(g.root, func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE inbox SET running_on = '' WHERE state = 'open' AND running_on = $1`, g.options.DB.Node())
		return err
	})
}

// Quiet reports whether ctx's profile has nothing running, waiting or being sent on this node.
func (g *Gateway) Quiet(ctx context.Context) bool {
	t, built := g.tenants.Built(ctx)
	if !built {
		return true
	}
	return g.scheduler.isQuiet(t.queue) && t.inFlight.isIdle()
}

// HandOver is Drain for ctx's profile alone, which still takes messages for its next node. Absolve must follow.
func (g *Gateway) HandOver(ctx context.Context, grace time.Duration) {
	if t, err := g.tenants.Get(ctx); err == nil { // else it has been deleted
		patience, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		g.windDown(patience, []*tenant{t})
	}
}

// Absolve records that the turns which this node left unfinished in these profiles, by id, did not die. The context must have no scope.
func (g *Gateway) Absolve(ctx context.Context, left map[string]bool) error {
	return g.options.DB.Absolve(ctx, left, "inbox", "state = 'open'")
}

func (g *Gateway) windDown(ctx context.Context, tenants []*tenant) {
	for _, t := range tenants {
		t.beginDrain()
		g.scheduler.close(t.queue)
	}
	for _, t := range tenants {
		t.reconciling.Lock()
		for _, c := range t.channels {
			c.stopReceiving()
		}
		t.reconciling.Unlock()
	}
	for _, t := range tenants {
		t.queue.slots.wait(ctx.Done())
	}
	for _, t := range tenants {
		t.turns.Stop(runs.ErrSuspended)
	}
	starting, cancel := context.WithTimeout(g.root, lastSends)
	defer cancel()
	for _, t := range tenants {
		t.sending.wait(starting.Done())
	}
	for _, t := range tenants {
		t.sendsEnded.Store(true)
	}
	patience := lastSends
	if deadline, ok := ctx.Deadline(); ok {
		patience = max(patience, time.Until(deadline))
	}
	finishing, cancel := context.WithTimeout(g.root, patience)
	defer cancel()
	for _, t := range tenants {
		t.inFlight.wait(finishing.Done())
		t.queue.claims.wait(finishing.Done()) // a turn that began after it was absolved would count as a death
	}
}

// activity counts work under way. Unlike a WaitGroup's, its end can be awaited in a select.
type activity struct {
	mu      sync.Mutex
	count   int
	waiting []chan struct{}
}

func (a *activity) add(delta int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.count += delta; a.count == 0 {
		for _, waiter := range a.waiting {
			close(waiter)
		}
		a.waiting = nil
	}
}

// wait returns once there is none, or until is closed.
func (a *activity) wait(until <-chan struct{}) {
	waiter := make(chan struct{})
	a.mu.Lock()
	a.waiting = append(a.waiting, waiter)
	a.mu.Unlock()
	a.add(0)
	select {
	case <-waiter:
	case <-until:
	}
}

func (a *activity) isIdle() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count == 0
}
