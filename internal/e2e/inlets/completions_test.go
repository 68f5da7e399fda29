package inlets

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

const completions = "/v1/chat/completions"

type object = map[string]any

func says(role string, content any) object { return object{"role": role, "content": content} }

func (w *world) request(more object, messages ...object) string {
	request := object{"model": w.name, "messages": messages}
	for key, value := range more {
		request[key] = value
	}
	data, _ := json.Marshal(request)
	return string(data)
}

func bearer(c *e2e.Client) map[string]string {
	return map[string]string{"Authorization": "Bearer " + c.Token}
}

type completion struct {
	ID      string
	Choices []struct {
		Message, Delta struct{ Role, Content string }
		Finish         string `json:"finish_reason"`
	}
	Usage struct {
		Prompt int `json:"prompt_tokens"`
		Total  int `json:"total_tokens"`
	}
}

func (w *world) decode(schema, text string) (c completion) {
	w.t.Helper()
	conforms(w.t, schema, text)
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		w.t.Fatal(err)
	}
	return c
}

func (w *world) complete(header map[string]string, messages ...object) string {
	w.t.Helper()
	return w.decode("CreateChatCompletionResponse", w.post(completions, header, w.request(nil, messages...), http.StatusOK).body).Choices[0].Message.Content
}

// stream returns a streamed answer's text and its last chunk.
func (w *world) stream(header map[string]string, text string) (content string, last completion) {
	w.t.Helper()
	got := w.post(completions, header, w.request(object{"stream": true, "stream_options": object{"include_usage": true}}, says("user", text)), http.StatusOK)
	want(w, "content type", got.header.Get("Content-Type"), "text/event-stream")
	frames, done := strings.CutSuffix(got.body, "data: [DONE]\n\n")
	want(w, "the end of "+got.body, done, true)
	var chunks []completion
	for line := range strings.Lines(frames) {
		if data, found := strings.CutPrefix(line, "data: "); found {
			last = w.decode("CreateChatCompletionStreamResponse", data)
			chunks = append(chunks, last)
			want(w, "id", last.ID, chunks[0].ID)
			for _, choice := range last.Choices {
				content += choice.Delta.Content
			}
		}
	}
	want(w, "first role", chunks[0].Choices[0].Delta.Role, "assistant")
	want(w, "finish reason", chunks[len(chunks)-2].Choices[0].Finish, "stop")
	want(w, "choices beside the usage", len(last.Choices), 0)
	return content, last
}

func (w *world) refused(header map[string]string, body string, status int, code string, texts ...string) answer {
	w.t.Helper()
	got := w.post(completions, header, body, status, append(texts, `{"error":{`, `"code":"`+code+`"`)...)
	conforms(w.t, "ErrorResponse", got.body)
	return got
}

func remember() llm.Call {
	return e2e.Call("memory", e2e.Args{"action": "add", "target": "memory", "content": "likes tea"})
}

// withTool calls a tool first, and then answers as it is told.
func withTool(then model.Answer) func(model.Request) model.Answer {
	return func(r model.Request) model.Answer {
		if r.LastMessage().Role == llm.Tool {
			return then
		}
		return model.Answer{Text: "Noting that.", Calls: []llm.Call{remember()}, Usage: llm.Usage{Input: 100, Output: 10}}
	}
}

func picture() []byte {
	var data bytes.Buffer
	_ = png.Encode(&data, image.NewGray(image.Rect(0, 0, 8, 8)))
	return data.Bytes()
}

func showing(address string) object {
	return says("user", []object{{"type": "text", "text": "look"}, {"type": "image_url", "image_url": object{"url": address}}})
}

func TestCompletions(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		cases(t, s.Start(), map[string]func(*world){
			"the messages are the history":            messagesAreTheHistory,
			"requests share and leave nothing":        requestsShareNothing,
			"tools run on the server and usage adds":  toolsRunOnTheServer,
			"a stream that starts over is readable":   streamStartsOver,
			"a token reaches only its own profile":    tokensReachTheirOwn,
			"bad requests name their cause":           badRequests,
			"images reach the model":                  imagesReachTheModel,
			"a client that leaves stops the turn":     leavingStops,
			"what needs an approval is denied":        approvalIsDenied,
			"a failure says whether to retry":         failuresSayWhetherToRetry,
			"an idempotency key runs nothing twice":   keyRunsOnce,
			"a spent budget is a permanent 429":       budgetIs429,
			"a key outlasts the client that has left": keyOutlastsClient,
		})
	})
}

func messagesAreTheHistory(w *world) {
	w.profile(e2e.Obey, "soul: You are Ada.")
	called := object{"role": "assistant", "content": nil, "tool_calls": []object{{"id": "c1", "type": "function", "function": object{"name": "weather", "arguments": "{}"}}}}
	body := w.request(object{"temperature": 0.1, "n": 1, "novel": true, "tools": []object{{"type": "function", "function": object{"name": "weather"}}}},
		says("system", "Rhyme."), says("assistant", "Hello!"), says("user", "one"), says("user", []object{{"type": "text", "text": "two"}}),
		says("developer", []object{{"type": "text", "text": "Be brief."}}), called, says("tool", "sunny"))
	w.post(completions, bearer(w.Client), body, http.StatusOK)
	asked := w.fake.Requests()[0]
	w.wantIn(asked.System, "Rhyme.\n\nBe brief.", "Today is")
	want(w, "the soul is first", strings.HasPrefix(asked.System, "You are Ada."), true)
	want(w, "the client's tool is offered", slices.Contains(asked.Tools, "weather"), false)
	want(w, "messages", len(asked.Messages), 5)
	want(w, "greeting", asked.Messages[1].Text, "Hello!")
	want(w, "merged", asked.Messages[2].Text, "one\n\ntwo")
	w.wantIn(asked.Messages[3].Text, "weather")
	w.wantIn(asked.Messages[4].Text, "sunny")
}

func requestsShareNothing(w *world) {
	w.profile(e2e.Obey, "limits: {sessions: 1}")
	for range 3 {
		want(w, "reply", w.complete(bearer(w.Client), says("user", "same")), "echo: same")
	}
	w.wantTurns(3)
	want(w, "history of the last", len(w.fake.Requests()[2].Messages), 1)
	e2e.Eventually(w.t, "the conversations are gone", func() bool { return w.sessions() == 0 })
	want(w, "a session of its own", w.Ask(w.name, "s", "hi"), "echo: hi")
}

func toolsRunOnTheServer(w *world) {
	w.profile(withTool(model.Answer{Chunks: []string{"Do", "ne."}, Usage: llm.Usage{Input: 200, Output: 20}}), "")
	text, last := w.stream(bearer(w.Client), "I like tea")
	want(w, "streamed", text, "Noting that.\n\nDone.")
	want(w, "usage", fmt.Sprint(last.Usage), "{300 330}")
	whole := w.decode("CreateChatCompletionResponse", w.post(completions, bearer(w.Client), w.request(nil, says("user", "again")), http.StatusOK).body)
	want(w, "whole", whole.Choices[0].Message.Content, text)
	want(w, "usage", whole.Usage, last.Usage)
	w.wantIn(w.fake.Requests()[2].System, "likes tea")
}

func streamStartsOver(w *world) {
	var calls atomic.Int32
	w.profile(func(model.Request) model.Answer {
		if calls.Add(1) == 1 {
			return model.Answer{Text: "The answer ", Cut: true}
		}
		return model.Answer{Chunks: []string{"The ans", "wer is 4."}}
	}, "")
	text, _ := w.stream(bearer(w.Client), "2+2")
	want(w, "text", text, "The answer is 4.")
}

func tokensReachTheirOwn(w *world) {
	w.profile(e2e.Obey, "sandbox: none")
	other, base := w.name+"-other", w.name+"-base"
	w.PutProfile(other, "model: {provider: echo}")
	w.PutProfile(base, "template: true\nmodel: {provider: echo}")
	chat, _ := w.Issue("chat", w.name)
	owner, _ := w.Issue("owner", w.name)
	for _, c := range []*e2e.Client{chat, owner} {
		list := c.Do(http.MethodGet, "/v1/models", nil).Want(http.StatusOK)
		conforms(w.t, "ListModelsResponse", list.Body)
		want(w, "models", fmt.Sprint(e2e.Decode[struct{ Data []struct{ ID string } }](list).Data), "[{"+w.name+"}]")
		conforms(w.t, "Model", c.Do(http.MethodGet, "/v1/models/"+w.name, nil).Want(http.StatusOK).Body)
		c.Do(http.MethodGet, "/v1/models/"+other, nil).Want(http.StatusNotFound, "model_not_found")
		ask := func(name string) string {
			return w.refused(bearer(c), w.request(object{"model": name}, says("user", "hi")), http.StatusNotFound, "model_not_found").body
		}
		want(w, "another's profile and none", ask(other), ask("nobody"))
		w.complete(bearer(c), says("user", "hi"))
	}
	for i, has := range []bool{false, true} {
		want(w, "has the terminal", slices.Contains(w.fake.Requests()[i].Tools, "terminal"), has)
	}
	want(w, "a template is listed", strings.Contains(w.Do(http.MethodGet, "/v1/models", nil).Want(http.StatusOK, other).Body, base), false)
	hello := w.request(nil, says("user", "hi"))
	viewer, _ := w.Issue("viewer", "")
	w.refused(bearer(viewer), hello, http.StatusForbidden, "forbidden")
	w.refused(nil, hello, http.StatusUnauthorized, "invalid_api_key")
	w.refused(bearer(w.As("wrong")), hello, http.StatusUnauthorized, "invalid_api_key")
	w.Do(http.MethodPost, "/v1/embeddings", "{}").Want(http.StatusNotFound, `{"error":{`)
	w.wantTurns(2)
}

func badRequests(w *world) {
	w.profile(e2e.Obey, "")
	hi := says("user", "hi")
	for body, cause := range map[string]string{
		"{":                                    "JSON",
		"[]":                                   "the body has the wrong type",
		`{"messages": []}`:                     "model is required",
		w.request(nil):                         "messages needs",
		w.request(object{"n": 2}, hi):          "n must be 1",
		w.request(object{"stream": "yes"}, hi): "stream has the wrong type",
		w.request(object{"tool_choice": "required"}, hi):                "tool_choice",
		w.request(nil, hi, says("robot", "x")):                          "messages[1]: role",
		w.request(nil, says("user", 7)):                                 "content must be",
		w.request(nil, says("user", " ")):                               "no content",
		w.request(nil, says("user", []object{{"type": "input_audio"}})): "content[0]",
		w.request(nil, showing("data:image/png;base64,bm8=")):           "image_url.url",
		w.request(nil, slices.Repeat([]object{hi}, 2001)...):            "limit of 2000",
	} {
		w.refused(bearer(w.Client), body, http.StatusBadRequest, "invalid_request", cause)
	}
	w.refused(bearer(w.Client), w.request(nil, says("system", strings.Repeat("x", 1<<20+1)), hi), http.StatusRequestEntityTooLarge, "message_too_large")
	w.wantTurns(0)
}

func imagesReachTheModel(w *world) {
	var fetches atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		fetches.Add(1)
		_, _ = rw.Write(picture())
	}))
	defer site.Close()
	images := func() (counts []int) {
		for _, m := range w.fake.Requests()[len(w.fake.Requests())-1].Messages {
			counts = append(counts, len(m.Images))
		}
		return counts
	}
	inline := showing("data:image/png;base64," + base64.StdEncoding.EncodeToString(picture()))
	w.profile(e2e.Obey, "")
	w.refused(bearer(w.Client), w.request(nil, showing(site.URL)), http.StatusBadRequest, "invalid_image_url")
	w.complete(bearer(w.Client), showing(site.URL), says("assistant", "a"), inline, says("assistant", "b"), inline)
	want(w, "images", fmt.Sprint(images()), "[0 0 1 0 1]")
	want(w, "fetches of a private address", fetches.Load(), 0)
	w.profile(e2e.Obey, fmt.Sprintf("people: {members: {toolsets: []}}\nnetwork: {allow_private: [%q]}", site.Listener.Addr()))
	w.complete(bearer(w.Client), showing(site.URL))
	want(w, "images", fmt.Sprint(images()), "[1]")
	chat, _ := w.Issue("chat", w.name)
	w.refused(bearer(chat), w.request(nil, showing(site.URL)), http.StatusBadRequest, "invalid_image_url", "no web tools")
}

func (w *world) readUntil(stream io.Reader, text string) {
	w.t.Helper()
	for lines := bufio.NewScanner(stream); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			return
		}
	}
	w.t.Fatalf("the stream ended without %q", text)
}

func leavingStops(w *world) {
	w.profile(func(r model.Request) model.Answer {
		if r.LastMessage().Role == llm.Tool {
			<-r.Context.Done()
		}
		return model.Answer{Calls: []llm.Call{remember()}}
	}, "")
	response := w.open(completions, bearer(w.Client), w.request(object{"stream": true}, says("user", "hi")))
	w.readUntil(response.Body, ": working")
	waiting := w.fake.Await(w.t, func(r model.Request) bool { return r.LastMessage().Role == llm.Tool })
	response.Body.Close()
	e2e.Eventually(w.t, "the turn is stopped and gone", func() bool { return waiting.Context.Err() != nil && w.sessions() == 0 })
	w.wantTurns(2)
}

func keyOutlastsClient(w *world) {
	release := make(chan struct{})
	w.profile(func(model.Request) model.Answer {
		return model.Answer{Chunks: []string{"first ", "second"}, Pause: release}
	}, "")
	header := bearer(w.Client)
	header["Idempotency-Key"] = "k"
	body := w.request(object{"stream": true}, says("user", "hi"))
	response := w.open(completions, header, body)
	w.readUntil(response.Body, "first")
	response.Body.Close()
	close(release)
	w.post(completions, header, body, http.StatusOK, "first second")
	w.wantTurns(1)
}

func approvalIsDenied(w *world) {
	w.profile(e2e.Obey, "sandbox: none")
	w.wantIn(w.complete(bearer(w.Client), says("user", e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf scratch"})))), "unattended")
}

func failuresSayWhetherToRetry(w *world) {
	refusal := model.Answer{Status: http.StatusBadRequest}
	plain, streamed := w.request(nil, says("user", "hi")), w.request(object{"stream": true}, says("user", "hi"))
	w.profile(func(model.Request) model.Answer { return refusal }, "")
	want(w, "before any tool", w.post(completions, bearer(w.Client), streamed, http.StatusBadGateway, "server_error").header.Get("X-Should-Retry"), "")
	w.profile(withTool(refusal), "")
	want(w, "after a tool", w.post(completions, bearer(w.Client), plain, http.StatusBadGateway).header.Get("X-Should-Retry"), "false")
	release := make(chan struct{})
	w.profile(func(r model.Request) model.Answer {
		if r.LastMessage().Role == llm.Tool {
			<-release
		}
		return withTool(refusal)(r)
	}, "")
	response := w.open(completions, bearer(w.Client), streamed)
	close(release)
	rest, _ := io.ReadAll(response.Body)
	w.wantIn(string(rest), `data: {"error":{`)
	want(w, "a failed stream ends as a whole one", strings.Contains(string(rest), "[DONE]"), false)
}

func keyRunsOnce(w *world) {
	w.profile(e2e.Obey, "")
	mine := bearer(w.Client)
	chat, _ := w.Issue("chat", w.name)
	theirs := bearer(chat)
	mine["Idempotency-Key"], theirs["Idempotency-Key"] = "k", "k"
	for range 2 {
		want(w, "reply", w.complete(mine, says("user", "a"), says("assistant", "b"), says("user", "c")), "echo: c")
	}
	w.refused(mine, w.request(nil, says("user", "other")), http.StatusConflict, "idempotency_key_reused")
	w.wantTurns(1)
	want(w, "another token's", w.complete(theirs, says("user", "d")), "echo: d")
}

func budgetIs429(w *world) {
	w.profile(e2e.Obey, "budget: {daily_tokens: 1}")
	for _, stream := range []bool{false, true} {
		got := w.refused(bearer(w.Client), w.request(object{"stream": stream}, says("user", "hi")), http.StatusTooManyRequests, "budget_exceeded", "insufficient_quota")
		want(w, "retry", got.header.Get("X-Should-Retry"), "false")
	}
}
