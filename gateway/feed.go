package gateway

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Watcher follows a session live. Events come in order, after their commit. No method may block.
type Watcher interface {
	agent.Listener
	// Deleted says that the session is gone, and will count from 1 if it is used again.
	Deleted()
}

// forgetful is a Watcher that can read what it has missed, which on several nodes it may have.
type forgetful interface{ Missed() }

// feed is a tenant's way to the watchers, who outlast it.
type feed struct{ *watchers }

// watchers are those of one profile's sessions.
type watchers struct {
	gateway   *Gateway
	profileID string
	ended     chan struct{} // closed when no more events will come
	close     func()

	mu   sync.Mutex
	here map[string][]Watcher       // a list is replaced, never changed, so it is read outside the lock
	afar map[string]map[string]bool // the other nodes that have some
	told map[string]bool            // the sessions that the other nodes know to be watched here
}

func (g *Gateway) newWatchers(ctx context.Context) (*watchers, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	w := &watchers{gateway: g, profileID: scope.ID(), ended: make(chan struct{})}
	w.close = sync.OnceFunc(func() { close(w.ended) })
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watched[w] = struct{}{}
	return w, nil
}

func (g *Gateway) dropWatchers(w *watchers) {
	w.close()
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.watched, w)
}

func (g *Gateway) allWatchers() []*watchers {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.watched))
}

func (f *watchers) add(session string, w Watcher) (remove func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.here == nil {
		f.here = map[string][]Watcher{}
	}
	f.here[session] = append(slices.Clip(f.here[session]), w)
	if f.isElsewhere() {
		f.tellWatched(session)
	}
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.here[session] = slices.DeleteFunc(slices.Clone(f.here[session]), func(other Watcher) bool { return other == w })
		if len(f.here[session]) == 0 {
			delete(f.here, session)
			f.tellUnwatched(session)
		}
	}
}

func (f *watchers) each(session string, tell func(Watcher)) {
	f.mu.Lock()
	here, afar := f.here[session], len(f.afar[session]) > 0
	f.mu.Unlock()
	for _, w := range here {
		tell(w)
	}
	if afar {
		tell(relay{f, session})
	}
}

// broadcast is the agent.Listener that tells a session's watchers.
type broadcast struct {
	feed    *feed
	session string
}

func (b broadcast) Delta(text string) { b.feed.each(b.session, func(w Watcher) { w.Delta(text) }) }
func (b broadcast) Restart()          { b.feed.each(b.session, Watcher.Restart) }
func (b broadcast) Event(event sessions.Event) {
	b.feed.each(b.session, func(w Watcher) { w.Event(event) })
}

// Watch has w follow a session of ctx's profile until stop is called. W must be comparable.
func (g *Gateway) Watch(ctx context.Context, session string, w Watcher) (stop func(), err error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	return t.feed.add(session, w), nil
}

// Await returns the reply or error event that ends a stored message's turn.
func (g *Gateway) Await(ctx context.Context, session, messageID string) (sessions.Event, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return sessions.Event{}, err
	}
	w := &waiter{messageID: messageID, ended: make(chan struct{}, 1)}
	defer t.feed.add(session, w)()
	g.awaiting.add(1)
	defer g.awaiting.add(-1)
	for lastLook := false; ; {
		tx := g.options.DB.Read(ctx)
		seq, err := outcomeOf(tx, session, messageID)
		if err == nil && seq > 0 {
			var events []sessions.Event
			if events, _, err = sessions.After(tx, session, seq-1, 1); len(events) == 1 && events[0].Seq == seq {
				return events[0], err
			} else if err == nil {
				return sessions.Event{}, fault.New(fault.NotFound, "reply_expired", "this message has been answered, and the answer has since been deleted under retention.transcripts; to ask again, use a new id")
			}
		}
		switch {
		case errors.Is(err, store.ErrNoRows):
			return sessions.Event{}, fault.New(fault.NotFound, "session_not_found", "the session was deleted")
		case err != nil:
			return sessions.Event{}, err
		case lastLook:
			return sessions.Event{}, shuttingDown()
		}
		select {
		case <-w.ended:
		case <-t.feed.ended:
			lastLook = true
		case <-ctx.Done():
			return sessions.Event{}, context.Cause(ctx)
		}
	}
}

// waiter signals when one message's turn may have ended.
type waiter struct {
	messageID string
	ended     chan struct{}
}

func (*waiter) Delta(string) {}
func (*waiter) Restart()     {}

func (w *waiter) Event(event sessions.Event) {
	if event.MessageID == w.messageID && event.Kind != sessions.Message {
		w.Missed()
	}
}

func (w *waiter) Deleted() { w.Missed() }

func (w *waiter) Missed() {
	select {
	case w.ended <- struct{}{}:
	default:
	}
}
