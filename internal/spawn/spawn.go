// Package spawn is the only place that starts goroutines. Spawned work gets its caller's values,
// and so its profile scope, with its owner's lifetime: it outlives the request that started it and
// ends when its profile or the process stops.
package spawn

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// ErrNoOwner is our bug: the context does not descend from a Group.
var ErrNoOwner = errors.New("spawn: the context has no owner")

// Go runs fn in a goroutine. The name labels a metric, so it must be a constant.
func Go(ctx context.Context, name string, fn func(ctx context.Context)) error {
	g, ok := ctx.Value(ownerKey{}).(*Group)
	if !ok {
		return ErrNoOwner
	}
	if !g.join() {
		return ErrStopped
	}
	if g.observer != nil {
		g.observer.Started(name)
	}
	go g.run(g.adopt(ctx), name, fn)
	return nil
}

func (g *Group) run(ctx context.Context, name string, fn func(ctx context.Context)) {
	defer g.leave()
	if g.observer != nil {
		defer g.observer.Ended(name)
		defer func() {
			if value := recover(); value != nil {
				g.observer.Panicked(ctx, name, newPanic(value))
			}
		}()
	}
	fn(ctx)
}

// After calls Go after the delay, unless it is cancelled or the owner stops first.
func After(ctx context.Context, name string, delay time.Duration, fn func(ctx context.Context)) (cancel func()) {
	if ctx.Value(ownerKey{}) == nil {
		panic(ErrNoOwner) // later there would be nobody to tell
	}
	timer := time.AfterFunc(delay, func() { _ = Go(ctx, name, fn) })
	return func() { timer.Stop() }
}

// OnEnd calls fn once ctx has ended, unless it is cancelled first. It is for waking a spawned
// goroutine from a call that takes no context; that goroutine is what the owner waits for.
func OnEnd(ctx context.Context, fn func()) (cancel func()) {
	stop := context.AfterFunc(ctx, fn)
	return func() { stop() }
}

// Each runs fn for 0 to n-1 at once and waits for all. Being joined, the work also ends with ctx.
func Each(ctx context.Context, name string, n int, fn func(ctx context.Context, i int)) error {
	joined, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var all sync.WaitGroup
	defer all.Wait()
	for i := range n {
		all.Add(1)
		err := Go(ctx, name, func(owned context.Context) {
			defer all.Done()
			defer context.AfterFunc(owned, func() { cancel(context.Cause(owned)) })()
			fn(joined, i)
		})
		if err != nil {
			all.Done()
			return err
		}
	}
	return nil
}

// Sleep reports whether the whole delay passed before ctx ended.
func Sleep(ctx context.Context, delay time.Duration) bool {
	timer := time.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// Panic is a recovered panic.
type Panic struct {
	Value any
	Stack []byte
}

func newPanic(value any) *Panic { return &Panic{Value: value, Stack: debug.Stack()} }

func (p *Panic) Error() string { return fmt.Sprintf("panic: %v\n%s", p.Value, p.Stack) }

// Try runs fn on this goroutine and returns its panic as a *Panic, for callers that must clean up after one.
func Try(fn func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = newPanic(value)
		}
	}()
	return fn()
}
