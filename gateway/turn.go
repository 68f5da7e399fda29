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
	"bulkhead/internal/usage"
	"bulkhead/profiles"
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

// finish stores a turn's outcome, closes its message and queues its delivery, in one commit.
func (t *tenant) finish(ctx context.Context, m *message, outcome sessions.Event, failure *agent.Failure) error {
	label, toChat := "replied", outcome.Text
	if outcome.Earlier != "" {
		toChat = outcome.Earlier + "\n\n" + toChat
	}
	// A failure's cause can name the owner's provider, address and balance.
	ownersEars := m.Role == profiles.Owner && !m.InGroup && m.Hook == ""
	if failure != nil {
		outcome = errorEvent(failure.Code, failure.Message)
		label, toChat = failure.Code, ""
		if failure.Code == codeStopped && m.Commanded { // a platform may be waiting for the command's answer
			toChat = "That was stopped."
		}
		if failure.Code != codeStopped && failure.Code != codeNotAllowed {
			if !ownersEars && !isForAnyone(failure) {
				outcome.Text = "something went wrong on our side (" + failure.Code + "); please try again later"
			}
			label, toChat = "failed", "I could not answer: "+outcome.Text
			if m.Origin != nil && failure.Code == usage.Exceeded {
				if c := t.channelOf(m.Origin); c != nil {
					toChat = c.spellAdded(toChat)
				}
			}
			if m.Hook != "" { // nobody in that chat has asked
				toChat = ""
			}
		}
	}
	if label == "failed" || len(outcome.Files) > 1 && !m.Notice {
		var err error
		if outcome.Files, err = filesSent(t.options.DB.Read(ctx), m); err != nil {
			return err
		}
	}
	outcome.MessageID = m.externalID
	out, err := t.composeAnswer(m, toChat, outcome.Files)
	if err != nil {
		return err
	}
	saved, err := t.commitOutcome(ctx, m, outcome, out)
	if err != nil {
		return err
	}
	broadcast{&t.feed, m.session}.Event(saved)
	if !m.QueuedCommand && !m.Notice && m.CommandFor == "" {
		t.options.Metrics.Turns.WithLabelValues(t.scope.Name(), label).Inc()
		t.options.Metrics.TurnSeconds.Observe(time.Since(m.receivedAt).Seconds())
	}
	if label != "failed" {
		t.options.Log.DebugContext(ctx, "a turn ended", "session", m.session, "outcome", label)
		return nil
	}
	t.options.Log.WarnContext(ctx, "a turn failed", "session", m.session, "code", failure.Code, "cause", failure.Message)
	// A budget sends its own notice, and a lost file is its sender's to send again.
	if !ownersEars && failure.Code != usage.Exceeded && failure.Code != codeFileUnavailable {
		t.tellHome(ctx, failure.Code, "I could not answer someone: "+failure.Message)
	}
	return nil
}

// composeAnswer returns what a turn's chat is owed, which may be only the removal of its frames, or nil.
func (t *tenant) composeAnswer(m *message, text string, files []sessions.File) (*outgoing, error) {
	if m.Origin == nil {
		return nil, nil
	}
	c := t.channelOf(m.Origin)
	if c == nil {
		return nil, nil
	}
	_, posted := c.streams.posted.LoadAndDelete(m.id)
	if text == "" && len(files) == 0 && !posted {
		return nil, nil
	}
	if c.tenant != t {
		scrubber, err := t.options.Secrets.Scrubber(c.ctx)
		if err != nil {
			return nil, err
		}
		text = scrubber.Scrub(text)
	}
	if m.QueuedCommand {
		text = c.spell(text)
	} else if m.CommandFor != "" {
		text = c.spellAdded(text)
	}
	out := c.compose(*m.Origin, text).attach(m.session, files)
	if posted {
		out.turn = t.turnKey(m.session, m.externalID)
	}
	return out, nil
}

func errorEvent(code, message string) sessions.Event {
	return sessions.Event{Kind: sessions.Error, Text: message, Detail: sessions.Detail{Code: code}}
}

// isForAnyone reports whether a failure's message was written for whoever asked.
func isForAnyone(failure *agent.Failure) bool {
	return failure.Code == usage.Exceeded || failure.Code == codeFileUnavailable || failure.Code == sessions.FilesFull
}

// commitOutcome waits out a database outage, since starting over would pay the model again.
func (t *tenant) commitOutcome(ctx context.Context, m *message, outcome sessions.Event, out *outgoing) (saved sessions.Event, err error) {
	express := t.expressFor(out)
	if express != nil {
		defer func() { express.release(err == nil) }()
	}
	err = t.options.DB.Persist(ctx, func(tx *store.Tx) error {
		attempt := outcome
		if err := sessions.Append(tx, m.session, &attempt); err != nil {
			return err
		}
		if err := markDone(tx, m, attempt.Seq); err != nil {
			return err
		}
		saved = attempt
		if err := t.endApprovals(ctx, tx, m, attempt); err != nil {
			return err
		}
		if attempt.Kind == sessions.Reset {
			if err := sessions.StartContext(tx, m.session, attempt.Seq); err != nil {
				return err
			}
		}
		switch {
		case express != nil:
			return express.enqueue(tx)
		case out != nil:
			return out.enqueue(tx)
		}
		return nil
	})
	if errors.Is(err, errAnswered) { // an attempt that seemed to fail went through
		if out != nil && express == nil {
			out.wake()
		}
		return saved, nil
	}
	return saved, err
}
