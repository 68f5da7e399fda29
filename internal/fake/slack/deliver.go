package slack

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"bulkhead/internal/fake"
)

const retryPause = 25 * time.Millisecond

// Event is one thing for Slack to deliver.
type Event struct {
	Kind    string // as Socket Mode calls it: events_api, slash_commands or interactive
	Payload Object
	Retry   int
}

// HookTo sends events to an address from now on, and not to a socket.
func (a *App) HookTo(address string) { a.s.change(func() { a.hookURL = address }) }

// Deliver queues events. They go one at a time, and each is repeated until it is acknowledged:
// sooner and more often than by Slack, which tries four times in five minutes.
func (a *App) Deliver(events ...Event) { a.s.change(func() { a.queue = append(a.queue, events...) }) }

// Redeliver queues the events again, as retries.
func (a *App) Redeliver(p Posted) {
	for _, e := range p.Events {
		e.Retry++
		a.Deliver(e)
	}
}

// Unacknowledged counts the queued events.
func (a *App) Unacknowledged() int {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	return len(a.queue)
}

// AwaitAcknowledged waits until no event is queued.
func (a *App) AwaitAcknowledged() {
	a.s.t.Helper()
	if !a.s.wait(fake.Patience, func() bool { return len(a.queue) == 0 }) {
		a.s.t.Fatalf("%d events were never acknowledged", a.Unacknowledged())
	}
}

func (a *App) deliverAll() {
	for a.s.ctx.Err() == nil {
		var e Event
		var address string
		var via *socket
		if !a.s.wait(fake.Patience, func() bool {
			if address, via = a.hookURL, a.openSocket(); len(a.queue) == 0 || address == "" && via == nil {
				return false
			}
			e = a.queue[0]
			return true
		}) {
			continue
		}
		var taken bool
		if address != "" {
			status, _ := a.Post(address, e, a.SigningSecret, time.Now())
			taken = status/100 == 2
		} else {
			taken = a.offer(via, e)
		}
		a.s.change(func() {
			if a.queue[0].Retry++; taken {
				a.queue = a.queue[1:]
			}
		})
		if !taken {
			time.Sleep(retryPause)
		}
	}
}

// Post makes one call of a webhook, signed with that secret and time. The status is 0 if no answer came.
func (a *App) Post(address string, e Event, secret string, at time.Time) (status int, answer string) {
	header, body := e.Signed(secret, at)
	request, err := http.NewRequestWithContext(a.s.ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header = header
	response, err := a.http.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

// Signed returns the event as an HTTP request's header and body.
func (e Event) Signed(secret string, at time.Time) (http.Header, []byte) {
	body, _ := json.Marshal(e.Payload) //nolint:errchkjson // made of JSON's own types
	header, form := http.Header{"Content-Type": {"application/json"}}, url.Values{}
	switch e.Kind {
	case "interactive":
		form.Set("payload", string(body))
	case "slash_commands":
		for name, value := range e.Payload {
			form.Set(name, fmt.Sprint(value))
		}
	}
	if len(form) > 0 {
		body = []byte(form.Encode())
		header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if e.Retry > 0 {
		header.Set("X-Slack-Retry-Num", strconv.Itoa(e.Retry))
		header.Set("X-Slack-Retry-Reason", "http_timeout")
	}
	mac := hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "v0:%d:%s", at.Unix(), body)
	header.Set("X-Slack-Request-Timestamp", strconv.FormatInt(at.Unix(), 10))
	header.Set("X-Slack-Signature", fmt.Sprintf("v0=%x", mac.Sum(nil)))
	return header, body
}
