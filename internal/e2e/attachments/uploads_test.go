package attachments

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
)

func TestUnfinishedFramesTurnAwayOnlyTheirOwnProfilesAndOnlyForNow(t *testing.T) {
	s := e2e.New(t, "").Start()
	s.PutProfile("busy", "model: {provider: echo}")
	s.PutProfile("other", "model: {provider: echo}")
	padded := func(object string, size int) string { return "{" + strings.Repeat(" ", size) + object[1:] }
	var stalled []*e2e.Socket
	stall := func() {
		socket := s.Socket("busy")
		frame, err := socket.NextWriter(websocket.TextMessage)
		if err == nil {
			_, err = frame.Write(make([]byte, 3<<20))
		}
		if err != nil {
			t.Fatal(err)
		}
		stalled = append(stalled, socket)
	}
	socket := s.Socket("busy")
	ping := func() e2e.Frame {
		if err := socket.WriteMessage(websocket.TextMessage, []byte(padded(`{"type": "ping"}`, 20<<20))); err != nil {
			t.Fatal(err)
		}
		return socket.Read()
	}
	for range 31 {
		stall()
	}
	e2e.Eventually(t, "a further frame is refused", func() bool {
		stall()
		return ping().Code == "too_many_uploads"
	})
	s.Do(http.MethodPost, e2e.ProfilePath("other", "sessions", "s", "messages?wait=true"), padded(`{"text": "hello"}`, 3<<20)).Want(http.StatusOK)
	for _, unfinished := range stalled {
		_ = unfinished.Close()
	}
	e2e.Eventually(t, "the same frame is taken on the same socket", func() bool { return ping().Type == "pong" })
}
