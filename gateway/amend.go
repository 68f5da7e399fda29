package gateway

import (
	"encoding/json"
	"slices"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// amendments is what a message keeps so that an album's other parts and edits can find it.
type amendments struct {
	Album    string `json:"album,omitempty"`
	Editable string `json:"editable,omitempty"` // the platform's id of the message that its text came from
}

// amend reports whether an arrival only changed a message that was stored before.
func (b *batch) amend(tx *store.Tx, a arrival, m *message) (bool, error) {
	if a.Message != "" && a.Command == "" && a.Unsupported == "" {
		m.Editable = a.origin.Bot + ":" + a.From.Chat + ":" + a.Message
	}
	if a.Edited {
		return true, b.applyEdit(tx, m)
	}
	if a.Album == "" || len(a.Files) == 0 {
		return false, nil
	}
	m.Album = a.origin.Bot + ":" + a.Album
	return b.joinAlbum(tx, a, m)
}

// applyEdit replaces the text of a message whose turn has not begun. Any other edit does nothing,
// so none starts a turn or runs a command.
func (b *batch) applyEdit(tx *store.Tx, edit *message) error {
	if edit.Editable == "" {
		return nil
	}
	waiting, err := findWaiting(tx, edit, func(w *message) bool { return w.Editable == edit.Editable })
	if err != nil || waiting == nil {
		return err
	}
	text := b.scrubber.Scrub(store.CleanText(edit.Text))
	if strings.TrimSpace(text) == "" && len(waiting.Attachments) == 0 {
		return nil
	}
	// Redelivered after a later edit, it would undo that one.
	if fresh, err := insertMessage(tx, edit, false); err != nil || !fresh {
		return err
	}
	waiting.Text = text
	return rewrite(tx, waiting)
}

// joinAlbum adds a part to its album's message. One that comes too late, or does not fit, is a message of its own.
func (b *batch) joinAlbum(tx *store.Tx, a arrival, part *message) (bool, error) {
	album, err := findWaiting(tx, part, func(w *message) bool { return w.Album == part.Album && len(w.Attachments) > 0 })
	if err != nil || album == nil {
		return false, err
	}
	album.Attachments = append(album.Attachments, a.Files...)
	if fits := len(album.Attachments) <= maxFiles && checkAttachments(album.Attachments) == nil; !fits {
		return false, nil
	}
	if fresh, err := insertMessage(tx, part, false); err != nil || !fresh {
		return true, err
	}
	if strings.TrimSpace(a.Text) != "" {
		// An edit replaces the whole text, so it is taken only while one caption is all of that.
		if album.Editable = part.Editable; album.Text != "" {
			album.Editable = ""
		}
		album.Text = paragraphs(album.Text, b.scrubber.Scrub(store.CleanText(a.Text)))
	}
	return true, rewrite(tx, album)
}

// findWaiting returns the newest match among the messages of like's sender and session that are not yet in the transcript.
// The session's lock keeps it out of there until the commit.
func findWaiting(tx *store.Tx, like *message, matches func(*message) bool) (*message, error) {
	if err := sessions.Lock(tx, like.session); fault.As(err) != nil {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var found *message
	err := tx.Each(`SELECT id, body FROM inbox WHERE profile_id = $1 AND session_id = $2 AND state = 'open' AND message_seq = 0 AND person = $3 ORDER BY id DESC`,
		store.Args{like.session, like.person}, func(row store.Row) (more bool, err error) {
			var w message
			var data []byte
			if err = row.Scan(&w.id, &data); err == nil {
				err = json.Unmarshal(data, &w.body)
			}
			if err == nil && matches(&w) {
				found = &w
			}
			return found == nil, err
		})
	return found, err
}

func rewrite(tx *store.Tx, m *message) error {
	data, err := json.Marshal(m.body)
	if err == nil {
		_, err = tx.Exec(`UPDATE inbox SET body = $3 WHERE profile_id = $1 AND id = $2 AND state = 'open'`, m.id, string(data))
	}
	return err
}

func paragraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), "\n\n")
}
