package conversations

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

const (
	maxText = 1 << 20
	maxBody = 32 << 20 // also of a frame
	maxName = 256
)

// padded returns a JSON object of exactly that size.
func padded(fields string, size int) string {
	return "{" + fields + strings.Repeat(" ", size-len(fields)-2) + "}"
}

func TestSizeLimits(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("echo", "model: {provider: echo}")
		longest := strings.Repeat("é", maxText/2)
		e2e.Equal(t, "the reply", s.Ask("echo", "text", longest), longest)
		s.Send("echo", "text", "", longest+"x").WantProblem(http.StatusRequestEntityTooLarge, "message_too_large")
		s.Send("echo", "text", "", " \n").WantProblem(http.StatusUnprocessableEntity, "empty_message")

		path := e2e.ProfilePath("echo", "sessions", "body", "messages")
		s.Do(http.MethodPost, path, strings.Repeat("x", maxBody)).WantProblem(http.StatusBadRequest, "invalid_request") // read whole, but quick to parse
		s.Do(http.MethodPost, path, padded(`"text": "hi"`, maxBody+1)).WantProblem(http.StatusRequestEntityTooLarge, "body_too_large")

		name := strings.Repeat("n", maxName)
		s.Send("echo", name, name, "hi").Want(http.StatusAccepted)
		s.Send("echo", name+"n", name, "hi").WantProblem(http.StatusUnprocessableEntity, "invalid_name")
		s.Send("echo", name, name+"n", "hi").WantProblem(http.StatusUnprocessableEntity, "invalid_name")
	})
}

func TestQueueLimits(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.configure("", "limits: {queued: 3, queued_per_session: 2, parallel_turns: 1}")
		b.send("a", "hold")
		held := b.next()
		b.send("a", "second")
		refused := b.server.Send(b.name, "a", "third", "third")
		refused.WantProblem(http.StatusTooManyRequests, "queue_full", "limits.queued_per_session")
		e2e.Equal(t, "Retry-After", refused.Header.Get("Retry-After"), "1")
		b.send("a", "second")

		b.send("b", "first")
		b.server.Send(b.name, "c", "", "hi").WantProblem(http.StatusTooManyRequests, "queue_full", "(limits.queued)")
		b.send("b", "first")
		socket := b.server.Socket(b.name)
		socket.Write(e2e.Frame{Type: "send", Session: "c", ID: "m", Text: "hi"})
		equalLists(t, "the socket's answer", describe(socket.ReadUntil("error")), "error queue_full")
		e2e.Equal(t, "another profile's reply", newBot(t, b.server, "other", model.OpenAI).ask("a", "hi"), "re: hi")
		b.wantRequests(1)

		held.reply("done")
		b.awaitIdle()
		b.wantRequests(3)
		b.outcome("a", "third").Want(http.StatusOK, `"duplicate":false`)
	})
}

func TestSessionLimit(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.configure("", "limits: {sessions: 3}")
		var answers []<-chan e2e.Response
		for i := range 10 {
			answers = append(answers, b.outcomeLater(fmt.Sprint(i), "hi"))
		}
		var made []string
		for i, answer := range answers {
			if response := receive(t, answer); response.Status == http.StatusOK {
				made = append(made, fmt.Sprint(i))
			} else {
				response.WantProblem(http.StatusTooManyRequests, "too_many_sessions", "limits.sessions")
			}
		}
		e2e.Equal(t, "the number of sessions", len(made), 3)
		b.send(made[0], "hi")
		b.wantReply(made[0], "more", "re: more")
		b.server.Do(http.MethodDelete, b.path(made[0]), nil).Want(http.StatusNoContent)
		b.wantReply("new", "hi", "re: hi")
		b.outcome("one-too-many", "hi").WantProblem(http.StatusTooManyRequests, "too_many_sessions")
	})
}

func TestSubscriptionLimit(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		for i := range 1000 {
			subscribe(socket, fmt.Sprint(i), 0)
		}
		socket.Write(e2e.Frame{Type: "subscribe", Session: "more"})
		e2e.Equal(t, "the code", socket.Read().Code, "too_many_subscriptions")
		subscribe(socket, "0", 0)
		socket.Write(e2e.Frame{Type: "unsubscribe", Session: "0"})
		subscribe(socket, "more", 0)
		b.ask("0", "hi")
		wantSilence(t, socket)
	})
}

func TestQuietProfileGetsTheNextFreeSlot(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--max-turns", "2"}
		busy, quiet := newBot(t, s.Start(), "busy", model.OpenAI), newBot(t, s, "quiet", model.OpenAI)
		quiet.useModel(busy.respond) // so that one channel shows the order
		for i := range 20 {
			busy.send(fmt.Sprint(i), "hold busy")
		}
		running, _ := busy.next(), busy.next()
		for round := range 3 {
			quiet.send(fmt.Sprint(round), "hold quiet")
			for _, want := range []string{"hold quiet", "hold busy"} {
				running.reply("done")
				running = busy.next()
				e2e.Equal(t, "the next turn", running.LastUser(), want)
			}
		}
	})
}
