package llm_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"bulkhead/internal/llm"
)

// script fails with each error in turn, and then answers.
type script struct {
	failures []error
	times    []time.Time
}

func (s *script) Complete(context.Context, llm.Endpoint, llm.Request) (llm.Response, error) {
	s.times = append(s.times, time.Now())
	if n := len(s.times); n <= len(s.failures) {
		return llm.Response{}, s.failures[n-1]
	}
	return llm.Response{Text: "ok"}, nil
}

func times(n int, failure llm.Error) (failures []error) {
	for range n {
		failures = append(failures, &failure)
	}
	return failures
}

func TestRetrySchedule(t *testing.T) {
	const ms = time.Millisecond
	outage, limit := llm.Error{Kind: llm.Unavailable, Message: "down"}, llm.Error{Kind: llm.RateLimited, Message: "slow"}
	asks := func(e llm.Error, wait time.Duration) llm.Error { e.RetryAfter = wait; return e }
	for name, c := range map[string]struct {
		failures []error
		waits    []time.Duration // the least; jitter adds up to a quarter
		err      string
	}{
		"a short outage":      {times(3, outage), []time.Duration{250 * ms, 500 * ms, time.Second}, ""},
		"a long outage":       {times(4, outage), []time.Duration{250 * ms, 500 * ms, time.Second}, "down"},
		"timeouts":            {times(2, llm.Error{Kind: llm.TimedOut, Message: "quiet"}), []time.Duration{250 * ms}, "quiet"},
		"a named wait":        {times(1, asks(limit, 9*time.Minute)), []time.Duration{9 * time.Minute}, ""},
		"an outage's wait":    {times(1, asks(outage, time.Minute)), []time.Duration{time.Minute}, ""},
		"too long a wait":     {times(1, asks(limit, time.Hour)), nil, "a wait of 1h0m0s"},
		"too long in all":     {times(2, asks(limit, 6*time.Minute)), []time.Duration{6 * time.Minute}, "a wait of 6m0s"},
		"many rate limits":    {times(9, asks(limit, ms)), []time.Duration{ms, ms, ms, ms, ms, ms, ms, ms}, "slow"},
		"classes count apart": {append(times(3, asks(limit, ms)), &outage), []time.Duration{ms, ms, ms, 250 * ms}, ""},
		"not our error":       {[]error{errors.New("no key")}, nil, "no key"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &script{failures: c.failures}
				_, err := llm.WithRetries(s).Complete(t.Context(), llm.Endpoint{}, llm.Request{})
				if (err == nil) != (c.err == "") || err != nil && !strings.Contains(err.Error(), c.err) {
					t.Errorf("got error %v, want %q", err, c.err)
				}
				if len(s.times) != len(c.waits)+1 || time.Since(s.times[len(c.waits)]) > 0 {
					t.Fatalf("attempts at %v, want %d and no wait after the last", s.times, len(c.waits)+1)
				}
				for i, least := range c.waits {
					if wait := s.times[i+1].Sub(s.times[i]); wait < least || wait > least+least/4 {
						t.Errorf("wait %d is %v, want about %v", i, wait, least)
					}
				}
			})
		})
	}
}

func TestCancellationEndsTheWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped, start := errors.New("stopped"), time.Now()
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, stopped)
		defer cancel()
		s := &script{failures: times(1, llm.Error{Kind: llm.RateLimited, RetryAfter: time.Minute})}
		_, err := llm.WithRetries(s).Complete(ctx, llm.Endpoint{}, llm.Request{})
		if !errors.Is(err, stopped) || time.Since(start) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(start))
		}
	})
}
