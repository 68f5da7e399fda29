package gateway

import (
	"context"
	"errors"
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// storeAll keeps the order of each profile's messages.
func (c chatInbox) storeAll(ctx context.Context, own *intake, arrivals []arrival) error {
	for len(arrivals) > 0 {
		target := arrivals[0].target
		taken, rest := arrivals, []arrival(nil)
		if isOthers := func(a arrival) bool { return a.target != target }; slices.ContainsFunc(arrivals, isOthers) {
			taken = slices.DeleteFunc(slices.Clone(arrivals), isOthers)
			rest = slices.DeleteFunc(arrivals, func(a arrival) bool { return !isOthers(a) })
		}
		ctx, in, err := ctx, own, error(nil)
		if target != c.tenant {
			ctx = target.ctx
			// If it has stopped just now, the platform offers the message again.
			if in, err = target.newIntake(ctx); err == nil {
				in.scrubber = append(in.scrubber, own.scrubber...)
			}
		}
		together := editsItself(taken) // else a turn could start before its message's edit
		for err == nil && len(taken) > 0 {
			some := len(taken)
			if !together { // a flooded bot's poll must not hold up other profiles
				some = withWholeAlbums(taken, c.options.DB.Share(target.scope.ID()))
			}
			err, taken = c.store(ctx, in, taken[:some]), taken[some:]
		}
		if err != nil {
			return err
		}
		arrivals = rest
	}
	return nil
}

// withWholeAlbums returns how many arrivals to take so as to have the first few, and every part of their albums.
func withWholeAlbums(arrivals []arrival, few int) int {
	some := min(few, len(arrivals))
	for i := some; i < len(arrivals); i++ {
		if album := arrivals[i].Album; album != "" && slices.ContainsFunc(arrivals[:some], func(a arrival) bool { return a.Album == album }) {
			some = i + 1
		}
	}
	return some
}

// editsItself reports whether a message came together with an edit of it.
func editsItself(arrivals []arrival) bool {
	return slices.ContainsFunc(arrivals, func(edit arrival) bool {
		return edit.Edited && slices.ContainsFunc(arrivals, func(a arrival) bool { return !a.Edited && a.Message == edit.Message && a.From.Chat == edit.From.Chat })
	})
}

func (c chatInbox) store(ctx context.Context, in *intake, arrivals []arrival) error {
	_, notReady := in.readySettings(ctx)
	if notReady != nil && fault.As(notReady) == nil {
		return notReady
	}
	b := &batch{intake: in, channel: c.chatChannel, notReady: notReady}
	err := in.commit(ctx, func(tx *store.Tx) error {
		for _, a := range arrivals {
			if err := b.receive(tx, a); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, entry := range b.audited {
		in.record(ctx, entry)
	}
	for _, a := range arrivals {
		if a.origin.isRouted() {
			c.noteRouted(c.ctx, a.Inbound, in.scope.Name())
		}
	}
	return nil
}

func (b *batch) receive(tx *store.Tx, a arrival) error {
	if a.unroutable != nil {
		return b.refuse(tx, a, b.channel.receipt(a), a.unroutable)
	}
	if a.origin.isRouted() {
		if elsewhere, err := b.tookElsewhere(tx, a); err != nil || elsewhere {
			return err
		}
	}
	if a.byRoute {
		if err := b.noteRoutedChat(tx, a); err != nil {
			return err
		}
	}
	return b.take(tx, a)
}

// receipt is the row that a message has in the inbox of the bot's profile, wherever it is answered.
func (c *chatChannel) receipt(a arrival) *message {
	return &message{session: sessions.NewRef(c.scope.ID(), a.origin.Platform, a.sessionName()).ID, externalID: a.origin.Bot + ":" + a.ID, person: a.origin.Platform + ":" + a.User}
}

// tookElsewhere reports whether a routed message was delivered before, under other routes.
func (b *batch) tookElsewhere(tx *store.Tx, a arrival) (bool, error) {
	receipt := b.channel.receipt(a)
	if fresh, err := insertMessage(tx.In(b.channel.ctx), receipt, false); err != nil || fresh {
		return false, err
	}
	_, err := outcomeOf(tx, a.session.ID, receipt.externalID)
	if errors.Is(err, store.ErrNoRows) {
		return true, nil
	}
	return false, err
}
