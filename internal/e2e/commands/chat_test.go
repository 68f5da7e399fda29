package commands

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// holdSlow never finishes its answer to "slow", refuses "bad", and repeats anything else.
func holdSlow(r model.Request) model.Answer {
	switch r.LastUser()[strings.LastIndexByte(r.LastUser(), '\n')+1:] {
	case "slow":
		return model.Answer{Text: "Thinking.", Pause: make(chan struct{})}
	case "bad":
		return model.Answer{Status: http.StatusUnauthorized}
	}
	return model.Answer{Text: "re: " + r.LastUser()}
}

func TestChatPrintsADeltaWhileTheModelIsHeld(t *testing.T) {
	everyWay(t, func(t *testing.T, f folder) {
		release := make(chan struct{})
		f.withModel(func(model.Request) model.Answer {
			return model.Answer{Chunks: []string{"First.", " Second.\n"}, Pause: release}
		})
		chat := f.launch("chat", "acme", "hi")
		chat.out.await(t, "First.")
		close(release)
		chat.exits(0).is("First. Second.\n")
	})
}

func TestChatShowsToolUseOnStandardError(t *testing.T) {
	f := idle(t)
	f.withModel(func(r model.Request) model.Answer {
		if len(r.Messages) > 1 {
			return model.Answer{Text: "Noted."}
		}
		return model.Answer{Text: "One moment.", Calls: []llm.Call{{Name: "memory", Arguments: `{"action":"add","target":"memory","content":"tea"}`}}}
	})
	f.ok("chat acme remember").is("One moment.\nNoted.\n").notes(`[memory {"action":"add"`)
}

func TestChatLoopsOverLines(t *testing.T) {
	f := idle(t)
	fake := f.withModel(holdSlow)
	f.run(0, "\ufeffone\r\n\n/help\ntwo\n/new\nthree\n/quit\nfour\n", "chat", "acme").is("re: one\nre: two\nre: three\n").notes("/stop").omits("> ")
	if r := fake.Requests(); len(r[1].Messages) != 3 || len(r[2].Messages) != 1 {
		t.Errorf("got %d messages before /new and %d after, want 3 and 1", len(r[1].Messages), len(r[2].Messages))
	}
	f.ok("chat acme five")
	if next := fake.Requests()[3].Messages; len(next) != 3 || next[0].Text != "three" {
		t.Errorf("the next chat went on from %+v, want the conversation that /new began", next)
	}
	f.run(1, "", "chat", "acme", "bad").is("").notes("MODEL_KEY")
	f.run(1, "bad\nlast", "chat", "acme").prints("last").notes("MODEL_KEY", "1 of the turns failed")
	f.run(1, "", "chat", "nobody", "--json").problem("profile_not_found")
	f.run(1, strings.Repeat("x", 2<<20), "chat", "acme").notes("limit of 1 MiB")
}

func TestInterruptAndStopEndOnlyTheTurn(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		f := folder{s, t}
		f.withModel(holdSlow)
		chat := f.launch("chat", "acme")
		for _, stop := range []func(){chat.interrupt, func() { chat.enter("/stop\n") }} {
			chat.enter("slow\n")
			chat.out.await(t, "Thinking.")
			stop()
			chat.err.await(t, "Stopped.")
		}
		chat.enter("next\n/quit\n")
		chat.exits(0).prints("next")

		once := f.launch("chat", "acme", "slow")
		once.out.await(t, "Thinking.")
		once.interrupt()
		once.exits(1).notes("stopped")
		f.ok("status").prints("acme ready 0 0")
	})
}

func TestChatOutlivesTheServer(t *testing.T) {
	for name, end := range map[string]func(*e2e.Server){"killed": (*e2e.Server).Kill, "stopped": (*e2e.Server).Stop} {
		t.Run(name, func(t *testing.T) {
			f := idle(t)
			f.Args = []string{"--drain-timeout", "1s"}
			f.Start()
			var calls atomic.Int32
			f.withModel(func(r model.Request) model.Answer {
				switch calls.Add(1) {
				case 1:
					return model.Answer{Text: "Half,", Pause: make(chan struct{})}
				case 2:
					return model.Answer{Text: "Half, and the rest."}
				}
				return holdSlow(r)
			})
			chat := f.launch("chat", "acme")
			chat.enter("one\n")
			chat.out.await(t, "Half,")
			end(f.Server)
			chat.err.await(t, "connection was lost")
			f.Start()
			chat.out.await(t, "rest.\n")
			end(f.Server)
			f.Start()
			chat.enter("two\n/quit\n")
			chat.exits(0).is("Half, and the rest.\nre: two\n")
			if messages := f.Messages("acme", "cli"); len(messages) != 4 {
				t.Errorf("want two turns, got %+v", messages)
			}
		})
	}
}

func TestChatEndsWhenItsTokenIsRevoked(t *testing.T) {
	f := served(t)
	f.withModel(holdSlow)
	guest, id := f.Issue("chat", "acme")
	chat := launch(t, []string{"BULKHEAD_TOKEN=" + guest.Token}, "chat", "acme", "slow", "--url", f.URL)
	chat.out.await(t, "Thinking.")
	f.ok("token revoke " + id)
	chat.exits(1).notes("revoked")
}

func TestModelTextCannotCommandTheTerminal(t *testing.T) {
	f := served(t)
	const text = "a\x1b]0;title\x07b\u009b2J\rc\u202e"
	f.withModel(func(model.Request) model.Answer { return model.Answer{Text: text} })
	f.run(0, "", "token", "create", "--role", "viewer", "--name", text)
	for _, line := range []string{"chat acme hi", "session show acme cli", "token list", "chat acme hi --json"} {
		if out := f.ok(line).prints(`a\u001b]0;title`).Stdout; strings.ContainsAny(out, "\x1b\x07\u009b\r\u202e") {
			t.Errorf("%s printed %q", line, out)
		}
	}
	if got := decode[struct{ Reply string }](f.ok("chat acme hi --json")).Reply; got != text {
		t.Errorf("--json changed the reply to %q", got)
	}
}

// scripted runs chat against a socket that the test plays, for what a real server does only rarely.
func scripted(t *testing.T, args ...string) (*process, *websocket.Conn) {
	t.Parallel()
	conns := make(chan *websocket.Conn, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil); err == nil {
			conns <- conn
		}
	}))
	t.Cleanup(server.Close)
	chat := launch(t, []string{"BULKHEAD_TOKEN=any"}, append([]string{"chat", "--url", server.URL, "acme"}, args...)...)
	e2e.Eventually(t, "chat connects", func() bool { return len(conns) > 0 })
	conn := <-conns
	t.Cleanup(func() { _ = conn.Close() })
	return chat, conn
}

func TestChatAnswersPingsWhileItWaitsForInput(t *testing.T) {
	chat, conn := scripted(t)
	var pongs atomic.Int32
	conn.SetPongHandler(func(string) error { pongs.Add(1); return net.ErrClosed })
	go func() { _, _, _ = conn.ReadMessage() }()
	for range 3 { // another client's turn must not block the reader
		_ = conn.WriteJSON(e2e.Frame{Type: "delta", Session: "cli", Text: "not ours"})
	}
	_ = conn.WriteMessage(websocket.PingMessage, nil)
	e2e.Eventually(t, "the pong comes", func() bool { return pongs.Load() > 0 })
	_ = chat.in.Close()
	chat.exits(0).is("")
}

func TestChatHandlesRestartsAndOtherPeoplesTurns(t *testing.T) {
	chat, conn := scripted(t, "hi")
	var sent e2e.Frame
	if err := conn.ReadJSON(&sent); err != nil {
		t.Fatal(err)
	}
	for _, frame := range []e2e.Frame{
		{Type: "ack", ID: sent.ID}, {Type: "delta", Text: "theirs"}, {Type: "reply", ID: "other", Seq: 2, Text: "theirs"},
		{Type: "message", ID: sent.ID, Seq: 3}, {Type: "delta", Text: "Wrong start"},
		{Type: "restart"}, {Type: "delta", Text: "Right st"},
		{Type: "restart"}, {Type: "delta", Text: "Right"}, {Type: "delta", Text: " start"},
		{Type: "reply", ID: sent.ID, Seq: 4, Text: "Right start, and end."},
	} {
		frame.Session = "cli"
		_ = conn.WriteJSON(frame)
	}
	chat.exits(0).is("Wrong start\nRight start, and end.\n").notes("starts over")
}
