package browser

import (
	"context"
	"sync"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"bulkhead/internal/egress"
	"bulkhead/secrets"
)

const (
	viewWidth, viewHeight = 1280, 800
	maxTabs               = 8
	maxLookups            = 16
	headStart             = 2 * time.Second
)

// window is one browser context, which shares no cookie, storage or tab with any other.
type window struct {
	conn     *conn
	root     peer
	id       cdp.BrowserContextID // set before any target is attached
	clients  *egress.Clients
	route    route
	proxy    *egress.Proxy // if it is proxied
	relay    *relay        // if it is relayed
	scrubber *secrets.Scrubber
	lookups  chan struct{}
	hangUp   func()
	unsure   bool // the last call was cut short, so the page may be stuck; only calls touch it

	mu                     sync.Mutex
	parts                  map[target.SessionID]*part
	tabs                   []*part // the last is the one in use
	refs                   refs
	notes, console         []string
	confirm                bool // the call in progress accepts dialogs
	cookies, storedCookies jar
}

// newWindow serves the transport until ctx, which is the session's, ends.
func newWindow(ctx context.Context, b *Browsers, transport chromedp.Transport, route route) (_ *window, err error) {
	w := &window{conn: newConn(), route: route, clients: b.Clients, lookups: make(chan struct{}, maxLookups), parts: map[target.SessionID]*part{}, refs: refs{numbers: map[element]int{}}}
	w.root, w.hangUp = peer{conn: w.conn}, func() { _ = transport.Close() }
	if w.scrubber, err = b.Secrets.Scrubber(ctx); err == nil && route == proxied {
		w.proxy, err = b.Clients.Proxy(ctx)
	} else if err == nil && route == relayed {
		w.relay, err = newRelay(ctx, b.Clients)
	}
	if err != nil {
		w.hangUp()
		return nil, err
	}
	return w, w.conn.serve(ctx, transport, w.hear)
}

func (w *window) prepare(ctx context.Context, cookies jar) error {
	id, err := w.createContext(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.id = id
	w.mu.Unlock()
	if err := do(ctx, w.root, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "deny", BrowserContextID: w.id}); err != nil {
		return err
	}
	if err := do(ctx, w.root, target.SetAutoAttach, holdNewTargets()); err != nil {
		return err
	}
	if w.route == relayed {
		if err := w.proveSealed(ctx); err != nil {
			return err
		}
		if err := w.judgeWebRTC(ctx); err != nil {
			return err
		}
	}
	return w.restoreCookies(ctx, cookies)
}

// current returns the tab in use, or nil.
func (w *window) current() *part {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.tabs) == 0 {
		return nil
	}
	return w.tabs[len(w.tabs)-1]
}

// tab returns the tab in use once it takes commands.
func (w *window) tab(ctx context.Context) (*part, error) {
	tab := w.current()
	if tab == nil {
		return nil, noPage()
	}
	select {
	case <-tab.ready:
		return tab, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// frame returns the part that a frame has to itself, or nil.
func (w *window) frame(id cdp.FrameID) *part {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.parts {
		if string(p.id) == string(id) {
			return p
		}
	}
	return nil
}
