package telegram

import (
	"context"
	"time"

	"bulkhead/internal/channel"
)

const maxBackoff = 5 * time.Second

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
	err := newRetries(inbox).Persist(ctx, func() error {
		_, err := b.Identify(ctx)
		return err
	})
	switch {
	case err != nil:
	case b.settings.Mode == webhookMode:
		err = b.keepRegistered(ctx, inbox)
	default:
		err = (&poller{bot: b, inbox: inbox, retries: newRetries(inbox)}).run(ctx)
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

func newRetries(inbox channel.Inbox) *channel.Retries {
	return &channel.Retries{Inbox: inbox, Most: maxBackoff, Judge: func(trouble error) (time.Duration, bool) {
		failure := failureOf(trouble)
		return failure.wait, failure.badToken
	}}
}
