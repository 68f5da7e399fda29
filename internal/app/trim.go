package app

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"bulkhead/internal/egress"
	"bulkhead/internal/spawn"
)

const (
	trimName  = "app.trim"
	trimAfter = time.Second // of quiet
	// Idle connections have closed by then.
	settleAfter = egress.IdleTimeout + 5*time.Second
	trimWorth   = 4 << 20 // bytes allocated since the last trim
)

// trimmer hands memory back to the system when a burst of work has ended. The runtime would keep
// it for minutes, since it collects only while something allocates. At rest there is no timer.
type trimmer struct {
	ctx       context.Context
	armed     atomic.Bool
	busy      atomic.Bool
	settling  atomic.Bool
	allocated atomic.Uint64 // in all, at the last trim
}

// workEnded is called as each goroutine ends.
func (t *trimmer) workEnded(name string) {
	if name == trimName {
		return
	}
	if t.armed.CompareAndSwap(false, true) {
		spawn.After(t.ctx, trimName, trimAfter, t.trimIfQuiet)
	} else if !trickles(name) {
		t.busy.Store(true)
	}
}

func (t *trimmer) trimIfQuiet(ctx context.Context) {
	if t.busy.Swap(false) {
		spawn.After(ctx, trimName, trimAfter, t.trimIfQuiet)
		return
	}
	defer t.armed.Store(false)
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	// A collection costs as much as the live heap is large, so a large one needs more to gain.
	if total := sample[0].Value.Uint64(); total-t.allocated.Load() >= max(trimWorth, sample[1].Value.Uint64()/2) {
		t.allocated.Store(total)
		debug.FreeOSMemory()
		if t.settling.CompareAndSwap(false, true) {
			spawn.After(ctx, trimName, settleAfter, t.settle)
		}
	}
}

func (t *trimmer) settle(context.Context) {
	t.settling.Store(false)
	if !t.armed.Load() {
		debug.FreeOSMemory()
	}
}

// trickles names the work that many idle bots and sockets do all the time, which is no burst.
func trickles(name string) bool {
	return name == "gateway.menu" || name == "api.socket_ping" || name == egress.SweepName
}
