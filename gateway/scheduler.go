package gateway

import (
	"context"
	"sync"

	"bulkhead/profiles"
)

// scheduler hands out turn slots: one at a time to a session, in order of arrival within a profile,
// and to the profile that holds the fewest, in turn, so that a busy one cannot starve a quiet one.
// Background work comes after every chat, and leaves a quarter of the slots free for them.
// Its lock guards every queue and line, and nothing blocks under it.
type scheduler struct {
	mu      sync.Mutex
	free    int
	spare   int      // the last free slots go only to profiles that hold none, since a turn can hold its slot for minutes
	kept    int      // from background work
	waiting []*queue // the profiles that can use a slot
	grants  int64
}

// queue is one profile's part of the scheduler.
type queue struct {
	parallel func() int
	// start runs one step of a line elsewhere, and calls done when that ends. It is called under the lock.
	start  func(l *line, releases int) error
	slots  activity
	claims activity // of those slots, the ones that are not yet launched

	lines      map[string]*line
	ready      []*line
	background []*line // that are ready
	depth      int     // the sum of its lines' depths and reservations
	running    int
	enlisted   int   // of those running
	served     int64 // the scheduler's grants when it last got one
	waiting    bool
	held       bool // until its settings or secrets change
	closed     bool // for good
	releases   int
}

// line is one session's messages.
type line struct {
	session  string
	depth    int // steps to take. It may overstate: a step that finds no message costs one query
	reserved int // messages being stored
	busy     bool
	failures int    // in a row, of the database
	recount  func() // if set, depth may understate. It is called under the lock when the line is forgotten

	enlisted, background bool // it is a run that no message started; and nobody waits for it

	aside   bool          // its turn goes on without a slot
	granted chan struct{} // closed when that turn, having asked for a slot again, gets one

	begun *message // by the commit that stored it. It belongs to whoever holds the line's slot

	message int64 // the running turn's
	cancel  context.CancelCauseFunc
	stopped int64 // the message last asked to stop
}

// step is how a line's use of a slot ended.
type step int

const (
	stepTaken  step = iota
	stepHeld        // the profile cannot run now
	stepFailed      // the line stays busy until it is resumed
)

func newScheduler(slots int) *scheduler {
	return &scheduler{free: slots, spare: slots / 8, kept: keptForChats(slots)}
}

func keptForChats(slots int) int { return min(max(slots/4, 1), slots-1) }

func (q *queue) line(session string) *line {
	if q.lines[session] == nil {
		if q.lines == nil {
			q.lines = map[string]*line{}
		}
		q.lines[session] = &line{session: session}
	}
	return q.lines[session]
}

// reserve makes room for one more message, which must then be settled.
func (s *scheduler) reserve(q *queue, session string, limits profiles.Limits) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	inSession := 0
	if l := q.lines[session]; l != nil {
		inSession = l.depth + l.reserved
	}
	if err := checkRoom(inSession, q.depth, limits); err != nil {
		return err
	}
	q.line(session).reserved++
	q.depth++
	return nil
}

// settle turns a reservation into a step, or gives it back.
func (s *scheduler) settle(q *queue, session string, stored bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.line(session)
	l.reserved--
	if stored {
		l.depth++
	} else {
		q.depth--
	}
	s.advance(q, l)
}

// add counts a message that no limit holds back.
func (s *scheduler) add(q *queue, session string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.line(session)
	l.depth++
	q.depth++
	s.advance(q, l)
}

// restore sees to it that the messages which a session has in the database are counted. Unless resume is set,
// they wait for the session's next message.
func (s *scheduler) restore(q *queue, session string, count int, resume bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := q.line(session)
	uncounted := max(0, count-l.depth)
	l.depth += uncounted
	q.depth += uncounted
	if resume {
		s.advance(q, l)
	}
}

// doubt has recount called once a session seems to have no more messages. Restore cannot tell whether the steps that it finds are
// for the messages that were counted, or for ones that were answered or stored while the count was on its way.
func (s *scheduler) doubt(q *queue, session string, recount func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := q.lines[session]; l != nil {
		l.recount = recount
	} else {
		recount()
	}
}

// hold keeps a profile from starting turns until it is released.
func (s *scheduler) hold(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.held = true
}

// release lets a held profile try again.
func (s *scheduler) release(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.held = false
	q.releases++
	s.offer(q)
	s.dispatch()
}

// done frees a slot. Releases is the count that start was given: a hold is void if the profile
// has been released since.
func (s *scheduler) done(q *queue, l *line, releases int, ended step) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !l.aside {
		defer s.vacate(q, l)
	}
	l.message, l.cancel, l.aside = 0, nil, false
	l.busy = ended == stepFailed
	switch ended {
	case stepTaken:
		l.depth--
		q.depth--
		l.failures = 0
	case stepHeld:
		q.held = q.held || q.releases == releases
	case stepFailed:
		l.failures++
	}
	s.advance(q, l)
}

func (s *scheduler) vacate(q *queue, l *line) {
	s.free++
	q.hold(l, -1)
	s.offer(q)
	s.dispatch()
	q.slots.add(-1)
}

// resume puts a line back after stepFailed.
func (s *scheduler) resume(q *queue, l *line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.busy = false
	s.advance(q, l)
}

// advance queues a line that has work and forgets one that has none.
func (s *scheduler) advance(q *queue, l *line) {
	switch {
	case l.busy:
	case l.depth > 0:
		l.busy = true
		q.ready = append(q.ready, l)
	case l.reserved == 0:
		if delete(q.lines, l.session); l.recount != nil {
			l.recount()
		}
	}
	s.offer(q)
	s.dispatch()
}

// began makes a line's turn stoppable, and applies a stop that came just before.
func (s *scheduler) began(l *line, message int64, cancel context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.message, l.cancel = message, cancel
	if l.stopped == message {
		cancel(errStopped)
	}
}

// stop cancels the turn of one message, now or as it begins.
func (s *scheduler) stop(q *queue, session string, message int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := q.lines[session]; l != nil {
		if l.stopped = message; l.message == message {
			l.cancel(errStopped)
		}
	}
}

func (s *scheduler) close(q *queue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q.closed = true
	s.withdraw(q)
	s.dispatch()
}

// load returns a profile's running turns, and those with its unanswered messages.
func (s *scheduler) load(q *queue) (depth, running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return q.depth + q.enlisted + len(q.background), q.running
}

func (s *scheduler) sessionDepth(q *queue, session string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := q.lines[session]; l != nil {
		return l.depth
	}
	return 0
}
