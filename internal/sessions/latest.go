package sessions

import (
	"strings"
	"time"

	"bulkhead/internal/store"
)

// Conversation is a session with something to know it by.
type Conversation struct {
	Session
	Title string `json:"title" doc:"The start of its first message; empty if that has no text"`
}

// Mark is a place in the list of conversations.
type Mark struct {
	UpdatedAt time.Time
	ID        string
}

const selectConversations = `SELECT id, realm, name, last_seq, created_at, updated_at,
	coalesce((SELECT substr(e.text, 1, 120) FROM events e WHERE e.profile_id = $1 AND e.session_id = sessions.id
		AND e.kind = 'message' ORDER BY e.seq LIMIT 1), '') FROM sessions WHERE profile_id = $1 AND `

// Latest returns up to limit conversations of a realm that come after a mark, the last active first. Empty ones are left out.
// An empty realm means those of everyone but the owners, without jobs, tasks and children.
func Latest(tx *store.Tx, realm string, after Mark, limit int) ([]Conversation, error) {
	const page = ` AND last_seq > 0 AND (updated_at, id) < ($2, $3) ORDER BY updated_at DESC, id DESC LIMIT $4`
	if after.ID == "" {
		after.UpdatedAt = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	if realm == "" { // the condition is its index's, word for word
		return conversations(tx, `realm <> 'owners' AND substr(realm, 1, 4) <> 'run:'`+page, after.UpdatedAt, after.ID, limit)
	}
	return conversations(tx, `realm = $5`+page, after.UpdatedAt, after.ID, limit, realm)
}

// Describe returns one conversation, if it exists.
func Describe(tx *store.Tx, id string) (_ Conversation, exists bool, _ error) {
	found, err := conversations(tx, `id = $2`, id)
	if err != nil || len(found) == 0 {
		return Conversation{}, false, err
	}
	return found[0], true, nil
}

func conversations(tx *store.Tx, condition string, args ...any) ([]Conversation, error) {
	found, err := store.Collect(tx, selectConversations+condition, args, func(c *Conversation) []any {
		return []any{&c.ID, &c.Realm, &c.Name, &c.LastSeq, &c.CreatedAt, &c.UpdatedAt, &c.Title}
	})
	for i := range found {
		found[i].Title = strings.Join(strings.Fields(found[i].Title), " ")
	}
	return found, err
}
