package conversations

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// describe gives each frame as its type and its code or text.
func describe(frames []e2e.Frame) (lines []string) {
	for _, f := range frames {
		lines = append(lines, strings.TrimSpace(f.Type+" "+cmp.Or(f.Code, f.Text)))
	}
	return lines
}

// subscribe returns the replay.
func subscribe(socket *e2e.Socket, session string, after int64) []e2e.Frame {
	socket.Write(e2e.Frame{Type: "subscribe", Session: session, After: after})
	frames := socket.ReadUntil("subscribed")
	return frames[:len(frames)-1]
}

func say(socket *e2e.Socket, session, text string) {
	socket.Write(e2e.Frame{Type: "send", Session: session, ID: text, Text: text})
}

func writeRaw(t *testing.T, socket *e2e.Socket, text string) {
	t.Helper()
	if err := socket.WriteMessage(websocket.TextMessage, []byte(text)); err != nil {
		t.Fatal(err)
	}
}

// wantSilence checks that the socket is open and that no frame is on its way.
func wantSilence(t *testing.T, socket *e2e.Socket) {
	t.Helper()
	socket.Write(e2e.Frame{Type: "ping"})
	equalLists(t, "the frames", describe(socket.ReadUntil("pong")), "pong")
}

func wantClose(t *testing.T, socket *e2e.Socket, code int) {
	t.Helper()
	if frame, err := socket.TryRead(); !websocket.IsCloseError(err, code) {
		t.Fatalf("got %+v and %v, want close code %d", frame, err, code)
	}
}

func TestSocketStreamsWhileTheModelIsWriting(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		socket, pause := b.server.Socket(b.name), make(chan struct{})
		writeRaw(t, socket, `{"type":"send","id":"m1","session":"s","text":"hold"}`)
		b.next().answer <- model.Answer{Chunks: []string{"One. ", "Two."}, Pause: pause}
		frames := socket.ReadUntil("delta")
		close(pause)
		frames = append(frames, socket.ReadUntil("reply")...)
		e2e.Equal(t, "the frames", asJSON(frames), asJSON([]e2e.Frame{
			{Type: "ack", ID: "m1", Session: "s"},
			{Type: "message", ID: "m1", Session: "s", Seq: 1, Text: "hold"},
			{Type: "delta", Session: "s", Text: "One. "},
			{Type: "delta", Session: "s", Text: "Two."},
			{Type: "reply", ID: "m1", Session: "s", Seq: 2, Text: "One. Two."},
		}))

		writeRaw(t, socket, `{"type":"send","id":"m1","session":"s","text":"hold"}`)
		e2e.Equal(t, "the answer to a repeated id", socket.Read().Type, "ack")
		say(socket, "s", "hold again")
		b.next().answer <- model.Answer{Calls: []llm.Call{addNote("tea")}}
		b.next().answer <- model.Answer{Status: http.StatusBadRequest}
		equalLists(t, "the frames", describe(socket.ReadUntil("error")),
			"ack", "message hold again", "step", "tool Saved. These notes use 3 of 8000 characters.", "error model_rejected")
	})
}

func TestOneSocketCarriesManySessions(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		const count = 25
		socket := b.server.Socket(b.name)
		for i := range count {
			say(socket, fmt.Sprint(i), fmt.Sprint("hold ", i))
		}
		var held []heldRequest
		for range count {
			held = append(held, b.next())
		}
		for _, request := range held {
			request.reply(request.LastUser() + ".")
		}
		bySession := map[string][]e2e.Frame{}
		for range count {
			for _, frame := range socket.ReadUntil("reply") {
				bySession[frame.Session] = append(bySession[frame.Session], frame)
			}
		}
		for i := range count {
			n := fmt.Sprint(i)
			equalLists(t, "session "+n, describe(bySession[n]), "ack", "message hold "+n, "delta hold "+n+".", "reply hold "+n+".")
		}
	})
}

func TestBrokenStreamIsWithdrawn(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		socket, pause := b.server.Socket(b.name), make(chan struct{})
		say(socket, "s", "hold")
		b.next().answer <- model.Answer{Text: "Half.", Cut: true, Pause: pause}
		socket.ReadUntil("delta")
		close(pause)
		b.next().reply("Whole.")
		equalLists(t, "the frames", describe(socket.ReadUntil("reply")), "restart", "delta Whole.", "reply Whole.")
	})
}

func TestStopEndsOnlyTheCurrentTurn(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket, stop := b.server.Socket(b.name), e2e.Frame{Type: "stop", Session: "s"}
		say(socket, "s", "hold")
		held := b.next()
		say(socket, "s", "waiting")
		socket.Write(stop)
		receive(t, held.Context.Done())
		socket.ReadUntil("reply")
		b.wantTranscript("s", "user: hold", "error: stopped", "user: waiting", "assistant: re: waiting")

		for i := range 10 {
			text := fmt.Sprint("hold ", i)
			say(socket, "s", text)
			socket.Write(stop)
			equalLists(t, "a stop straight after the send", describe(socket.ReadUntil("error")), "ack", "message "+text, "error stopped")
		}
		socket.Write(stop)
		wantSilence(t, socket)
		e2e.Equal(t, "the reply after a stop with nothing to stop", b.ask("s", "hi"), "re: hi")
	})
}

func TestBadFramesKeepTheSocket(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		for frame, code := range map[string]string{
			``: "invalid_frame", `hello`: "invalid_frame", `[]`: "invalid_frame", `{"type":"ping"} x`: "invalid_frame",
			`null`: "unknown_frame", `{"type":"dance"}`: "unknown_frame",
			strings.Repeat("[", 100_000):                                                    "invalid_frame",
			`{"type":"subscribe","session":"s","after":"1"}`:                                "invalid_frame",
			`{"type":"send","text":"hi"}`:                                                   "invalid_name",
			`{"type":"stop"}`:                                                               "invalid_name",
			`{"type":"send","session":"s"}`:                                                 "empty_message",
			`{"type":"send","session":"s","text":"hi","files":[{"name":"a"}]}`:              "invalid_file",
			`{"type":"approve","approval":"a","decision":"once"}`:                           "approval_not_found",
			`{"type":"send","session":"s","text":"` + strings.Repeat("x", maxText+1) + `"}`: "message_too_large",
		} {
			writeRaw(t, socket, frame)
			equalLists(t, fmt.Sprintf("the answer to %.80s", frame), describe([]e2e.Frame{socket.Read()}), "error "+code)
		}
		if err := socket.WriteMessage(websocket.BinaryMessage, []byte(`{"type":"ping"}`)); err != nil {
			t.Fatal(err)
		}
		e2e.Equal(t, "the code for a binary frame", socket.Read().Code, "invalid_frame")
		b.wantRequests(0)
		say(socket, "s", "hi")
		e2e.Has(t, asJSON(socket.ReadUntil("reply")), `"seq":2`)
	})
}

func TestPingsAreAnswered(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket, pong := b.server.Socket(b.name), ""
		socket.SetPongHandler(func(data string) error { pong = data; return nil })
		if err := socket.WriteMessage(websocket.PingMessage, []byte("control")); err != nil {
			t.Fatal(err)
		}
		socket.Write(e2e.Frame{Type: "ping", ID: "p1"})
		e2e.Equal(t, "the frame", asJSON(socket.Read()), `{"type":"pong","id":"p1"}`)
		e2e.Equal(t, "the protocol's pong", pong, "control")
	})
}

func TestOversizeFrameClosesTheSocket(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		socket := b.server.Socket(b.name)
		writeRaw(t, socket, strings.Repeat("x", maxBody)) // read whole, but quick to parse
		e2e.Equal(t, "the answer to the largest frame", socket.Read().Code, "invalid_frame")
		writeRaw(t, socket, padded(`"type":"ping"`, maxBody+1))
		wantClose(t, socket, websocket.CloseMessageTooBig)
	})
}

func TestMessageIsRefusedUntilTheModelKeyIsSet(t *testing.T) {
	eachBot(t, func(t *testing.T, b *bot) {
		b.name = "keyless"
		b.configure("", "")
		b.outcome("s", "hi").WantProblem(http.StatusConflict, "profile_not_ready", `"missing":["MODEL_KEY"]`)
		socket := b.server.Socket(b.name)
		say(socket, "s", "hi")
		refusal := socket.Read()
		refusal.Text = ""
		e2e.Equal(t, "the frame", asJSON(refusal), `{"type":"error","id":"hi","session":"s","code":"profile_not_ready","missing":["MODEL_KEY"]}`)
		b.server.SetSecret(b.name, "MODEL_KEY", "key-that-came-late")
		say(socket, "s", "hi")
		socket.ReadUntil("reply")
		b.wantTranscript("s", "user: hi", "assistant: re: hi")
	})
}
