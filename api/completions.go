package api

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"time"

	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tokens"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
)

func (s *Server) addCompletions() {
	talk := func(action string) rule { return allow(action, tokens.Owner, tokens.Chat) }
	s.handleRaw(route{method: http.MethodPost, path: "/v1/chat/completions", summary: "Answer in OpenAI's Chat Completions protocol; model is a profile's name",
		maxBody: maxMessageBytes, rule: talk("completion.create")}, s.complete)
	s.handleRaw(route{method: http.MethodGet, path: "/v1/models", summary: "List the profiles that the token may talk to, as OpenAI lists models", rule: talk("model.list")},
		func(w http.ResponseWriter, r *http.Request) error {
			models := []openAIModel{}
			for _, info := range s.options.Registry.List() {
				if callOf(r.Context()).reaches(info) && info.Runnable() == nil {
					models = append(models, asOpenAIModel(info))
				}
			}
			writeJSON(w, http.StatusOK, map[string]any{"object": "list", "data": models})
			return nil
		})
	s.handleRaw(route{method: http.MethodGet, path: "/v1/models/{model}", summary: "Describe a profile as OpenAI describes a model", rule: talk("model.get")},
		func(w http.ResponseWriter, r *http.Request) error {
			info, err := s.modelNamed(callOf(r.Context()), pathParam(r, "model"))
			if err == nil {
				writeJSON(w, http.StatusOK, asOpenAIModel(info))
			}
			return err
		})
}

func asOpenAIModel(info *profiles.Info) openAIModel {
	return openAIModel{ID: info.Name, Object: "model", Created: info.Created.Unix(), OwnedBy: "bulkhead"}
}

func (c *call) reaches(info *profiles.Info) bool {
	return !c.token.Role.Bound() || c.token.ProfileID == info.ID
}

// modelNamed does for a profile that is named as a model what the guard does for one in the path.
func (s *Server) modelNamed(c *call, name string) (*profiles.Info, error) {
	info, err := s.options.Registry.Get(name)
	if err == nil {
		c.entry.Profile, c.entry.ProfileID = info.Name, info.ID
		if !c.reaches(info) {
			c.entry.Code = "other_profile"
		} else if info.Settings == nil || !info.Settings.Template {
			return info, nil
		}
	}
	return nil, fault.New(fault.NotFound, "model_not_found", "there is no such model for this token; GET /v1/models lists the profiles that it may talk to")
}

func (s *Server) complete(w http.ResponseWriter, r *http.Request) error {
	data, err := readBody(w, r, maxMessageBytes)
	if err != nil {
		return err
	}
	request, err := readChatRequest(data)
	if err != nil {
		return err
	}
	caller := callOf(r.Context())
	if _, err := s.modelNamed(caller, request.Model); err != nil {
		return err
	}
	ctx, err := s.enter(r.Context(), caller)
	if err != nil {
		return err
	}
	key := r.Header.Get("Idempotency-Key")
	c, err := s.options.Gateway.NewCompletion(ctx, key)
	if err != nil {
		return err
	}
	if c.Instructions, c.Messages, err = request.conversation(); err != nil {
		return err
	}
	sum := sha256.Sum256(data)
	c.Fingerprint = hex.EncodeToString(sum[:])
	a := &answering{Server: s, w: w, completion: c, keyed: key != "", text: newTextFollower()}
	head := openAICompletion{ID: "chatcmpl-" + c.ID, Object: "chat.completion", Created: time.Now().Unix(), Model: request.Model}
	if request.Stream {
		head.Object = "chat.completion.chunk"
		a.stream = &chunkStream{w: w, head: head}
	}
	withUsage := request.StreamOptions.IncludeUsage
	outcome, used, err := a.run(ctx)
	switch {
	case err != nil && a.stream != nil && a.stream.begun:
		caller.problem = s.problemFor(ctx, err)
		a.stream.data(asOpenAIFailure(caller.problem))
	case err != nil:
		return err
	case a.stream != nil:
		a.stream.finish(a.text.finish(outcome), used, withUsage)
	default:
		head.Choices = []openAIChoice{{Message: &openAIMessage{Role: "assistant", Content: replyText(outcome)}, FinishReason: new("stop")}}
		head.Usage = asOpenAIUsage(used)
		writeJSON(w, http.StatusOK, head)
	}
	return nil
}

// answering is one request on its way to a reply.
type answering struct {
	*Server
	w          http.ResponseWriter
	completion gateway.Completion
	keyed      bool
	text       *textFollower
	stream     *chunkStream // nil if the client wants the answer whole
}

func (a *answering) run(ctx context.Context) (outcome sessions.Event, used llm.Usage, err error) {
	g := a.options.Gateway
	if a.stream != nil {
		stop, err := g.Watch(ctx, a.completion.Session.ID, a.text)
		if err != nil {
			return outcome, used, err
		}
		defer stop()
	}
	err = g.SubmitCompletion(ctx, a.completion, a.text.activate)
	if fault.As(err) != nil {
		return outcome, used, err
	}
	// From here the turn may run, even if its commit seemed to fail.
	a.completion.Messages = nil
	callOf(ctx).doneWithBody()
	defer func() { g.LeaveCompletion(ctx, a.completion, outcome.Seq > 0) }()
	if !a.keyed {
		a.w.Header().Set(shouldRetry, "false")
	}
	if err != nil {
		return outcome, used, err
	}
	if outcome, err = a.await(ctx); err != nil {
		return outcome, used, err
	}
	used, calledTools, err := g.CompletionWork(ctx, a.completion, outcome)
	if err = cmp.Or(err, a.verify(ctx)); err != nil || outcome.Kind != sessions.Error {
		return outcome, used, err
	}
	kind := fault.Upstream
	switch outcome.Code {
	case usage.Exceeded:
		kind = fault.TooMany
	case string(llm.Overflow):
		kind = fault.Malformed
	}
	if a.w.Header().Del(shouldRetry); calledTools || a.keyed || kind != fault.Upstream || outcome.Code == "stopped" {
		a.w.Header().Set(shouldRetry, "false")
	}
	return outcome, used, fault.New(kind, outcome.Code, "%s", outcome.Text)
}

// verify keeps the answer from a token that was revoked while it waited.
func (a *answering) verify(ctx context.Context) error {
	_, err := a.options.Tokens.Verify(ctx, callOf(ctx).credential)
	return err
}

func (a *answering) await(ctx context.Context) (outcome sessions.Event, err error) {
	session, id := a.completion.Session.ID, a.completion.ID
	if a.stream == nil {
		return a.options.Gateway.Await(ctx, session, id)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan struct{})
	var broke error
	stopped := spawn.Each(ctx, "api.completion", 2, func(ctx context.Context, i int) {
		if i == 0 {
			defer close(ended)
			outcome, err = a.options.Gateway.Await(ctx, session, id)
		} else if broke = a.stream.follow(ctx, a.text, ended, func() error { return a.verify(ctx) }); broke != nil {
			cancel()
		}
	})
	return outcome, cmp.Or(stopped, broke, err)
}
