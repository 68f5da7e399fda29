package api

import (
	"context"
	"sync"

	"github.com/gorilla/websocket"

	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
)

const replayPage = 200

type mode int

const (
	live mode = iota
	replaying
	behind // an event came during the replay's last read, so it must read again
	ended
)

// subscription passes one session's events to a socket, with no gap and no repeat.
// It is a gateway.Watcher.
type subscription struct {
	socket  *socket
	session sessions.Ref
	unwatch func()

	mu   sync.Mutex
	mode mode
	last int64 // the seq that the client has
}

// frame is what the server sends.
type frame struct {
	Type    string   `json:"type"`
	Session string   `json:"session,omitempty"`
	Seq     int64    `json:"seq,omitempty"`
	Text    string   `json:"text,omitempty"`
	Status  int      `json:"status,omitempty"`
	Missing []string `json:"missing,omitempty"`
	eventDetail
}

func (s *subscription) stop() {
	s.unwatch()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mode = ended
}

func (s *subscription) Delta(text string) { s.sendIfLive(frame{Type: "delta", Text: text}) }
func (s *subscription) Restart()          { s.sendIfLive(frame{Type: "restart"}) }

func (s *subscription) sendIfLive(f frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mode == live {
		f.Session = s.session.Name
		s.socket.out.send(f)
	}
}

func (s *subscription) Deleted() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = 0
}

func (s *subscription) Event(event sessions.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.mode == replaying:
		s.mode = behind
	case s.mode != live:
	case event.Seq <= s.last+1:
		s.pass(event)
	default: // a commit whose outcome was in doubt was never announced
		s.replay()
	}
}

// Missed stays live unless the database has more, so that no delta is dropped for a look that finds nothing.
func (s *subscription) Missed() {
	_ = spawn.Go(s.socket.out.ctx, "api.replay", func(ctx context.Context) { // fails only if the socket is closing
		last, err := sessions.LastSeq(s.socket.server.options.DB.Read(ctx), s.session.ID)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case s.mode == replaying:
			s.mode = behind
		case s.mode == live && err == nil && last > s.last:
			s.replay()
		}
	})
}

// replay needs s.mu.
func (s *subscription) replay() {
	s.mode = replaying
	_ = spawn.Go(s.socket.out.ctx, "api.replay", s.catchUp) // fails only if the socket is closing
}

// pass needs s.mu.
func (s *subscription) pass(event sessions.Event) {
	if event.Seq > s.last {
		s.last = event.Seq
		s.socket.out.send(frame{Type: string(event.Kind), Session: s.session.Name, Seq: event.Seq, Text: event.Text, eventDetail: detailOf(event)})
	}
}

// catchUp replays stored events at the client's pace, and goes live when a read misses nothing.
func (s *subscription) catchUp(ctx context.Context) {
	for s.socket.out.awaitRoom() {
		s.mu.Lock()
		after := s.last
		if s.mode == behind {
			s.mode = replaying
		}
		s.mu.Unlock()
		events, more, err := sessions.After(s.socket.server.options.DB.Read(ctx), s.session.ID, after, replayPage)
		if err != nil {
			s.socket.out.abort(websocket.CloseTryAgainLater, "the replay failed; reconnect and subscribe")
			return
		}
		for _, event := range events {
			s.socket.out.awaitRoom()
			s.mu.Lock()
			if s.mode != ended {
				s.pass(event)
			}
			s.mu.Unlock()
		}
		s.mu.Lock()
		if s.mode == replaying && !more {
			s.mode = live
		}
		done := s.mode == live || s.mode == ended
		s.mu.Unlock()
		if done {
			return
		}
	}
}
