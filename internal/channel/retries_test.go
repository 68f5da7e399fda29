package channel

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

type reports struct {
	Inbox
	count int
}

func (r *reports) Report(context.Context, error) { r.count++ }

func TestRetriesGrowToTheirCapAndObeyThePlatform(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		outage, limit, refused := errors.New("outage"), errors.New("limit"), errors.New("refused")
		inbox := &reports{}
		retries := Retries{Inbox: inbox, Most: 10 * time.Second, Judge: func(trouble error) (time.Duration, bool) {
			return map[error]time.Duration{limit: time.Hour}[trouble], errors.Is(trouble, refused)
		}}
		pause := func(trouble error) time.Duration {
			start := time.Now()
			if err := retries.RideOut(t.Context(), trouble); err != nil {
				t.Fatal(err)
			}
			return time.Since(start)
		}
		var last time.Duration
		for range 50 {
			if last = pause(outage); last > retries.Most || last < 150*time.Millisecond {
				t.Fatalf("waited %s", last)
			}
		}
		if asked := pause(limit); last < 5*time.Second || asked != time.Hour {
			t.Errorf("waited %s in a long outage, and %s when asked for an hour", last, asked)
		}
		retries.Reset()
		if first := pause(nil); first > firstBackoff || inbox.count != 51 {
			t.Errorf("waited %s after a reset, with %d reports", first, inbox.count)
		}
		for _, trouble := range []error{refused, LastingError{outage}} {
			if err := retries.Persist(t.Context(), func() error { return trouble }); !errors.Is(err, trouble) {
				t.Errorf("%v gave %v", trouble, err)
			}
		}
	})
}
