package discord

import (
	"context"
	"net/http"
	"sync"

	"bulkhead/internal/channel"
)

const maxCached = 20_000

// cache holds what Discord can be asked for again.
type cache[V any] struct {
	mu      sync.Mutex
	entries map[string]V
}

func (c *cache[V]) get(key string) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, known := c.entries[key]
	return value, known
}

func (c *cache[V]) put(key string, value V) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil || len(c.entries) >= maxCached {
		c.entries = map[string]V{}
	}
	c.entries[key] = value
}

// place is a channel or a thread.
type place struct {
	ID     string `json:"id"`
	Type   int    `json:"type"`
	Name   string `json:"name"`
	Guild  string `json:"guild_id"`
	Parent string `json:"parent_id"` // of a channel, this is its category
}

// nameIn keeps one server's names from the people of another.
func (p place) nameIn(guild string) string {
	if p.Guild != guild {
		return ""
	}
	return p.Name
}

func isThread(channelType int) bool {
	const announcementThread, privateThread = 10, 12
	return announcementThread <= channelType && channelType <= privateThread
}

func (b *bot) remember(guild string, places ...place) {
	for _, p := range places {
		p.Guild = guild
		if p.ID != "" && (p.Parent != "" || !isThread(p.Type)) {
			b.places.put(p.ID, p)
		}
	}
}

// locate corrects the address of what came from a server's channel or thread. It fails, rather than guess, while Discord
// cannot be asked: a thread taken for a channel would get another conversation, or another profile.
// If Discord refuses to say, asking again would hold up every chat, so the gateway is told of the doubt.
func (b *bot) locate(ctx context.Context, in *channel.Inbound) error {
	id := in.From.Chat
	found, known := b.places.get(id)
	if !known {
		err := b.call(ctx, request{method: http.MethodGet, route: "/channels/*", ids: []string{id}}, &found)
		if failure := failureOf(err); err != nil && failure.verdict != channel.Refused && failure.status != http.StatusNotFound {
			return err
		}
		if in.Unplaced = err != nil || isThread(found.Type) && found.Parent == ""; in.Unplaced {
			return nil
		}
		b.places.put(id, found)
	}
	if isThread(found.Type) {
		in.From.Chat, in.From.Thread = found.Parent, id
	}
	return nil
}
