package conversations

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
)

// wantEvents reads the stored events that follow after, up to last, and fails on a gap or a repeat.
func wantEvents(t *testing.T, socket *e2e.Socket, after, last int64) {
	t.Helper()
	for after < last {
		if frame := socket.Read(); frame.Seq != 0 {
			after++
			e2e.Equal(t, "the next seq", frame.Seq, after)
		}
	}
}

func TestReplayHasStoredEventsAndNoDeltas(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.ask("s", "one")
		b.outcome("s", "status 400").Want(http.StatusBadGateway)
		b.crash()
		socket := b.server.Socket(b.name)
		all := []string{"message one", "reply re: one", "message status 400", "error model_rejected"}
		for after := range len(all) + 1 {
			equalLists(t, fmt.Sprint("the replay after ", after), describe(subscribe(socket, "s", int64(after))), all[after:]...)
		}
		b.ask("s", "two")
		wantEvents(t, socket, 4, 6)
		wantSilence(t, socket)
	})
}

func TestReplayJoinsRunningTurnsWithNoGapOrRepeat(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		const turns = 60
		s.Start().PutProfile("echo", "model: {provider: echo}")
		sender := s.Socket("echo")
		var followers []*e2e.Socket
		for range turns / 2 {
			followers = append(followers, s.Socket("echo"))
		}
		for i := range turns {
			say(sender, "s", fmt.Sprint(i))
		}
		for i, follower := range followers {
			wantEvents(t, sender, int64(3*i), int64(3*i+3))
			follower.Write(e2e.Frame{Type: "subscribe", Session: "s", After: int64(i)})
		}
		for i, follower := range followers {
			wantEvents(t, follower, int64(i), 2*turns)
			follower.Write(e2e.Frame{Type: "ping"})
			e2e.Lacks(t, asJSON(follower.ReadUntil("pong")), `"seq"`)
		}
	})
}

func TestFollowersOfADeletedSessionGetItsNewEvents(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		present, returning := b.server.Socket(b.name), b.server.Socket(b.name)
		b.ask("s", "old")
		subscribe(present, "s", 0)
		b.server.Do(http.MethodDelete, b.path("s"), nil).Want(http.StatusNoContent)
		subscribe(returning, "s", 2)
		b.ask("s", "new")
		wantEvents(t, present, 0, 2)
		wantEvents(t, returning, 0, 2)
	})
}

func TestClientThatDoesNotReadIsDroppedAndCanReplay(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("echo", "model: {provider: echo, context_window: 1000}")
		slow, reading := s.Socket("echo"), s.Socket("echo")
		subscribe(slow, "s", 0)
		// The kernel's buffers come on top of the queue, and their size varies.
		const leastTurns, mostTurns = 10, 200 // ten make a replay larger than the queue
		var last int64
		for turns := 0; turns < leastTurns || s.Metric("bulkhead_websockets_dropped_total") == 0; turns++ {
			if turns == mostTurns {
				t.Fatal("the client was never dropped")
			}
			reading.Write(e2e.Frame{Type: "send", Session: "s", Text: strings.Repeat("x", maxText/4)})
			wantEvents(t, reading, last, last+2)
			last += 2
		}
		var seen int64
		frame, err := slow.TryRead()
		for ; err == nil; frame, err = slow.TryRead() {
			seen = max(seen, frame.Seq)
		}
		// The close frame gets through only if the client reads on in time.
		if !websocket.IsCloseError(err, websocket.CloseTryAgainLater, websocket.CloseAbnormalClosure) || seen >= last {
			t.Fatalf("the slow client got %d of %d events, then %v", seen, last, err)
		}
		for _, after := range []int64{seen, 0} {
			again := s.Socket("echo")
			again.Write(e2e.Frame{Type: "subscribe", Session: "s", After: after})
			wantEvents(t, again, after, last)
		}
		e2e.Equal(t, "the number of dropped sockets", s.Metric("bulkhead_websockets_dropped_total"), 1)
	})
}

func TestLargestMessagesDropNoClient(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("echo", "model: {provider: echo}")
	socket := s.Socket("echo")
	for session, text := range map[string]string{
		"doubled by JSON":   strings.Repeat(`"`, maxText),
		"six times in JSON": strings.Repeat(strings.Repeat("\x01", 10_000)+" ", 64),
	} {
		socket.Write(e2e.Frame{Type: "send", Session: session, ID: "m", Text: text})
		// Even a client that starts to read only after the turn must find it all.
		e2e.Eventually(t, "the turn has ended", func() bool {
			return strings.Contains(s.Do(http.MethodGet, e2e.ProfilePath("echo", "sessions"), nil).Body, `"name":"`+session+`","last_seq":2`)
		})
		frames := socket.ReadUntil("reply")
		e2e.Equal(t, "the reply", frames[len(frames)-1].Text, text)
	}
}
