package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// lastTaken returns the fate of the chat's last message that was queued for a turn, or nil.
func (q inquiry) lastTaken(ctx context.Context) (*MessageFate, error) {
	var (
		m          message
		outcomeSeq int64
		fate       MessageFate
		session    string
	)
	name := strings.TrimSuffix(q.Chat+":"+q.Thread, ":")
	err := q.tx.Get(`SELECT s.name, i.id, i.session_id, i.received_at, i.outcome_seq FROM sessions s
		JOIN inbox i ON i.profile_id = s.profile_id AND i.session_id = s.id
		WHERE s.profile_id = $1 AND s.realm = $2 AND substr(s.name || ':', 1, length($3)) = $3 AND (i.state = 'open' OR i.outcome_seq > 0)
		ORDER BY i.id DESC LIMIT 1`, store.Args{q.platform.Name(), name + ":"}, &session, &m.id, &m.session, &m.receivedAt, &outcomeSeq)
	switch {
	case errors.Is(err, store.ErrNoRows):
		return nil, nil
	case err != nil:
	case outcomeSeq == 0:
		fate, err = q.unfinished(ctx, &m)
	default:
		fate, err = q.finished(&m, outcomeSeq, strings.Contains(session, ":via:"))
	}
	fate.ReceivedAt = m.receivedAt.UTC()
	return &fate, err
}

func (q inquiry) unfinished(ctx context.Context, m *message) (MessageFate, error) {
	_, err := q.readySettings(ctx)
	if notReady := fault.As(err); notReady != nil && len(notReady.Missing) > 0 {
		return MessageFate{State: "needs_secret", Cause: "it is saved, but the profile lacks the secret " + notReady.Missing[0],
			Fix: fmt.Sprintf("run `bulkhead secret set %s %s`; it is then answered", q.scope.Name(), notReady.Missing[0])}, nil
	} else if notReady != nil {
		return MessageFate{State: "waiting", Cause: "it is saved, but " + notReady.Message, Fix: "it is answered once the profile runs again"}, nil
	} else if err != nil {
		return MessageFate{}, err
	}
	var ahead, approvals, begun int
	err = q.tx.Get(`SELECT (SELECT count(*) FROM inbox WHERE profile_id = $1 AND session_id = $2 AND state = 'open' AND id < $3),
		(SELECT count(*) FROM approvals WHERE profile_id = $1 AND session_id = $2 AND decision = '' AND expires_at > $4),
		(SELECT count(*) FROM inbox WHERE profile_id = $1 AND id = $3 AND running_on <> '')`, store.Args{m.session, m.id, time.Now()}, &ahead, &approvals, &begun)
	switch {
	case approvals > 0:
		return MessageFate{State: "needs_approval", Cause: "the conversation waits for an owner to approve a tool call",
			Fix: "send /approve or /deny, or see `bulkhead approval list " + q.scope.Name() + "`"}, err
	case ahead > 0:
		return MessageFate{State: "waiting", Cause: fmt.Sprintf("it waits behind earlier messages of its conversation: %d", ahead), Fix: "wait, or send /stop to end the current answer"}, err
	case q.options.Offline:
		return MessageFate{State: "waiting", Cause: "it is saved, but no server is running", Fix: "start one with `bulkhead serve`"}, err
	case begun == 0:
		return MessageFate{State: "waiting", Cause: "it waits for a free slot", Fix: "wait, or raise limits.parallel_turns"}, err
	}
	return MessageFate{State: "running", Cause: "it is being answered", Fix: "wait, or send /stop"}, err
}

func (q inquiry) finished(m *message, outcomeSeq int64, routed bool) (MessageFate, error) {
	events, _, err := sessions.After(q.tx, m.session, outcomeSeq-1, 1)
	if err != nil || len(events) == 0 {
		return MessageFate{State: "no_reply", Cause: "its turn ended, and the transcript has been deleted since"}, err
	}
	switch outcome := events[0]; {
	case outcome.Kind != sessions.Error && routed:
		return MessageFate{State: fateRouted, Cause: "it was answered, through the bot of the profile that routed it here", Fix: "if no reply came, look at that profile's deliveries"}, nil
	case outcome.Kind != sessions.Error:
		return q.delivered(outcome.At)
	case outcome.Code == codeStopped:
		return MessageFate{State: "stopped", Cause: "its turn was stopped, by someone or by a later message", Fix: "send it again"}, nil
	case outcome.Code == codeNotAllowed:
		return MessageFate{State: fateRefused, Cause: "its sender lost access while it waited", Fix: fixFor(outcome.Code)}, nil
	case q.quotesErrors:
		return MessageFate{State: "failed", Cause: "its turn failed with " + outcome.Code + ": " + outcome.Text, Fix: fixFor(outcome.Code)}, nil
	default:
		return MessageFate{State: "failed", Cause: "its turn failed with " + outcome.Code, Fix: fixFor(outcome.Code)}, nil
	}
}
