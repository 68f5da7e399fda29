package limits

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
)

func TestPongsDoNotKeepAnUnfinishedFrameOpen(t *testing.T) {
	onlyIfAll(t)
	t.Parallel()
	const allowed = 75 * time.Second
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", "model: {provider: echo}")
	socket, began := s.Socket("acme"), time.Now()
	frame, err := socket.NextWriter(websocket.TextMessage)
	e2e.Must(t, err)
	_, err = frame.Write(make([]byte, 64*kib)) // more than the library holds back
	e2e.Must(t, err)
	e2e.Must(t, socket.SetReadDeadline(began.Add(2*allowed)))
	_, _, err = socket.ReadMessage() // which answers each ping
	if ours, ok := errors.AsType[net.Error](err); err == nil || ok && ours.Timeout() || time.Since(began) < allowed {
		t.Errorf("after %s: %v", time.Since(began), err)
	}
}
