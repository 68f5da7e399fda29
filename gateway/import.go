package gateway

import (
	"cmp"
	"crypto/rand"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// ImportedPairing is someone who was let in elsewhere.
type ImportedPairing struct {
	Platform   string        `json:"platform" enum:"telegram,discord,slack"`
	User       string        `json:"user" pattern:"^[A-Z0-9_]{1,32}$"`
	Name       string        `json:"name,omitempty"`
	Role       profiles.Role `json:"role" enum:"owner,member,guest"`
	ApprovedAt time.Time     `json:"approved_at,omitzero" required:"false"`
}

// Store lets them in, unless an owner has decided on them here.
func (p ImportedPairing) Store(tx *store.Tx) error {
	_, err := tx.Exec(`INSERT INTO pairings (profile_id, platform, user_id, name, chat, code, state, role, decided_by, created_at, expires_at, told_at)
		VALUES ($1, $2, $3, $4, '', $5, 'approved', $6, 'import', $7, 0, 0) ON CONFLICT DO NOTHING`,
		p.Platform, p.User, p.Name, rand.Text()[:12], string(p.Role), cmp.Or(p.ApprovedAt, time.Now()))
	return err
}

// ImportedChat is where a conversation was held.
type ImportedChat struct {
	Platform string `json:"platform" enum:"telegram,discord,slack"`
	Guild    string `json:"guild,omitempty"`
	Chat     string `json:"chat" minLength:"1"`
	Thread   string `json:"thread,omitempty"`
	User     string `json:"user,omitempty"`
	InGroup  bool   `json:"in_group,omitempty"`
	Via      string `json:"via,omitempty" doc:"The profile whose bot it came through, if that is another"`
}

// Session returns the session that the chat's next message joins. Via is nil for the profile's own bot.
func (c ImportedChat) Session(profileID string, via *profiles.Info) sessions.Ref {
	at := channel.Address{Chat: c.Chat, Thread: c.Thread}
	name := arrival{Inbound: channel.Inbound{From: at, User: c.User, InGroup: c.InGroup}, named: at}.sessionName()
	if via != nil {
		name += viaMark + via.ID
	}
	return sessions.NewRef(profileID, c.Platform, name)
}

// NoteRouted records that the chat has written through via's bot, so that jobs can answer there while a route allows it.
func (c ImportedChat) NoteRouted(tx *store.Tx, via *profiles.Info) error {
	_, err := tx.Exec(`INSERT INTO routed_chats (profile_id, via_id, via_name, platform, guild, chat, thread, user_id, home)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, FALSE) ON CONFLICT DO NOTHING`, via.ID, via.Name, c.Platform, c.Guild, c.Chat, c.Thread, c.User)
	return err
}
