package sessions

import (
	"encoding/json"

	"bulkhead/internal/store"
)

// Import appends events that happened elsewhere to a locked session, under the Seq and At that they have.
func Import(tx *store.Tx, session string, events []Event) error {
	for _, event := range events {
		detail, err := json.Marshal(event.Detail)
		if err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO events (profile_id, session_id, seq, kind, created_at, detail, text) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			session, event.Seq, string(event.Kind), event.At, string(detail), event.Text); err != nil {
			return err
		}
	}
	if len(events) == 0 {
		return nil
	}
	first, last := events[0], events[len(events)-1]
	_, err := tx.Exec(`UPDATE sessions SET last_seq = $3, updated_at = $4, created_at = CASE WHEN last_seq = 0 THEN $5 ELSE created_at END
		WHERE profile_id = $1 AND id = $2`, session, last.Seq, last.At, first.At)
	return err
}
