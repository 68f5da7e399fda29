package discord

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/spawn"
)

const (
	helloTimeout = 10 * time.Second
	readyTimeout = 30 * time.Second
	writeTimeout = 10 * time.Second
	minHeartbeat = 20 * time.Millisecond
	maxFrame     = 32 << 20 // a large server comes in one frame
	// saveAfter spares each message a commit. A resume from an older sequence only repeats what is stored already.
	saveAfter    = time.Second
	keepsSession = 4000 // closing with 1000 or 1001 would end it

	intents = 1<<0 | 1<<9 | 1<<12 | 1<<15 // servers, their messages, direct messages, message content
)

const (
	opDispatch       = 0
	opHeartbeat      = 1
	opIdentify       = 2
	opResume         = 6
	opReconnect      = 7
	opInvalidSession = 9
	opHello          = 10
	opHeartbeatAck   = 11
)

type frame struct {
	Op    int             `json:"op"`
	Data  json.RawMessage `json:"d"`
	Seq   int64           `json:"s"`
	Event string          `json:"t"`
}

// socket is one connection to the gateway.
type socket struct {
	*receiver
	conn  *websocket.Conn
	owner string // of a session that it begins

	// The reader's own.
	ready      bool // READY or RESUMED has come
	progressed bool // any event has

	writing sync.Mutex
	heard   atomic.Bool   // an ack has come since the last beat
	busy    atomic.Bool   // an event is being stored, and an ack may wait unread behind it
	unsaved chan struct{} // signalled when the session has moved on
}

// run returns why the connection ended.
func (s *socket) run(ctx context.Context) error {
	defer s.close()
	defer spawn.OnEnd(ctx, s.close)()
	s.conn.SetReadLimit(maxFrame)
	interval, err := s.awaitHello(ctx)
	if err == nil {
		err = s.introduce(ctx)
	}
	if err != nil {
		return err
	}
	var readErr, beatErr error
	readEnded := make(chan struct{})
	err = spawn.Each(ctx, "discord.socket", 2, func(ctx context.Context, i int) {
		if i == 0 {
			defer close(readEnded)
			readErr = s.readAll(ctx)
		} else {
			defer s.close()
			beatErr = s.keepAlive(ctx, interval, readEnded)
		}
	})
	return cmp.Or(beatErr, readErr, err, errReconnect)
}

func (s *socket) close() {
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(keepsSession, ""), time.Now().Add(time.Second))
	_ = s.conn.Close()
}

func (s *socket) read(ctx context.Context) (frame, error) {
	_, data, err := s.conn.ReadMessage()
	if err != nil {
		return frame{}, fmt.Errorf("the socket to Discord broke: %w", err)
	}
	f := frame{Op: -1}
	s.decode(ctx, data, &f)
	return f, nil
}

// write leaves a failure for the reader to find, who may learn the code that the socket was closed with.
func (s *socket) write(op int, data any) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	_ = s.conn.WriteJSON(map[string]any{"op": op, "d": data})
}

func (s *socket) awaitHello(ctx context.Context) (time.Duration, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(s.helloWithin))
	f, err := s.read(ctx)
	if err != nil {
		return 0, fmt.Errorf("no hello from Discord's gateway: %w", err)
	}
	var hello struct {
		Interval float64 `json:"heartbeat_interval"`
	}
	if f.Op != opHello || json.Unmarshal(f.Data, &hello) != nil || hello.Interval <= 0 {
		return 0, errors.New("the first frame from Discord's gateway was no hello")
	}
	return max(milliseconds(hello.Interval), minHeartbeat), nil
}

// introduce resumes the session, or else begins one.
func (s *socket) introduce(ctx context.Context) error {
	token, err := s.ownToken(ctx)
	if err != nil {
		return err
	}
	if last := s.keeper.get().Session; last.ID != "" {
		s.write(opResume, map[string]any{"token": token, "session_id": last.ID, "seq": last.Seq})
		return nil
	}
	// Counted first, so that a crash cannot hide it.
	s.keeper.change(func(now *state) { now.Budget.spend(time.Now()) })
	if err := s.keeper.save(ctx); err != nil {
		return err
	}
	s.write(opIdentify, map[string]any{
		"token": token, "intents": intents,
		"properties": map[string]string{"os": runtime.GOOS, "browser": "bulkhead", "device": "bulkhead"},
	})
	return nil
}

func (s *socket) readAll(ctx context.Context) error {
	_ = s.conn.SetReadDeadline(time.Now().Add(readyTimeout))
	for {
		f, err := s.read(ctx)
		if err != nil {
			return err
		}
		switch f.Op {
		case opDispatch:
			s.busy.Store(true)
			err = s.dispatch(ctx, f)
			s.heard.Store(true)
			s.busy.Store(false)
			if err != nil {
				return err
			}
			var deadline time.Time
			if !s.ready {
				deadline = time.Now().Add(readyTimeout)
			}
			_ = s.conn.SetReadDeadline(deadline)
		case opHeartbeat:
			s.beat()
		case opHeartbeatAck:
			s.heard.Store(true)
			if s.ready {
				s.inbox.Report(ctx, nil)
			}
		case opReconnect:
			return errReconnect
		case opInvalidSession:
			if string(f.Data) != "true" {
				s.keeper.forgetSession()
			}
			return &callError{wait: time.Second, text: "Discord says that the session is invalid"}
		}
	}
}

func (s *socket) beat() {
	if seq := s.keeper.get().Session.Seq; seq > 0 {
		s.write(opHeartbeat, seq)
	} else {
		s.write(opHeartbeat, nil)
	}
}

// keepAlive sends the heartbeats and saves the session, until the reader ends or a beat goes unanswered.
func (s *socket) keepAlive(ctx context.Context, interval time.Duration, readEnded <-chan struct{}) error {
	next := time.NewTimer(rand.N(interval)) //nolint:gosec // Discord asks for this jitter
	defer next.Stop()
	var saveDue <-chan time.Time
	for s.heard.Store(true); ; {
		select {
		case <-readEnded:
			if saveDue != nil && ctx.Err() == nil {
				s.saveOrWarn(ctx)
			}
			return nil
		case <-s.unsaved:
			if saveDue == nil {
				saveDue = time.After(saveAfter)
			}
		case <-saveDue:
			saveDue = nil
			s.saveOrWarn(ctx)
		case <-next.C:
			if busy := s.busy.Load(); !s.heard.Swap(false) && !busy {
				return errors.New("a heartbeat to Discord's gateway got no answer")
			}
			s.beat()
			next.Reset(interval)
		}
	}
}

func (s *socket) saveOrWarn(ctx context.Context) {
	if err := s.keeper.save(ctx); err != nil && ctx.Err() == nil {
		s.link.Log.WarnContext(ctx, "a restart would resume Discord from an older point", "error", err)
	}
}
