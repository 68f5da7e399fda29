package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

const (
	pingInterval = 30 * time.Second
	silenceLimit = 75 * time.Second // without a frame or a pong
)

func (s *Server) addSocket() {
	s.handleRaw(route{method: http.MethodGet, path: profilePath + "/ws", summary: "Open a WebSocket for any number of sessions",
		status: http.StatusSwitchingProtocols, rule: allow("socket.open", tokens.Owner, tokens.Chat).inProfile()}, s.openSocket)
}

// socket is one client's connection, bound to one profile and one token.
type socket struct {
	server        *Server
	out           *outQueue
	subscriptions map[string]*subscription // by name; only the reader and the frame that it waits for use it
}

func (s *Server) openSocket(w http.ResponseWriter, r *http.Request) error {
	if !s.originAllowed(r) {
		return fault.New(fault.Forbidden, "origin_not_allowed", "pages from this origin may not connect; start the server with --allow-origin to let them")
	}
	caller := *callOf(r.Context())
	// The socket outlives its request, and should not keep the request's memory.
	ctx, err := s.enter(s.root, &caller)
	if err != nil {
		return err
	}
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	var refusal error
	upgrader := websocket.Upgrader{
		ReadBufferSize: 1 << 10, WriteBufferSize: 4 << 10, WriteBufferPool: &s.socketBuffers,
		Subprotocols: []string{socketProtocol},
		CheckOrigin:  func(*http.Request) bool { return true }, // done above, where it gets a problem for an answer
		Error: func(_ http.ResponseWriter, _ *http.Request, _ int, reason error) {
			refusal = fault.New(fault.Malformed, "not_a_websocket", "%v", reason)
		},
	}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return refusal
	}
	err = spawn.Go(scope.Lasting(ctx), "api.socket", func(ctx context.Context) {
		c := &socket{server: s, out: newOutQueue(ctx, conn, caller.entry.Profile, s.options.Metrics.SlowSockets.Inc), subscriptions: map[string]*subscription{}}
		c.serve(ctx, &caller)
	})
	if err != nil {
		_ = conn.Close()
	}
	return nil
}

// originAllowed passes programs, which send no Origin. They still need a token, as everyone does.
func (s *Server) originAllowed(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	parsed, err := url.Parse(origin)
	return origin == "" || err == nil && isOwnOrigin(parsed, r) ||
		slices.ContainsFunc(s.options.Origins, func(allowed string) bool { return strings.EqualFold(allowed, origin) })
}

// isOwnOrigin takes an https page for a plain request, which a proxy that is not trusted may have decrypted, but not the reverse.
func isOwnOrigin(origin *url.URL, r *http.Request) bool {
	host := r.Host
	if origin.Scheme == "https" {
		host = strings.TrimSuffix(host, ":443")
	} else if r.URL.Scheme == "https" {
		return false
	} else {
		host = strings.TrimSuffix(host, ":80")
	}
	return strings.EqualFold(origin.Host, host) || strings.EqualFold(origin.Host, r.Host)
}

func (c *socket) serve(ctx context.Context, caller *call) {
	options, conn := c.server.options, c.out.conn
	options.Metrics.Sockets.Inc()
	defer options.Metrics.Sockets.Dec()
	defer c.out.release()
	defer func() {
		for _, sub := range c.subscriptions {
			sub.stop()
		}
	}()
	revoked := func() { c.out.abort(websocket.ClosePolicyViolation, "the token was revoked") }
	var stopWatching func()
	var err error
	if !onOtherStack(ctx, func() { stopWatching, err = options.Tokens.Watch(ctx, caller.token, caller.credential, revoked) }) || err != nil {
		c.out.closeNow(websocket.CloseTryAgainLater, "the token could not be checked")
		return
	}
	defer stopWatching()
	defer spawn.OnEnd(ctx, func() {
		if errors.Is(context.Cause(ctx), profiles.ErrDeleted) {
			c.out.closeNow(websocket.ClosePolicyViolation, "the profile was deleted")
		} else {
			c.out.flushAndClose(websocket.CloseGoingAway, "the server is shutting down; reconnect and subscribe")
		}
	})()

	inFrame := false
	alive := func(string) error {
		if inFrame { // pongs must not keep an unfinished frame for ever
			return nil
		}
		return conn.SetReadDeadline(time.Now().Add(silenceLimit))
	}
	conn.SetPongHandler(alive)
	conn.SetReadLimit(maxMessageBytes) // past it, the library closes with 1009
	c.out.pingEvery(pingInterval)
	for alive("") == nil {
		kind, arriving, err := conn.NextReader()
		if err == nil {
			_ = alive("") // the next read reports a broken connection
			inFrame = true
			if !onOtherStack(ctx, func() { err = c.receive(ctx, caller.entry.ProfileID, kind, arriving) }) {
				return
			}
			inFrame = false
		}
		if errors.Is(err, websocket.ErrReadLimit) && conn.SetReadDeadline(time.Now().Add(closeTimeout)) == nil {
			// Hanging up on unread data resets the connection, and the client may never see the close code.
			_, _ = io.Copy(io.Discard, conn.NetConn())
		}
		if err != nil || c.out.isClosed() {
			return
		}
	}
}

// receive reads a frame and obeys it. A large one waits its turn, as a large body does.
func (c *socket) receive(ctx context.Context, profileID string, kind int, arriving io.Reader) error {
	body, done, err := c.server.large.take(ctx, profileID, arriving)
	switch {
	case isOurs(err):
		if _, err := io.Copy(io.Discard, arriving); err != nil { // the rest would count against the next frame's limit
			return err
		}
		c.refuse(ctx, command{}, err)
		return nil
	case err != nil && errors.Is(err, ctx.Err()):
		return nil // the socket is about to be closed, with a reason
	case err != nil:
		return err
	}
	defer done()
	data, err := io.ReadAll(body)
	if err == nil && !c.out.isClosed() {
		c.take(ctx, kind, data)
	}
	return err
}

// onOtherStack runs fn to its end, and reports false if it panicked. A query would grow the
// stack of a socket's reader, which then keeps most of it for as long as it waits.
func onOtherStack(ctx context.Context, fn func()) (returned bool) {
	ended := make(chan struct{})
	if spawn.Go(ctx, "api.socket_frame", func(context.Context) {
		defer close(ended)
		fn()
		returned = true
	}) != nil {
		fn() // the socket is about to be closed, with a reason
		return true
	}
	<-ended
	return returned
}
