package memory

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// Import adds an entry to the profile's own notes.
func Import(tx *store.Tx, entry string) error {
	var data []byte
	if err := tx.Get(`INSERT INTO notes (profile_id, person, entries) VALUES ($1, '', '[]')
		ON CONFLICT (profile_id, person) DO UPDATE SET entries = notes.entries RETURNING entries`, nil, &data); err != nil {
		return err
	}
	var entries []string
	if err := json.Unmarshal(data, &entries); err != nil || slices.Contains(entries, entry) {
		return err
	}
	if entries = append(entries, entry); utf8.RuneCountInString(strings.Join(entries, "\n")) > maxProfileChars {
		return fault.New(fault.TooLarge, "notes_full", "a profile's notes can have %d characters; shorten them, or move some to a skill", maxProfileChars)
	}
	data, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE notes SET entries = $2 WHERE profile_id = $1 AND person = ''`, string(data))
	return err
}
