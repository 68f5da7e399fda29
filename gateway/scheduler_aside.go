package gateway

import (
	"context"
	"slices"
)

// stepAside frees the slot of a turn that waits. Its session stays busy, and a drain does not wait for it.
func (s *scheduler) stepAside(q *queue, l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.aside = true
	s.vacate(q, l)
}

// rejoin waits for a slot as a new message would. After an error the turn must end.
func (s *scheduler) rejoin(ctx context.Context, q *queue, l *line) error {
	granted := make(chan struct{})
	s.mu.Lock()
	list := &q.ready
	if l.background {
		list = &q.background
	}
	l.granted, *list = granted, append(*list, l)
	s.offer(q)
	s.dispatch()
	s.mu.Unlock()
	select {
	case <-granted:
		return nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = slices.DeleteFunc(*list, func(other *line) bool { return other == l })
	return context.Cause(ctx)
}

func (s *scheduler) isAside(q *queue, session string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.lines[session]
	return l != nil && l.aside
}

// enlist makes a line for a run that no message starts. It has no slot until it rejoins, and must be discharged.
func (s *scheduler) enlist(q *queue, session string, background bool) (*line, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.line(session)
	if l.busy {
		return nil, sessionBusy()
	}
	l.busy, l.aside, l.enlisted, l.background = true, true, true, background
	return l, nil
}

func (s *scheduler) discharge(q *queue, l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(q.lines, l.session)
	if !l.aside {
		s.vacate(q, l)
	}
}

func (s *scheduler) isEnlisted(q *queue, session string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.lines[session]
	return l != nil && l.enlisted
}

// isQuiet reports whether a profile has no turn that has begun. What waits for a secret does not count.
func (s *scheduler) isQuiet(q *queue) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range q.lines {
		if l.aside {
			return false
		}
	}
	return q.running == 0
}
