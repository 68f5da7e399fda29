package worker

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"bulkhead/internal/ids"
	"bulkhead/internal/llm"
	"bulkhead/internal/runs"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/usage"
	"bulkhead/kanban"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const codeEmptyAnswer = "model_empty_answer"

// Setback is why a run did not finish its task.
type Setback struct {
	Reason  string // for every member of the board
	Passing bool   // it is no failure of the task's
}

// Explain words the Error event of a run on a task for other profiles, which must not learn of this one's provider or balance.
// Of a key that was refused it tells the profile's own owners.
func (w *Workers) Explain(ctx context.Context, failure sessions.Event, task *kanban.Task) Setback {
	name := profiles.NameIn(ctx)
	switch failure.Code {
	case string(llm.RateLimited), usage.Exceeded:
		return Setback{Reason: "the profile " + name + " has reached a limit on its model calls for now", Passing: true}
	case "stopped":
		return Setback{Reason: "its run was stopped", Passing: true}
	case "max_steps", "repeated_calls", "model_output_limit", codeEmptyAnswer:
		cause, _, _ := strings.Cut(failure.Text, ";") // the rest is advice for a chat
		return Setback{Reason: cause}
	case string(llm.Unauthorized):
		reason := "the model of " + name + " refused its key, which its owner must replace"
		// A restart between a task's tries is no news.
		if err := w.tellOfKey(ctx, failure, task.Reason == reason); err != nil && ctx.Err() == nil {
			w.options.Log.ErrorContext(ctx, "cannot tell the owners that the model refused its key", "error", err)
		}
		return Setback{Reason: reason}
	}
	return Setback{Reason: "the model of " + name + " could not be used; its owner can read why in the run's transcript"}
}

// tellOfKey posts one notice for each value of the key, however many tasks fail on it.
func (w *Workers) tellOfKey(ctx context.Context, failure sessions.Event, toldBefore bool) error {
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	c, err := w.crews.Get(ctx)
	if err != nil {
		return err
	}
	var key secrets.Value
	if settings := scope.Info().Settings; settings != nil && settings.Model.APIKeySecret != "" {
		if key, err = w.options.Secrets.Get(ctx, settings.Model.APIKeySecret); err != nil && !errors.Is(err, secrets.ErrNotSet) {
			return err
		}
	}
	c.telling.Lock()
	defer c.telling.Unlock()
	digest := ids.Digest(key.Reveal())
	if c.refusedKey == digest || c.refusedKey == "" && toldBefore {
		c.refusedKey = digest
		return nil
	}
	post, err := w.options.Host.Compose(ctx, runs.Notice{Chat: runs.Owners, Text: fmt.Sprintf(
		"I cannot work on my board tasks, because the model refused my key: %s\n\nOnce it is replaced, unblock the tasks that have given up.", failure.Text)})
	if err != nil {
		return err
	}
	if err = w.options.DB.WriteHeld(ctx, func(tx *store.Tx) error {
		_, err := post(tx)
		return err
	}); err == nil {
		c.refusedKey = digest
	}
	return err
}
