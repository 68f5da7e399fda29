package chaos_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

// load is how hard a world's clients press.
type load struct {
	profiles int
	pause    time.Duration // the mean between a client's messages
	haste    time.Duration // divides the time that the model, tools and sends take
	backlog  int           // how far a client may be ahead of the model
}

// conversation is one session's client. It sends its next message once the last is accepted.
type conversation struct {
	kind      string
	answerer  *tenant
	via       *tenant // whose bot carries it, if any
	chat      int64
	accepted  []string
	outcomes  []string // of those, once the transcript is audited
	socket    *websocket.Conn
	socketSeq int64
}

func (c *conversation) next() string {
	return fmt.Sprintf("%s %s %d", c.kind, c.answerer.name, len(c.accepted)+1)
}

func (w *world) startLoad() {
	w.t.Cleanup(w.clients.Wait)
	for i, p := range w.tenants {
		if p.webhook {
			w.converse(&conversation{kind: "webhook", answerer: p, via: p, chat: ownerChat}, w.sendWebhook)
		} else {
			w.converse(&conversation{kind: "polled", answerer: p, via: p, chat: ownerChat}, queueUpdate)
		}
		if i%2 == 0 {
			w.converse(&conversation{kind: "http", answerer: p}, w.sendHTTP)
		} else {
			w.converse(&conversation{kind: "socket", answerer: p}, w.sendBySocket)
		}
	}
	w.converse(&conversation{kind: "routed", answerer: w.tenants[1], via: w.tenants[0], chat: routedChat}, queueUpdate)
	w.converse(&conversation{kind: "group", answerer: w.tenants[3], via: w.tenants[3], chat: groupChat}, queueUpdate)
	w.repeat(min(w.pause, 500*time.Millisecond), w.addTask)
}

func (w *world) stopLoad() {
	close(w.stopping)
	w.clients.Wait()
}

// repeat calls act at least once, and until the load stops or act fails, with pauses of that mean length.
func (w *world) repeat(pause time.Duration, act func(*rand.Rand) bool) {
	random := w.random()
	w.clients.Go(func() {
		for act(random) {
			select {
			case <-time.After(time.Duration(random.Int64N(int64(2 * pause)))):
			case <-w.stopping:
				return
			case <-w.t.Context().Done():
				return
			}
		}
	})
}

func (w *world) converse(c *conversation, send func(*conversation, *rand.Rand) bool) {
	w.chats = append(w.chats, c)
	w.repeat(w.pause, func(random *rand.Rand) bool {
		if w.isAhead(c.kind+" "+c.answerer.name, len(c.accepted)) {
			return true
		}
		sent := send(c, random)
		if sent {
			c.accepted = append(c.accepted, c.next())
		}
		return sent
	})
}

// isAhead keeps a slow machine from being buried in work.
func (w *world) isAhead(conversation string, sent int) bool {
	return sent-w.reach(conversation, 0) >= w.backlog
}

// reach notes that the model has seen a message of a conversation, and returns the highest number so far.
func (w *world) reach(conversation string, number int) int {
	w.reaching.Lock()
	defer w.reaching.Unlock()
	w.reached[conversation] = max(w.reached[conversation], number)
	return w.reached[conversation]
}

// insist tries any node, sound or not, until an attempt goes through.
func (w *world) insist(what string, random *rand.Rand, attempt func(url string) bool) bool {
	for deadline := time.Now().Add(e2e.Patience + 2*w.lease); w.t.Context().Err() == nil; time.Sleep(50 * time.Millisecond / min(w.haste, 5)) {
		if url := w.nodes[random.IntN(len(w.nodes))].url.Load().(string); url != "" {
			if attempt(url) {
				return true
			}
			w.count("attempts that clients repeated", 1)
		}
		if time.Now().After(deadline) {
			w.t.Errorf("lost: %s never went through", what)
			break
		}
	}
	return false
}

func asAdmin() http.Header { return http.Header{"Authorization": {"Bearer " + e2e.AdminToken}} }

// post reports whether a node took the request. It gives up soon, so a frozen node finds requests that have been repeated elsewhere.
func (w *world) post(url string, header http.Header, body, answer any) bool {
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Second)
	defer cancel()
	data, _ := json.Marshal(body)
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	request.Header = header
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	if data, err = io.ReadAll(response.Body); err != nil || response.StatusCode == http.StatusServiceUnavailable {
		return false
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		w.t.Errorf("POST %s: neither taken nor put off, but %d %s", url, response.StatusCode, data)
		return true
	}
	w.happened(acceptance)
	return answer == nil || json.Unmarshal(data, answer) == nil
}

func queueUpdate(c *conversation, _ *rand.Rand) bool {
	c.via.bot.Queue(telegram.Message{Chat: c.chat, From: ownerChat, Text: c.next()})
	return true
}

// deliver also repeats some that were taken, as after a lost answer.
func (w *world) deliver(c *conversation, random *rand.Rand, path string, header http.Header, body any) bool {
	attempt := func(url string) bool { return w.post(url+path, header, body, nil) }
	return w.insist(c.next(), random, attempt) && (len(c.accepted)%4 != 0 || w.insist(c.next(), random, attempt))
}

func (w *world) sendWebhook(c *conversation, random *rand.Rand) bool {
	header := http.Header{"Content-Type": {"application/json"}, "X-Telegram-Bot-Api-Secret-Token": {c.via.canary("hook")}}
	return w.deliver(c, random, "/hooks/"+c.via.name+"/telegram", header, c.via.bot.Compose(telegram.Private(ownerChat, c.next())).Body)
}

func (w *world) sendHTTP(c *conversation, random *rand.Rand) bool {
	return w.deliver(c, random, e2e.ProfilePath(c.answerer.name, "sessions", c.kind, "messages"), asAdmin(), map[string]string{"id": idOf(c.next()), "text": c.next()})
}

func idOf(text string) string { return strings.ReplaceAll(text, " ", "-") }

// sendBySocket waits for the reply, and connects again only when the socket closes or refuses.
func (w *world) sendBySocket(c *conversation, random *rand.Rand) bool {
	return w.insist(c.next(), random, func(url string) bool {
		if c.socket == nil {
			dialer := websocket.Dialer{HandshakeTimeout: 2 * time.Second}
			socket, response, err := dialer.Dial("ws"+strings.TrimPrefix(url, "http")+e2e.ProfilePath(c.answerer.name, "ws"), asAdmin())
			if response != nil {
				_ = response.Body.Close()
			}
			if err != nil {
				return false
			}
			context.AfterFunc(w.t.Context(), func() { _ = socket.Close() })
			c.socket = socket
			_ = socket.WriteJSON(e2e.Frame{Type: "subscribe", Session: c.kind, After: c.socketSeq})
		}
		_ = c.socket.WriteJSON(e2e.Frame{Type: "send", ID: idOf(c.next()), Session: c.kind, Text: c.next()}) // the read fails too
		if w.awaitReply(c) {
			return true
		}
		_ = c.socket.Close()
		c.socket = nil
		return false
	})
}

func (w *world) awaitReply(c *conversation) bool {
	_ = c.socket.SetReadDeadline(time.Now().Add(e2e.Patience + w.lease))
	for {
		var frame e2e.Frame
		err := c.socket.ReadJSON(&frame)
		if os.IsTimeout(err) {
			w.t.Errorf("lost: an open socket never got the reply to %s", c.next())
		}
		if err != nil || frame.Type == "error" && frame.Seq == 0 {
			return false
		}
		w.crossed("a socket", c.answerer.name, frame.Text)
		if frame.Seq != 0 && frame.Seq <= c.socketSeq {
			w.t.Errorf("repeated: a socket got %+v after event %d", frame, c.socketSeq)
		}
		c.socketSeq = max(c.socketSeq, frame.Seq)
		if frame.Type == "reply" || frame.Type == "error" {
			if frame.Text != replyTo(c.next(), c.answerer) && frame.Code != codeDied {
				w.t.Errorf("out of order: a socket got %+v for %s", frame, c.next())
			}
			return true
		}
	}
}

// addTask makes every third task wait for the one before, which is mostly another node's.
func (w *world) addTask(random *rand.Rand) bool {
	if w.isAhead("task", len(w.tasks)) {
		return true
	}
	assignee := w.tenants[random.IntN(len(w.tenants))].name
	body := map[string]any{"title": "work", "body": fmt.Sprint("task ", assignee, " ", len(w.tasks)), "assignee": assignee, "idempotency_key": fmt.Sprint(len(w.tasks))}
	if len(w.tasks)%3 == 2 {
		body["parents"] = w.tasks[len(w.tasks)-1:]
	}
	var made task
	return w.insist("a task", random, func(url string) bool {
		taken := w.post(url+board+"/tasks", asAdmin(), body, &made)
		if taken {
			w.tasks = append(w.tasks, made.ID)
		}
		return taken
	})
}

// probe returns once each of the profiles has answered a new message, sent through one node.
func (w *world) probe(at *node, names []string) {
	var all sync.WaitGroup
	id := fmt.Sprint(time.Now().UnixNano())
	for _, name := range names {
		random := w.random()
		all.Go(func() {
			w.insist("a probe of "+name, random, func(string) bool {
				return w.post(at.URL+e2e.ProfilePath(name, "sessions", "probe", "messages?wait=true"), asAdmin(), map[string]string{"id": id, "text": "probe " + name + " 0"}, nil)
			})
		})
	}
	all.Wait()
}
