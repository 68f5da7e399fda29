package gateway

import (
	"encoding/json"
	"errors"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// message is an inbox row.
type message struct {
	id         int64
	session    string
	externalID string
	person     string
	runningOn  string
	deaths     int
	stopped    bool
	messageSeq int64
	receivedAt time.Time
	uploaded   []media.File // to be stored with it
	body
}

// body is what a turn needs of its message. It is dropped when the turn ends.
type body struct {
	Text        string               `json:"text"`
	Files       []sessions.File      `json:"files,omitempty"`
	Attachments []channel.Attachment `json:"attachments,omitempty"` // to be downloaded when its turn begins
	Unattended  bool                 `json:"unattended,omitempty"`  // nobody is there to approve anything
	Notice      bool                 `json:"notice,omitempty"`      // it only joins the transcript
	CommandFor  string               `json:"command_for,omitempty"` // the chat's own session, if the text is an added command
	Role        profiles.Role        `json:"role"`
	Chat        string               `json:"chat"`
	InGroup     bool                 `json:"in_group,omitempty"`
	Speaker     string               `json:"speaker,omitempty"`
	Origin      *origin              `json:"origin,omitempty"` // nil for the API, whose clients follow the session
	Hook        string               `json:"hook,omitempty"`   // the custom webhook that it came through
	orders
	amendments
	completion
}

// insertMessage reports false if the message has been stored before. One that needs no turn is
// stored as done, only so that its redelivery is known.
func insertMessage(tx *store.Tx, m *message, needsTurn bool) (bool, error) {
	state, data := "done", []byte(nil)
	if needsTurn {
		var err error
		if data, err = json.Marshal(m.body); err != nil {
			return false, err
		}
		state = "open"
	}
	added, err := tx.Exec(`INSERT INTO inbox (profile_id, session_id, external_id, state, person, running_on, deaths, stopped, message_seq, outcome_seq, received_at, body)
		VALUES ($1, $2, $3, $4, $5, '', 0, FALSE, 0, 0, $6, $7) ON CONFLICT DO NOTHING`, m.session, m.externalID, state, m.person, time.Now(), string(data))
	return added > 0, err
}

// outcomeOf returns the event that ended a message's turn, 0 if none has, or store.ErrNoRows.
func outcomeOf(tx *store.Tx, session, externalID string) (seq int64, err error) {
	err = tx.Get(`SELECT outcome_seq FROM inbox WHERE profile_id = $1 AND session_id = $2 AND external_id = $3`, store.Args{session, externalID}, &seq)
	return seq, err
}

// nextMessage returns a session's oldest unanswered message, or nil.
func nextMessage(tx *store.Tx, session string) (*message, error) {
	m := &message{session: session}
	var data []byte
	err := tx.Get(`SELECT id, external_id, person, running_on, deaths, stopped, message_seq, received_at, body FROM inbox
		WHERE profile_id = $1 AND session_id = $2 AND state = 'open' ORDER BY id LIMIT 1`, store.Args{session},
		&m.id, &m.externalID, &m.person, &m.runningOn, &m.deaths, &m.stopped, &m.messageSeq, &m.receivedAt, &data)
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return m, json.Unmarshal(data, &m.body)
}

// markRunning counts a death if another node left the turn unfinished.
func markRunning(tx *store.Tx, m *message, node string) error {
	if m.runningOn != "" && m.runningOn != node {
		m.deaths++
	}
	_, err := tx.Exec(`UPDATE inbox SET running_on = $3, deaths = $4, message_seq = $5 WHERE profile_id = $1 AND id = $2`, m.id, node, m.deaths, m.messageSeq)
	return err
}

var errAnswered = errors.New("the message is answered already")

func markDone(tx *store.Tx, m *message, outcomeSeq int64) error {
	changed, err := tx.Exec(`UPDATE inbox SET state = 'done', outcome_seq = $3, body = '' WHERE profile_id = $1 AND id = $2 AND state = 'open'`, m.id, outcomeSeq)
	if err == nil && changed == 0 {
		return errAnswered
	}
	return err
}

// markStopped asks a session's current turn to end, and returns its message, or nil if there is none.
func markStopped(tx *store.Tx, session string, by profiles.Person) (*message, error) {
	m, err := nextMessage(tx, session)
	if err != nil || m == nil {
		return nil, err
	}
	if m.person != by.ID && by.Role != profiles.Owner {
		return nil, fault.New(fault.Forbidden, "not_your_turn", "only the person who asked, or an owner, can stop this answer")
	}
	_, err = tx.Exec(`UPDATE inbox SET stopped = TRUE WHERE profile_id = $1 AND id = $2`, m.id)
	return m, err
}

func deleteMessages(tx *store.Tx, session string) error {
	_, err := tx.Exec(`DELETE FROM inbox WHERE profile_id = $1 AND session_id = $2`, session)
	return err
}
