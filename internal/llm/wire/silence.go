package wire

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"bulkhead/internal/llm"
)

const (
	defaultTimeout = 10 * time.Minute
	maxTimeout     = 24 * time.Hour

	// keepAliveTimeouts is how many timeouts a server may bridge with bytes that add nothing to the answer.
	keepAliveTimeouts = 3
	// usageWait is how long usage may take to follow a complete answer.
	usageWait = 2 * time.Second
	// drainWait is how long a reusable connection is worth waiting for.
	drainWait = 50 * time.Millisecond
	maxDrain  = 64 << 10
)

// silenceWatch reads a response body and cancels the exchange when the server is quiet for too long.
type silenceWatch struct {
	body     io.Reader
	timeout  time.Duration
	deadline time.Time // for the next progress; keep-alives do not move it
	timer    *time.Timer
	cancel   context.CancelFunc
}

func watchSilence(ctx context.Context, timeout time.Duration) (context.Context, *silenceWatch) {
	ctx, cancel := context.WithCancel(ctx)
	w := &silenceWatch{timeout: min(cmp.Or(timeout, defaultTimeout), maxTimeout), cancel: cancel}
	w.timer = time.AfterFunc(w.timeout, cancel) //scopevet:allow only cancels a context, and is stopped before the call returns
	w.progressed()
	return ctx, w
}

// Read runs the timer only while it waits, so a slow OnText is not the server's silence.
func (w *silenceWatch) Read(p []byte) (int, error) {
	left := time.Until(w.deadline)
	if left <= 0 {
		w.cancel()
		return 0, context.Canceled
	}
	w.timer.Reset(min(w.timeout, left))
	defer w.timer.Stop()
	return w.body.Read(p)
}

func (w *silenceWatch) progressed() { w.allow(keepAliveTimeouts * w.timeout) }

func (w *silenceWatch) allow(d time.Duration) { w.deadline = time.Now().Add(d) }

// drain reads to the end of the body, which lets the connection serve the next call.
func (w *silenceWatch) drain() {
	w.allow(drainWait)
	_, _ = io.CopyN(io.Discard, w, maxDrain)
}

func (w *silenceWatch) stop() {
	w.timer.Stop()
	w.cancel()
}

func (w *silenceWatch) timedOut() *llm.Error {
	what := fmt.Sprintf("sent nothing for %v", w.timeout)
	if !time.Now().Before(w.deadline) {
		what = fmt.Sprintf("sent only keep-alives for %v", keepAliveTimeouts*w.timeout)
	}
	return &llm.Error{Kind: llm.TimedOut, Message: "the model " + what + "; raise its timeout if it needs longer"}
}
