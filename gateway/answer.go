package gateway

import (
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
	case !admitted:
		return sessions.Event{}, &agent.Failure{Code: codeNotAllowed, Message: "the sender is no longer on the allow-list"}
	case m.stopped:
		return sessions.Event{}, stopped
	case m.Reset:
		return sessions.Event{Kind: sessions.Reset, Text: "Started a new conversation."}, nil
	case m.deaths >= maxDeaths:
		return sessions.Event{}, &agent.Failure{Code: "turn_died", Message: fmt.Sprintf("the server died %d times while answering this message, so it was given up; send it again if you still need it", maxDeaths)}
	}
	person := profiles.Person{ID: m.person, Role: m.Role, Chat: m.Chat, InGroup: m.InGroup}
	ctx, err = t.options.Registry.EnterAs(ctx, t.scope.Name(), profiles.Run{Kind: profiles.Chat, Person: person, Toolsets: settings.AccessOf(person).Toolsets})
	if err != nil {
		return sessions.Event{}, profiles.ErrDeleted
	}
	if m.CommandFor != "" {
		return t.runAdded(ctx, m)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	t.scheduler.began(l, m.id, cancel)
	listener, stopShowing := t.show(ctx, m)
	defer stopShowing()
	var reply sessions.Event
	if m.awaitsFiles() {
		err = t.fetchFiles(ctx, m, l.failures, settings.Limits.AttachmentsMB)
	}
	if err == nil {
		reply, err = t.options.Agent.Run(ctx, agent.Turn{
			Settings: settings, Session: m.session, MessageSeq: m.messageSeq, Listener: listener, Asker: t.askerFor(l, m),
		})
	}
	if errors.Is(context.Cause(ctx), errStopped) {
		return sessions.Event{}, stopped
	}
	return reply, err
}
