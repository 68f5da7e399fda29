package browser

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"bulkhead/internal/egress"
	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
)

const (
	maxAnswerBytes = 16 << 20
	// The next three are for one window.
	maxHeldBytes = 64 << 20
	maxFetching  = 32
	maxPending   = 2000
	fetchTimeout = 2 * time.Minute
)

var (
	errAbandoned   = errors.New("its page has gone")
	errTooSlow     = fmt.Errorf("the answer was not complete within %s", fetchTimeout)
	errTooLarge    = fmt.Errorf("the answer is larger than the %d MB that a remote browser is given", maxAnswerBytes>>20)
	errTooMuchHeld = fmt.Errorf("the pages have more than %d MB in transit", maxHeldBytes>>20)
	errTooMany     = fmt.Errorf("the pages have more than %d requests waiting", maxPending)
)

// relay makes the requests of a window that can connect to nothing. Redirects, cookies and CORS stay the browser's work.
type relay struct {
	transport http.RoundTripper // checks each address as it dials
	fetching  chan struct{}
	held      atomic.Int64

	runsScripts atomic.Bool

	mu      sync.Mutex
	lastID  int
	pending map[int]*errand
}

func newRelay(ctx context.Context, clients *egress.Clients) (*relay, error) {
	client, err := clients.Guarded(ctx)
	if err != nil {
		return nil, err
	}
	return &relay{transport: client.Transport, fetching: make(chan struct{}, maxFetching), pending: map[int]*errand{}}, nil
}

// errand is one paused request.
type errand struct {
	*fetch.EventRequestPaused
	id      int
	from    *part
	held    int64
	abandon context.CancelCauseFunc
}

func (e *errand) isPage() bool { return e.ResourceType == network.ResourceTypeDocument }

func (e *errand) isTop() bool {
	return e.isPage() && e.from.kind == "page" && e.FrameID == cdp.FrameID(e.from.id)
}

func (w *window) relayRequest(ctx context.Context, from *part, event *fetch.EventRequestPaused) {
	r, e := w.relay, &errand{EventRequestPaused: event, from: from}
	if err := r.accept(e); err != nil {
		r.finish(e)
		w.refuse(ctx, from, event, err)
		return
	}
	_ = spawn.Go(ctx, "browser.relay", func(ctx context.Context) { // if not, the window is closing
		defer r.finish(e)
		wanted, abandon := context.WithCancelCause(ctx)
		defer abandon(nil)
		r.begin(e, abandon)
		answer, err := r.fetch(wanted, e)
		switch {
		case errors.Is(context.Cause(wanted), errAbandoned):
			post(ctx, from.peer, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonAborted})
			return
		case err == nil:
			if e.isPage() && answer.ResponseCode/100 != 3 && answer.ResponseCode != http.StatusNoContent {
				r.abandon(func(old *errand) bool {
					return old.id < e.id && (old.FrameID == e.FrameID || e.isTop() && old.from == from)
				})
			}
			err = do(ctx, from.peer, fetch.FulfillRequest, answer) // waits, so that the body counts as held until it has been sent
			if !rejected(err) {
				return
			}
			post(ctx, from.peer, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonFailed})
		case fault.As(err) != nil:
			w.refuse(ctx, from, event, fault.As(err))
		default:
			if w.log("failed", err.Error()+" "+e.Request.URL); e.isTop() {
				w.note("A page was not loaded: " + w.clip(err.Error(), maxLineLetters) + ".")
			}
			// Not Aborted, after which a browser that tried https of its own accord would not go back to http.
			post(ctx, from.peer, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonConnectionFailed})
		}
	})
}

// accept counts a request against the limits. A tab's own page passes them, so that it can always be left.
func (r *relay) accept(e *errand) error {
	if e.isPage() {
		r.abandon(func(old *errand) bool { return old.isPage() && old.FrameID == e.FrameID })
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) >= maxPending && !e.isTop() {
		return errTooMany
	}
	r.lastID++
	e.id, r.pending[r.lastID] = r.lastID, e
	size := len(e.Request.URL)
	for name, value := range e.Request.Headers {
		text, _ := value.(string)
		size += len(name) + len(text)
	}
	for _, entry := range e.Request.PostDataEntries {
		size += len(entry.Bytes)
	}
	return r.hold(e, size)
}

func (r *relay) hold(e *errand, size int) error {
	if e.held += int64(size); r.held.Add(int64(size)) > maxHeldBytes && !e.isTop() {
		return errTooMuchHeld
	}
	return nil
}

// begin gives a request its way of being stopped, and uses it if the request was abandoned meanwhile.
func (r *relay) begin(e *errand, abandon context.CancelCauseFunc) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.abandon = abandon; r.pending[e.id] == nil {
		abandon(errAbandoned)
	}
}

// abandon stops requests whose page has gone, which the browser does not tell us.
func (r *relay) abandon(gone func(*errand) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, e := range r.pending {
		if !gone(e) {
			continue
		}
		if delete(r.pending, id); e.abandon != nil {
			e.abandon(errAbandoned)
		}
	}
}

func (r *relay) finish(e *errand) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.pending, e.id)
	r.held.Add(-e.held)
}

func (r *relay) fetch(ctx context.Context, e *errand) (answer fetch.FulfillRequestParams, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTimeout, errTooSlow)
	defer cancel()
	if !e.isTop() {
		select {
		case r.fetching <- struct{}{}:
			defer func() { <-r.fetching }()
		case <-ctx.Done():
			return answer, context.Cause(ctx)
		}
	}
	request, err := requestFor(ctx, e.Request)
	if err != nil {
		return answer, err
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	r.barWebRTC(response.Header)
	if answer, err = headOf(response); err != nil {
		return answer, err
	}
	answer.RequestID = e.RequestID
	if response.ContentLength > maxAnswerBytes && request.Method != http.MethodHead {
		return answer, errTooLarge
	}
	for chunk := make([]byte, 32<<10); ; {
		n, err := response.Body.Read(chunk)
		if answer.Body = append(answer.Body, chunk[:n]...); len(answer.Body) > maxAnswerBytes {
			return answer, errTooLarge
		}
		if full := r.hold(e, n); full != nil || err == io.EOF {
			return answer, full
		} else if err != nil {
			return answer, err
		}
	}
}
