package sessions

import (
	"slices"

	"bulkhead/internal/store"
)

// An Undo always takes back the latest turn that stands, so it covers everything from that turn's message up to itself.

// undoing follows a session from its newest event back. It is the earliest message taken back so far, or 0.
type undoing int64

// hides reports whether an event has been taken back. A notice was no part of the turn, and a summary goes only if it tells of it.
func (u *undoing) hides(event Event) bool {
	from := int64(*u)
	switch {
	case event.Kind == Undo:
		if from == 0 || event.From < from {
			*u = undoing(event.From)
		}
		return false
	case from == 0 || event.Kind == Notice:
		return false
	case event.Kind == Summary:
		return event.Covers >= from
	}
	return event.Seq >= from
}

// standing visits the events of some kinds that have not been taken back, newest first, up to and including the last Reset.
func standing(tx *store.Tx, session, kinds string, visit func(Event) (more bool)) error {
	var undone undoing
	return walkBack(tx, session, `'undo', 'reset', `+kinds, func(event Event) bool {
		return undone.hides(event) || event.Kind == Undo || visit(event) && event.Kind != Reset
	})
}

// Turn is what was asked in one turn.
type Turn struct {
	Message   Event
	Steers    []string
	UsedTools bool
}

// LastTurn returns the conversation's latest turn that stands, even if a summary has replaced it. Without one, its Message has no Seq.
func LastTurn(tx *store.Tx, session string) (turn Turn, err error) {
	err = standing(tx, session, `'message', 'steer', 'step'`, func(event Event) bool {
		switch event.Kind {
		case Message:
			turn.Message = event
		case Steer:
			turn.Steers = slices.Insert(turn.Steers, 0, event.Text)
		case Step:
			turn.UsedTools = true
		}
		return event.Kind != Message
	})
	return turn, err
}

// takeBack indexes a stored Undo, and gives the model back what a summary of the undone turn had replaced.
func takeBack(tx *store.Tx, session string, undo *Event) error {
	if _, err := tx.Exec(`INSERT INTO undone_turns (profile_id, session_id, first_seq, undo_seq) VALUES ($1, $2, $3, $4)`, session, undo.From, undo.Seq); err != nil {
		return err
	}
	state, err := StateOf(tx, session)
	if err != nil || state.After < undo.From {
		return err
	}
	var after int64
	err = standing(tx, session, `'summary'`, func(event Event) bool {
		if after = event.Covers; event.Kind == Reset {
			after = event.Seq
		}
		return false
	})
	if err != nil {
		return err
	}
	return StartContext(tx, session, after)
}
