package conversations

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
	"bulkhead/internal/store/storetest"
)

const savedTea = "Saved. These notes use 3 of 8000 characters."

func TestKillAfterTheAckLosesNothing(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		var want []string
		for i := range 10 {
			say(socket, "s", fmt.Sprint(i))
			want = append(want, fmt.Sprint("user: ", i), fmt.Sprint("assistant: re: ", i))
		}
		for range 10 {
			socket.ReadUntil("ack")
		}
		b.crash()
		b.awaitIdle() // nothing is sent again
		b.wantTranscript("s", want...)
	})
}

func TestKilledTurnGoesOnAheadOfNewMessages(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		b.next()
		b.send("s", "queued")
		b.crash()
		b.send("s", "new")
		held := b.next()
		e2e.Equal(t, "the messages of the resumed turn", len(held.Messages), 1)
		b.wantTranscript("s", "user: hold")
		held.reply("resumed")
		b.wantReply("s", "new", "re: new")
		b.wantTranscript("s", "user: hold", "assistant: resumed", "user: queued", "assistant: re: queued", "user: new", "assistant: re: new")
		b.wantRequests(4)
	})
}

func TestSavedStepsAreNotRepeatedAndCountAfterAKill(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		b.configure("", "max_steps: 2")
		b.send("s", "hold")
		b.next().answer <- model.Answer{Calls: []llm.Call{addNote("tea")}}
		before := b.next()
		b.crash()
		after := b.next()
		e2e.Equal(t, "the prompt", promptOf(t, after.Request), promptOf(t, before.Request))
		after.answer <- model.Answer{Calls: []llm.Call{addNote("tea")}}
		b.outcome("s", "hold").WantProblem(http.StatusBadGateway, "max_steps")
		b.wantTranscript("s", "user: hold", "assistant: ", "tool: "+savedTea, "assistant: ", "tool: That note was saved already.", "error: max_steps")
	})
}

func TestTurnThatDiesThreeTimesFails(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.send("s", "hold")
		for range 3 {
			b.next()
			b.crash()
		}
		b.outcome("s", "hold").WantProblem(http.StatusBadGateway, "turn_died")
		b.wantRequests(3)
		e2e.Equal(t, "the next reply", b.ask("s", "hi"), "re: hi")
	})
}

func TestChangeOfSettingsLosesNoRunningReply(t *testing.T) {
	eachBot(t, func(t *testing.T, a *bot) {
		b := newBot(t, a.server, "other", model.Anthropic)
		socket := a.server.Socket(a.name)
		say(socket, "s", "hold")
		b.send("s", "hold")
		heldA, heldB := a.next(), b.next()
		a.configure("", "soul: You have changed.")
		heldA.reply("From A.")
		heldB.reply("From B.")
		equalLists(t, "the frames", describe(socket.ReadUntil("reply")), "ack", "message hold", "delta From A.", "reply From A.")
		b.wantReply("s", "hold", "From B.")
		a.wantRequests(1)
		b.wantRequests(1)
		e2e.Has(t, a.notesSeenBy(a.server.Client, "s"), "You have changed.")
		a.wantTranscript("s", "user: hold", "assistant: From A.", "user: hello", "assistant: re: hello")
	})
}

func TestDrainLetsARunningTurnFinish(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--drain-timeout", "1m"}
		b := newBot(t, s.Start(), "acme", model.OpenAI)
		socket := s.Socket(b.name)
		subscribe(socket, "s", 0)
		waiting := b.outcomeLater("s", "hold")
		held := b.next()
		b.send("s", "queued")
		s.Signal(syscall.SIGTERM)
		e2e.Eventually(t, "messages are refused", func() bool {
			return s.Send(b.name, "s", "queued", "queued").Status == http.StatusServiceUnavailable
		})
		held.reply("Finished.")
		e2e.Equal(t, "the waiting request's reply", replyOf(receive(t, waiting)), "Finished.")
		socket.ReadUntil("reply")
		wantClose(t, socket, websocket.CloseGoingAway)
		s.AwaitExit()
		b.wantRequests(1)
		s.Start()
		b.awaitIdle()
		b.wantTranscript("s", "user: hold", "assistant: Finished.", "user: queued", "assistant: re: queued")
	})
}

func TestTurnThatOutlastsTheDrainHasNotDied(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--drain-timeout", "1s"}
		b := newBot(t, s.Start(), "acme", model.OpenAI)
		waiting := b.outcomeLater("s", "hold")
		for range 4 {
			b.next()
			s.Stop()
			s.Start()
		}
		receive(t, waiting).WantProblem(http.StatusServiceUnavailable, "shutting_down")
		b.next().reply("Finished.")
		b.wantReply("s", "hold", "Finished.")
		b.wantTranscript("s", "user: hold", "assistant: Finished.")
	})
}

func TestDatabaseOutageInATurnLosesNothingAndRepeatsNoModelCall(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, storetest.Postgres(t)).Start()
	address, err := url.Parse(s.Database)
	if err != nil {
		t.Fatal(err)
	}
	database := strings.TrimPrefix(address.Path, "/")
	b := newBot(t, s, "acme", model.OpenAI)
	socket := s.Socket(b.name)
	say(socket, "s", "hold")
	for _, answer := range []model.Answer{{Calls: []llm.Call{addNote("tea")}}, {Text: "Done."}} {
		held, from := b.next(), len(s.Log())
		storetest.Administer(t, "ALTER DATABASE "+database+" ALLOW_CONNECTIONS false")
		storetest.Administer(t, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '"+database+"'")
		held.answer <- answer
		s.AwaitLog(from, `cannot (save a step|write to the database)`)
		storetest.Administer(t, "ALTER DATABASE "+database+" ALLOW_CONNECTIONS true")
	}
	equalLists(t, "the frames", describe(socket.ReadUntil("reply")), "ack", "message hold", "step", "tool "+savedTea, "delta Done.", "reply Done.")
	b.wantTranscript("s", "user: hold", "assistant: ", "tool: "+savedTea, "assistant: Done.")
	b.wantRequests(2)
}
