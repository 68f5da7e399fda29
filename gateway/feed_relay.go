package gateway

import (
	"context"
	"maps"
	"slices"

	"bulkhead/internal/cluster"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// A node that has watchers of a profile that it does not hold tells all, and whichever holds it relays that session.
const (
	topicWatch      = "watch"
	topicFeed       = "feed"
	topicWhoWatches = "who_watches" // from a node that may have missed a watch
)

type watchSignal struct {
	Session string
	Ended   bool
}

type feedSignal struct {
	Session string
	Kind    string
	Text    string          `json:",omitempty"`
	Event   *sessions.Event `json:",omitempty"`
}

// relay is the Watcher that stands for those on other nodes.
type relay struct {
	*watchers
	session string
}

func (r relay) send(s feedSignal) {
	s.Session = r.session
	r.gateway.options.Node.Send(topicFeed, r.profileID, s)
}

func (r relay) Delta(text string)          { r.send(feedSignal{Kind: "delta", Text: store.CleanText(text)}) }
func (r relay) Restart()                   { r.send(feedSignal{Kind: "restart"}) }
func (r relay) Event(event sessions.Event) { r.send(feedSignal{Kind: "event", Event: &event}) }
func (r relay) Deleted()                   { r.send(feedSignal{Kind: "deleted"}) }
func (r relay) Missed()                    { r.send(feedSignal{Kind: "missed"}) }

func (s feedSignal) tell(w Watcher) {
	switch s.Kind {
	case "delta":
		w.Delta(s.Text)
	case "restart":
		w.Restart()
	case "event":
		w.Event(*s.Event)
	case "deleted":
		w.Deleted()
	case "missed":
		tellMissed(w)
	}
}

func tellMissed(w Watcher) {
	if able, ok := w.(forgetful); ok {
		able.Missed()
	}
}

func (g *Gateway) relayFeeds() {
	g.options.Node.On(topicWhoWatches, func(_ context.Context, signal cluster.Signal) {
		if signal.From != g.options.DB.Node() {
			for _, f := range g.allWatchers() {
				f.mu.Lock()
				f.tellAllWatched()
				f.mu.Unlock()
			}
		}
	})
	cluster.Listen(g.options.Node, topicWatch, func(ctx context.Context, from string, s watchSignal) {
		if f, err := g.feeds.Get(ctx); err == nil && from != g.options.DB.Node() {
			f.watchedFrom(from, s)
		}
	})
	cluster.Listen(g.options.Node, topicFeed, func(ctx context.Context, from string, s feedSignal) {
		if f, built := g.feeds.Built(ctx); built && from != g.options.DB.Node() {
			f.mu.Lock()
			here := f.here[s.Session]
			f.mu.Unlock()
			for _, w := range here {
				s.tell(w)
			}
		}
	})
}

func (f *watchers) isElsewhere() bool {
	if !f.gateway.options.DB.Shared() {
		return false
	}
	ctx, err := f.gateway.options.Registry.EnterID(f.gateway.root, f.profileID)
	return err == nil && !profiles.HeldIn(ctx)
}

// tellWatched needs f.mu.
func (f *watchers) tellWatched(session string) {
	if f.told == nil {
		f.told = map[string]bool{}
	}
	f.told[session] = true
	f.gateway.options.Node.Send(topicWatch, f.profileID, watchSignal{Session: session})
}

// tellAllWatched needs f.mu.
func (f *watchers) tellAllWatched() {
	if len(f.here) > 0 && f.isElsewhere() {
		for session := range f.here {
			f.tellWatched(session)
		}
	}
}

// tellUnwatched needs f.mu.
func (f *watchers) tellUnwatched(session string) {
	if f.told[session] {
		delete(f.told, session)
		f.gateway.options.Node.Send(topicWatch, f.profileID, watchSignal{Session: session, Ended: true})
	}
}

func (f *watchers) watchedFrom(node string, s watchSignal) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.Ended {
		if delete(f.afar[s.Session], node); len(f.afar[s.Session]) == 0 {
			delete(f.afar, s.Session)
		}
		return
	}
	if f.afar == nil {
		f.afar = map[string]map[string]bool{}
	}
	if f.afar[s.Session] == nil {
		f.afar[s.Session] = map[string]bool{}
	}
	f.afar[s.Session][node] = true
	if !f.isElsewhere() {
		relay{f, s.Session}.Missed() // what came before this signal did
	}
}

// moved follows a move of the profile, or a loss of signals.
func (f *watchers) moved() {
	f.mu.Lock()
	for session, nodes := range f.afar {
		if maps.DeleteFunc(nodes, func(node string, _ bool) bool { return !f.gateway.options.Node.IsPeer(node) }); len(nodes) == 0 {
			delete(f.afar, session)
		}
	}
	f.tellAllWatched()
	watched := slices.AppendSeq(slices.Collect(maps.Keys(f.here)), maps.Keys(f.afar))
	f.mu.Unlock()
	for _, session := range watched {
		f.each(session, tellMissed)
	}
}
