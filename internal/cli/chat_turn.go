package cli

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/gateway"
	"bulkhead/internal/ids"
)

const (
	codeStopped       = "stopped"
	reconnectPatience = time.Minute
	reconnectPause    = 250 * time.Millisecond
)

// turnOutcome is how a turn ended: with a reply or a failure.
type turnOutcome struct {
	Session string   `json:"session"`
	ID      string   `json:"id"`
	Seq     int64    `json:"seq,omitempty"`
	Reply   string   `json:"reply"`
	Failure *problem `json:"error,omitempty"`
}

// turn is one message on its way to an outcome, over as many connections as that takes.
type turn struct {
	*conversation
	request  frame // a send or a reset
	answer   answerStream
	lastSeq  int64
	sent     bool // so the server may have it, and may have answered unheard
	running  bool // the session has come to this message
	live     bool // deltas, which name no message, are this one's and have no gap
	stopping bool
	lostAt   time.Time // zero while the server is taking part
}

// takeTurn returns an error only if the chat cannot go on.
func (c *conversation) takeTurn(ctx context.Context, request frame) (turnOutcome, error) {
	if len(request.Text) > gateway.MaxTextBytes {
		return turnOutcome{}, fmt.Errorf("the text is over the limit of %d MiB; send it in parts", gateway.MaxTextBytes>>20)
	}
	request.Session, request.ID = c.session, ids.New()
	t := &turn{conversation: c, request: request, answer: answerStream{printer: c.printer}}
	defer t.answer.end()
	if c.socket != nil {
		t.send()
	}
	for {
		var retry <-chan time.Time
		if c.socket == nil {
			retry = time.After(reconnectPause)
		}
		var err error
		select {
		case f, open := <-c.socket.incoming():
			if !open {
				err = t.lose(c.socket.err)
			} else if f.Type == "error" && f.Status == http.StatusServiceUnavailable {
				err = t.lose(f.problem())
			} else if outcome := t.follow(f); outcome != nil {
				return *outcome, nil
			}
		case <-retry:
			err = t.reconnect(ctx)
		case got := <-c.reading:
			if strings.TrimSpace(got.text) == "/stop" {
				c.reading = startReading(ctx, c.input.nextLine)
				t.stop()
			} else {
				c.reading, c.ahead = nil, &got
			}
		case <-c.interrupts:
			if t.stopping || c.socket == nil {
				err = errInterrupted
			}
			t.stop()
		case <-ctx.Done():
			err = errInterrupted
		}
		if err != nil {
			return turnOutcome{}, err
		}
	}
}

// send is safe to repeat: the same id runs nothing new.
func (t *turn) send() {
	if t.sent {
		t.socket.write(frame{Type: "subscribe", Session: t.session, After: t.lastSeq})
	}
	t.socket.write(t.request)
	t.sent = true
	if t.stopping {
		t.stop()
	}
}

func (t *turn) stop() {
	if t.stopping = true; t.socket != nil {
		t.socket.write(frame{Type: "stop", Session: t.session})
	}
}

// follow shows a frame, and returns the outcome if the frame ends the turn.
func (t *turn) follow(f frame) *turnOutcome {
	if f.Session != t.session {
		return nil
	}
	t.lastSeq = max(t.lastSeq, f.Seq)
	switch f.Type {
	case "ack":
		t.lostAt = time.Time{}
	case "message":
		t.running, t.live = f.ID == t.request.ID, f.ID == t.request.ID && t.lostAt.IsZero()
	case "delta":
		if t.live {
			t.answer.add(f.Text)
		}
	case "restart":
		t.live = t.running
		t.answer.restart()
	case "step":
		if t.running {
			t.answer.settle(f.Text)
			for _, call := range f.Calls {
				t.note("%s", describeCall(call))
			}
		}
	case "tool":
		if t.live = t.running && t.lostAt.IsZero(); t.running && f.Failed {
			t.note("[%s]", brief(f.Tool+" failed: "+f.Text, 100))
		}
	case "reply", "reset":
		if f.ID == t.request.ID {
			if f.Type == "reset" {
				t.note("%s", f.Text)
			} else {
				t.answer.settle(f.Text)
			}
			return &turnOutcome{Session: t.session, ID: t.request.ID, Seq: f.Seq, Reply: f.Text}
		}
	case "error":
		if f.ID == t.request.ID {
			return &turnOutcome{Session: t.session, ID: t.request.ID, Seq: f.Seq, Failure: f.problem()}
		}
		if f.Seq == 0 && f.ID == "" { // a stop or a subscription was refused
			t.warn("%s", f.Text)
		}
	}
	return nil
}

// lose drops the connection, and returns an error if there is no use in another.
func (t *turn) lose(cause error) error {
	t.hangUp()
	t.live = false
	switch {
	case websocket.IsCloseError(cause, websocket.ClosePolicyViolation, websocket.CloseMessageTooBig):
		return fmt.Errorf("the server ended the chat: %w", cause)
	case t.lostAt.IsZero():
		t.lostAt = time.Now()
		t.answer.interject("The connection was lost; waiting for the server to come back.")
	case time.Since(t.lostAt) > reconnectPatience:
		return fmt.Errorf("gave up after %v; a message that the server has stored is answered when it is back, in the session %s: %w", reconnectPatience, t.session, cause)
	}
	return nil
}

func (t *turn) reconnect(ctx context.Context) (err error) {
	if t.api.folder != "" && !t.api.offline {
		t.api.findServer() // each run has its own token, and may have another port
	}
	if t.socket, err = t.api.dial(ctx, t.profile); err == nil {
		t.send()
		return nil
	}
	status := statusOf(err)
	staleToken := status == http.StatusUnauthorized && t.api.folder != ""
	if status != 0 && status < http.StatusInternalServerError && !staleToken {
		return err
	}
	return t.lose(err)
}
