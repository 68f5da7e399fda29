package discord

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/media"
	"bulkhead/internal/spawn"
)

const (
	ticketPrefix = "interaction:"
	tokenLasts   = 15*time.Minute - 10*time.Second
	answerWithin = 3 * time.Second
	firstRecheck = 200 * time.Millisecond
)

// ticket is the right to replace the "is thinking" line of a slash command. It travels in Address.ReplyTo.
type ticket struct {
	application, token string
	received           time.Time
}

func (t ticket) String() string {
	return fmt.Sprintf("%s%s:%d:%s", ticketPrefix, t.application, t.received.UnixMilli(), t.token)
}

func parseTicket(replyTo string) (ticket, bool) {
	rest, found := strings.CutPrefix(replyTo, ticketPrefix)
	fields := strings.SplitN(rest, ":", 3)
	if !found || len(fields) != 3 || fields[2] == "" {
		return ticket{}, false
	}
	received, err := strconv.ParseInt(fields[1], 10, 64)
	return ticket{application: fields[0], token: fields[2], received: time.UnixMilli(received)}, err == nil
}

func (t ticket) expired() bool { return time.Since(t.received) > tokenLasts }

func (t ticket) request(method string, body any, file *media.File) request {
	return request{method: method, route: "/webhooks/*/*/messages/@original", ids: []string{t.application}, token: t.token, body: body, file: file}
}

// isDead reports whether a call with a ticket failed because its token or its message is gone.
func isDead(err error) bool {
	status := failureOf(err).status
	return status == http.StatusNotFound || status == http.StatusUnauthorized
}

// deferral is what this process knows of a ticket. Without it, Discord is asked.
type deferral struct {
	ticket
	answered     <-chan struct{} // closed once the deferred answer is on its way; nil if another process gave it
	message, key string          // of the part that has filled it
	dead         bool
}

type deferrals struct {
	mu      sync.Mutex
	byToken map[string]deferral
}

func (d *deferrals) get(t ticket) (deferral, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	found, known := d.byToken[t.token]
	return found, known
}

func (d *deferrals) update(t ticket, change func(*deferral)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byToken == nil {
		d.byToken = map[string]deferral{}
	}
	maps.DeleteFunc(d.byToken, func(_ string, old deferral) bool { return old.expired() })
	entry := d.byToken[t.token]
	entry.ticket = t
	change(&entry)
	d.byToken[t.token] = entry
}

// begin holds back the ticket's first part until done is called.
func (d *deferrals) begin(t ticket) (done func()) {
	answered := make(chan struct{})
	d.update(t, func(entry *deferral) { entry.answered = answered })
	return func() { close(answered) }
}

func (d *deferrals) expire(t ticket) { d.update(t, func(entry *deferral) { entry.dead = true }) }

// behind returns the live ticket that a message was posted with.
func (d *deferrals) behind(message string) (ticket, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, entry := range d.byToken {
		if entry.message == message && !entry.dead && !entry.expired() {
			return entry.ticket, true
		}
	}
	return ticket{}, false
}

// fillOriginal puts a part in the place of the "is thinking" line. It returns no id if the part must go to the
// channel instead: the token is dead, or an earlier message of the same turn, which must not be lost, stands there.
func (b *bot) fillOriginal(ctx context.Context, t ticket, part channel.Part, c content, file *media.File) (id string, err error) {
	entry, known := b.deferrals.get(t)
	if t.expired() || entry.dead || entry.message != "" && (part.Key == "" || part.Key != entry.key) {
		return "", nil
	}
	if entry.answered != nil {
		select {
		case <-entry.answered:
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	if !known {
		if taken, err := b.originalHoldsOther(ctx, t, c, part.Redrawn); taken || err != nil {
			return "", err
		}
	}
	for pause := firstRecheck; ; pause *= 2 {
		var sent posted
		err = b.call(ctx, t.request(http.MethodPatch, c, file), &sent)
		switch failure := failureOf(err); {
		case err == nil:
			b.deferrals.update(t, func(entry *deferral) { entry.message, entry.key = sent.ID, part.Key })
			return sent.ID, nil
		case failure.status == http.StatusNotFound && time.Since(t.received) < answerWithin:
			// A webhook's deferred answer may not have reached Discord yet.
			if !spawn.Sleep(ctx, pause) {
				return "", ctx.Err()
			}
		case isDead(err):
			b.deferrals.expire(t)
			return "", nil
		case failure.verdict == channel.Refused:
			return "", nil
		default:
			return "", err
		}
	}
}

// originalHoldsOther goes by the content, since an edit takes no nonce. A frame has neither buttons nor a file.
func (b *bot) originalHoldsOther(ctx context.Context, t ticket, c content, redrawn bool) (bool, error) {
	var original struct {
		Content                 string
		Attachments, Components []struct{}
	}
	if err := b.call(ctx, t.request(http.MethodGet, nil, nil), &original); err != nil {
		failure := failureOf(err)
		if failure.status >= http.StatusBadRequest && failure.status < http.StatusInternalServerError && failure.wait == 0 {
			return false, nil // the edit will tell
		}
		failure.verdict = channel.Retry
		return false, failure
	}
	same := original.Content == "" || original.Content == strings.TrimSpace(c.Text) || redrawn && len(original.Components) == 0
	return len(original.Attachments) > 0 || !same, nil
}
