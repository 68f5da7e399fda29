package api

import (
	"context"

	"github.com/gorilla/websocket"

	"bulkhead/gateway"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
)

const maxSubscriptions = 1000 // on one socket

// command is a frame from the client.
type command struct {
	Type     string `json:"type"`
	Session  string `json:"session"`
	After    int64  `json:"after"`
	Approval string `json:"approval"`
	Decision string `json:"decision"`
	newMessage
}

func (c *socket) take(ctx context.Context, kind int, data []byte) {
	var cmd command
	var err error
	if kind != websocket.TextMessage || decodeJSON(data, &cmd) != nil {
		err = fault.New(fault.Malformed, "invalid_frame", "a frame is a JSON object sent as text, in which type, id, session and text are strings, after is a number and files is a list of at most 10 {name, data}")
	} else {
		err = c.obey(ctx, cmd)
	}
	if err != nil {
		c.refuse(ctx, cmd, err)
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
