package agent

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"bulkhead/internal/lazy"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// codeTruncated marks a step that the output limit cut, whose calls must not run.
const codeTruncated = "truncated"

var takesNoPictures = lazy.Regexp(`(?i)image.input|image_url|multi-?modal|vision|not support images|text.only`)

// setback is one model's failure to answer.
type setback struct {
	model profiles.Model
	cause *llm.Error
	at    time.Time
}

// ask gets the model's next step. With fallbacks, each model has one try, in order; if all fail, the first
// whose trouble may pass gets the usual retries. The model that answers is first for the rest of the turn.
func (t *turn) ask(ctx context.Context) (sessions.Event, error) {
	var setbacks []setback
	for i, model := range t.models {
		step, err := t.askModel(ctx, route{Model: model, patient: len(t.models) == 1})
		cause, fromProvider := errors.AsType[*llm.Error](err)
		switch {
		case err == nil:
			t.models = slices.Concat(t.models[i:], t.models[:i])
			return step, nil
		case errors.Is(err, secrets.ErrNotSet) && model != t.settings.Model:
			t.Log.WarnContext(ctx, "skipped a fallback model", "model", model.Name, "error", err)
			continue
		case !fromProvider || ctx.Err() != nil:
			return step, err
		case i+1 < len(t.models):
			t.Log.WarnContext(ctx, "a model failed, so the next one is asked", "model", model.Name, "code", cause.Kind, "cause", t.scrubber.Scrub(cause.Message))
		}
		setbacks = append(setbacks, setback{model, cause, time.Now()})
	}
	last := setbacks[0]
	if i := slices.IndexFunc(setbacks, func(s setback) bool { return s.cause.MayPass() }); i >= 0 && len(t.models) > 1 {
		last = setbacks[i]
		if !spawn.Sleep(ctx, last.cause.RetryAfter-time.Since(last.at)) {
			return sessions.Event{}, context.Cause(ctx)
		}
		step, err := t.askModel(ctx, route{Model: last.model, patient: true})
		var fromProvider bool
		if last.cause, fromProvider = errors.AsType[*llm.Error](err); !fromProvider || ctx.Err() != nil {
			return step, err
		}
	}
	failed := failure(last.cause, t.scope.Name(), last.model, t.scrubber)
	if len(t.models) > 1 {
		failed.Message = last.model.Name + ": " + failed.Message + "; no other model of this profile answered either"
	}
	return sessions.Event{}, failed
}

// askModel asks one model. If that finds the history too long or refuses its pictures, it asks again with less.
func (t *turn) askModel(ctx context.Context, route route) (sessions.Event, error) {
	lessons, err := t.lessons.Get(ctx)
	if err != nil {
		return sessions.Event{}, err
	}
	configured := route.Model
	route.Model, route.kind = lessons.apply(configured), string(t.scope.Run().Kind)
	known, learnt := route.Model, route.Model // learnt has only what holds for every session, not for one request
	var refusal *llm.Error
	for refusedSize := 0; ; {
		if err := t.fit(ctx, route); err != nil {
			return sessions.Event{}, err
		}
		request, err := t.request(ctx, route.Model)
		if err != nil {
			return sessions.Event{}, err
		}
		size := llm.EstimateInput(request)
		if refusedSize > 0 && size >= refusedSize {
			return sessions.Event{}, refusal
		}
		stream := &scrubbedStream{scrubber: t.scrubber, listener: t.listener}
		request.OnText, request.OnRestart = stream.write, stream.restart
		response, err := t.complete(ctx, route, request)
		if err == nil {
			stream.flush()
			if learnt != known {
				lessons.learn(configured, learnt)
			}
			return t.asStep(response, route.Model), nil
		}
		stream.withdraw()
		refusal, _ = errors.AsType[*llm.Error](err)
		switch {
		case refusal == nil || ctx.Err() != nil:
			return sessions.Event{}, err
		case refusal.Kind == llm.Overflow:
			route.ContextWindow, refusedSize = smallerWindow(route.Model, refusal, size), size
			if refusal.Status != http.StatusRequestEntityTooLarge {
				learnt.ContextWindow = route.ContextWindow
			}
		case refusal.Kind == llm.Rejected && slices.ContainsFunc(request.Messages, func(m llm.Message) bool { return len(m.Images) > 0 }):
			route.Images = false // or one picture would fail every later turn of the session
			learnt.Images = !takesNoPictures.MatchString(refusal.Message)
		default:
			return sessions.Event{}, err
		}
	}
}

func (t *turn) request(ctx context.Context, model profiles.Model) (llm.Request, error) {
	var failed error
	messages := t.history.messages(t.promptID(model), func(m *llm.Message, files []sessions.File) {
		failed = errors.Join(failed, t.showPictures(ctx, m, files, model.Images))
	})
	return llm.Request{System: t.prompt.system, Messages: messages, Tools: t.prompt.specs}, failed
}

func (t *turn) asStep(response llm.Response, model profiles.Model) sessions.Event {
	scrub := t.scrubber.Scrub
	step := sessions.Event{Kind: sessions.Step, Text: scrub(response.Text), Detail: sessions.Detail{Usage: response.Usage}}
	if response.Truncated {
		step.Code = codeTruncated
	}
	for _, call := range response.Calls {
		step.Calls = append(step.Calls, llm.Call{ID: scrub(call.ID), Name: scrub(call.Name), Arguments: scrubJSON(call.Arguments, scrub)})
	}
	// Reasoning is signed, so it cannot be scrubbed, only dropped.
	reasoning := string(response.Opaque)
	if reasoning != "" && scrubJSON(reasoning, scrub) == reasoning && step.Text == response.Text && slices.Equal(step.Calls, response.Calls) {
		step.Opaque, step.Prompt = response.Opaque, t.promptID(model)
	}
	return step
}
