package chaos_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// asked finds what a request is about: the kind of work, its profile and its number.
// It takes the last, since a message whose turn was given up may come joined to the next.
var asked = regexp.MustCompile(`(?s).*\b((job|task|polled|webhook|group|routed|http|socket|probe) (p\d\d) (\d+))`)

func replyTo(text string, by *tenant) string { return "re " + text + " says " + by.canary("word") }

// answer is the model. By its number, a message is answered at once, after tool calls, or slowly enough to be streamed to a chat.
func (w *world) answer(req model.Request) model.Answer {
	about := asked.FindStringSubmatch(req.LastUser())
	if about == nil {
		w.t.Errorf("the model was asked %q", req.LastUser())
		return model.Answer{Status: http.StatusBadRequest}
	}
	text, kind, p := about[1], about[2], &tenant{name: about[3]}
	if req.Key != p.canary("key") || !strings.Contains(req.System, p.canary("word")) {
		w.t.Errorf("crossed: %q came with the key %s, or with another's soul", text, req.Key)
	}
	w.crossed("a model request", p.name, string(req.Body))
	number, _ := strconv.Atoi(about[4])
	first := req.LastMessage().Role == llm.User
	w.happened(modelCall)
	switch kind {
	case "task":
		w.reach(kind, number)
		w.happened(taskStep)
		if time.Sleep(200 * time.Millisecond / w.haste); first {
			return model.Answer{Calls: []llm.Call{w.fetch(text)}}
		}
		return model.Answer{Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "finished"})}}
	case "job": // each answer differs, so that a run which ended twice shows
		w.happened(jobStep)
		if text = fmt.Sprint(text, " answer ", w.answers.Add(1)); first {
			return model.Answer{Calls: []llm.Call{w.fetch(text)}}
		}
		return slowly(req, replyTo(text, p), 50*time.Millisecond/w.haste)
	}
	w.reach(kind+" "+p.name, number)
	switch {
	case kind == "group" && w.awaits(streamFrame):
		return slowly(req, replyTo(text, p), 250*time.Millisecond)
	case kind == "probe" || number%3 == 0:
		return model.Answer{Text: replyTo(text, p)}
	case number%6 == 1 && first:
		return model.Answer{Calls: []llm.Call{e2e.Call("session_search", e2e.Args{"query": "says", "limit": 1}), w.fetch(text)}}
	case number%6 == 4 && first:
		return model.Answer{Calls: []llm.Call{w.fetch(text), e2e.Call("skill_view", e2e.Args{"name": "word"})}}
	case number%3 == 1:
		return slowly(req, replyTo(text, p), 40*time.Millisecond/w.haste)
	default:
		return slowly(req, replyTo(text, p), 250*time.Millisecond/(w.haste*min(w.haste, 2)))
	}
}

func slowly(req model.Request, text string, perWord time.Duration) model.Answer {
	pause := make(chan struct{})
	go func() {
		for {
			time.Sleep(perWord)
			select {
			case pause <- struct{}{}:
			case <-req.Context.Done():
				return
			}
		}
	}()
	return model.Answer{Chunks: strings.SplitAfter(text, " "), Pause: pause}
}

// fetch is a call of the page that belongs to one piece of work. The model asks for it only while the turn has no saved step.
func (w *world) fetch(work string) llm.Call {
	return e2e.Call("web_fetch", e2e.Args{"url": w.site + "/" + idOf(work)})
}

const pageText = "the page of "

// startSite serves each page once. A second request is a tool call that was run again.
func (w *world) startSite() string {
	site := fake.Serve(w.t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if _, again := w.fetched.LoadOrStore(r.URL.Path, true); again {
			w.t.Errorf("repeated: the tool call for %s ran again", r.URL.Path)
		}
		w.count("tool calls with an effect", 1)
		w.happened(toolCall)
		time.Sleep(100 * time.Millisecond / w.haste)
		out.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(out, pageText, r.URL.Path)
	}))
	w.t.Cleanup(site.Close)
	return site.URL
}
