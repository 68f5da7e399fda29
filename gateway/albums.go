package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

const (
	// albumQuiet is how long an album's turn waits for one more part, since nothing marks the last.
	albumQuiet = 1500 * time.Millisecond
	// albumMemory outlasts a restart between two parts.
	albumMemory = 24 * time.Hour
)

// gatherAlbums lets a group's album pass mention gating as a whole. It marks the parts that follow
// the one which addresses the bot, and offers again those that came before it.
func (c chatInbox) gatherAlbums(ctx context.Context, messages []channel.Inbound) ([]channel.Inbound, error) {
	if !slices.ContainsFunc(messages, isGroupAlbum) {
		return messages, nil
	}
	if config, configured := configOf(c.platform, c.scope.Info().Settings); !configured || !config.Audience.RequireMention {
		return messages, nil
	}
	admitted := map[string]bool{} // a stranger's parts are not kept
	for _, m := range messages {
		if _, asked := admitted[m.User]; isGroupAlbum(m) && !asked {
			var err error
			if admitted[m.User], err = c.Admits(ctx, m.User); err != nil {
				return nil, err
			}
		}
	}
	scrubber, err := c.options.Secrets.Scrubber(ctx)
	if err != nil {
		return nil, err
	}
	var gathered []channel.Inbound
	err = c.options.DB.Write(ctx, func(tx *store.Tx) error {
		gathered = nil
		if _, err := tx.Exec(`DELETE FROM album_parts WHERE profile_id = $1 AND received_at < $2`, time.Now().Add(-albumMemory)); err != nil {
			return err
		}
		for _, m := range messages {
			if !isGroupAlbum(m) || !admitted[m.User] {
				gathered = append(gathered, m)
				continue
			}
			parts, err := c.keepPart(tx, m, scrubber)
			if err != nil {
				return err
			}
			for _, part := range parts {
				gathered = append(slices.DeleteFunc(gathered, func(g channel.Inbound) bool { return g.ID == part.ID && g.From.Chat == part.From.Chat }), part)
			}
		}
		return nil
	})
	return gathered, err
}

func isGroupAlbum(m channel.Inbound) bool { return m.Album != "" && m.InGroup && !m.Edited }

// keepPart returns what to offer for a part. The earlier parts stay stored, and come with each
// redelivery of the addressed one, because a crash may come before they are accepted.
func (c chatInbox) keepPart(tx *store.Tx, m channel.Inbound, scrubber *secrets.Scrubber) ([]channel.Inbound, error) {
	album := strings.Join([]string{c.platform.Name(), c.from.ID(), m.From.Chat, m.User, m.Album}, ":")
	type kept struct {
		addressed bool
		inbound   []byte
	}
	others, err := store.Collect(tx, `SELECT addressed, inbound FROM album_parts WHERE profile_id = $1 AND album = $2 AND part <> $3 ORDER BY received_at, part`,
		store.Args{album, m.ID}, func(k *kept) []any { return []any{&k.addressed, &k.inbound} })
	if err != nil {
		return nil, err
	}
	if !m.Addressed && slices.ContainsFunc(others, func(k kept) bool { return k.addressed }) {
		m.Addressed = true
		return []channel.Inbound{m}, nil
	}
	var parts []channel.Inbound
	var data []byte
	if m.Addressed {
		for _, k := range others {
			if k.addressed {
				continue
			}
			var part channel.Inbound
			if err := json.Unmarshal(k.inbound, &part); err != nil {
				return nil, err
			}
			// The answer replies to the part that asked for it.
			part.Addressed, part.From.ReplyTo = true, m.From.ReplyTo
			parts = append(parts, part)
		}
	} else {
		held := m
		held.Text, held.Quote = scrubber.Scrub(m.Text), channel.Quote{}
		if data, err = json.Marshal(held); err != nil {
			return nil, err
		}
	}
	_, err = tx.Exec(`INSERT INTO album_parts (profile_id, album, part, addressed, inbound, received_at) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		album, m.ID, m.Addressed, string(data), time.Now())
	return append(parts, m), err
}
