package profiles

import (
	"context"
	"sync"
)

// Local keeps one T for each profile, built on first use, and dropped when the profile is deleted or moves between nodes.
// Anything long-lived that serves a profile (a cache, a transport, a client) belongs in one.
type Local[T any] struct {
	// Build gets the profile alone, without the run that came first. Its failure is not remembered.
	Build func(ctx context.Context) (T, error)
	// Drop, if set, is called once the profile's goroutines have ended.
	Drop func(T)
	// Lasting keeps the value through moves, for what is the same on every node.
	Lasting bool
}

// shelf has the values of Locals. They are few, and a list is much smaller than a map.
type shelf struct {
	mu     sync.Mutex
	first  *slot
	closed bool
}

type slot struct {
	next  *slot
	local dropper
	mu    sync.Mutex // held while building
	value any
}

// dropper is a Local of any type.
type dropper interface{ drop(value any) }

func (l *Local[T]) drop(value any) {
	if l.Drop != nil {
		l.Drop(value.(T))
	}
}

// Get returns the value of ctx's profile.
func (l *Local[T]) Get(ctx context.Context) (value T, err error) {
	s, in, err := l.slotOf(ctx, true)
	if err != nil {
		return value, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value != nil {
		return s.value.(T), nil
	}
	if value, err = l.Build(in.enter(ctx, Run{Kind: Upkeep})); err == nil {
		s.value = value
	}
	return value, err
}

// Built returns the value of ctx's profile if there is one. It waits for a Build that has begun.
func (l *Local[T]) Built(ctx context.Context) (value T, built bool) {
	s, _, _ := l.slotOf(ctx, false)
	if s == nil {
		return value, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	value, built = s.value.(T)
	return value, built
}

func (l *Local[T]) slotOf(ctx context.Context, add bool) (*slot, *tenure, error) {
	scope, err := From(ctx)
	if err != nil {
		return nil, nil, err
	}
	for p := scope.profile; ; {
		current := p.tenure.Load()
		kept := &current.kept
		if l.Lasting {
			kept = &p.kept
		}
		if s, open := kept.slot(l, add); open {
			return s, current, nil
		}
		if p.tenure.Load() == current {
			return nil, nil, ErrDeleted
		}
	}
}

// slot reports false once the shelf has been cleared.
func (s *shelf) slot(local dropper, add bool) (found *slot, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found = s.first
	for found != nil && found.local != local {
		found = found.next
	}
	if found == nil && add && !s.closed {
		found = &slot{next: s.first, local: local}
		s.first = found
	}
	return found, !s.closed
}

func (s *shelf) clear() {
	s.mu.Lock()
	kept := s.first
	s.first, s.closed = nil, true
	s.mu.Unlock()
	for ; kept != nil; kept = kept.next {
		kept.mu.Lock()
		if kept.value != nil {
			kept.local.drop(kept.value)
		}
		kept.mu.Unlock()
	}
}
