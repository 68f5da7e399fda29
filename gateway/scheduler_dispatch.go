package gateway

import (
	"cmp"
	"slices"
)

func (q *queue) hold(l *line, slots int) {
	if q.running += slots; l.enlisted {
		q.enlisted += slots
	}
}

func (q *queue) canRun() bool {
	limit := q.parallel()
	return !q.held && !q.closed && q.running < limit && (len(q.ready) > 0 || len(q.background) > 0 && q.enlisted < limit-keptForChats(limit))
}

func (s *scheduler) offer(q *queue) {
	if !q.waiting && q.canRun() {
		q.waiting = true
		s.waiting = append(s.waiting, q)
	}
}

func (s *scheduler) dispatch() {
	for s.free > 0 && len(s.waiting) > 0 {
		q := slices.MinFunc(s.waiting, func(a, b *queue) int {
			return cmp.Or(cmp.Compare(min(len(b.ready), 1), min(len(a.ready), 1)), cmp.Compare(a.inFront(), b.inFront()), cmp.Compare(a.served, b.served))
		})
		list := &q.ready
		if len(q.ready) == 0 {
			list = &q.background
		}
		if q.inFront() > 0 && s.free <= s.spare || len(q.ready) == 0 && s.free <= s.kept {
			return
		}
		s.withdraw(q)
		if !q.canRun() {
			continue
		}
		l := (*list)[0]
		(*list)[0], *list = nil, (*list)[1:]
		if l.aside {
			l.aside = false
			close(l.granted)
		} else if err := q.start(l, q.releases); err != nil {
			continue // the profile has stopped, and is not offered a slot again
		}
		s.grant(q, l)
		s.offer(q)
	}
}

func (s *scheduler) grant(q *queue, l *line) {
	s.free--
	s.grants++
	q.served = s.grants
	q.hold(l, 1)
	q.slots.add(1)
}

// claim gives a slot to a session's only message while that is still being stored, if dispatch would give it one as soon as it is.
// The line that it returns must be launched once the message is settled.
func (s *scheduler) claim(q *queue, session string) *line {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.line(session)
	alone := !l.busy && l.depth == 0 && l.reserved == 1
	mayRun := !q.held && !q.closed && len(q.ready) == 0 && q.running < q.parallel()
	if !alone || !mayRun || s.free == 0 || q.running > q.enlisted && s.free <= s.spare {
		return nil
	}
	l.busy = true
	s.grant(q, l)
	q.claims.add(1)
	return l
}

// launch starts a claimed line's step, or gives its slot back if nothing was stored.
func (s *scheduler) launch(q *queue, l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer q.claims.add(-1)
	if l.depth > 0 && q.start(l, q.releases) == nil {
		return
	}
	l.busy, l.begun = false, nil
	s.vacate(q, l)
	s.advance(q, l)
}

// inFront counts the slots that weigh against a profile's next line. Its runs do not weigh against its messages.
func (q *queue) inFront() int {
	if len(q.ready) > 0 && !q.ready[0].enlisted {
		return q.running - q.enlisted
	}
	return q.running
}

func (s *scheduler) withdraw(q *queue) {
	q.waiting = false
	s.waiting = slices.DeleteFunc(s.waiting, func(other *queue) bool { return other == q })
}
