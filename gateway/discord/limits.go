package discord

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"bulkhead/internal/spawn"
)

const (
	globalGap   = time.Second / 45 // Discord allows 50 calls a second
	maxPause    = 2 * time.Second  // a longer wait is left to the caller, who can store it
	sweepAbove  = 256
	everyBucket = "*"
)

// limits keeps a bot within Discord's rates. Only a caller that is waiting has a timer.
type limits struct {
	spaced bool // false obeys what Discord says and adds nothing

	mu        sync.Mutex
	buckets   map[string]string // by route; several routes may share one
	windows   map[windowKey]window
	heldUntil time.Time // by a global 429
	nextSlot  time.Time
}

type windowKey struct{ bucket, resource string }

type window struct {
	remaining int
	reset     time.Time
}

func (l *limits) keyOf(r request) windowKey {
	return windowKey{cmp.Or(l.buckets[r.name()], r.name()), r.resource()}
}

// holdKey stops every call to a channel after a 429, so that typing and edits do not prolong it.
func holdKey(r request) windowKey {
	if r.resource() == "" {
		return windowKey{everyBucket, r.name()}
	}
	return windowKey{everyBucket, r.resource()}
}

// delay returns how long the call must wait. It needs l.mu.
func (l *limits) delay(r request) (delay time.Duration) {
	if r.token == "" {
		delay = time.Until(l.heldUntil)
	}
	for _, key := range [...]windowKey{l.keyOf(r), holdKey(r)} {
		if w, known := l.windows[key]; known && w.remaining <= 0 {
			delay = max(delay, time.Until(w.reset))
		}
	}
	return max(delay, 0)
}

func (l *limits) peek(r request) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.delay(r)
}

// take counts the call, unless it is blocked. Either way it returns how long to wait.
func (l *limits) take(r request) (wait time.Duration, blocked bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if wait = l.delay(r); wait > 0 {
		return wait, true
	}
	if w, known := l.windows[l.keyOf(r)]; known {
		l.windows[l.keyOf(r)] = window{w.remaining - 1, w.reset}
	}
	if l.spaced && r.token == "" {
		wait = max(time.Until(l.nextSlot), 0)
		l.nextSlot = time.Now().Add(wait + globalGap)
	}
	return wait, false
}

// admit returns when the call may go out, or at once with an error if that is far off.
func (l *limits) admit(ctx context.Context, r request) error {
	for {
		wait, blocked := l.take(r)
		switch {
		case blocked && wait > maxPause:
			return &callError{wait: wait, text: fmt.Sprintf("Discord's rate limit holds %s for another %s", r.name(), wait.Round(time.Second))}
		case wait > 0 && !spawn.Sleep(ctx, wait):
			return ctx.Err()
		case !blocked:
			return nil
		}
	}
}

// learn takes in an answer's headers, each of which is optional.
func (l *limits) learn(r request, header http.Header) {
	remaining, err := strconv.Atoi(header.Get("X-RateLimit-Remaining"))
	after := headerSeconds(header, "X-RateLimit-Reset-After")
	if err != nil || after == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.buckets == nil {
		l.buckets = map[string]string{}
	}
	l.buckets[r.name()] = header.Get("X-RateLimit-Bucket")
	l.put(l.keyOf(r), window{remaining, time.Now().Add(after)})
}

func (l *limits) hold(r request, wait time.Duration, global bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	until := time.Now().Add(wait)
	if global && until.After(l.heldUntil) {
		l.heldUntil = until
	}
	if until.After(l.windows[holdKey(r)].reset) {
		l.put(holdKey(r), window{reset: until})
	}
}

func (l *limits) put(key windowKey, w window) {
	if l.windows == nil {
		l.windows = map[windowKey]window{}
	}
	if now := time.Now(); len(l.windows) > sweepAbove {
		maps.DeleteFunc(l.windows, func(_ windowKey, w window) bool { return w.reset.Before(now) })
	}
	l.windows[key] = w
}

func headerSeconds(header http.Header, name string) time.Duration {
	value, _ := strconv.ParseFloat(header.Get(name), 64)
	return seconds(value)
}

// seconds is 0 for anything but a positive number.
func seconds(value float64) time.Duration {
	const noOverflow = 1 << 30
	if value > 0 {
		return time.Duration(min(value, noOverflow) * float64(time.Second))
	}
	return 0
}
