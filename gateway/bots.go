package gateway

import (
	"context"
	"slices"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// stopMark stands among a chat's hops for a person's /stop.
const stopMark = ""

func hopsIn(tx *store.Tx, at origin) ([]string, error) {
	return store.Column[string](tx, `SELECT message_id FROM bot_hops WHERE profile_id = $1 AND platform = $2 AND chat = $3`, at.Platform, at.Chat)
}

func addHop(tx *store.Tx, at origin, id string) error {
	_, err := tx.Exec(`INSERT INTO bot_hops (profile_id, platform, chat, message_id) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, at.Platform, at.Chat, id)
	return err
}

// lockBot puts a bot's transactions in order.
func lockBot(tx *store.Tx, platform string) error {
	_, err := store.Column[string](tx, tx.Locking(`SELECT platform FROM bot_claims WHERE profile_id = $1 AND platform = $2`), platform)
	return err
}

// countHop counts another bot's message, once however often it is delivered, or says why it is not taken.
func (c *chatChannel) countHop(ctx context.Context, most int, from origin, id string) (refusal string, err error) {
	judge := func(tx *store.Tx) error {
		hops, err := hopsIn(tx, from)
		switch refusal = ""; {
		case slices.Contains(hops, stopMark):
			refusal = "it came from a bot after a person's /stop; bots are heard again once a person writes"
		case len(hops) >= most && !slices.Contains(hops, id):
			refusal = "it came from a bot, and the chat is at max_bot_hops; bots are heard again once a person writes"
		}
		return err
	}
	if err := judge(c.options.DB.Read(ctx)); err != nil || refusal != "" {
		return refusal, err
	}
	err = c.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := lockBot(tx, from.Platform); err != nil {
			return err
		}
		if err := judge(tx); err != nil || refusal != "" {
			return err
		}
		return addHop(tx, from, id)
	})
	return refusal, err
}

// resetHops lets bots be heard again, now that a person has written.
func (c *chatChannel) resetHops(ctx context.Context, at origin) error {
	if hops, err := hopsIn(c.options.DB.Read(ctx), at); err != nil || len(hops) == 0 {
		return err
	}
	return c.options.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM bot_hops WHERE profile_id = $1 AND platform = $2 AND chat = $3`, at.Platform, at.Chat)
		return err
	})
}

// stopBots ends a chat's exchange with bots, and reports whether there was one.
func (c *chatChannel) stopBots(ctx context.Context, audience *profiles.Audience, at origin) (stopped bool, err error) {
	err = c.options.DB.Write(ctx, func(tx *store.Tx) error {
		hops, err := hopsIn(tx, at)
		if stopped = len(hops) > 0 && !slices.Contains(hops, stopMark); err != nil {
			return err
		}
		return addHop(tx, at, stopMark)
	})
	if err == nil {
		err = c.stopTurns(audience, func(from *origin) bool {
			hit := from.FromBot && from.Chat == at.Chat
			stopped = stopped || hit
			return hit
		})
	}
	return stopped, err
}
