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

// shelf has the values of Locals, by Local.
type shelf struct {
	mu     sync.Mutex
	slots  map[any]*slot
	closed bool
}

type slot struct {
	mu    sync.Mutex // held while building
	value any
	drop  func()
}

// Get returns the value of ctx's profile.
func (l *Local[T]) Get(ctx context.Context) (value T, err error) {
	s, in, err := l.slotOf(ctx)
	if err != nil {
		return value, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.value != nil {
		return s.value.(T), nil
	}
	if value, err = l.Build(in.enter(ctx, Run{Kind: Upkeep})); err != nil {
		return value, err
	}
	s.value = value
	if l.Drop != nil {
		built := value
		s.drop = func() { l.Drop(built) }
	}
	return value, nil
}

// Built returns the value of ctx's profile if there is one. It waits for a Build that has begun.
func (l *Local[T]) Built(ctx context.Context) (value T, built bool) {
	s, _, err := l.slotOf(ctx)
	if err != nil {
		return value, false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	value, built = s.value.(T)
	return value, built
}

func (l *Local[T]) slotOf(ctx context.Context) (*slot, *tenure, error) {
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
		if s := kept.slot(l); s != nil {
			return s, current, nil
		}
		if p.tenure.Load() == current {
			return nil, nil, ErrDeleted
		}
	}
}

// slot returns nil once the shelf has been cleared.
func (s *shelf) slot(key any) *slot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.slots[key] == nil {
		if s.slots == nil {
			s.slots = map[any]*slot{}
		}
		s.slots[key] = &slot{}
	}
	return s.slots[key]
}

func (s *shelf) clear() {
	s.mu.Lock()
	slots := s.slots
	s.slots, s.closed = nil, true
	s.mu.Unlock()
	for _, kept := range slots {
		kept.mu.Lock()
		if kept.drop != nil {
			kept.drop()
		}
		kept.mu.Unlock()
	}
}
