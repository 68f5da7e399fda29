package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"

	"bulkhead/internal/agent"
	"bulkhead/internal/approvals"
	"bulkhead/internal/fault"
	"bulkhead/internal/runs"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// host is the gateway's runs.Host.
type host struct{ *Gateway }

// Host returns the gateway as jobs, tasks and children use it.
func (g *Gateway) Host() runs.Host { return host{g} }

func (h host) Ready(ctx context.Context) error {
	t, err := h.tenants.Get(ctx)
	if err != nil {
		return err
	}
	if t.isDraining() {
		return shuttingDown()
	}
	_, err = t.readySettings(ctx)
	if notNow := fault.As(err); notNow != nil {
		for _, name := range notNow.Missing {
			t.awaitSecret(name)
		}
	}
	return err
}

func (h host) Current(ctx context.Context, person profiles.Person) (profiles.Person, error) {
	t, err := h.tenants.Get(ctx)
	if err != nil {
		return person, err
	}
	platform, user, _ := strings.Cut(person.ID, ":")
	allowed := true
	if c := t.channel(platform); c != nil {
		if person.Role, err = c.highestRole(ctx, user); err != nil {
			return person, err
		}
		allowed = person.Role != ""
	} else if settings := t.scope.Info().Settings; platform == "webhook" && settings != nil {
		hook, found := settings.Webhooks[user]
		person.Role, allowed = profiles.Role(hook.Role), found
	} else if platform == "token" && person.Role != profiles.Owner { // what an owner set up outlasts a change of token
		err = h.options.DB.Read(ctx).Get(`SELECT id FROM tokens WHERE profile_id = $1 AND id = $2`, store.Args{user}, &user)
		if errors.Is(err, store.ErrNoRows) {
			allowed, err = false, nil
		}
	}
	if !allowed {
		return person, fault.New(fault.Forbidden, codeNotAllowed, "%s is no longer allowed to use this profile", person.ID)
	}
	return person, err
}

func (h host) Run(ctx context.Context, run runs.Run) (outcome sessions.Event, err error) {
	t, err := h.tenants.Get(ctx)
	if err != nil {
		return outcome, err
	}
	if !t.held() {
		return outcome, runs.ErrSuspended
	}
	// As one of the profile's turns, so that a drain waits for it and then interrupts it.
	stopped := spawn.Each(t.turns.Attach(ctx), "gateway.run", 1, func(ctx context.Context, _ int) {
		err = spawn.Try(func() (err error) {
			outcome, err = t.run(ctx, run)
			return err
		})
	})
	if stopped != nil || err != nil && t.isDraining() {
		return outcome, runs.ErrSuspended
	}
	return outcome, err
}

func (t *tenant) run(ctx context.Context, run runs.Run) (sessions.Event, error) {
	ctx, depth, err := t.enterRun(ctx, run)
	if err != nil {
		return sessions.Event{}, err
	}
	session := runs.SessionOf(t.scope.ID(), run.Kind, run.Session)
	// Someone is waiting for a run that another has started.
	l, err := t.scheduler.enlist(t.queue, session.ID, depth == 0)
	if err != nil {
		return sessions.Event{}, err
	}
	defer t.scheduler.discharge(t.queue, l)
	if err := t.scheduler.rejoin(ctx, t.queue, l); err != nil {
		return sessions.Event{}, err
	}
	settings, err := t.readySettings(ctx)
	if err != nil {
		return sessions.Event{}, err
	}
	last, err := t.beginRun(ctx, session, run)
	if err != nil || last.Kind != sessions.Message {
		return last, err
	}
	outcome, err := t.options.Agent.Run(ctx, agent.Turn{
		Settings: settings, Session: session.ID, MessageSeq: last.Seq, Listener: broadcast{&t.feed, session.ID}, Asker: unattended{t, l},
		Instructions: run.Instructions, Tools: run.Tools, Ended: run.Ended, Prompted: run.Prompted,
	})
	label := "replied"
	switch failure, failed := errors.AsType[*agent.Failure](err); {
	case err == nil:
	case failed:
		t.options.Log.WarnContext(ctx, "a turn failed", "session", session.ID, "kind", run.Kind, "code", failure.Code, "cause", failure.Message)
		label, outcome = "failed", errorEvent(failure.Code, failure.Message)
	case errors.Is(err, secrets.ErrNotSet):
		return outcome, keyMissing(settings, err)
	case t.isDraining() || t.ctx.Err() != nil || errors.Is(err, store.ErrFenced):
		return outcome, runs.ErrSuspended
	case ctx.Err() != nil:
		_, err := t.endRun(session.ID, run.ID, codeStopped, errorEvent(codeStopped, "the turn was stopped: "+context.Cause(ctx).Error()))
		return outcome, errors.Join(context.Cause(ctx), err)
	case store.Failed(err):
		return outcome, err
	default:
		t.options.Log.ErrorContext(ctx, "a turn failed; this is a bug in Bulkhead", "session", session.ID, "error", err)
		label, outcome = "failed", errorEvent(codeInternal, internalError)
	}
	return t.endRun(session.ID, run.ID, label, outcome)
}

// enterRun is the one entry of every run that no message starts, so no caller can hand on more than profiles.Begin does.
func (t *tenant) enterRun(ctx context.Context, run runs.Run) (_ context.Context, depth int, err error) {
	caller, err := profiles.From(ctx)
	if err != nil {
		return nil, 0, err
	}
	if ctx, err = profiles.Begin(ctx, run.Kind); err != nil {
		return nil, 0, err
	}
	begun, err := profiles.From(ctx)
	if err != nil {
		return nil, 0, err
	}
	info := t.scope.Info()
	if err := info.Runnable(); err != nil {
		return nil, 0, err
	}
	next, nested := begun.Run(), caller.Run().Kind != profiles.Upkeep
	inherited := next.Toolsets
	if run.Person != nil {
		person := *run.Person
		if nested {
			person.Role, person.InGroup = profiles.Lower(person.Role, next.Person.Role), person.InGroup || next.Person.InGroup
		}
		next.Person = person
	}
	next.Toolsets = slices.DeleteFunc(info.Settings.AccessOf(next.Person).Toolsets, func(toolset string) bool {
		return nested && !slices.Contains(inherited, toolset) || run.Within != nil && !slices.Contains(run.Within, toolset) || slices.Contains(run.Except, toolset)
	})
	if next.Task = run.Task; run.Board != "" {
		next.Board = run.Board
	}
	if !nested {
		next.Depth = 0
	}
	ctx, err = t.options.Registry.EnterAs(ctx, t.scope.Name(), next)
	return ctx, next.Depth, err
}

// beginRun returns a run's message, which it adds if that is new, or else the event that has ended its turn.
func (t *tenant) beginRun(ctx context.Context, session sessions.Ref, run runs.Run) (event sessions.Event, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return event, err
	}
	text := t.scrub(ctx, run.Text)
	err = t.options.DB.Persist(ctx, func(tx *store.Tx) (err error) {
		if err := sessions.Ensure(tx, session, 0); err != nil {
			return err
		}
		if event, err = sessions.LastOf(tx, session.ID, run.ID); err != nil || event.Seq > 0 {
			return err
		}
		event = sessions.Event{Kind: sessions.Message, Text: text, Detail: sessions.Detail{MessageID: run.ID, Person: scope.Run().Person.ID}}
		return sessions.Append(tx, session.ID, &event)
	})
	return event, err
}

// endRun writes in the profile's own context, since the run's may have ended.
func (t *tenant) endRun(session, id, label string, outcome sessions.Event) (saved sessions.Event, err error) {
	outcome.MessageID = id
	err = t.options.DB.Persist(t.ctx, func(tx *store.Tx) (err error) {
		if tx.Repeated() {
			if saved, err = sessions.LastOf(tx, session, id); err != nil || saved.Kind != sessions.Message {
				return err
			}
		}
		saved = outcome
		return sessions.Append(tx, session, &saved)
	})
	if err == nil {
		broadcast{&t.feed, session}.Event(saved)
		t.options.Metrics.Turns.WithLabelValues(t.scope.Name(), label).Inc()
	}
	return saved, err
}

// unattended is the agent.Asker of a run.
type unattended struct {
	*tenant
	line *line
}

func (unattended) Announce(context.Context, *approvals.Approval) (func(*store.Tx) error, error) {
	return nil, agent.NobodyToAsk("nobody attends this run")
}

func (u unattended) StepAside(ctx context.Context, wait func() error) error {
	u.scheduler.stepAside(u.queue, u.line)
	if err := wait(); err != nil {
		return err
	}
	return u.scheduler.rejoin(ctx, u.queue, u.line)
}
