package profiles

import (
	"context"
	"errors"
	"sync/atomic"

	"bulkhead/internal/spawn"
)

// errMoved ends a profile's work on a node that no longer holds it.
var errMoved = errors.New("the profile has moved to another node")

// The epochs that no lease has.
const (
	Unleased  int64 = 0  // nobody else can hold the profile
	Elsewhere int64 = -1 // this node does not hold it
)

// tenure is a profile on this node between two moves. It owns the profile's goroutines and Locals, so that a move
// is to every feature what a restart is.
type tenure struct {
	profile *profile
	epoch   int64
	held    atomic.Bool
	group   *spawn.Group
	kept    shelf
}

func (p *profile) beginTenure(ctx context.Context, epoch int64) {
	t := &tenure{profile: p, epoch: epoch, group: spawn.NewGroup(p.group.Attach(ctx), nil)}
	t.held.Store(epoch != Elsewhere)
	p.tenure.Store(t)
}

func (t *tenure) enter(ctx context.Context, run Run) context.Context {
	return context.WithValue(t.group.Attach(ctx), scopeKey{}, &Scope{profile: t.profile, tenure: t, run: run})
}

func (p *profile) enter(ctx context.Context, run Run) context.Context {
	return p.tenure.Load().enter(ctx, run)
}

// close ends the profile's goroutines and then drops what it kept.
func (p *profile) close(cause error) {
	p.moving.Lock()
	defer p.moving.Unlock()
	p.closed = true
	p.group.Stop(cause)
	p.tenure.Load().kept.clear()
	p.kept.clear()
}

// Held reports whether this node runs the profile's bots, turns and jobs, and has done so since the scope was entered.
func (s *Scope) Held() bool { return s.tenure.held.Load() }

// HeldIn is Held for ctx's scope, and false without one.
func HeldIn(ctx context.Context) bool {
	scope, err := From(ctx)
	return err == nil && scope.Held()
}

// Epoch is that of the lease under which the scope was entered.
func (s *Scope) Epoch() int64 { return s.tenure.epoch }

// Lasting returns a context whose goroutines go on when the profile moves, as a client's connection does.
func (s *Scope) Lasting(ctx context.Context) context.Context { return s.profile.group.Attach(ctx) }

// Afresh returns the registry's own context in a scope's profile alone, with the lifetime that the scope has.
func (r *Registry) Afresh(s *Scope) context.Context { return s.tenure.enter(r.root, Run{Kind: Upkeep}) }

// Halt cancels at once all that this node does for the scope's profile. Move must follow.
func (s *Scope) Halt() {
	s.tenure.held.Store(false)
	s.tenure.group.Cancel(errMoved)
}

// Move ends the work of ctx's profile on this node and begins it afresh, under the lease of that epoch or as held Elsewhere.
// The profile must not be the owner of the calling goroutine.
func (r *Registry) Move(ctx context.Context, epoch int64) {
	scope, err := From(ctx)
	if err != nil {
		return // it has been deleted
	}
	p := scope.profile
	p.moving.Lock()
	defer p.moving.Unlock()
	if p.closed {
		return
	}
	old := p.tenure.Load()
	old.held.Store(false)
	old.group.Stop(errMoved)
	p.beginTenure(r.root, epoch)
	old.kept.clear()
}
