package channel

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"bulkhead/internal/spawn"
)

const firstBackoff = 250 * time.Millisecond

// LastingError is a failure, other than a bad token, that only the operator can end.
type LastingError struct{ Cause error }

func (e LastingError) Error() string { return e.Cause.Error() }

// Retries spaces out a receiver's attempts, with pauses that double.
type Retries struct {
	Inbox Inbox
	Most  time.Duration // of a pause that the platform did not ask for
	// Judge returns the wait that the platform asked for, and whether trying again cannot help.
	Judge func(trouble error) (wait time.Duration, hopeless bool)

	delay time.Duration
}

// Fresh reports whether nothing has failed since the start or the last Reset.
func (r *Retries) Fresh() bool { return r.delay == 0 }

// Reset follows an attempt that went well.
func (r *Retries) Reset() { r.delay = 0 }

// Count counts a failure after which the next attempt goes at once.
func (r *Retries) Count() { r.delay = min(max(2*r.delay, firstBackoff), r.Most) }

// RideOut reports the trouble, if any, and waits. It returns an error if there is to be no further attempt.
func (r *Retries) RideOut(ctx context.Context, trouble error) error {
	var asked time.Duration
	if trouble != nil {
		var hopeless bool
		asked, hopeless = r.Judge(trouble)
		if _, lasting := errors.AsType[LastingError](trouble); lasting || hopeless || ctx.Err() != nil {
			return trouble
		}
		r.Inbox.Report(ctx, trouble)
	}
	r.Count()
	jitter := rand.N(r.delay / 4) //nolint:gosec // only keeps many bots from retrying in step
	spawn.Sleep(ctx, max(r.delay-jitter, asked))
	return ctx.Err()
}

// Persist repeats attempt until it succeeds, ctx ends or trying again cannot help.
func (r *Retries) Persist(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := r.RideOut(ctx, err); err != nil {
			return err
		}
	}
}
