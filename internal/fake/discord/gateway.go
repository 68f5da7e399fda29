package discord

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/fake"
)

// NoCode stands for a close code where a connection is cut without one.
const NoCode = -1

// Gateway is how the gateway treats a bot. The zero value is a healthy one.
type Gateway struct {
	Heartbeat     time.Duration // asked for in the hello; 41.25 s if not set
	Down          bool          // connections get a 503
	NoHello       bool
	NoAcks        bool
	CloseIdentify int           // answer each identify with this close code
	CloseResume   int           // likewise each resume
	SpentFor      time.Duration // session_start_limit has none left, and resets after this
}

// SetGateway takes effect at once.
func (b *Bot) SetGateway(g Gateway) { b.update(func() { b.gateway = g }) }

// Attempt is an identify or a resume.
type Attempt struct {
	Resume  bool
	Seq     int
	Intents int
	At      time.Time
}

// Attempts returns the identifies and resumes so far, whether or not they succeeded.
func (b *Bot) Attempts() []Attempt {
	return locked(b.Server, func() []Attempt { return slices.Clone(b.attempts) })
}

// AwaitAttempts waits for at least n Attempts and returns all of them.
func (b *Bot) AwaitAttempts(n int) []Attempt {
	b.t.Helper()
	b.Await(strconv.Itoa(n)+" identifies or resumes", func() bool { return len(b.Attempts()) >= n })
	return b.Attempts()
}

// Identifies returns how many of the Attempts were identifies.
func (b *Bot) Identifies() int {
	return len(slices.DeleteFunc(b.Attempts(), func(a Attempt) bool { return a.Resume }))
}

// Beats returns how many heartbeats have come.
func (b *Bot) Beats() int { return locked(b.Server, func() int { return b.beats }) }

// AwaitConnected waits until the bot's session has a socket, or with false until it has none.
func (b *Bot) AwaitConnected(want bool) {
	b.t.Helper()
	b.Await("connected to be "+strconv.FormatBool(want), func() bool {
		return want == locked(b.Server, func() bool { return b.session != nil && b.session.socket != nil })
	})
}

// Disconnect closes the bot's socket with a code, or NoCode. The session lasts, unless the code ends it.
func (b *Bot) Disconnect(code int) {
	b.update(func() {
		if s := b.session; s != nil && s.socket != nil {
			s.socket.close(code)
		}
		if code == 4007 || code == 4009 {
			b.session = nil
		}
	})
}

// Signal sends a frame that is no event, such as op 7. With op 9 and false, it ends the session.
func (b *Bot) Signal(op int, data any) {
	b.update(func() {
		if s := b.session; s != nil && s.socket != nil {
			s.socket.send(Object{"op": op, "d": data})
		}
		if op == 9 && data == false {
			b.session = nil
		}
	})
}

type session struct {
	id     string
	events []json.RawMessage // the one at i has the sequence i+1
	socket *socket
}

type socket struct {
	conn      *websocket.Conn
	bot       *Bot
	forResume bool // it came to resume_gateway_url
	token     string
	closed    bool
}

func (c *socket) send(frame any) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(fake.Patience))
	_ = c.conn.WriteJSON(frame)
}

func (c *socket) close(code int) {
	if code == NoCode {
		_ = c.conn.Close()
	} else { // left open for the client to close, since a reset could overtake the frame
		_ = c.conn.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(code, ""), time.Now().Add(fake.Patience))
	}
	c.closed = true
	if s := c.bot.session; s != nil && s.socket == c {
		s.socket = nil
	}
}

func (b *Bot) withSession(fn func()) {
	b.t.Helper()
	b.Await("a session", func() bool {
		if !locked(b.Server, func() bool { return b.session != nil }) {
			return false
		}
		ran := false
		b.update(func() {
			if ran = b.session != nil; ran {
				fn()
			}
		})
		return ran
	})
}

func (b *Bot) dispatch(name string, body Object) {
	if s := b.session; s != nil {
		frame, _ := json.Marshal(Object{"op": 0, "t": name, "s": len(s.events) + 1, "d": body})
		if s.events = append(s.events, frame); s.socket != nil {
			s.socket.send(json.RawMessage(frame))
		}
	}
}

func (b *Bot) socketURL(kind string) string {
	return "ws" + strings.TrimPrefix(b.origin, "http") + "/socket/" + b.ID + "/" + kind
}

func (b *Bot) getGateway(Call) (any, *Fault) {
	limit := Object{"total": 1000, "remaining": 1000, "reset_after": 86_400_000, "max_concurrency": 1}
	if wait := b.gateway.SpentFor; wait > 0 {
		limit["remaining"], limit["reset_after"] = 0, wait.Milliseconds()
	}
	return Object{"url": b.socketURL("new"), "shards": 1, "session_start_limit": limit}, nil
}

func (s *Server) serveSocket(w http.ResponseWriter, r *http.Request) {
	s.open.Add(1)
	defer s.open.Done()
	b := locked(s, func() *Bot { return s.bots[r.PathValue("bot")] })
	if b == nil || locked(s, func() bool { return b.gateway.Down }) {
		http.Error(w, "no gateway", http.StatusServiceUnavailable)
		return
	}
	if r.FormValue("v") != "10" || r.FormValue("encoding") != "json" {
		s.t.Errorf("fake Discord: the socket was opened with the query %q", r.URL.RawQuery)
	}
	conn, err := (&websocket.Upgrader{}).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	c := &socket{conn: conn, bot: b, forResume: r.PathValue("kind") == "resume"}
	s.update(func() {
		s.sockets[c] = true
		if s.t.Context().Err() != nil {
			c.close(NoCode)
		} else if !b.gateway.NoHello {
			c.send(Object{"op": 10, "d": Object{"heartbeat_interval": cmp.Or(b.gateway.Heartbeat.Milliseconds(), 41250)}})
		}
	})
	for err == nil {
		var data []byte
		if _, data, err = conn.ReadMessage(); err == nil {
			s.update(func() { c.take(data) })
		}
	}
	s.update(func() {
		ends := websocket.IsCloseError(err, websocket.CloseNormalClosure, websocket.CloseGoingAway)
		if ends && b.session != nil && b.session.socket == c {
			b.session = nil
		}
		c.close(NoCode)
		delete(s.sockets, c)
	})
}

// greeting is the data of an identify or a resume.
type greeting struct {
	Token      string
	Session    string `json:"session_id"`
	Seq        int
	Intents    int
	Properties Object
}

func (c *socket) take(data []byte) {
	var frame struct {
		Op int
		D  json.RawMessage
	}
	var g greeting
	switch b := c.bot; {
	case c.closed:
	case len(data) > 4096 || json.Unmarshal(data, &frame) != nil:
		c.blame(4002, data)
	case frame.Op == 1:
		if b.beats++; !b.gateway.NoAcks {
			c.send(Object{"op": 11})
		}
	case frame.Op != 2 && frame.Op != 6 || json.Unmarshal(frame.D, &g) != nil:
		c.blame(4001, data)
	case c.token != "":
		c.blame(4005, data)
	default:
		c.token = g.Token
		b.attempts = append(b.attempts, Attempt{Resume: frame.Op == 6, Seq: g.Seq, Intents: g.Intents, At: time.Now()})
		if b.tokens[g.Token] != b {
			c.close(4004)
		} else if frame.Op == 6 {
			c.resume(g)
		} else {
			c.identify(g)
		}
	}
}

func (c *socket) blame(code int, frame []byte) {
	c.bot.t.Errorf("fake Discord: closing with %d after the frame %s", code, frame)
	c.close(code)
}

func (c *socket) identify(g greeting) {
	const needed = 1<<0 | 1<<9 | 1<<12 | 1<<15 // for the events that are sent here, with their content
	b := c.bot
	if c.forResume || b.gateway.SpentFor > 0 || g.Intents&needed != needed || g.Properties == nil {
		b.t.Errorf("fake Discord: an identify on the URL for resumes, past session_start_limit, or without intents (%d) or properties", g.Intents)
	}
	if code := b.gateway.CloseIdentify; code != 0 {
		c.close(code)
		return
	}
	b.session = &session{id: "session" + b.newID(), socket: c}
	b.dispatch("READY", Object{
		"v": 10, "session_id": b.session.id, "resume_gateway_url": b.socketURL("resume"), "user": b.user(),
		"application": Object{"id": b.Application}, "guilds": []Object{{"id": Guild, "unavailable": true}},
	})
	b.dispatch("GUILD_CREATE", Object{"id": Guild, "roles": []Object{{"id": b.Application, "name": b.Username, "tags": Object{"bot_id": b.ID}}}})
}

func (c *socket) resume(g greeting) {
	switch b, s := c.bot, c.bot.session; {
	case b.gateway.CloseResume != 0:
		c.close(b.gateway.CloseResume)
	case s == nil || s.id != g.Session:
		c.send(Object{"op": 9, "d": false})
	case g.Seq < 0 || g.Seq > len(s.events):
		c.blame(4007, []byte("resume from "+strconv.Itoa(g.Seq)))
	default:
		if s.socket != nil {
			s.socket.close(NoCode)
		}
		s.socket = c
		for _, frame := range s.events[g.Seq:] {
			c.send(frame)
		}
		b.dispatch("RESUMED", Object{})
	}
}
