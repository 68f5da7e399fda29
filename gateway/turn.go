package gateway

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// A message that kills the server each time must not do so for ever.
const maxDeaths = 3

// The codes of the error events that the gateway itself writes.
const (
	codeStopped    = "stopped"
	codeNotAllowed = "not_allowed"
	codeInternal   = "internal_error"
)

const internalError = "the server failed while answering; its log has the cause"

var errStopped = errors.New("the turn was stopped")

func (t *tenant) startTurn(l *line, releases int) error {
	return spawn.Go(t.turns.Attach(t.ctx), "gateway.turn", func(ctx context.Context) {
		ended := stepTaken
		err := spawn.Try(func() error { return t.takeStep(ctx, l) })
		if notNow := fault.As(err); notNow != nil {
			ended = stepHeld
			for _, name := range notNow.Missing {
				t.awaitSecret(name)
			}
		} else if err != nil {
			ended = stepFailed
		}
		rest, level := backoff(l.failures, 30*time.Second), slog.LevelError
		if later, ok := errors.AsType[*postponed](err); ok {
			rest, level = later.wait, slog.LevelWarn
		}
		t.scheduler.done(t.queue, l, releases, ended)
		if ended == stepFailed && ctx.Err() == nil {
			t.options.Log.Log(ctx, level, "a turn was interrupted and will go on", "session", l.session, "error", err)
			spawn.After(ctx, "gateway.resume", rest, func(context.Context) { t.scheduler.resume(t.queue, l) })
		}
	})
}

// takeStep runs a session's next turn to its end. A fault means that the profile cannot run now;
// after any error the turn goes on from what is stored.
func (t *tenant) takeStep(ctx context.Context, l *line) error {
	m := l.begun
	l.begun = nil
	settings, err := t.readySettings(ctx)
	if err == nil && m == nil {
		m, err = t.begin(ctx, l.session)
	}
	if err != nil || m == nil {
		return err
	}
	var outcome sessions.Event
	err = spawn.Try(func() (err error) {
		outcome, err = t.answer(ctx, l, m, settings)
		return err
	})
	failure, failed := errors.AsType[*agent.Failure](err)
	_, later := errors.AsType[*postponed](err)
	switch {
	case err == nil || failed:
	case errors.Is(err, secrets.ErrNotSet):
		return keyMissing(settings, err)
	case later || ctx.Err() != nil || store.Failed(err) || errors.Is(err, store.ErrFenced):
		return err
	default:
		t.options.Log.ErrorContext(ctx, "a turn failed; this is a bug in Bulkhead", "session", m.session, "error", err)
		failure = &agent.Failure{Code: codeInternal, Message: internalError}
	}
	if m.awaitsFiles() { // the transcript still shows what was asked
		if err := t.announceLate(ctx, m, nil, 0); err != nil {
			return err
		}
	}
	return t.finish(ctx, m, outcome, failure)
}

// begin records that a session's next message is being answered here, and returns it, or nil.
func (t *tenant) begin(ctx context.Context, session string) (m *message, err error) {
	err = t.options.DB.WriteHeld(ctx, func(tx *store.Tx) (err error) {
		m, err = t.beginIn(tx, session)
		return err
	})
	return m, err
}

func (t *tenant) beginIn(tx *store.Tx, session string) (*message, error) {
	m, err := nextMessage(tx, session)
	if err != nil || m == nil || m.QueuedCommand || m.Notice {
		return m, err
	}
	if m.messageSeq != 0 {
		tx.OnCommit(func() { t.disownLastAttempt(m) })
	} else if !m.awaitsFiles() {
		if err := t.announce(tx, m); err != nil {
			return nil, err
		}
	}
	return m, markRunning(tx, m, t.options.DB.Node())
}

// disownLastAttempt sees to it that what an interrupted turn has shown is replaced.
func (t *tenant) disownLastAttempt(m *message) {
	if m.Origin == nil {
		broadcast{&t.feed, m.session}.Restart() // a client on another node may have deltas
	} else if c := t.channelOf(m.Origin); c != nil {
		c.streams.posted.Store(m.id, true) // by an earlier run, perhaps
	}
}

// announce adds a message to its session.
func (t *tenant) announce(tx *store.Tx, m *message) error {
	event := sessions.Event{Kind: sessions.Message, Text: m.Text, Detail: sessions.Detail{MessageID: m.externalID, Person: m.person, Speaker: m.Speaker, Files: m.Files}}
	event.FromBot = m.Origin != nil && m.Origin.FromBot
	if err := sessions.Append(tx, m.session, &event); err != nil {
		return err
	}
	m.messageSeq = event.Seq
	tx.OnCommit(func() {
		t.options.Metrics.QueueSeconds.Observe(time.Since(m.receivedAt).Seconds())
		broadcast{&t.feed, m.session}.Event(event)
	})
	return nil
}
