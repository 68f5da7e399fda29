package sessions

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"time"

	quickjson "github.com/segmentio/encoding/json"

	"bulkhead/internal/llm"
	"bulkhead/internal/store"
)

// Kind is a kind of event. A turn is a Message, any number of Steps with their Results, and a Reply or an Error.
type Kind string

// The kinds of event.
const (
	Message Kind = "message"
	Step    Kind = "step" // a model answer that calls tools
	Result  Kind = "tool"
	Reply   Kind = "reply"
	Error   Kind = "error"
	Reset   Kind = "reset"    // the conversation starts afresh
	Notice  Kind = "notice"   // what a job or a board told the chat, between turns
	Summary Kind = "summary"  // stands in the prompt for the events up to Covers
	Asked   Kind = "approval" // a call waits for an owner
	Decided Kind = "decision"
	Steer   Kind = "steer"  // a message that joined a running turn
	Skill   Kind = "skill"  // the instructions that a turn's message asked for by name
	Undo    Kind = "undo"   // takes back the turn that starts at From
	Choice  Kind = "model"  // the conversation goes on with Model
	Remark  Kind = "remark" // what a command said, which is not for the model
)

// Event is one entry of a session.
type Event struct {
	Seq  int64
	Kind Kind
	At   time.Time
	Text string
	Detail
	Undone bool // a later Undo took it back; only After says so
}

// Detail is what some kinds of event have besides their text.
type Detail struct {
	MessageID string `json:"message_id,omitempty"` // the sender's id of the turn's message
	Person    string `json:"person,omitempty"`
	Speaker   string `json:"speaker,omitempty"`  // a name for the model, in a session that people share
	FromBot   bool   `json:"from_bot,omitempty"` // Person is another bot

	// Files came with a Message, or are sent to the person by a Result. A Reply repeats those of its turn's Results.
	Files []File `json:"files,omitempty"`
	Shown []File `json:"shown,omitempty"` // pictures that a Result shows the model

	Calls  []llm.Call      `json:"calls,omitempty"`
	Usage  llm.Usage       `json:"usage,omitzero"`
	Opaque json.RawMessage `json:"opaque,omitempty"`
	// Prompt stands for the model and prompt that Opaque was made under.
	Prompt string `json:"prompt,omitempty"`

	CallID string `json:"call_id,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Failed bool   `json:"failed,omitempty"`

	Approval  string    `json:"approval,omitempty"` // the id, in Asked and Decided
	Decision  string    `json:"decision,omitempty"`
	Reasons   []string  `json:"reasons,omitempty"` // why it is asked for
	ExpiresAt time.Time `json:"expires_at,omitzero"`

	Covers int64 `json:"covers,omitempty"` // of a Summary
	Keeps  int64 `json:"keeps,omitempty"`  // of a Summary that ends inside a turn: that turn's Message, which the model still sees

	Replaces int    `json:"replaces,omitempty"` // the tokens that a Summary made on demand stands for
	From     int64  `json:"from,omitempty"`     // of an Undo
	Model    string `json:"model,omitempty"`    // of a Choice; empty for the profile's own

	// Earlier is what a Reply's turn said in its steps, for those who get only the reply.
	Earlier string `json:"earlier,omitempty"`
	Code    string `json:"code,omitempty"` // of an Error
}

// Append stores an event and sets its Seq and At. An Undo or a Choice takes effect with that.
func Append(tx *store.Tx, session string, event *Event) error {
	detail, err := json.Marshal(event.Detail)
	if err != nil {
		return err
	}
	event.At, event.Text = time.Now().UTC().Truncate(time.Microsecond), store.CleanText(event.Text)
	count, args := `UPDATE sessions SET last_seq = last_seq + 1, updated_at = $3 WHERE profile_id = $1 AND id = $2 RETURNING last_seq`, store.Args{session, event.At}
	if event.Kind == Message { // Ensure set the time when it arrived, and each change rewrites two indexes
		count, args = `UPDATE sessions SET last_seq = last_seq + 1 WHERE profile_id = $1 AND id = $2 RETURNING last_seq`, args[:1]
	}
	if err := tx.Get(count, args, &event.Seq); err != nil {
		return err
	}
	_, err = tx.Exec(`INSERT INTO events (profile_id, session_id, seq, kind, created_at, detail, text) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		session, event.Seq, string(event.Kind), event.At, string(detail), event.Text)
	switch {
	case err != nil:
	case event.Kind == Undo:
		err = takeBack(tx, session, event)
	case event.Kind == Choice || event.Kind == Reset:
		_, err = tx.Exec(`UPDATE sessions SET model = $3 WHERE profile_id = $1 AND id = $2`, session, event.Model)
	}
	return err
}

const (
	selectEvents = `SELECT seq, kind, created_at, detail, text FROM events WHERE profile_id = $1 AND session_id = $2 `
	pageBytes    = 4 << 20
	contextPage  = 256
	walkPage     = 32
)

// After returns up to limit events that follow seq, fewer if they are large, and whether more follow.
func After(tx *store.Tx, session string, seq int64, limit int) (events []Event, more bool, err error) {
	size := 0
	err = tx.Each(`SELECT seq, kind, created_at, detail, text, (SELECT coalesce(min(u.first_seq), 0) FROM undone_turns u
		WHERE u.profile_id = $1 AND u.session_id = $2 AND u.undo_seq > events.seq)
		FROM events WHERE profile_id = $1 AND session_id = $2 AND seq > $3 ORDER BY seq LIMIT $4`, store.Args{session, seq, limit + 1}, func(row store.Row) (bool, error) {
		if more = len(events) == limit || size >= pageBytes; more {
			return false, nil
		}
		var from int64
		event, err := scanEvent(row, &from)
		if undone := undoing(from); event.Kind != Remark && event.Kind != Choice {
			event.Undone = undone.hides(event)
		}
		events, size = append(events, event), size+len(event.Text)
		return true, err
	})
	return events, more, err
}

// State is where a session stands.
type State struct {
	session string
	After   int64 // the model may see the events that follow this one
	Last    int64
	Model   string // of its latest Choice
}

// StateOf is empty for a session that does not exist.
func StateOf(tx *store.Tx, session string) (State, error) {
	s := State{session: session}
	err := tx.Get(`SELECT context_after, last_seq, model FROM sessions WHERE profile_id = $1 AND id = $2`, store.Args{session}, &s.After, &s.Last, &s.Model)
	if errors.Is(err, store.ErrNoRows) {
		return s, nil
	}
	return s, err
}

// Visit visits the events that the model may see, from the newest back, while visit asks for more.
func (s State) Visit(tx *store.Tx, visit func(Event) (more bool)) (err error) {
	var undone undoing
	for more, next := true, s.Last; more && next > s.After && err == nil; next -= contextPage {
		err = tx.Each(selectEvents+`AND seq > $3 AND seq <= $4 ORDER BY seq DESC`, store.Args{s.session, max(s.After, next-contextPage), next}, func(row store.Row) (bool, error) {
			event, err := scanEvent(row)
			more = err == nil && (undone.hides(event) || visit(event))
			return more, err
		})
	}
	return err
}

// Context is State.Visit. It returns the seq that the oldest of the events follows, whether or not that one was visited.
func Context(tx *store.Tx, session string, visit func(Event) (more bool)) (after int64, err error) {
	state, err := StateOf(tx, session)
	if err != nil {
		return 0, err
	}
	return state.After, state.Visit(tx, visit)
}

// Last returns a session's newest event, or one with no Seq.
func Last(tx *store.Tx, session string) (last Event, err error) {
	err = tx.Each(selectEvents+`ORDER BY seq DESC LIMIT 1`, store.Args{session}, func(row store.Row) (_ bool, err error) {
		last, err = scanEvent(row)
		return false, err
	})
	return last, err
}

// LastOf returns the event that ended the turn of the message with the given id, or else that message, or else one with no Seq.
func LastOf(tx *store.Tx, session, messageID string) (found Event, err error) {
	err = walkBack(tx, session, `'message', 'reply', 'error'`, func(event Event) bool {
		if event.MessageID == messageID {
			found = event
		}
		return found.Seq == 0
	})
	return found, err
}

// walkBack visits the events of some kinds, newest first, while visit asks for more.
func walkBack(tx *store.Tx, session, kinds string, visit func(Event) (more bool)) error {
	return walk(tx, selectEvents+`AND kind IN (`+kinds+`) AND seq < $3 ORDER BY seq DESC`, session, math.MaxInt64, visit)
}

// walk visits the events of a query that goes on from the seq $3. It asks for pages, since PostgreSQL sends all of an answer, however little is read.
func walk(tx *store.Tx, query, session string, from int64, visit func(Event) (more bool)) (err error) {
	for more, read := true, walkPage; more && read == walkPage && err == nil; {
		read = 0
		err = tx.Each(query+` LIMIT `+strconv.Itoa(walkPage), store.Args{session, from}, func(row store.Row) (bool, error) {
			event, err := scanEvent(row)
			from, read, more = event.Seq, read+1, err == nil && visit(event)
			return more, err
		})
	}
	return err
}

func scanEvent(row store.Row, more ...any) (event Event, err error) {
	var kind string
	var detail []byte
	if err := row.Scan(append([]any{&event.Seq, &kind, &event.At, &detail, &event.Text}, more...)...); err != nil {
		return event, err
	}
	event.Kind = Kind(kind)
	return event, quickjson.Unmarshal(detail, &event.Detail) // each turn decodes its whole history
}
