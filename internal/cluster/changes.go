package cluster

import (
	"context"
	"slices"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

// follow brings this node in line with the database whenever that may have changed. After a failure, the next heartbeat has it try again.
func (n *Node) follow(ctx context.Context) {
	for seen := n.options.Seen; ; {
		if err := spawn.Try(func() error { return n.step(ctx, &seen) }); err != nil && ctx.Err() == nil {
			n.options.Log.WarnContext(ctx, "cannot follow the other nodes; trying again", "error", err)
		}
		select {
		case <-n.nudged:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) step(ctx context.Context, seen *int64) (err error) {
	latest, err := n.db.Revision(ctx)
	if err != nil {
		return err
	}
	if latest > *seen {
		if err := n.applyChanges(ctx, *seen); err != nil {
			return err
		}
		*seen = latest
	}
	misplaced := n.misplaced.Swap(false)
	if misplaced {
		defer func() {
			if err != nil {
				n.misplaced.Store(true)
			}
		}()
		if err := n.syncLeases(ctx, nil); err != nil {
			return err
		}
	}
	if latest > n.settled.Load() {
		if _, err := n.db.Control(ctx).Exec(`UPDATE nodes SET revision = $2 WHERE id = $1`, n.db.Node(), latest); err != nil {
			return err
		}
		n.settled.Store(latest)
	}
	if n.missed.Swap(false) {
		n.counts.catchUps.Inc()
		if err := n.duties.CatchUp(ctx); err != nil {
			n.missed.Store(true)
			return err
		}
	}
	if misplaced {
		return n.balance(ctx)
	}
	return nil
}

func (n *Node) applyChanges(ctx context.Context, after int64) error {
	changes, err := n.db.Changes(ctx, after)
	if err != nil {
		return err
	}
	// First, since the others may be about a new profile.
	if slices.ContainsFunc(changes, func(c store.Change) bool { return c.Kind == store.ProfileChanged }) {
		if err := n.options.Registry.Refresh(ctx); err != nil {
			return err
		}
	}
	for _, change := range changes {
		switch change.Kind {
		case store.ProfileChanged:
			n.misplaced.Store(true)
		case store.LeasesChanged:
			n.misplaced.Store(true)
			var peers []store.Peer
			if peers, err = n.db.Peers(ctx); err == nil {
				n.meet(peers)
			}
		default:
			err = n.duties.Changed(ctx, change)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const settleLimit = 3 * time.Second

// Settle waits until the changes that this node has stored are in force on every node that is heard from, or for a few seconds.
// Its caller must hold no lock that reading a change needs.
func (n *Node) Settle(ctx context.Context) {
	revision := n.db.Announced()
	if !n.db.Shared() || revision <= n.settledByAll.Load() {
		return
	}
	n.nudge()
	ctx, cancel := context.WithTimeout(ctx, settleLimit)
	defer cancel()
	for wait := time.Millisecond; spawn.Sleep(ctx, wait); wait = min(wait*3/2, 50*time.Millisecond) {
		if n.settled.Load() < revision {
			continue
		}
		peers, err := n.db.Peers(ctx)
		if err != nil {
			return
		}
		if !slices.ContainsFunc(peers, func(p store.Peer) bool { return p.Revision < revision && p.Silence < store.SilentAfter && !p.Expired }) {
			n.settledByAll.Store(revision)
			return
		}
	}
}
