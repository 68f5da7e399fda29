package gateway

import (
	"context"
	"errors"
	"slices"
	"sync"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// Watcher follows a session live. Events come in order, after their commit. No method may block.
type Watcher interface {
	agent.Listener
	// Deleted says that the session is gone, and will count from 1 if it is used again.
	Deleted()
}

// feed has the watchers of one profile's sessions.
type feed struct {
	mu       sync.Mutex
	watchers map[string][]Watcher // a list is replaced, never changed, so it is read outside the lock
	ended    chan struct{}        // closed when no more events will come
}

func (f *feed) add(session string, w Watcher) (remove func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watchers == nil {
		f.watchers = map[string][]Watcher{}
	}
	f.watchers[session] = append(slices.Clip(f.watchers[session]), w)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.watchers[session] = slices.DeleteFunc(slices.Clone(f.watchers[session]), func(other Watcher) bool { return other == w })
		if len(f.watchers[session]) == 0 {
			delete(f.watchers, session)
		}
	}
}

func (f *feed) each(session string, tell func(Watcher)) {
	f.mu.Lock()
	watchers := f.watchers[session]
	f.mu.Unlock()
	for _, w := range watchers {
		tell(w)
	}
}

func (f *feed) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.ended:
	default:
		close(f.ended)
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
	for lastLook := false; ; {
		tx := g.options.DB.Read(ctx)
		seq, err := outcomeOf(tx, session, messageID)
		if err == nil && seq > 0 {
			var events []sessions.Event
			if events, _, err = sessions.After(tx, session, seq-1, 1); len(events) == 1 {
				return events[0], err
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
		w.Deleted()
	}
}

func (w *waiter) Deleted() {
	select {
	case w.ended <- struct{}{}:
	default:
	}
}
