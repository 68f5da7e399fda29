package profiles

import (
	"context"
	"sync"
)

// Local keeps one T for each profile, built on first use and dropped with the profile.
// Anything long-lived that serves a profile (a cache, a transport, a client) belongs in one.
type Local[T any] struct {
	// Build gets the profile alone, without the run that came first. Its failure is not remembered.
	Build func(ctx context.Context) (T, error)
	// Drop, if set, is called once the profile's goroutines have ended.
	Drop func(T)
}

type slot struct {
	mu    sync.Mutex // held while building
	value any
	drop  func()
}

// Get returns the value of ctx's profile.
func (l *Local[T]) Get(ctx context.Context) (value T, err error) {
	scope, err := From(ctx)
	if err != nil {
		return value, err
	}
	s := scope.profile.slot(l)
	if s == nil {
		return value, ErrDeleted
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value != nil {
		return s.value.(T), nil
	}
	if value, err = l.Build(scope.profile.enter(ctx, Run{Kind: Upkeep})); err != nil {
		return value, err
	}
	s.value = value
	if l.Drop != nil {
		built := value
		s.drop = func() { l.Drop(built) }
	}
	return value, nil
}

// slot returns nil once the profile has closed.
func (p *profile) slot(key any) *slot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil
	}
	if p.slots[key] == nil {
		if p.slots == nil {
			p.slots = map[any]*slot{}
		}
		p.slots[key] = &slot{}
	}
	return p.slots[key]
}

// close ends the profile's goroutines and then drops what it kept.
func (p *profile) close(cause error) {
	p.group.Stop(cause)
	p.mu.Lock()
	slots := p.slots
	p.slots, p.closed = nil, true
	p.mu.Unlock()
	for _, s := range slots {
		s.mu.Lock()
		if s.drop != nil {
			s.drop()
		}
		s.mu.Unlock()
	}
}
