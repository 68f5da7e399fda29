package gateway

import (
	"context"
	"encoding/json"

	"bulkhead/internal/agent"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// What a message does to a running turn, if it does not queue.
const (
	busyInterrupt = "interrupt"
	busySteer     = "steer"
)

// maxSteerBytes keeps one message from overflowing a turn that is under way.
const maxSteerBytes = 16 << 10

// busy is the setting of the bot that received the batch.
func (b *batch) busy() string {
	if config, configured := configOf(b.channel.platform, b.channel.scope.Info().Settings); configured {
		return config.Audience.Busy
	}
	return ""
}

func (m *message) isQuestion() bool { return !m.QueuedCommand && !m.Notice && m.CommandFor == "" }

// turnToJoin returns the message being answered, if the setting and the sender's rights let a new one act on it.
func (b *batch) turnToJoin(tx *store.Tx, m *message) (*message, error) {
	if busy := b.busy(); busy != busyInterrupt && busy != busySteer || !m.isQuestion() || b.notReady != nil {
		return nil, nil
	}
	running, err := nextMessage(tx, m.session)
	if err != nil || running == nil || !running.isQuestion() {
		return nil, err
	}
	// An owner may steer another's turn, but interrupting it would leave its author without a word.
	if running.person != m.person && (m.Role != profiles.Owner || !m.Steerable) {
		return nil, nil
	}
	return running, nil
}

// interrupt stops a turn, and those that its interrupter had waiting. Each still joins the history.
func (b *batch) interrupt(tx *store.Tx, running, by *message) error {
	waiting, err := messagesAfter(tx, running)
	if err != nil {
		return err
	}
	for _, m := range append(waiting, running) {
		if m == running || m.isQuestion() && m.person == by.person && m.externalID != by.externalID {
			if _, err := tx.Exec(`UPDATE inbox SET stopped = TRUE WHERE profile_id = $1 AND id = $2`, m.id); err != nil {
				return err
			}
		}
	}
	tx.OnCommit(func() { b.stopTurn(running.session, running.id) })
	return nil
}

// steersOf returns the agent.Turn.Steers of a message's turn.
func (t *tenant) steersOf(running *message) func(context.Context) ([]agent.Steer, error) {
	if !running.Steerable {
		return nil
	}
	return func(ctx context.Context) (steers []agent.Steer, err error) {
		waiting, err := messagesAfter(t.options.DB.Read(ctx), running)
		if err != nil {
			return nil, err
		}
		behind := map[string]bool{} // people with a message that waits, which their later ones must not pass
		for _, m := range waiting {
			if m.QueuedCommand {
				break
			}
			joins, err := t.maySteer(ctx, running, m)
			if err != nil {
				return nil, err
			}
			if behind[m.person] = behind[m.person] || !joins; !behind[m.person] {
				steers = append(steers, agent.Steer{
					Event: sessions.Event{Kind: sessions.Steer, Text: m.Text, Detail: sessions.Detail{Person: m.person, Speaker: m.Speaker}},
					Close: func(tx *store.Tx) error { return markDone(tx, m, running.messageSeq) },
				})
			}
		}
		return steers, nil
	}
}

// maySteer judges by the sender's role of now, which must be no lower than the one that the turn runs with.
func (t *tenant) maySteer(ctx context.Context, running, m *message) (bool, error) {
	settings := t.scope.Info().Settings
	if settings == nil || m.Steers != running.id || m.stopped || len(m.Attachments)+len(m.Files) > 0 || len(m.Text) > maxSteerBytes || skillAskedBy(m).Name != "" {
		return false, nil
	}
	admitted, err := t.stillAdmits(ctx, settings, m)
	return admitted && (m.Role == profiles.Owner || m.person == running.person && profiles.Lower(m.Role, running.Role) == running.Role), err
}

// messagesAfter returns those that wait behind one, in order.
func messagesAfter(tx *store.Tx, first *message) (waiting []*message, err error) {
	err = tx.Each(`SELECT id, external_id, person, stopped, body FROM inbox WHERE profile_id = $1 AND session_id = $2 AND state = 'open' AND id > $3 ORDER BY id`,
		store.Args{first.session, first.id}, func(row store.Row) (bool, error) {
			m := &message{session: first.session}
			var data []byte
			if err := row.Scan(&m.id, &m.externalID, &m.person, &m.stopped, &data); err != nil {
				return false, err
			}
			waiting = append(waiting, m)
			return true, json.Unmarshal(data, &m.body)
		})
	return waiting, err
}
