package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// handOverGrace lets short turns end where they began. Longer ones go on from their last saved step on the next node.
const handOverGrace = 2 * time.Second

// syncLeases makes what runs here match the leases. Moved is told of the profiles that this changes, and of those in also.
func (n *Node) syncLeases(ctx context.Context, also []string) error {
	n.placing.Lock()
	defer n.placing.Unlock()
	leases, err := n.db.Leases(ctx, n.db.Node())
	if err != nil {
		return err
	}
	epochs := make(map[string]int64, len(leases))
	for _, lease := range leases {
		epochs[lease.ProfileID] = lease.Epoch
	}
	var lost []*profiles.Scope
	for _, scope := range n.holdings() {
		if scope.Held() && epochs[scope.ID()] == scope.Epoch() {
			delete(epochs, scope.ID())
		} else {
			scope.Halt()
			lost = append(lost, scope)
		}
	}
	n.unannounced = append(n.unannounced, also...)
	for _, scope := range lost {
		n.move(scope.ID(), profiles.Elsewhere)
	}
	n.stopped(ctx, lost)
	switch {
	case len(epochs) == 0 || n.retired.Load():
	case !n.isAlive():
		n.misplaced.Store(true)
	default:
		if err := n.gain(ctx, epochs); err != nil {
			return err
		}
	}
	return n.announce(ctx)
}

// stopped follows the end of profiles' work here, and returns their ids. It needs n.placing.
func (n *Node) stopped(ctx context.Context, scopes []*profiles.Scope) []string {
	if len(scopes) == 0 {
		return nil
	}
	left := make(map[string]bool, len(scopes))
	for _, scope := range scopes {
		left[scope.ID()], n.unannounced = true, append(n.unannounced, scope.Name())
	}
	if err := n.duties.Absolve(ctx, left); err != nil && ctx.Err() == nil {
		n.options.Log.WarnContext(ctx, "cannot record why profiles stopped here, so each interrupted turn will count it as a crash", "error", err)
	}
	return slices.Collect(maps.Keys(left))
}

func (n *Node) gain(ctx context.Context, epochs map[string]int64) error {
	// A lease can be read before the change that made its profile.
	if err := n.options.Registry.Refresh(ctx); err != nil {
		return err
	}
	gained := make(map[string]bool, len(epochs))
	for id := range epochs {
		gained[id] = true
	}
	if err := n.duties.Prepare(ctx, gained); err != nil {
		return err
	}
	for id, epoch := range epochs {
		if scope := n.move(id, epoch); scope != nil {
			n.unannounced = append(n.unannounced, scope.Name())
			n.counts.gains.Inc()
		}
	}
	return nil
}

// announce needs n.placing. After a failure, the next call has the same names and more.
func (n *Node) announce(ctx context.Context) error {
	if len(n.unannounced) == 0 {
		return nil
	}
	slices.Sort(n.unannounced)
	if err := n.duties.Moved(ctx, slices.Compact(n.unannounced)); err != nil {
		return err
	}
	n.unannounced = nil
	return nil
}

// move returns the profile's new scope, or nil if it has been deleted.
func (n *Node) move(id string, epoch int64) *profiles.Scope {
	if ctx, err := n.options.Registry.EnterID(n.root, id); err == nil {
		n.options.Registry.Move(ctx, epoch)
	}
	var scope *profiles.Scope
	if ctx, err := n.options.Registry.EnterID(n.root, id); err == nil {
		scope, _ = profiles.From(ctx)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if delete(n.held, id); scope != nil && epoch != profiles.Elsewhere {
		if n.held[id] = scope; n.renewed.Load() == nil { // haltAll has just passed
			scope.Halt()
		}
	}
	return scope
}

func (n *Node) holdings() []*profiles.Scope {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.held))
}

// balance gives a few quiet profiles to a node that holds fewer, and has the next heartbeat come back while more should go.
func (n *Node) balance(ctx context.Context) error {
	if !n.hasPeers() || n.retired.Load() {
		return nil
	}
	loads, err := n.db.Loads(ctx)
	if err != nil {
		return err
	}
	// A silent node is given nothing, but may be heard again.
	heard := slices.DeleteFunc(slices.Clone(loads), func(l store.Load) bool { return l.Silent })
	if len(heard) < len(loads) {
		n.misplaced.Store(true)
	}
	if loads = heard; len(loads) == 0 {
		return nil
	}
	held := n.holdings()
	surplus := len(held)
	if n.options.Member.Serving {
		surplus = (surplus - slices.MinFunc(loads, func(a, b store.Load) int { return cmp.Compare(a.Profiles, b.Profiles) }).Profiles) / 2
	}
	if surplus <= 0 {
		return nil
	}
	n.misplaced.Store(true)
	if time.Since(n.balanced) < n.pulse()/2 {
		return nil
	}
	n.balanced = time.Now()
	var leaving []*profiles.Scope
	for _, scope := range held {
		if own, err := n.options.Registry.EnterID(ctx, scope.ID()); err == nil && n.duties.Quiet(own) {
			if leaving = append(leaving, scope); len(leaving) >= min(surplus, max(8, len(held)/10)) {
				break
			}
		}
	}
	return n.handOver(ctx, leaving, handOverGrace)
}

// Retire takes no more profiles, and hands those that run here to the other nodes. It reports whether there are any to take them.
func (n *Node) Retire(ctx context.Context, grace time.Duration) (handed bool, err error) {
	if n.retired.Store(true); !n.db.Shared() || !n.isAlive() {
		return false, nil
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := n.db.Ping(brief); err != nil { // since a write cannot be cut short
		return false, err
	}
	if err := n.db.Retire(ctx); err != nil {
		return false, err
	}
	if takers, err := n.db.Loads(ctx); err != nil || len(takers) == 0 {
		return false, err
	}
	n.placing.Lock() // so that what is being gained is among the holdings
	held := n.holdings()
	n.placing.Unlock()
	return true, n.handOver(ctx, held, min(grace, handOverGrace))
}

// handOver releases each profile as soon as it has stopped, so that a quiet one does not wait for a busy one.
func (n *Node) handOver(ctx context.Context, leaving []*profiles.Scope, grace time.Duration) (err error) {
	n.placing.Lock()
	defer n.placing.Unlock()
	// If a release fails, the profile starts here again.
	defer n.misplaced.Store(true)
	stopped := make(chan *profiles.Scope, len(leaving))
	for _, scope := range leaving {
		err := spawn.Go(n.root, "cluster.handover", func(ctx context.Context) {
			defer func() { stopped <- scope }()
			if own, err := n.options.Registry.EnterID(ctx, scope.ID()); err == nil && scope.Held() {
				n.duties.HandOver(own, grace)
			}
			n.move(scope.ID(), profiles.Elsewhere)
		})
		if err != nil {
			return err
		}
	}
	for left := len(leaving); left > 0; {
		var batch []*profiles.Scope
		for len(batch) == 0 || len(stopped) > 0 {
			batch = append(batch, <-stopped)
		}
		left -= len(batch)
		err = cmp.Or(err, n.db.Release(ctx, n.stopped(ctx, batch)))
	}
	return cmp.Or(err, n.announce(ctx))
}
