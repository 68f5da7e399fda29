package work

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// switchable is a model that obeys unless it has been given an answer.
type switchable struct {
	*model.Server
	answer atomic.Pointer[model.Answer]
}

func startSwitchable(t *testing.T) *switchable {
	m := &switchable{}
	m.Server = model.Start(t, func(r model.Request) model.Answer {
		if answer := m.answer.Load(); answer != nil {
			return *answer
		}
		return e2e.Obey(r)
	})
	return m
}

func modelAt(provider string, fake *model.Server, key string) string {
	return fmt.Sprintf("{provider: %s, name: %[3]s-model, base_url: %[2]s, api_key_secret: %[3]s}", provider, fake.URL, key)
}

func TestModels(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	for name, test := range map[string]func(*testing.T, *e2e.Server){
		"fallbacks": fallbacksAnswerInOrderWithTheirOwnKeys, "patience": firstPassingTroubleIsWaitedOut,
		"signatures": signaturesGoBackOnlyToTheirModel, "attachments": attachmentsReachTheModel,
	} {
		run(t, s, name, test)
	}
}

func fallbacksAnswerInOrderWithTheirOwnKeys(t *testing.T, s *e2e.Server) {
	first, second := startSwitchable(t), startSwitchable(t)
	s.PutProfile("chain", "model: "+modelAt("openai-compatible", first.Server, "FIRST")+
		"\nfallbacks: ["+modelAt("openai", first.Server, "UNSET")+", "+modelAt("anthropic", second.Server, "SECOND")+"]")
	s.SetSecret("chain", "FIRST", "key-of-the-first")
	s.SetSecret("chain", "SECOND", "key-of-the-second")
	for i, trouble := range []model.Answer{
		{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"300"}}}, {Status: http.StatusServiceUnavailable}, {Status: http.StatusUnauthorized},
		{Status: http.StatusBadRequest}, {Body: `{"error": {"message": "upstream failed", "code": 502}}`}, {Raw: "data: \x00garbage\n\n"}, {Text: "half an ans", Cut: true},
	} {
		first.answer.Store(&trouble)
		e2e.Has(t, s.Use("chain", "s", "write_file", e2e.Args{"path": "f", "content": "x"}), "Wrote")
		e2e.Equal(t, "the calls of each model", fmt.Sprint(len(first.Requests()), len(second.Requests())), fmt.Sprint(i+1, 2*(i+1)))
	}
	first.answer.Store(nil)
	e2e.Equal(t, "the reply, once the first is back", s.Ask("chain", "s", "hi"), "echo: hi")
	e2e.Equal(t, "the calls of the second", len(second.Requests()), 14)
	for key, fake := range map[string]*switchable{"key-of-the-first": first, "key-of-the-second": second} {
		for _, r := range fake.Requests() {
			e2e.Equal(t, "the key", r.Key, key)
		}
	}
	first.answer.Store(&model.Answer{Status: http.StatusUnauthorized})
	second.answer.Store(&model.Answer{Status: http.StatusBadRequest})
	s.SendAndWait("chain", "s", "", "hi").WantProblem(http.StatusBadGateway, "model_unauthorized", "FIRST-model", "no other model")
}

func firstPassingTroubleIsWaitedOut(t *testing.T, s *e2e.Server) {
	var refused atomic.Pointer[time.Time]
	first, second := model.Start(t, func(r model.Request) model.Answer {
		if refused.CompareAndSwap(nil, new(time.Now())) {
			return model.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}}
		}
		return model.Answer{Text: fmt.Sprint("waited: ", time.Since(*refused.Load()) >= time.Second)}
	}), startSwitchable(t)
	second.answer.Store(&model.Answer{Status: http.StatusUnauthorized})
	s.PutProfile("patience", e2e.ModelAt(first)+"fallbacks: [{provider: openai-compatible, name: other, base_url: "+second.URL+"}]")
	e2e.Equal(t, "the reply", s.Ask("patience", "s", "hi"), "waited: true")
}

func signaturesGoBackOnlyToTheirModel(t *testing.T, s *e2e.Server) {
	const signature = "c2lnbmVkIGJ5IHRoZSBmaXJzdA"
	first, second := startSwitchable(t), startSwitchable(t)
	signing := model.Start(t, func(r model.Request) model.Answer {
		if len(r.Messages) > 1 {
			return *first.answer.Load()
		}
		return model.Answer{Raw: `data: {"choices":[{"index":0,"delta":{"tool_calls":[{"id":"call|1","function":{"name":"read_file","arguments":"{\"path\":\".\"}"},` +
			`"extra_content":{"google":{"thought_signature":"` + signature + `"}}}]},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"}
	})
	s.PutProfile("signed", "model: "+modelAt("gemini", signing, "KEY")+"\nfallbacks: ["+modelAt("openai-compatible", second.Server, "KEY")+"]")
	s.SetSecret("signed", "KEY", "key-of-both")
	first.answer.Store(&model.Answer{Status: http.StatusServiceUnavailable})
	e2e.Has(t, s.Ask("signed", "s", "hi"), "empty folder")
	s.Use("signed", "s", "read_file", e2e.Args{"path": "."})
	for _, r := range second.Requests() {
		e2e.Lacks(t, string(r.Body), signature, "extra_content")
	}
	first.answer.Store(&model.Answer{Text: "back"})
	e2e.Equal(t, "the reply", s.Ask("signed", "s", "again"), "back")
	e2e.Has(t, string(signing.Requests()[len(signing.Requests())-1].Body), signature, "skip_thought_signature_validator")
}

func attachmentsReachTheModel(t *testing.T, s *e2e.Server) {
	var refusal atomic.Pointer[string]
	a := newAgent(t, s, "attached", "", func(r model.Request) model.Answer {
		if refusal.Load() != nil && strings.Contains(string(r.Body), "image_url") {
			return model.Answer{Status: http.StatusBadRequest, Body: `{"error": {"message": "` + *refusal.Load() + `"}}`}
		}
		return e2e.Obey(r)
	})
	send := func(session, name string, data []byte) llm.Message {
		a.Do(http.MethodPost, e2e.ProfilePath(a.name, "sessions", session, "messages?wait=true"),
			e2e.Args{"text": "look", "files": []e2e.Args{{"name": name, "data": base64.StdEncoding.EncodeToString(data)}}}).Want(http.StatusOK)
		return a.lastRequest().LastMessage()
	}
	e2e.Has(t, send("text", "list.txt", []byte("\ufefftea\r\nmilk")).Text, "list.txt", "tea\nmilk")
	long := send("text", "long.csv", []byte("first,row\n"+strings.Repeat("x,y\n", 10_000))).Text
	e2e.Lacks(t, long, "first,row")
	path := strings.TrimSuffix(long[strings.Index(long, "inbox/"):], ".)")
	e2e.Has(t, a.use("read_file", e2e.Args{"path": path, "limit": 1}), "first,row")

	e2e.Equal(t, "the pictures", len(send("picture", "dot.png", model.Picture(8, 8).Data).Images), 1)
	a.Ask(a.name, "picture", "and now?")
	e2e.Equal(t, "the pictures, a turn later", len(a.lastRequest().Messages[0].Images), 1)
	refusal.Store(new("This picture is against our policy."))
	e2e.Has(t, send("refused", "dot.png", model.Picture(8, 8).Data).Text, "you cannot see pictures")
	refusal.Store(nil)
	e2e.Equal(t, "the pictures of another session", len(send("other", "dot.png", model.Picture(8, 8).Data).Images), 1)
	refusal.Store(new("This model does not support image input."))
	e2e.Has(t, send("picture", "dot.png", model.Picture(8, 8).Data).Text, "you cannot see pictures")
	calls := len(a.model.Requests())
	a.Ask(a.name, "picture", "and now?")
	e2e.Equal(t, "the calls of a later turn", len(a.model.Requests())-calls, 1)

	s.PutProfile(a.name, e2e.ModelAt(a.model)+"toolsets: []")
	e2e.Has(t, send("bare", "data.bin", []byte{0, 1, 2}).Text, "no tool that opens it")
}
