package cli

import (
	"context"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/egress"
	"bulkhead/internal/llm"
	"bulkhead/internal/spawn"
)

const (
	silenceLimit = 75 * time.Second // the server pings every 30 s
	writeTimeout = 30 * time.Second
)

// frame is a WebSocket frame in either direction.
type frame struct {
	Type    string     `json:"type"`
	Session string     `json:"session"`
	ID      string     `json:"id,omitempty"`
	Text    string     `json:"text,omitempty"`
	After   int64      `json:"after,omitempty"`
	Seq     int64      `json:"seq,omitempty"`
	Calls   []llm.Call `json:"calls,omitempty"`
	Tool    string     `json:"tool,omitempty"`
	Failed  bool       `json:"failed,omitempty"`
	Status  int        `json:"status,omitempty"`
	Code    string     `json:"code,omitempty"`
	Missing []string   `json:"missing,omitempty"`

	Files    []attachment `json:"files,omitempty"`
	Approval string       `json:"approval,omitempty"`
	Decision string       `json:"decision,omitempty"`
	Reasons  []string     `json:"reasons,omitempty"`
}

func (f frame) problem() *problem {
	return &problem{Type: "about:blank", Status: f.Status, Code: f.Code, Detail: f.Text, Missing: f.Missing}
}

// socket is one connection, with a goroutine that reads it and answers pings.
type socket struct {
	conn   *websocket.Conn
	reader *spawn.Group
	frames chan frame
	err    error // why frames was closed
}

func (c *client) dial(ctx context.Context, profile string) (*socket, error) {
	address := webURL(c.url + profilePath(profile, "ws"))
	if address == nil {
		return nil, usagef("%s is not an http or https URL", c.url)
	}
	address.Scheme = "ws" + address.Scheme[len("http"):]
	dialer := egress.NewSocketDialer()
	dialer.TLSClientConfig = c.tls
	conn, response, err := dialer.DialContext(ctx, address.String(), c.header())
	if response == nil {
		return nil, c.unreachable(ctx, err)
	}
	defer response.Body.Close()
	if err != nil {
		return nil, c.refusal(response)
	}
	s := &socket{conn: conn, reader: spawn.NewGroup(ctx, nil), frames: make(chan frame)}
	if err := spawn.Go(s.reader.Attach(ctx), "cli.socket", s.read); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) read(ctx context.Context) {
	defer close(s.frames)
	alive := func() { _ = s.conn.SetReadDeadline(time.Now().Add(silenceLimit)) } // or else the read fails
	pong := s.conn.PingHandler()
	s.conn.SetPingHandler(func(data string) error {
		alive()
		return pong(data)
	})
	for {
		alive()
		var f frame
		if s.err = s.conn.ReadJSON(&f); s.err != nil {
			return
		}
		select {
		case s.frames <- f:
		case <-ctx.Done():
			return
		}
	}
}

// incoming never yields for a nil socket.
func (s *socket) incoming() <-chan frame {
	if s == nil {
		return nil
	}
	return s.frames
}

// write leaves a failure for the reader to find, which may learn the server's reason first.
func (s *socket) write(f frame) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	if s.conn.WriteMessage(websocket.TextMessage, []byte(encodeJSON(f, ""))) != nil {
		_ = s.conn.NetConn().SetReadDeadline(time.Now().Add(time.Second))
	}
}

func (s *socket) close() {
	_ = s.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(time.Second))
	_ = s.conn.Close()
	s.reader.Stop(nil)
}
