package agent

import (
	"context"
	"errors"

	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// A shorter history is not worth a model call.
const leastToCompress = 200

// Compress replaces a session's history with a summary, between turns. It returns the history's size in tokens
// before and after, which are equal if nothing was gained. Run again after a crash, it does not summarise twice.
func (a *Agent) Compress(ctx context.Context, in Turn, shared bool) (before, after int, err error) {
	last, err := sessions.Last(a.DB.Read(ctx), in.Session)
	if err != nil || last.Kind == sessions.Summary { // a turn or a command would have ended with another event
		return last.Replaces, llm.EstimateTokens(last.Text), err
	}
	in.MessageSeq = last.Seq + 1
	t := &turn{Agent: a, settings: in.Settings, listener: in.Listener, given: in}
	if err := t.prepare(ctx, in.Session, in.MessageSeq); err != nil {
		return 0, 0, err
	}
	h := t.history
	h.turn = progress{last}
	if before = h.load().tokens; before < leastToCompress || len(h.events) == 0 {
		return before, before, nil
	}
	events := h.events
	if shared {
		events = asChatSaw(events, func(sessions.Event) bool { return false })
	}
	text, err := t.summariseByAny(ctx, events, before/2)
	if err != nil {
		return 0, 0, err
	}
	summary := sessions.Event{Kind: sessions.Summary, Text: text, Detail: sessions.Detail{Covers: last.Seq, Person: h.summaryFor, Replaces: before}}
	return before, llm.EstimateTokens(text), t.saveWith(ctx, summary, func(tx *store.Tx, _ *sessions.Event) error {
		return sessions.StartContext(tx, h.session, summary.Covers)
	})
}

// summariseByAny asks the models in a turn's order, and reports the first one's failure if none answers.
func (t *turn) summariseByAny(ctx context.Context, events []sessions.Event, most int) (string, error) {
	var failed error
	for i, model := range t.models {
		size := min(most, t.room(model)/4, maxSummaryTokens)
		text, err := t.summarise(ctx, route{Model: model, patient: i == len(t.models)-1}, events, size)
		refusal, fromProvider := errors.AsType[*llm.Error](err)
		switch {
		case errors.Is(err, secrets.ErrNotSet) && model != t.settings.Model:
		case !fromProvider || ctx.Err() != nil:
			return clip(t.scrubber.Scrub(text), size), err
		case failed == nil:
			failed = failure(refusal, t.scope.Name(), model, t.scrubber)
		}
	}
	return "", failed
}
