package slack

import (
	"context"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/spawn"
)

const (
	maxBackoff = 5 * time.Second
	alarmLasts = time.Minute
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
	return newRetries(inbox).Persist(ctx, func() error {
		_, err := b.Identify(ctx)
		return err
	})
}

// raise has Receive report a trouble, if there is one, and then prove the token again.
func (b *bot) raise(trouble error) {
	select {
	case b.alarms <- trouble:
	default:
	}
}

func newRetries(inbox channel.Inbox) *channel.Retries {
	return &channel.Retries{Inbox: inbox, Most: maxBackoff, Judge: func(trouble error) (time.Duration, bool) {
		failure := failureOf(trouble)
		return failure.wait, failure.verdict == channel.BadToken || failure.code == "missing_scope"
	}}
}
