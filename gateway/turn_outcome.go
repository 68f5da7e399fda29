package gateway

import (
	"context"
	"errors"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
)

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
	express, committed := t.expressFor(out), false
	if express != nil {
		defer func() { express.release(committed) }()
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
		err = nil
	}
	committed = err == nil
	return saved, err
}
