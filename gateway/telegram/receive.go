package telegram

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"bulkhead/internal/channel"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Second
)

// allowedUpdates goes with every poll and registration, since leaving it out keeps whatever was set before.
func allowedUpdates() []string { return []string{"message", "edited_message", "callback_query"} }

// Receive returns nil when ctx ends.
func (b *bot) Receive(ctx context.Context, inbox channel.Inbox) error {
	select {
	case b.receiving <- struct{}{}:
		defer func() { <-b.receiving }()
	case <-ctx.Done():
		return nil
	}
	b.inbox.Store(&inbox)
	err := persist(ctx, inbox, func() error {
		_, err := b.Identify(ctx)
		return err
	})
	switch {
	case err != nil:
	case b.settings.Mode == webhookMode:
		err = b.keepRegistered(ctx, inbox)
	default:
		err = (&poller{bot: b, inbox: inbox}).run(ctx)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // being stopped is no failure
	}
	return err
}

// offer stores what the updates hold, in their order.
func (b *bot) offer(ctx context.Context, inbox channel.Inbox, updates []update) error {
	var messages []channel.Inbound
	flush := func() (err error) {
		if len(messages) > 0 {
			err, messages = inbox.Accept(ctx, messages), nil
		}
		return err
	}
	me := b.identity()
	for _, u := range updates {
		if from, to, moved := u.move(); moved {
			if err := flush(); err != nil {
				return err
			}
			if err := inbox.Moved(ctx, from, to); err != nil {
				return err
			}
		} else if in, ok := u.inbound(me); ok {
			messages = append(messages, in)
		}
	}
	if err := flush(); err != nil {
		return err
	}
	b.answerPresses(ctx, updates)
	return nil
}

// lastingError is a failure, other than a bad token, that only the operator can end.
type lastingError struct{ error }

// persist repeats attempt until it succeeds, ctx ends or trying again cannot help.
func persist(ctx context.Context, inbox channel.Inbox, attempt func() error) error {
	var retries backoff
	for {
		err := attempt()
		if err == nil {
			return nil
		}
		if err := retries.rideOut(ctx, inbox, err); err != nil {
			return err
		}
	}
}

// backoff spaces out attempts. The zero value has seen no failure.
type backoff struct{ delay time.Duration }

// rideOut reports the trouble and waits. It returns an error if there is to be no further attempt.
func (b *backoff) rideOut(ctx context.Context, inbox channel.Inbox, trouble error) error {
	failure := failureOf(trouble)
	if _, lasting := errors.AsType[lastingError](trouble); lasting || failure.badToken || ctx.Err() != nil {
		return trouble
	}
	inbox.Report(ctx, trouble)
	b.delay = min(max(2*b.delay, firstBackoff), maxBackoff)
	jitter := rand.N(b.delay / 4) //nolint:gosec // only keeps many bots from retrying in step
	return sleep(ctx, max(b.delay-jitter, failure.wait))
}
