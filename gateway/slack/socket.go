package slack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	"bulkhead/internal/spawn"
)

const (
	pingEvery     = 10 * time.Second
	silentPings   = 3 // a socket that says nothing for this many is dead
	overlap       = 15 * time.Second
	disabledPause = time.Minute
	writeTimeout  = 10 * time.Second
	maxFrame      = 4 << 20
	readAhead     = 32
)

// envelope is a frame of Socket Mode.
type envelope struct {
	ID           string `json:"envelope_id"`
	Type, Reason string
	Payload      json.RawMessage
	Connections  int `json:"num_connections"`
	arrived      time.Time
}

// socket is one connection. It goes on taking events while its successor is being opened.
type socket struct {
	*bot
	conn   *websocket.Conn
	inbox  channel.Inbox
	opened time.Time
	over   chan error  // its first value asks for a successor: nil for a refresh, else why it ended
	useful atomic.Bool // an event came
}

// keepSocket returns only when ctx ends or a token is refused.
func (b *bot) keepSocket(ctx context.Context, inbox channel.Inbox) error {
	sockets := spawn.NewGroup(ctx, nil)
	defer sockets.Stop(nil)
	retries := newRetries(inbox)
	for retire := func() {}; ; {
		s, trouble := b.connect(ctx, inbox)
		if trouble == nil {
			retire()
			inbox.Report(ctx, nil)
			if err := spawn.Go(sockets.Attach(ctx), "slack.socket", s.serve); err != nil {
				_ = s.conn.Close()
				return err
			}
			// What is on its way to the old socket still gets there.
			retire = func() {
				spawn.After(sockets.Attach(ctx), "slack.retire", overlap, func(context.Context) { _ = s.conn.Close() })
			}
			if trouble = s.watch(ctx); s.useful.Load() || time.Since(s.opened) > b.pingEvery {
				retries.Reset()
			}
		}
		if refresh := trouble == nil && retries.Fresh(); refresh {
			retries.Count()
		} else if err := retries.RideOut(ctx, trouble); err != nil {
			return err
		}
	}
}

func (b *bot) connect(ctx context.Context, inbox channel.Inbox) (*socket, error) {
	var ticket struct{ URL string }
	if err := b.callWith(ctx, b.appToken(), "apps.connections.open", nil, &ticket); err != nil {
		return nil, err
	}
	dialing, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := egress.DialSocket(dialing, ticket.URL)
	if err != nil {
		return nil, fmt.Errorf("cannot open Slack's socket: %w", err)
	}
	defer spawn.OnEnd(dialing, func() { _ = conn.Close() })()
	conn.SetReadLimit(maxFrame)
	s := &socket{bot: b, conn: conn, inbox: inbox, opened: time.Now(), over: make(chan error, 1)}
	hello, err := s.read()
	if err == nil && hello.Type != "hello" {
		if err = disconnection(hello); err == nil {
			err = errors.New("the socket to Slack began without a hello")
		}
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	if hello.Connections > 2 || hello.Connections == 2 && !b.hadSocket.Load() {
		b.link.Log.WarnContext(ctx, "the Slack app has other sockets; if another program holds them, it gets some of the events", "sockets", hello.Connections)
	}
	b.hadSocket.Store(true)
	return s, nil
}

// watch waits until the socket needs a successor.
func (s *socket) watch(ctx context.Context) error {
	for {
		select {
		case cause := <-s.over:
			return cause
		case trouble := <-s.alarms:
			if trouble != nil {
				s.inbox.Report(ctx, trouble)
			} else if _, err := s.Identify(ctx); err != nil && failureOf(err).verdict == channel.BadToken {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *socket) end(cause error) {
	select {
	case s.over <- cause:
	default:
	}
}

func (s *socket) stayAlive() error {
	return s.conn.SetReadDeadline(time.Now().Add(silentPings * s.pingEvery))
}

func (s *socket) read() (e envelope, err error) {
	_ = s.stayAlive() // the read fails too
	_, data, err := s.conn.ReadMessage()
	if err != nil {
		return e, fmt.Errorf("the socket to Slack was lost: %w", err)
	}
	decode(data, &e)
	e.arrived = time.Now()
	return e, nil
}

// disconnection returns nil for a mere refresh.
func disconnection(e envelope) error {
	if e.Reason == "link_disabled" {
		return &callError{wait: disabledPause, text: "Socket Mode is off for this Slack app; turn it on in the app's settings, or use signing_secret instead of app_token_secret"}
	}
	return nil
}

// serve takes envelopes in order. They are read ahead, so that each one's time counts from when it came.
func (s *socket) serve(ctx context.Context) {
	defer s.end(errors.New("the socket to Slack was closed"))
	defer func() { _ = s.conn.Close() }()
	envelopes := make(chan envelope, readAhead)
	if spawn.Go(ctx, "slack.reader", func(ctx context.Context) { s.readAll(ctx, envelopes) }) != nil {
		return
	}
	pings := time.NewTicker(s.pingEvery)
	defer pings.Stop()
	for {
		select {
		case e, open := <-envelopes:
			if !open {
				return
			}
			s.take(ctx, e)
		case <-pings.C:
			_ = s.conn.WriteControl(websocket.PingMessage, nil, time.Now().Add(writeTimeout)) // the reader finds a dead socket
		case <-ctx.Done():
			return
		}
	}
}

func (s *socket) readAll(ctx context.Context, envelopes chan<- envelope) {
	defer close(envelopes)
	current := true
	s.conn.SetPongHandler(func(string) error {
		if current {
			s.inbox.Report(ctx, nil)
		}
		return s.stayAlive()
	})
	pong := s.conn.PingHandler()
	s.conn.SetPingHandler(func(data string) error { return errors.Join(s.stayAlive(), pong(data)) })
	for {
		switch e, err := s.read(); {
		case err != nil:
			s.end(err)
			return
		case e.Type == "disconnect":
			current = false
			s.end(disconnection(e))
		case e.ID != "":
			s.useful.Store(true)
			select {
			case envelopes <- e:
			case <-ctx.Done():
				return
			}
		}
	}
}

// take acknowledges an envelope once it is stored. Slack sends again what is not acknowledged.
func (s *socket) take(ctx context.Context, e envelope) {
	var err error
	switch d := (delivery{s.bot, s.inbox, e.arrived}); e.Type {
	case "events_api":
		var c callback
		decode(e.Payload, &c)
		err = d.takeEvent(ctx, c)
	case "slash_commands":
		var c slashCommand
		decode(e.Payload, &c)
		err = d.takeCommand(ctx, c)
	case "interactive":
		err = d.takeInteraction(ctx, e.Payload)
	}
	if err != nil {
		if ctx.Err() == nil {
			s.inbox.Report(ctx, fmt.Errorf("an event could not be stored, and waits for Slack to send it again: %w", err))
		}
		return
	}
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if s.conn.WriteJSON(map[string]string{"envelope_id": e.ID}) != nil {
		_ = s.conn.Close()
	}
}
