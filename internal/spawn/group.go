package spawn

import (
	"context"
	"errors"
	"sync"
)

// ErrStopped is the cause of a stop that was given none, and the refusal of an owner that has stopped.
var ErrStopped = errors.New("the owner of this work has stopped")

// Observer counts goroutines by name and hears of their panics.
type Observer interface {
	Started(name string)
	Ended(name string)
	Panicked(ctx context.Context, name string, err error)
}

// Group owns goroutines: it gives them their lifetime and waits for them.
type Group struct {
	parent   *Group
	observer Observer
	lifetime context.Context // holds no values
	cancel   context.CancelCauseFunc

	mu      sync.Mutex // orders starts against the stop
	running sync.WaitGroup
}

// NewGroup makes an owner. If ctx has an owner, the new one ends with it and is awaited by it.
// A nil observer is the parent's; without any, a panic is not recovered.
func NewGroup(ctx context.Context, observer Observer) *Group {
	g := &Group{observer: observer}
	base := context.Background()
	if parent, ok := ctx.Value(ownerKey{}).(*Group); ok {
		g.parent, base = parent, parent.lifetime
		if observer == nil {
			g.observer = parent.observer
		}
	}
	g.lifetime, g.cancel = context.WithCancelCause(base)
	return g
}

type ownerKey struct{}

// Attach makes g the owner of what is started from the returned context.
func (g *Group) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownerKey{}, g)
}

// Context returns ctx's values with g as their owner and g's lifetime.
func (g *Group) Context(ctx context.Context) context.Context {
	return g.adopt(g.Attach(ctx))
}

// Stop cancels the group's goroutines and returns when they have ended. It is safe to repeat,
// but not to call from one of them.
func (g *Group) Stop(cause error) {
	g.Cancel(cause)
	g.running.Wait()
}

// Cancel is Stop without the wait.
func (g *Group) Cancel(cause error) {
	if cause == nil {
		cause = ErrStopped
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.cancel(cause)
}

// join counts one more goroutine in g and its ancestors, unless one of them has stopped.
func (g *Group) join() bool {
	if g == nil {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lifetime.Err() != nil || !g.parent.join() {
		return false
	}
	g.running.Add(1)
	return true
}

func (g *Group) leave() {
	for ; g != nil; g = g.parent {
		g.running.Done()
	}
}

func (g *Group) adopt(ctx context.Context) context.Context {
	// Work that starts its own successor, as a timer does, must not grow a chain of contexts.
	if already, ok := ctx.(*adopted); ok && already.Context == g.lifetime {
		return already
	}
	return &adopted{Context: g.lifetime, values: context.WithoutCancel(ctx)}
}

// adopted has a caller's values and an owner's lifetime.
type adopted struct {
	context.Context
	values context.Context
}

func (a *adopted) Value(key any) any {
	if value := a.values.Value(key); value != nil {
		return value
	}
	// Package context finds the nearest cancellation through Value.
	return a.Context.Value(key)
}
