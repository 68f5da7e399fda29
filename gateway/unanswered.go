package gateway

import (
	"context"
	"sync"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

// verdict says why a message started no turn in this profile.
type verdict struct {
	at           time.Time
	state, cause string
}

// verdicts holds a channel's newest verdict on each chat until it is stored.
type verdicts struct {
	mu      sync.Mutex
	waiting map[channel.Address]verdict
}

// passOver notes why a message starts no turn. It is called outside any transaction.
func (c *chatChannel) passOver(context.Context, channel.Inbound, string) {}

// noteRouted notes that another profile answers a message. It is called outside any transaction.
func (c *chatChannel) noteRouted(context.Context, channel.Inbound, string) {}

// noteRefusal stores why a message was refused, in the transaction that refuses it.
func (c *chatChannel) noteRefusal(tx *store.Tx, m channel.Inbound, cause string) error {
	return c.saveVerdict(tx.In(c.ctx), m.From, verdict{time.Now(), "refused", cause})
}

func (c *chatChannel) saveVerdict(tx *store.Tx, in channel.Address, v verdict) error {
	_, err := tx.Exec(`INSERT INTO chat_verdicts (profile_id, platform, chat, thread, at, state, cause) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (profile_id, platform, chat, thread) DO UPDATE SET at = excluded.at, state = excluded.state, cause = excluded.cause
		WHERE excluded.at >= chat_verdicts.at`, c.platform.Name(), store.CleanText(in.Chat), store.CleanText(in.Thread), v.at, v.state, store.CleanText(v.cause))
	return err
}
