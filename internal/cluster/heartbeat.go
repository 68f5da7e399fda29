package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

// afterOutage is how long the others get to renew their heartbeats once the database is back, before they are taken for dead.
const afterOutage = 2 * time.Second

func (n *Node) pulse() time.Duration { return min(n.options.LeaseTTL/5, time.Second) }

// trustedFor is how long after a heartbeat was sent this node goes on working. It stops before the others may start.
func (n *Node) trustedFor() time.Duration { return n.options.LeaseTTL * 9 / 10 }

func (n *Node) isAlive() bool {
	renewed := n.renewed.Load()
	return renewed != nil && time.Since(*renewed) < n.trustedFor()
}

// keepAlive never waits past the moment at which this node must stop working.
func (n *Node) keepAlive(ctx context.Context) {
	var failed time.Time
	for wait := n.pulse(); spawn.Sleep(ctx, wait); {
		if !n.isAlive() {
			n.haltAll(ctx)
		}
		err := n.beat(ctx, time.Since(failed) > afterOutage)
		if wait = n.pulse(); err != nil && ctx.Err() == nil {
			if time.Since(failed) > afterOutage {
				n.options.Log.WarnContext(ctx, "cannot renew this node's lease; trying again", "error", err)
			}
			failed, wait = time.Now(), min(wait/2, n.timeLeft())
		}
	}
}

// timeLeft is until this node must stop working, or a lease's length if it has.
func (n *Node) timeLeft() time.Duration {
	if renewed := n.renewed.Load(); renewed != nil {
		return time.Until(renewed.Add(n.trustedFor()))
	}
	return n.options.LeaseTTL
}

func (n *Node) beat(ctx context.Context, mayReap bool) error {
	brief, cancel := context.WithTimeout(ctx, n.timeLeft())
	defer cancel()
	sent := time.Now()
	latest, called, err := n.db.Heartbeat(brief, n.outbox.sent.Load())
	if errors.Is(err, store.ErrNoRows) {
		n.haltAll(ctx)
		member := n.options.Member
		member.Serving = member.Serving && !n.retired.Load()
		err = n.db.Join(ctx, member)
	}
	if err != nil {
		return err
	}
	if n.renewed.Swap(&sent) == nil {
		n.options.Log.InfoContext(ctx, "this node has its lease again")
		n.misplaced.Store(true)
		n.missed.Store(true)
	}
	peers, err := n.db.Peers(brief)
	if err != nil {
		return err
	}
	n.meet(peers)
	if n.heard.isBehind(*n.peers.Load()) {
		n.missed.Store(true)
	}
	if mayReap && slices.ContainsFunc(peers, func(p store.Peer) bool { return p.Expired }) && n.reaping.CompareAndSwap(false, true) {
		// It can wait for a frozen node's locks, which a heartbeat must not.
		_ = spawn.Go(ctx, "cluster.reap", n.reap)
	}
	if latest > n.settled.Load() || n.misplaced.Load() || n.missed.Load() {
		n.nudge()
	}
	if called {
		return spawn.Go(ctx, "cluster.calls", n.takeCalls)
	}
	return nil
}

func (n *Node) reap(ctx context.Context) {
	defer n.reaping.Store(false)
	if err := n.db.Reap(ctx); err != nil && ctx.Err() == nil {
		n.options.Log.WarnContext(ctx, "cannot take over from a dead node; trying again", "error", err)
	}
}

// meet notes who else is there. A node that has gone may have stored what it could not signal.
func (n *Node) meet(all []store.Peer) {
	others := slices.DeleteFunc(slices.Clone(all), func(p store.Peer) bool { return p.ID == n.db.Node() })
	if before := *n.peers.Swap(&others); !slices.EqualFunc(before, others, func(a, b store.Peer) bool { return a.ID == b.ID }) {
		n.missed.Store(true)
	}
}

// haltAll stops every profile's work without waiting for it, since another node may be starting it.
func (n *Node) haltAll(ctx context.Context) {
	if n.renewed.Swap(nil) == nil {
		return
	}
	n.counts.lapses.Inc()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.options.Log.ErrorContext(ctx, "this node's lease has run out, so it stops its bots and turns until it has one again", "profiles", len(n.held))
	for _, scope := range n.held {
		scope.Halt()
	}
}
