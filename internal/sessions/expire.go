package sessions

import (
	"time"

	"bulkhead/internal/store"
)

// The size of one call of Expire, unless a single turn is larger.
const (
	expireEvents = 200
	expireFiles  = 4
)

// expiry is the first stretch of a session that is old enough to go. It never ends inside a turn.
type expiry struct {
	through int64
	events  int64
	files   []File
	more    bool
	next    time.Time // when the oldest of what is left ended, or earlier
}

func findExpiry(tx *store.Tx, session string, before time.Time) (found expiry, err error) {
	var seen expiry
	inTurn := false
	found.next = time.Now()
	err = walk(tx, `SELECT seq, kind, created_at, detail, '' FROM events WHERE profile_id = $1 AND session_id = $2 AND seq > $3 ORDER BY seq`, session, 0, func(event Event) bool {
		if !inTurn || event.Kind == Message {
			found = seen
			found.more = seen.events >= expireEvents || len(seen.files) >= expireFiles
		}
		if found.more || !event.At.Before(before) {
			found.next, seen.through = event.At, 0
			return false
		}
		inTurn = event.Kind == Message || inTurn && event.Kind != Reply && event.Kind != Error
		seen.through, seen.events, seen.files = event.Seq, seen.events+1, append(append(seen.files, event.Files...), event.Shown...)
		return true
	})
	if seen.through > 0 { // all of it is old
		found = seen
		found.next = time.Now()
	}
	return found, err
}

// Expire deletes the first whole turns that ended before a time, from a locked session with no turn under way, and reports
// whether more are due. Their files go too, unless needed says otherwise. The later events keep their numbers.
func Expire(tx *store.Tx, session string, before time.Time, needed func(file string) (bool, error)) (events int64, more bool, err error) {
	old, err := findExpiry(tx, session, before)
	if err != nil {
		return 0, false, err
	}
	for _, statement := range []string{
		`DELETE FROM events WHERE profile_id = $1 AND session_id = $2 AND seq <= $3`,
		`DELETE FROM search_entries WHERE profile_id = $1 AND session_id = $2 AND seq <= $3`,
		`DELETE FROM undone_turns WHERE profile_id = $1 AND session_id = $2 AND undo_seq <= $3`,
		`DELETE FROM approvals WHERE profile_id = $1 AND session_id = $2 AND step_seq <= $3`,
		`DELETE FROM begun_calls WHERE profile_id = $1 AND session_id = $2 AND step_seq <= $3`,
		`UPDATE sessions SET context_after = $3 WHERE profile_id = $1 AND id = $2 AND context_after < $3`,
		`INSERT INTO search_progress (profile_id, session_id, seq, person) VALUES ($1, $2, $3, '')
			ON CONFLICT (profile_id, session_id) DO UPDATE SET seq = $3 WHERE search_progress.seq < $3`,
	} {
		if _, err := tx.Exec(statement, session, old.through); err != nil {
			return 0, false, err
		}
	}
	if _, err := tx.Exec(`UPDATE sessions SET kept_since = $3, pruned_seq = coalesce((SELECT min(seq) - 1 FROM events WHERE profile_id = $1 AND session_id = $2), last_seq)
		WHERE profile_id = $1 AND id = $2`, session, old.next); err != nil {
		return 0, false, err
	}
	for _, file := range old.files {
		if keep, err := needed(file.ID); err != nil {
			return 0, false, err
		} else if !keep {
			if err := dropUnusedFile(tx, session, file.ID); err != nil {
				return 0, false, err
			}
		}
	}
	return old.events, old.more, nil
}

// dropUnusedFile spares a file that a later event has too, as that of a turn that was tried again.
func dropUnusedFile(tx *store.Tx, session, id string) error {
	weights, err := store.Column[int64](tx, `DELETE FROM files WHERE profile_id = $1 AND session_id = $2 AND id = $3
		AND NOT EXISTS (SELECT 1 FROM events WHERE profile_id = $1 AND session_id = $2 AND detail LIKE '%' || $3 || '%') RETURNING weight`, session, id)
	if err == nil && len(weights) > 0 {
		_, err = tx.Exec(`UPDATE file_totals SET weight = weight - $2 WHERE profile_id = $1`, weights[0])
	}
	return err
}
