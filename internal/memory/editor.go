package memory

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"bulkhead/internal/fault"
	"bulkhead/internal/lazy"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// Editor gives owners everyone's notes, outside a run. Turns read notes from the database, so it works on any node.
type Editor struct {
	DB      *store.DB
	Secrets *secrets.Reader
}

// Notebook is the profile's notes, or one person's.
type Notebook struct {
	Person  string   `json:"person" doc:"Empty for the profile's own notes"`
	Name    string   `json:"name,omitempty" doc:"In lists, that of the person's token or pairing"`
	Entries []string `json:"entries" nullable:"false"`
	Size    int      `json:"size" doc:"In characters"`
	Limit   int      `json:"limit"`
}

// NoteChange is an owner's change to one note.
type NoteChange struct {
	Action  string `json:"action" enum:"add,replace,remove"`
	Person  string `json:"person,omitempty" doc:"Such as telegram:1001 or token:ID; without it, the profile's own notes"`
	Content string `json:"content,omitempty" doc:"The note, for add and replace"`
	OldText string `json:"old_text,omitempty" doc:"The whole note as it is now, for replace and remove"`
}

func notebookOf(person string, entries []string) Notebook {
	book := Notebook{Person: person, Entries: append([]string{}, entries...), Size: sizeOf(entries), Limit: maxPersonChars}
	if person == "" {
		book.Limit = maxProfileChars
	}
	return book
}

func sizeOf(entries []string) int { return utf8.RuneCountInString(strings.Join(entries, "\n")) }

// lock returns a holder's entries. The row's lock puts the edits of turns and owners in order.
func lock(tx *store.Tx, person string) (entries []string, err error) {
	var data []byte
	if err := tx.Get(`INSERT INTO notes (profile_id, person, entries) VALUES ($1, $2, '[]')
		ON CONFLICT (profile_id, person) DO UPDATE SET entries = notes.entries RETURNING entries`, store.Args{person}, &data); err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, &entries)
	return entries, err
}

func save(tx *store.Tx, person string, entries []string) error {
	data, err := json.Marshal(entries)
	if err == nil {
		_, err = tx.Exec(`UPDATE notes SET entries = $3 WHERE profile_id = $1 AND person = $2`, person, string(data))
	}
	return err
}

const selectNotebooks = `SELECT n.person, n.entries, COALESCE(
		(SELECT name FROM tokens WHERE profile_id = $1 AND 'token:' || id = n.person),
		(SELECT name FROM pairings WHERE profile_id = $1 AND platform || ':' || user_id = n.person), '')
	FROM notes n WHERE n.profile_id = $1 AND n.entries <> '[]' AND ($2 = '' OR n.person > $2) ORDER BY n.person LIMIT $3`

// List returns the notes of up to limit people after the given one. The first page starts with the profile's own,
// which are there even if empty, and do not count against the limit.
func (e Editor) List(ctx context.Context, after string, limit int) (own *Notebook, people []Notebook, err error) {
	if after == "" {
		own = new(notebookOf("", nil))
	}
	err = e.DB.Read(ctx).Each(selectNotebooks, store.Args{store.CleanText(after), limit + 1}, func(row store.Row) (bool, error) {
		var person, name string
		var data []byte
		var entries []string
		if err := row.Scan(&person, &data, &name); err != nil {
			return false, err
		}
		err := json.Unmarshal(data, &entries)
		book := notebookOf(person, entries)
		if book.Name = name; person == "" {
			own = &book
		} else {
			people = append(people, book)
		}
		return len(people) < limit, err
	})
	return own, people, err
}

var personShape = lazy.Regexp(`^[a-z]+:[[:graph:]]{1,128}$`)

// Change makes one change, and leaves the other notes as they are by then.
func (e Editor) Change(ctx context.Context, c NoteChange) (book Notebook, err error) {
	scrubber, err := e.Secrets.Scrubber(ctx)
	if err != nil {
		return book, err
	}
	c.Content = store.CleanText(strings.TrimSpace(scrubber.Scrub(c.Content)))
	switch {
	case c.Person != "" && !personShape.MatchString(c.Person):
		return book, fault.New(fault.Invalid, "invalid_person", "give the person as PLATFORM:ID or token:ID, such as telegram:1001")
	case c.Action != "remove" && c.Content == "":
		return book, fault.New(fault.Invalid, "invalid_note", "a note needs some text as its content")
	case c.Action != "add" && c.OldText == "":
		return book, fault.New(fault.Invalid, "invalid_note", "%s needs old_text, the whole note as it is now", c.Action)
	}
	err = e.DB.Write(ctx, func(tx *store.Tx) error {
		entries, err := lock(tx, c.Person)
		if err != nil {
			return err
		}
		before := sizeOf(entries)
		if entries, err = c.apply(entries); err != nil {
			return err
		}
		if book = notebookOf(c.Person, entries); book.Size > max(book.Limit, before) {
			return fault.New(fault.TooLarge, "notes_full", "these notes would have %d characters, and the limit is %d; shorten this one, or others first", book.Size, book.Limit)
		}
		return save(tx, c.Person, book.Entries)
	})
	return book, err
}

// apply matches whole notes, unlike the tool: a part might match what a turn has since made of the note.
func (c NoteChange) apply(entries []string) ([]string, error) {
	at := len(entries)
	if c.Action != "add" {
		if at = slices.Index(entries, c.OldText); at < 0 {
			return nil, fault.New(fault.Conflict, "note_changed", "that note has been changed or deleted meanwhile; look at the notes again")
		}
		entries = slices.Delete(entries, at, at+1)
	}
	if c.Action == "remove" || slices.Contains(entries, c.Content) {
		return entries, nil
	}
	return slices.Insert(entries, at, c.Content), nil
}
