// Package agent runs one turn: it prompts the model, runs the tools that it calls and saves each
// step, so that a turn cut short goes on from where it was.
package agent

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"bulkhead/internal/approvals"
	"bulkhead/internal/audit"
	"bulkhead/internal/egress"
	"bulkhead/internal/llm"
	"bulkhead/internal/metrics"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/tools"
	"bulkhead/internal/usage"
	"bulkhead/internal/workspace"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Options are an agent's parts.
type Options struct {
	DB        *store.DB
	Secrets   *secrets.Reader
	Clients   *egress.Clients
	Providers func(model profiles.Model) llm.Provider
	Tools     []tools.Tool
	Sources   []tools.Source
	Approvals *approvals.Desk
	Usage     *usage.Ledger
	Folders   *workspace.Folders
	Audit     *audit.Log
	Metrics   *metrics.Metrics
	Log       *slog.Logger
	// Answered, if set, hears of each turn that has its reply, in that turn's context. It must not block.
	Answered func(ctx context.Context, work Work)
}

// Agent serves every profile.
type Agent struct {
	Options
	lessons profiles.Local[*lessons]
}

// New makes an agent.
func New(options Options) *Agent {
	a := &Agent{Options: options}
	a.lessons.Build = func(context.Context) (*lessons, error) { return &lessons{}, nil }
	return a
}

// Listener follows a turn. Its methods must not block.
type Listener interface {
	Delta(text string)
	// Restart withdraws the deltas since the last event.
	Restart()
	Event(event sessions.Event)
}

// Failure ends a turn without a reply. Its message holds no secret.
type Failure struct{ Code, Message string }

func (f *Failure) Error() string { return f.Message }

// Turn is a stored message to answer.
type Turn struct {
	Settings   *profiles.Settings
	Session    string
	MessageSeq int64
	Listener   Listener
	Asker      Asker
	Skill      Skill
	// Steers, if set, is asked before each model call.
	Steers func(ctx context.Context) ([]Steer, error)

	// As in runs.Run.
	Instructions string
	Tools        []tools.Tool
	Ended        func() bool
	Prompted     func(ctx context.Context, system string, tools []string) error
}

// turn is one run of one turn.
type turn struct {
	*Agent
	scope    *profiles.Scope
	settings *profiles.Settings // as at the start, so that a change cannot land between steps
	scrubber *secrets.Scrubber
	listener Listener
	asker    Asker
	given    Turn
	prompt   prompt
	models   []profiles.Model // in the order to try them
	pictures map[string]llm.Image

	saving  sync.Mutex // parallel calls save their results one at a time
	history *history
}

// Run answers a message. It returns the reply unsaved, for the caller to commit together with its
// delivery. After any error but a *Failure it can be run again.
func (a *Agent) Run(ctx context.Context, in Turn) (sessions.Event, error) {
	t := &turn{Agent: a, settings: in.Settings, listener: in.Listener, asker: in.Asker, given: in}
	if err := t.prepare(ctx, in.Session, in.MessageSeq); err != nil {
		return sessions.Event{}, err
	}
	reply, err := t.loop(ctx)
	if err == nil && a.Answered != nil {
		a.Answered(ctx, t.work(reply))
	}
	return reply, err
}

func (t *turn) prepare(ctx context.Context, session string, messageSeq int64) (err error) {
	if t.scope, err = profiles.From(ctx); err != nil {
		return err
	}
	if t.scrubber, err = t.Secrets.Scrubber(ctx); err != nil {
		return err
	}
	state, err := sessions.StateOf(t.DB.Read(ctx), session)
	if err != nil {
		return err
	}
	t.models = inOrder(Models(t.settings), state.Model)
	if t.history, err = loadHistory(t.DB.Read(ctx), session, state, messageSeq, 2*t.models[0].ContextWindow); err != nil {
		return err
	}
	t.history.showTo(t.scope.Run().Person)
	if err := t.buildPrompt(ctx); err != nil {
		return err
	}
	if t.given.Prompted != nil {
		if err := t.given.Prompted(ctx, t.prompt.system, slices.Sorted(maps.Keys(t.prompt.tools))); err != nil {
			return err
		}
	}
	return t.describeAttachments(ctx)
}

func (t *turn) loop(ctx context.Context) (sessions.Event, error) {
	if err := t.loadSkill(ctx); err != nil {
		return sessions.Event{}, err
	}
	if err := t.resumeCalls(ctx); err != nil {
		return sessions.Event{}, err
	}
	for {
		if t.given.Ended != nil && t.given.Ended() {
			return t.asReply(sessions.Event{Text: "(Ended.)"})
		}
		if len(t.history.turn.steps()) >= t.settings.MaxSteps {
			break
		}
		if err := t.takeSteers(ctx); err != nil {
			return sessions.Event{}, err
		}
		if len(t.history.turn.steps()) == 0 {
			if err := t.Usage.CountTurn(ctx, t.models[0]); err != nil {
				return sessions.Event{}, err
			}
		}
		answer, err := t.ask(ctx)
		if err != nil {
			return sessions.Event{}, err
		}
		if len(answer.Calls) == 0 {
			return t.asReply(answer)
		}
		if err := t.save(ctx, answer); err != nil {
			return sessions.Event{}, err
		}
		if err := t.runCalls(ctx); err != nil {
			return sessions.Event{}, err
		}
	}
	return sessions.Event{}, &Failure{Code: "max_steps", Message: fmt.Sprintf(
		"the model made %d calls without finishing, which is this profile's max_steps; ask it to go on, or raise the limit", t.settings.MaxSteps)}
}

func (t *turn) asReply(answer sessions.Event) (sessions.Event, error) {
	truncated := answer.Code == codeTruncated
	answer.Kind, answer.Code = sessions.Reply, ""
	answer.Earlier, answer.Files = t.history.turn.saidInSteps(), t.history.turn.sentFiles()
	switch blank := strings.TrimSpace(answer.Text) == ""; {
	case blank && truncated:
		return answer, &Failure{Code: "model_output_limit", Message: "the model reached its output limit before it wrote an answer; raise model.max_output_tokens"}
	case blank && answer.Earlier != "": // it answered while it called a tool, and has nothing to add
		answer.Text, answer.Earlier, answer.Opaque = answer.Earlier, "", nil
	case blank && len(answer.Files) > 0:
		answer.Text, answer.Opaque = "Here it is.", nil
	case blank:
		return answer, &Failure{Code: "model_empty_answer", Message: "the model gave an empty answer; send the message again"}
	case truncated:
		answer.Text, answer.Opaque = answer.Text+"\n\n(Cut off at the model's output limit.)", nil
	}
	return answer, nil
}

func (t *turn) save(ctx context.Context, event sessions.Event) error {
	return t.saveWith(ctx, event, nil)
}

// saveWith first runs also, which may add to the event, in the same commit.
func (t *turn) saveWith(ctx context.Context, event sessions.Event, also func(*store.Tx, *sessions.Event) error) error {
	t.saving.Lock()
	defer t.saving.Unlock()
	h, saved := t.history, event
	// It waits out a database outage, since starting over would pay the model again or lose a tool's result.
	err := t.DB.Persist(ctx, func(tx *store.Tx) error {
		if tx.Repeated() {
			if err := sessions.Lock(tx, h.session); err != nil {
				return err
			}
			// Only the running turn adds to its session, so a newer event is this one.
			if last, err := sessions.LastSeq(tx, h.session); err != nil || last > h.turn[len(h.turn)-1].Seq {
				return err
			}
		}
		saved = event
		if also != nil {
			if err := also(tx, &saved); err != nil {
				return err
			}
		}
		return sessions.Append(tx, h.session, &saved)
	})
	if err != nil {
		return err
	}
	h.add(saved)
	t.listener.Event(saved)
	return nil
}
