package gateway

import (
	"context"
	"errors"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

// Moved stores an alias, and rewrites nothing: settings and other profiles can name the old id too.
// A move that is learnt of late, when the new id has conversations already, leaves those in place.
func (c chatInbox) Moved(ctx context.Context, from, to string) error {
	return c.options.DB.Write(ctx, func(tx *store.Tx) error {
		var begun int
		err := tx.Get(`SELECT (SELECT count(*) FROM sessions WHERE profile_id = $1 AND realm = $2 AND name LIKE $3)
			+ (SELECT count(*) FROM routed_chats WHERE via_id = $1 AND platform = $2 AND chat = $4)`, store.Args{c.platform.Name(), to + ":%", to}, &begun)
		if err != nil {
			return err
		}
		named := from
		if begun > 0 {
			named = to
		}
		_, err = tx.Exec(`INSERT INTO chat_moves (profile_id, platform, old_chat, new_chat, named) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
			c.platform.Name(), from, to, named)
		return err
	})
}

// pastChat is what a chat was called before it moved.
type pastChat struct {
	id    string // empty if it never moved
	named string // the id in the names of its sessions
}

// formerChat looks up only groups outside a guild, since no other chat moves.
func (c *chatChannel) formerChat(ctx context.Context, m channel.Inbound) (pastChat, error) {
	past := pastChat{named: m.From.Chat}
	if !m.InGroup || m.Guild != "" {
		return past, nil
	}
	err := c.options.DB.Read(ctx).Get(`SELECT old_chat, named FROM chat_moves WHERE profile_id = $1 AND platform = $2 AND new_chat = $3`,
		store.Args{c.platform.Name(), m.From.Chat}, &past.id, &past.named)
	if errors.Is(err, store.ErrNoRows) {
		err = nil
	}
	return past, err
}

// currentChat returns the id that a chat has now.
func (c *chatChannel) currentChat(ctx context.Context, chat string) (string, error) {
	err := c.options.DB.Read(ctx).Get(`SELECT new_chat FROM chat_moves WHERE profile_id = $1 AND platform = $2 AND old_chat = $3`,
		store.Args{c.platform.Name(), chat}, &chat)
	if errors.Is(err, store.ErrNoRows) {
		err = nil
	}
	return chat, err
}
