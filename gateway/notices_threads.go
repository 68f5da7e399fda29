package gateway

import (
	"errors"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

const howToReplyInThread = "Your next message to me in this thread counts as the reply. In a channel, mention me."

func (c *chatChannel) inFlatThread(to channel.Address) bool {
	_, flat := c.platform.(channel.FlatThreader)
	return flat && to.Thread != ""
}

// questionInThread returns the command that a reply runs, if the bot's last message in a flat thread is a notice that has one.
func (b *batch) questionInThread(tx *store.Tx, a arrival) (command string, err error) {
	if !b.channel.inFlatThread(a.From) {
		return "", nil
	}
	err = tx.In(b.channel.ctx).Get(`SELECT on_reply FROM (SELECT id, on_reply, routed_for FROM outbox
			WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND on_reply <> '' AND thread = $4 AND (sending OR platform_ids <> '') ORDER BY id DESC LIMIT 1) asked
		WHERE routed_for = $5 AND NOT EXISTS (SELECT 1 FROM outbox WHERE profile_id = $1 AND id > asked.id AND platform = $2 AND chat = $3 AND thread = $4)`,
		store.Args{a.origin.Platform, a.From.Chat, a.From.Thread, a.origin.For.ID}, &command)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return command, err
}
