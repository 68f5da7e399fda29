package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"bulkhead/internal/agent"
	"bulkhead/internal/sessions"
	"bulkhead/profiles"
)

func (t *tenant) answer(ctx context.Context, l *line, m *message, settings *profiles.Settings) (sessions.Event, error) {
	stopped := &agent.Failure{Code: codeStopped, Message: "the turn was stopped"}
	admitted, err := t.stillAdmits(ctx, settings, m)
	switch {
	case err != nil:
		return sessions.Event{}, err
	case m.Notice:
		return sessions.Event{Kind: sessions.Notice, Text: m.Text, Detail: sessions.Detail{Files: m.Files}}, nil
	case !admitted && m.Order != "":
		return remark(""), nil
	case m.stopped && m.Order != "":
		return order{t, m, settings}.cancelled(), nil
	case !admitted:
		return sessions.Event{}, &agent.Failure{Code: codeNotAllowed, Message: "the sender is no longer on the allow-list"}
	case m.stopped:
		return sessions.Event{}, stopped
	case m.QueuedCommand && m.Order == "":
		return sessions.Event{Kind: sessions.Reset, Text: "Started a new conversation."}, nil
	case m.deaths >= maxDeaths:
		return sessions.Event{}, &agent.Failure{Code: "turn_died", Message: fmt.Sprintf("the server died %d times while answering this message, so it was given up; send it again if you still need it", maxDeaths)}
	}
	person := profiles.Person{ID: m.person, Role: m.Role, Chat: m.Chat, InGroup: m.InGroup}
	outer := ctx
	ctx, err = t.options.Registry.EnterAs(ctx, t.scope.Name(), profiles.Run{Kind: profiles.Chat, Person: person, Toolsets: settings.AccessOf(person).Toolsets})
	if err != nil {
		return sessions.Event{}, profiles.ErrDeleted
	}
	if m.CommandFor != "" && m.Order == "" {
		return t.runAdded(ctx, m)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.scheduler.began(l, m.id, cancel)
	if m.Order != "" {
		outcome, err := order{t, m, settings}.obey(ctx)
		if errors.Is(err, errAsksAgain) {
			return t.answerAfresh(outer, l, m, settings)
		}
		return outcome, err
	}
	listener, stopShowing := t.show(ctx, m)
	defer stopShowing()
	var reply sessions.Event
	if m.awaitsFiles() {
		err = t.fetchFiles(ctx, m, l.failures, settings.Limits.AttachmentsMB)
	}
	if err == nil {
		reply, err = t.options.Agent.Run(ctx, agent.Turn{
			Settings: settings, Session: m.session, MessageSeq: m.messageSeq, Listener: listener, Asker: t.askerFor(l, m),
			Instructions: m.Instructions, Skill: skillAskedBy(m), Steers: t.steersOf(m),
		})
	}
	if errors.Is(context.Cause(ctx), errStopped) {
		return sessions.Event{}, stopped
	}
	if errors.Is(err, agent.ErrNoSkill) {
		return sessions.Event{Kind: sessions.Reply, Text: noSkill}, nil
	}
	return reply, err
}

// answerAfresh begins the turn of a message whose row has been replaced.
func (t *tenant) answerAfresh(ctx context.Context, l *line, m *message, settings *profiles.Settings) (sessions.Event, error) {
	again, err := t.begin(ctx, m.session)
	if err != nil || again == nil {
		return sessions.Event{}, cmp.Or(err, profiles.ErrDeleted)
	}
	*m = *again
	return t.answer(ctx, l, m, settings)
}
