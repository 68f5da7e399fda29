package browser

import (
	"context"
	"sync"
	"time"

	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

const owners = "owners"

// seat is whose a session is. In a group, people who share no cookies share no session either.
type seat struct {
	conversation tools.Conversation
	holder       string // of the cookies
}

func holderOf(person profiles.Person) string {
	if person.Role == profiles.Owner {
		return owners
	}
	return "person/" + person.ID
}

// pool has one profile's sessions.
type pool struct {
	browsers *Browsers
	profile  context.Context
	saving   sync.Mutex // held across a change to the stored cookies

	mu       sync.Mutex
	sessions map[seat]*Session
	changed  chan struct{}
}

// claim is one call's need of a session.
type claim struct {
	seat
	settings *profiles.Settings
	janitor  Janitor
	mayOpen  bool
}

// take returns an open session for one call, which must end with its giveBack.
func (p *pool) take(ctx context.Context, c claim) (*Session, error) {
	timeout := time.Duration(c.settings.Browser.Timeout)
	patience := time.NewTimer(timeout)
	defer patience.Stop()
	s, changed, err := p.tryTake(c)
	for ; s == nil && err == nil; s, changed, err = p.tryTake(c) {
		select {
		case <-changed:
		case <-patience.C:
			return nil, tools.Refuse("no browser came free in %s: this profile may have %d at once (browser.max_sessions); try again later", timeout, c.settings.Browser.MaxSessions)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	select {
	case <-s.opened:
		err = s.failure
	case <-patience.C:
		err = tools.Refuse("the browser did not start within %s (browser.timeout); try again", timeout)
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		s.giveBack()
		return nil, err
	}
	return s, nil
}

// tryTake returns a session, or what to wait for.
func (p *pool) tryTake(c claim) (s *Session, changed <-chan struct{}, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch s = p.sessions[c.seat]; {
	case s == nil && !c.mayOpen:
		return nil, nil, noPage()
	case s == nil && len(p.sessions) >= c.settings.Browser.MaxSessions:
		p.makeRoom(c.holder)
		return nil, p.changed, nil
	case s == nil:
		if s, err = p.start(c); err != nil {
			return nil, nil, err
		}
		p.sessions[c.seat] = s
	case s.busy || s.retired:
		return nil, p.changed, nil
	case s.kind != kindOf(c.settings):
		s.retireLocked()
		return nil, p.changed, nil
	}
	s.busy, s.idle = true, time.Duration(c.settings.Browser.IdleTimeout)
	return s, nil, nil
}

func noPage() error {
	return tools.Refuse("no page is open, or the browser has closed since it was last used; call browser_navigate")
}

// makeRoom retires the session that has rested longest. Only an owner's call displaces an owner's session.
func (p *pool) makeRoom(holder string) {
	var oldest *Session
	for _, s := range p.sessions {
		if s.retired {
			return // room is being made
		}
		if !s.busy && (holder == owners || s.seat.holder != owners) && (oldest == nil || s.used.Before(oldest.used)) {
			oldest = s
		}
	}
	if oldest != nil {
		oldest.retireLocked()
	}
}

// announce wakes the calls that wait. The caller holds p.mu.
func (p *pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (s *Session) giveBack() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.busy, s.used = false, time.Now()
	s.pool.announce()
	s.janitor.Wake()
}

func (s *Session) retire() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.retireLocked()
}

func (s *Session) retireLocked() {
	if !s.retired {
		s.retired = true
		s.janitor.Wake()
	}
}

// Expire reports whether the session is due to be closed, and if so lets no call have it again. If not, it says when to ask next.
func (s *Session) Expire(now time.Time) (expired bool, next time.Time) {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if next = s.used.Add(s.idle); s.busy {
		next = now.Add(s.idle)
	}
	s.retired = s.retired || !next.After(now)
	return s.retired, next
}

// vacate lets the seat have a new session.
func (s *Session) vacate() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.pool.sessions[s.seat] == s {
		delete(s.pool.sessions, s.seat)
		s.pool.announce()
	}
}
