package hermes

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"bulkhead/gateway"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/profiles"
)

// readIndex learns which session each chat goes on in. The root's index also has the chats of the profiles that it served,
// which is why the root is read first.
func (p *Profile) readIndex(ctx context.Context, d *database) error {
	entries := recordOf(p.json("sessions/sessions.json"))
	if entries == nil {
		entries = record{}
	}
	var err error
	if d != nil {
		err = d.each(ctx, "gateway_routing", "ORDER BY updated_at", nil, func(row record) error {
			entries[row.text("session_key")] = decoded(row.text("entry_json"))
			return nil
		})
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		entry, owner := entries.child(key), p
		if rest, isKey := strings.CutPrefix(key, "agent:"); !isKey {
			continue
		} else if space, _, _ := strings.Cut(rest, ":"); space != "main" {
			owner = p.home.profile(strings.TrimSuffix(space, "~"))
		}
		if chat := chatOf(entry); owner != nil && chat.Chat != "" && slices.Contains(adopt.Platforms(), chat.Platform) {
			chat.Via = p.Name
			owner.chats[entry.text("session_id")] = chat
		}
	}
	return err
}

func chatOf(entry record) gateway.ImportedChat {
	origin := entry.child("origin")
	chat := gateway.ImportedChat{
		Platform: cmp.Or(origin.text("platform"), entry.text("platform")), Chat: origin.text("chat_id"), Thread: origin.text("thread_id"), User: origin.text("user_id"),
		InGroup: cmp.Or(origin.text("chat_type"), entry.text("chat_type"), "dm") != "dm",
	}
	if chat.Platform != "telegram" {
		chat.Guild = cmp.Or(origin.text("guild_id"), origin.text("scope_id"))
	}
	if chat.Platform == "discord" && chat.Thread != "" {
		chat.Chat = cmp.Or(origin.text("parent_chat_id"), chat.Chat)
	}
	return chat
}

// chatFor returns where a session goes on, if anywhere.
func (p *Profile) chatFor(session record, taken map[string]bool) *gateway.ImportedChat {
	chat, found := p.chats[session.text("id")]
	if !found {
		return nil
	}
	if transport := p.home.profile(session.text("transport_profile")); transport != nil {
		chat.Via = transport.Name
	} else if p.bots[chat.Platform] != nil && !p.home.routes(chat, p.Name) {
		chat.Via = p.Name
	}
	if chat.Via == p.Name {
		chat.Via = ""
	}
	// Hermes can be set to keep several sessions where Bulkhead has one.
	target := chat.Session("", &profiles.Info{Record: profiles.Record{ID: chat.Via}}).ID
	if taken[target] {
		return nil
	}
	taken[target] = true
	return &chat
}

// routes reports whether the bot of the profile chat.Via has a route that sends the chat to target.
func (h *Home) routes(chat gateway.ImportedChat, target string) bool {
	for _, p := range h.Profiles {
		routes, _ := p.bots[chat.Platform]["routes"].([]any)
		for _, item := range routes {
			r := recordOf(item)
			fits := func(key, actual string) bool { return r.text(key) == "" || r.text(key) == actual }
			if p.Name == chat.Via && r.text("profile") == target && fits("guild", chat.Guild) && fits("chat", chat.Chat) && fits("thread", chat.Thread) && fits("user", chat.User) {
				return true
			}
		}
	}
	return false
}
