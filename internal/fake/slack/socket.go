package slack

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/fake"
)

const ackDeadline = 3 * time.Second

type socket struct {
	conn    *websocket.Conn
	writing sync.Mutex
	frozen  atomic.Bool
	closed  bool
}

func (c *socket) write(frame Object) {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.conn.WriteJSON(frame) // its reader finds that it is closed
}

// openSocket returns the newest.
func (a *App) openSocket() *socket {
	for _, c := range slices.Backward(a.sockets) {
		if !c.closed && !c.frozen.Load() {
			return c
		}
	}
	return nil
}

func (a *App) serveSocket(w http.ResponseWriter, r *http.Request) {
	var valid bool
	a.s.change(func() { valid, a.tickets[r.PathValue("ticket")] = a.tickets[r.PathValue("ticket")], false })
	if !valid {
		a.s.t.Errorf("a socket's address was used twice")
		w.WriteHeader(http.StatusForbidden)
		return
	}
	a.s.work.Add(1)
	defer a.s.work.Done()
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(a.s.ctx, func() { _ = conn.Close() })()
	c, pong := &socket{conn: conn}, conn.PingHandler()
	conn.SetPingHandler(func(data string) error {
		if c.frozen.Load() {
			return nil
		}
		return pong(data)
	})
	_, open := a.Sockets()
	a.s.change(func() {
		c.write(Object{"type": "hello", "num_connections": open + 1, "connection_info": Object{"app_id": a.ID}})
		a.sockets = append(a.sockets, c)
	})
	defer a.s.change(func() { c.closed = true })
	for {
		var ack struct {
			ID string `json:"envelope_id"`
		}
		if conn.ReadJSON(&ack) != nil {
			return
		}
		a.s.change(func() {
			if _, sent := a.acked[ack.ID]; !sent {
				a.s.t.Errorf("envelope %q was acknowledged but never sent", ack.ID)
			}
			a.acked[ack.ID] = true
		})
	}
}

func (a *App) offer(c *socket, e Event) (taken bool) {
	var id string
	a.s.change(func() {
		id = a.s.newID("envelope-")
		a.acked[id] = false
	})
	c.write(Object{"envelope_id": id, "type": e.Kind, "payload": e.Payload, "accepts_response_payload": e.Kind != "events_api", "retry_attempt": e.Retry})
	a.s.wait(ackDeadline, func() bool { taken = a.acked[id]; return taken || c.closed })
	return taken
}

// Sockets counts the sockets that the app has ever had, and those of them that are open.
func (a *App) Sockets() (ever, open int) {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	for _, c := range a.sockets {
		if !c.closed {
			open++
		}
	}
	return len(a.sockets), open
}

// AwaitSockets waits until the app has had that many sockets.
func (a *App) AwaitSockets(ever int) {
	a.s.t.Helper()
	if !a.s.wait(fake.Patience, func() bool { return len(a.sockets) >= ever }) {
		a.s.t.Fatalf("socket %d was never opened", ever)
	}
}

func (a *App) eachSocket(fn func(*socket)) {
	a.s.change(func() {
		for _, c := range a.sockets {
			fn(c)
		}
	})
}

// Disconnect announces the end of every socket, for a reason such as "refresh_requested" or
// "link_disabled". They go on working until DropSockets.
func (a *App) Disconnect(reason string) {
	a.eachSocket(func(c *socket) { c.write(Object{"type": "disconnect", "reason": reason}) })
}

// DropSockets closes every socket without a word.
func (a *App) DropSockets() { a.eachSocket(func(c *socket) { _ = c.conn.Close() }) }

// FreezeSockets leaves the present sockets open but silent, as a broken network does.
func (a *App) FreezeSockets() { a.eachSocket(func(c *socket) { c.frozen.Store(true) }) }
