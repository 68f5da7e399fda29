package limits

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

const completions = "/v1/chat/completions"

// say sends a message to the session s, and waits for its turn.
func (x *trial) say(body any) string { return x.post(x.path("sessions/s/messages?wait=true"), body) }

func transcript(x *trial) string { return x.texts(x.path("sessions/s/messages")) }

func message(name string, most int, says string, write func(n int) (body any, kept string)) limit {
	return limit{name: name, at: most, says: says, settings: echo, held: transcript, try: func(x *trial, n int) (string, string) {
		body, kept := write(n)
		return kept, x.say(body)
	}}
}

func textOf(unit string) func(n int) (any, string) {
	return func(n int) (any, string) {
		text := "a" + strings.Repeat(unit, n-2) + "a"
		return object{"text": text}, text
	}
}

// queue fills the queue of a profile whose only slot is held by a turn that never ends.
func queue(setting string, most int, session func(name string) string) limit {
	return limit{name: "conversations: " + setting, at: most, says: "429 queue_full", settings: "limits: {parallel_turns: 1}", heavy: true, try: func(x *trial, n int) (string, string) {
		if x.added == 0 {
			x.next.Store(&model.Answer{Text: "a", Pause: x.Context().Done()})
		}
		return x.fill(n, func(name string) string { return x.refusalOf(x.Send(x.profile, session(name), name, "a")) })
	}}
}

// frame sends one on a new socket, and returns its refusal once it has been answered.
func (x *trial) frame(text string) string {
	socket := x.Socket(x.profile)
	defer socket.Close()
	x.must(socket.WriteMessage(websocket.TextMessage, []byte(text)))
	for {
		switch frame, err := socket.TryRead(); {
		case err != nil:
			return err.Error()
		case frame.Type == "error":
			return frame.Code + ": " + frame.Text
		case frame.Type == "reply":
			return ""
		}
	}
}

// history is a row for the OpenAI-compatible API. The model must get each text.
func history(name string, most int, says string, texts func(n int) []string) limit {
	return limit{name: "openai: " + name, at: most, says: says, try: func(x *trial, n int) (string, string) {
		var messages []object
		sent := texts(n)
		for i, text := range sent {
			messages = append(messages, object{"role": []string{"assistant", "user"}[(len(sent)-i)%2], "content": text})
		}
		refusal := x.post(completions, object{"model": x.profile, "messages": messages})
		if refusal != "" {
			return "", refusal
		}
		got := x.last.Load().Messages
		for i, m := range got[max(0, len(got)-len(sent)):] {
			if len(got) < len(sent) || !strings.Contains(m.Text, sent[i]) {
				x.Fatalf("of %d messages the model got %d, and not all of number %d", len(sent), len(got), i)
			}
		}
		return "", ""
	}}
}

func note(name string, most int, person string) limit {
	return limit{name: "conversations: " + name, at: most, says: "413 notes_full", held: at("memory"), try: func(x *trial, n int) (string, string) {
		change := object{"action": "add", "person": person, "content": wide(n)}
		if n > most {
			change["action"], change["old_text"] = "replace", wide(most)
		}
		return wide(n), x.ask(http.MethodPatch, x.path("memory"), change)
	}}
}

func newSessions(x *trial, n int) (kept, refusal string) {
	return x.fill(n, func(name string) string { return x.refusalOf(x.SendAndWait(x.profile, name, "", "a")) })
}

func messageLimits() []limit {
	return append([]limit{
		message("conversations: a text", mib, "413 message_too_large: the text has 1048577 bytes, and the limit is 1048576", textOf("a")),
		message("conversations: an id", 256, "256", func(n int) (any, string) { return object{"text": "a", "id": letters(n)}, letters(n) }),
		{name: "conversations: a session's name", at: 256, says: "256", settings: echo, held: at("sessions"), try: func(x *trial, n int) (string, string) {
			return letters(n), x.refusalOf(x.SendAndWait(x.profile, letters(n), "", "a"))
		}},
		{name: "conversations: limits.sessions", at: 3, says: "429 too_many_sessions", settings: echo + "limits: {sessions: 3}", held: at("sessions"), try: newSessions},
		asMember(limit{name: "budgets: messages_per_hour", at: 3, says: "429 rate_limited", settings: echo + "people: {members: {messages_per_hour: 3}}", held: at("sessions"), try: newSessions}),
		{name: "conversations: a socket's sessions", at: 1000, says: "too_many_subscriptions", try: func(x *trial, n int) (string, string) {
			socket := x.Socket(x.profile)
			defer socket.Close()
			for _, name := range names(n) {
				socket.Write(e2e.Frame{Type: "subscribe", Session: name})
				if answer := socket.Read(); answer.Type != "subscribed" {
					return "", answer.Code + ": " + answer.Text
				}
			}
			return "", ""
		}},
		note("the profile's notes", 8000, ""),
		note("a person's notes", 4000, "telegram:1001"),
		history("messages", 2000, "2000", names),
		history("a message", mib, "413 message_too_large", func(n int) []string { return []string{letters(n)} }),
	}, heavy(
		message("conversations: a text of escapes", mib, "413 message_too_large", textOf("\x01")),
		message("conversations: a text of line breaks", mib, "413 message_too_large", textOf("\n")),
		message("conversations: a body", 32*mib, "32 MiB", func(n int) (any, string) { return spaced(`{"text": "whole"}`, n), "whole" }),
		limit{name: "conversations: a frame", at: 32 * mib, says: "1009", settings: echo, held: transcript, try: func(x *trial, n int) (string, string) {
			return "whole", x.frame(spaced(`{"type": "send", "session": "s", "text": "whole"}`, n))
		}},
		queue("limits.queued_per_session", 500, func(string) string { return "s" }),
		queue("limits.queued", 10_000, func(name string) string { return name[:4] }),
		history("all messages", 8*mib, "8 MiB", func(n int) []string {
			texts := []string{letters(n - 15*mib/2)}
			for range 15 {
				texts = append(texts, letters(mib/2))
			}
			return texts
		}),
		limit{name: "openai: a body", at: 32 * mib, says: "32 MiB", settings: echo, try: func(x *trial, n int) (string, string) {
			return "", x.post(completions, spaced(fmt.Sprintf(`{"model": %q, "messages": [{"role": "user", "content": "a"}]}`, x.profile), n))
		}},
		// The limit counts the stream's own syntax too.
		limit{name: "models: an answer", at: 8*mib - kib, past: 8*mib + 1, says: "8 MiB", try: func(x *trial, n int) (string, string) {
			x.next.Store(&model.Answer{Text: letters(n)})
			r := x.SendAndWait(x.profile, fmt.Sprint(n), "", "a")
			if r.Status == http.StatusOK && !strings.Contains(r.Body, letters(n)) {
				x.Error("the reply is not whole")
			}
			return "", x.refusalOf(r)
		}},
		limit{name: "models: an answer's calls", at: 1024, says: "1024", try: func(x *trial, n int) (string, string) {
			var calls []llm.Call
			for _, name := range names(n) {
				calls = append(calls, e2e.Call("skills_list", e2e.Args{"query": name}))
			}
			x.next.Store(&model.Answer{Calls: calls})
			refusal := x.refusalOf(x.SendAndWait(x.profile, fmt.Sprint(n), "", "a"))
			if got := len(x.last.Load().Messages) - 2; refusal == "" && got != n {
				x.Errorf("the model got %d results", got)
			}
			return "", refusal
		}},
	)...)
}
