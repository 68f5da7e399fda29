package browser

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/chromedp/chromedp"

	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const (
	startTimeout = time.Minute
	launchTries  = 3 // now and then Chromium dies as it starts
	// A browser that takes longer to hand over its cookies is closed with those of its last call.
	cookieTimeout = time.Second
)

// Session is one conversation's browser, with all that must be given back when it ends.
type Session struct {
	pool    *pool
	janitor Janitor
	owner   profiles.Reentry
	seat    seat
	kind    kind
	group   *spawn.Group // owns its program and its connection
	starter *spawn.Group // is stopped to abort a start

	opened  chan struct{} // closed once the next five are settled
	record  record
	key     secrets.Value // that rented it
	folder  string
	window  *window
	failure error

	// Guarded by pool.mu.
	busy, retired bool
	used          time.Time
	idle          time.Duration
}

// kind is the settings that a session was made under, and that it cannot outlast.
type kind struct {
	profiles.Browser
	sandbox string
}

func kindOf(settings *profiles.Settings) kind {
	k := kind{settings.Browser, settings.Sandbox}
	k.IdleTimeout, k.Timeout, k.MaxSessions = 0, 0, 0
	return k
}

func (p *pool) newSession(janitor Janitor, r record) (*Session, error) {
	scope, err := profiles.From(p.profile)
	if err != nil {
		return nil, err
	}
	s := &Session{pool: p, janitor: janitor, owner: scope.Reentry(), record: r, group: spawn.NewGroup(p.profile, nil), opened: make(chan struct{})}
	s.starter = spawn.NewGroup(s.group.Attach(p.profile), nil)
	return s, nil
}

// start opens a session in the background, so that a call that is stopped leaves nothing half made. The caller holds p.mu.
func (p *pool) start(c claim) (*Session, error) {
	s, err := p.newSession(c.janitor, record{id: ids.New()})
	if err != nil {
		return nil, err
	}
	s.seat, s.kind = c.seat, kindOf(c.settings)
	if err := c.janitor.Watch(s); err != nil {
		s.group.Stop(nil)
		return nil, err
	}
	if err := spawn.Go(s.group.Attach(p.profile), "browser.session", s.live); err != nil {
		close(s.opened)
		s.retireLocked()
		return nil, err
	}
	return s, nil
}

// live opens the session, and has it closed if its browser goes away.
func (s *Session) live(ctx context.Context) {
	defer s.retire()
	s.failure = spawn.Try(func() error { return s.open(ctx) })
	if s.failure != nil {
		s.retire() // before a caller can hear of it and try again
	}
	close(s.opened)
	if s.failure == nil {
		<-s.window.conn.ended
	}
}

func (s *Session) open(ctx context.Context) error {
	jar, err := s.pool.loadCookies(ctx, s.seat.holder)
	if err != nil {
		return err
	}
	address := s.kind.CDPURL
	if s.kind.Provider == "browserbase" { // not to be aborted: a session whose id is lost cannot be released
		if address, err = s.rent(ctx); err != nil {
			return err
		}
	}
	starting, cancel := context.WithTimeout(s.starter.Context(ctx), startTimeout)
	defer cancel()
	for try := 1; ; try++ {
		attempt := spawn.NewGroup(ctx, nil)
		died, err := s.openWindow(attempt.Context(ctx), starting, address, jar)
		if !died || s.kind.Provider != "local" || try == launchTries || starting.Err() != nil {
			return err
		}
		attempt.Stop(nil)
		if err := os.RemoveAll(s.folder); err != nil { // it has the dead browser's lock
			return err
		}
	}
}

// openWindow gets a browser that lasts as long as ctx, and reports whether it went away before it was ready.
func (s *Session) openWindow(ctx, starting context.Context, address string, cookies jar) (died bool, err error) {
	var transport chromedp.Transport
	explain := func(err error) error { return tools.Refuse("the browser did not start: %v", err) }
	if s.kind.Provider == "local" {
		transport, explain, err = s.launch(ctx)
	} else {
		transport, err = s.pool.browsers.connect(starting, address)
	}
	if err != nil {
		return false, err
	}
	w, err := newWindow(ctx, s.pool.browsers, transport, s.kind.route())
	if err != nil {
		return false, err
	}
	if err := w.prepare(starting, cookies); err != nil {
		return errors.Is(err, errBrowserGone), explain(err)
	}
	s.window = w
	return false, nil
}

// Owner leads back into the session's profile.
func (s *Session) Owner() profiles.Reentry { return s.owner }

// Settled is closed once the session has opened or failed to.
func (s *Session) Settled() <-chan struct{} { return s.opened }

// Close saves the session's cookies and gives back all that it holds, as ctx's profile. After a failure it may be called again.
func (s *Session) Close(ctx context.Context) error {
	defer s.vacate() // only now can its successor find the cookies
	s.retire()
	s.starter.Stop(nil)
	select {
	case <-s.opened:
		if s.window != nil {
			brief, cancel := context.WithTimeout(ctx, cookieTimeout)
			s.window.collectCookies(brief)
			cancel()
		}
	case <-ctx.Done():
	}
	freeing := s.free()
	var saving error
	if s.window != nil {
		saving = s.pool.saveCookies(ctx, s.seat.holder, s.window)
	}
	if err := errors.Join(freeing, saving, s.release(ctx)); err != nil {
		return err
	}
	return s.pool.browsers.forget(ctx, s.record)
}

// Abandon frees what is on this machine, which takes no scope.
func (s *Session) Abandon() error {
	defer s.vacate()
	s.retire()
	return s.free()
}

func (s *Session) free() error {
	s.group.Stop(nil)
	if s.folder == "" {
		return nil
	}
	return os.RemoveAll(s.folder)
}
