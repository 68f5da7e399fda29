// Package conversations tests the way from a message to its answer, over HTTP and WebSocket.
package conversations

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// bot is a profile with a model of its own, which answers by the text of the turn's message:
//
//	hold...          each request waits for the test, which takes it with next
//	call NAME ARGS   calls that tool, then replies with its result
//	status CODE      fails with that status
//	anything else    replies "re: " and the text
type bot struct {
	t      *testing.T
	server *e2e.Server
	name   string
	api    model.API
	model  *model.Server
	held   chan heldRequest
}

type heldRequest struct {
	model.Request
	answer chan model.Answer
}

func (h heldRequest) reply(text string) { h.answer <- model.Answer{Text: text} }

// eachBot runs a test on each database, with a started server and one bot.
func eachBot(t *testing.T, test func(t *testing.T, b *bot)) {
	t.Helper()
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) { test(t, newBot(t, s.Start(), "acme", model.OpenAI)) })
}

// eachAPI is eachBot for both model protocols, one after the other on one server.
func eachAPI(t *testing.T, test func(t *testing.T, b *bot)) {
	t.Helper()
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		for _, api := range []model.API{model.OpenAI, model.Anthropic} {
			t.Log("with the protocol", api)
			test(t, newBot(t, s, string(api), api))
		}
	})
}

func newBot(t *testing.T, s *e2e.Server, name string, api model.API) *bot {
	b := &bot{t: t, server: s, name: name, api: api, held: make(chan heldRequest)}
	b.useModel(b.respond)
	s.SetSecret(name, "MODEL_KEY", "key-of-profile-"+name)
	return b
}

func (b *bot) useModel(respond func(model.Request) model.Answer) {
	b.model = model.Start(b.t, respond)
	b.configure("", "")
}

// configure replaces the document, with more settings for the model and for the profile.
func (b *bot) configure(ofModel, ofProfile string) {
	b.t.Helper()
	provider := map[model.API]string{model.OpenAI: "openai-compatible", model.Anthropic: "anthropic"}[b.api]
	b.server.PutProfile(b.name, fmt.Sprintf("model:\n  provider: %s\n  name: fake\n  base_url: %s\n  api_key_secret: MODEL_KEY\n  %s\n%s\n",
		provider, b.model.URL, ofModel, ofProfile))
}

func (b *bot) respond(r model.Request) model.Answer {
	text := r.LastUser()
	var status int
	if _, err := fmt.Sscanf(text, "status %d", &status); err == nil {
		return model.Answer{Status: status}
	}
	switch {
	case strings.HasPrefix(text, "hold"):
		return b.hold(r)
	case r.LastMessage().Role == llm.Tool:
		return model.Answer{Text: r.LastMessage().Text}
	case strings.HasPrefix(text, "call "):
		words := strings.SplitN(text, " ", 3)
		return model.Answer{Calls: []llm.Call{{Name: words[1], Arguments: words[2]}}}
	}
	return model.Answer{Chunks: []string{"re: ", text}}
}

func (b *bot) hold(r model.Request) model.Answer {
	held := heldRequest{Request: r, answer: make(chan model.Answer, 1)}
	for offer := b.held; ; offer = nil {
		select {
		case offer <- held:
		case answer := <-held.answer:
			return answer
		case <-r.Context.Done():
			return model.Answer{Cut: true}
		}
	}
}

func (b *bot) next() heldRequest {
	b.t.Helper()
	return receive(b.t, b.held)
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(e2e.Patience):
		t.Fatalf("no %T came", value)
	}
	return value
}

func (b *bot) path(session string, rest ...string) string {
	return e2e.ProfilePath(b.name, append([]string{"sessions", session}, rest...)...)
}

func (b *bot) ask(session, text string) string {
	b.t.Helper()
	return b.server.Ask(b.name, session, text)
}

// send stores a message whose id is its text.
func (b *bot) send(session, text string) {
	b.t.Helper()
	b.server.Send(b.name, session, text, text).Want(http.StatusAccepted)
}

// outcome waits for the turn of a message that send stored.
func (b *bot) outcome(session, text string) e2e.Response {
	b.t.Helper()
	return b.server.SendAndWait(b.name, session, text, text)
}

func (b *bot) wantReply(session, text, reply string) {
	b.t.Helper()
	e2e.Equal(b.t, "the reply", replyOf(b.outcome(session, text)), reply)
}

// outcomeLater is send and outcome in the background.
func (b *bot) outcomeLater(session, text string) <-chan e2e.Response {
	client, answered := b.server.Client, make(chan e2e.Response, 1)
	go func() {
		response, err := client.Try(http.MethodPost, b.path(session, "messages?wait=true"), map[string]string{"id": text, "text": text})
		if err == nil {
			answered <- response
		}
	}()
	return answered
}

func replyOf(r e2e.Response) string {
	return e2e.Decode[struct{ Reply string }](r.Want(http.StatusOK)).Reply
}

// wantTranscript takes items as "role: text", or "error: code".
func (b *bot) wantTranscript(session string, want ...string) {
	b.t.Helper()
	var got []string
	for i, m := range b.server.Messages(b.name, session) {
		e2e.Equal(b.t, "the seq", m.Seq, int64(i+1))
		if m.Role == "error" {
			m.Text = m.Code
		}
		got = append(got, m.Role+": "+m.Text)
	}
	equalLists(b.t, "the transcript", got, want...)
}

func (b *bot) wantRequests(count int) {
	b.t.Helper()
	e2e.Equal(b.t, "the number of model requests", len(b.model.Requests()), count)
}

func (b *bot) lastRequest() model.Request {
	requests := b.model.Requests()
	return requests[len(requests)-1]
}

// awaitIdle waits until the last turn has also given back its place in the queue.
func (b *bot) awaitIdle() {
	b.t.Helper()
	b.server.AwaitIdle(b.name)
}

// notesSeenBy returns the system prompt of a turn in the session.
func (b *bot) notesSeenBy(client *e2e.Client, session string) string {
	b.t.Helper()
	client.Ask(b.name, session, "hello")
	return b.lastRequest().System
}

func (b *bot) crash() {
	b.t.Helper()
	b.server.Kill()
	b.server.Start()
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // tests pass only strings, numbers, maps and slices
	return string(data)
}

func edit(action, target, content, oldText string) string {
	return asJSON(map[string]string{"action": action, "target": target, "content": content, "old_text": oldText})
}

func addNote(content string) llm.Call {
	return llm.Call{Name: "memory", Arguments: edit("add", "memory", content, "")}
}

func results(r model.Request) (texts []string) {
	for _, m := range r.Messages {
		if m.Role == llm.Tool {
			texts = append(texts, m.Text)
		}
	}
	return texts
}

func equalLists(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %.200q\nwant %.200q", what, got, want)
	}
}
