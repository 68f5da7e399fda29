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

	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

const (
	maxSubscriptions = 1000 // on one socket
	pingInterval     = 30 * time.Second
	silenceLimit     = 75 * time.Second // without a frame or a pong
)

func (s *Server) addSocket() {
	s.handleRaw(route{method: http.MethodGet, path: profilePath + "/ws", summary: "Open a WebSocket for any number of sessions",
		status: http.StatusSwitchingProtocols, rule: allow("socket.open", tokens.Owner, tokens.Chat).inProfile()}, s.openSocket)
}

// socket is one client's connection, bound to one profile and one token.
type socket struct {
	server        *Server
	out           *outQueue
	subscriptions map[string]*subscription // by name; only the reading goroutine uses it
}

// command is a frame from the client.
type command struct {
	Type     string `json:"type"`
	Session  string `json:"session"`
	After    int64  `json:"after"`
	Approval string `json:"approval"`
	Decision string `json:"decision"`
	newMessage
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
	stopWatching, err := options.Tokens.Watch(ctx, caller.token, caller.credential, revoked)
	if err != nil {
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

	alive := func(string) error { return conn.SetReadDeadline(time.Now().Add(silenceLimit)) }
	conn.SetPongHandler(alive)
	conn.SetReadLimit(maxMessageBytes) // past it, the library closes with 1009
	c.out.pingEvery(pingInterval)
	for alive("") == nil {
		kind, data, err := conn.ReadMessage()
		if errors.Is(err, websocket.ErrReadLimit) && conn.SetReadDeadline(time.Now().Add(closeTimeout)) == nil {
			// Hanging up on unread data resets the connection, and the client may never see the close code.
			_, _ = io.Copy(io.Discard, conn.NetConn())
		}
		if err != nil || c.out.isClosed() {
			return
		}
		var cmd command
		if kind != websocket.TextMessage || decodeJSON(data, &cmd) != nil {
			err = fault.New(fault.Malformed, "invalid_frame", "a frame is a JSON object sent as text, in which type, id, session and text are strings, after is a number and files is a list of at most 10 {name, data}")
		} else {
			err = c.obey(ctx, cmd)
		}
		if err != nil {
			c.refuse(ctx, cmd, err)
		}
	}
}

func (c *socket) obey(ctx context.Context, cmd command) error {
	switch cmd.Type {
	case "ping":
		c.out.send(frame{Type: "pong", eventDetail: eventDetail{ID: cmd.ID}})
		return nil
	case "send", "reset":
		return c.send(ctx, cmd)
	case "approve":
		return c.approve(ctx, cmd)
	case "subscribe", "unsubscribe", "stop":
	default:
		return fault.New(fault.Malformed, "unknown_frame", "a frame's type is send, reset, subscribe, unsubscribe, stop, approve or ping")
	}
	session, err := sessionNamed(ctx, cmd.Session)
	if err != nil {
		return err
	}
	switch cmd.Type {
	case "stop":
		_, err = c.server.options.Gateway.Stop(ctx, session.ID)
	case "unsubscribe":
		c.unsubscribe(session)
	default:
		err = c.replay(ctx, session, cmd.After)
	}
	return err
}

func (c *socket) replay(ctx context.Context, session sessions.Ref, after int64) error {
	// A client can be ahead of a session that was deleted and begun again, and must still get what comes next.
	last, err := sessions.LastSeq(c.server.options.DB.Read(ctx), session.ID)
	if err != nil {
		return err
	}
	c.unsubscribe(session)
	sub, err := c.subscribe(ctx, session, replaying, min(max(0, after), last))
	if err != nil {
		return err
	}
	sub.catchUp(ctx)
	c.out.send(frame{Type: "subscribed", Session: session.Name})
	return nil
}

func (c *socket) send(ctx context.Context, cmd command) error {
	submission, err := cmd.submission(ctx, cmd.Session)
	if err != nil {
		return err
	}
	submission.Reset = cmd.Type == "reset"
	session := submission.Session
	subscribed := c.subscriptions[session.Name] != nil
	if !subscribed {
		last, err := sessions.LastSeq(c.server.options.DB.Read(ctx), session.ID)
		if err != nil {
			return err
		}
		if _, err := c.subscribe(ctx, session, live, last); err != nil {
			return err
		}
	}
	submission.Stored = func() {
		c.out.send(frame{Type: "ack", Session: session.Name, eventDetail: eventDetail{ID: submission.ID}})
	}
	if _, err = c.server.options.Gateway.Submit(ctx, submission); err != nil && !subscribed {
		c.unsubscribe(session)
	}
	return err
}

func (c *socket) subscribe(ctx context.Context, session sessions.Ref, mode mode, after int64) (sub *subscription, err error) {
	if len(c.subscriptions) >= maxSubscriptions {
		return nil, fault.New(fault.TooMany, "too_many_subscriptions", "a socket follows at most %d sessions; unsubscribe from some", maxSubscriptions)
	}
	sub = &subscription{socket: c, session: session, mode: mode, last: after}
	if sub.unwatch, err = c.server.options.Gateway.Watch(ctx, session.ID, sub); err != nil {
		return nil, err
	}
	c.subscriptions[session.Name] = sub
	return sub, nil
}

func (c *socket) unsubscribe(session sessions.Ref) {
	if sub := c.subscriptions[session.Name]; sub != nil {
		sub.stop()
		delete(c.subscriptions, session.Name)
	}
}

// refuse answers a frame that could not be obeyed. Unlike a failed turn's error, it has no seq.
func (c *socket) refuse(ctx context.Context, cmd command, err error) {
	p := c.server.problemFor(ctx, err)
	c.server.options.Metrics.Refusals.WithLabelValues(p.Code).Inc()
	if len(cmd.Session)+len(cmd.ID) > gateway.MaxTextBytes { // the queue counts no frame for more
		cmd.Session, cmd.ID = "", ""
	}
	c.out.send(frame{Type: "error", Session: cmd.Session, Text: p.Detail, Status: p.Status, Missing: p.Missing, eventDetail: eventDetail{ID: cmd.ID, Code: p.Code}})
}
