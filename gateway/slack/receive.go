package slack

import (
	"context"
	"math/rand/v2"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/spawn"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Second
	alarmLasts   = time.Minute
)

// Receive returns nil when ctx ends.
func (b *bot) Receive(ctx context.Context, inbox channel.Inbox) error {
	err := b.proveToken(ctx, inbox)
	switch {
	case err != nil:
	case b.settings.AppTokenSecret != "":
		err = b.keepSocket(ctx, inbox)
	default:
		err = b.heedAlarms(ctx, inbox)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being stopped is no failure
	}
	return err
}

// heedAlarms is all that the Events API needs of a receiver.
func (b *bot) heedAlarms(ctx context.Context, inbox channel.Inbox) (err error) {
	for ; err == nil; err = b.proveToken(ctx, inbox) {
		inbox.Report(ctx, nil)
		select {
		case trouble := <-b.alarms:
			if trouble != nil {
				inbox.Report(ctx, trouble)
				spawn.Sleep(ctx, alarmLasts)
			}
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

func (b *bot) proveToken(ctx context.Context, inbox channel.Inbox) error {
	for retries := (backoff{}); ; {
		_, err := b.Identify(ctx)
		if err == nil {
			return nil
		}
		if err := retries.rideOut(ctx, inbox, err); err != nil {
			return err
		}
	}
}

// raise has Receive report a trouble, if there is one, and then prove the token again.
func (b *bot) raise(trouble error) {
	select {
	case b.alarms <- trouble:
	default:
	}
}

// backoff spaces out attempts. The zero value lets the next go at once.
type backoff struct{ delay time.Duration }

// rideOut reports the trouble, if any, and waits. It returns an error if there is to be no further attempt.
func (b *backoff) rideOut(ctx context.Context, inbox channel.Inbox, trouble error) error {
	wait := b.delay - rand.N(b.delay/4+1) //nolint:gosec // only keeps many bots from retrying in step
	if trouble != nil {
		failure := failureOf(trouble)
		if failure.verdict == channel.BadToken || failure.code == "missing_scope" || ctx.Err() != nil {
			return trouble
		}
		inbox.Report(ctx, trouble)
		wait = max(wait, failure.wait)
	}
	b.delay = min(max(2*b.delay, firstBackoff), maxBackoff)
	spawn.Sleep(ctx, wait)
	return ctx.Err()
}
