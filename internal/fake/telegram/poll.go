package telegram

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"time"
)

const (
	maxBatch       = 100
	maxPollSeconds = 50
)

type queued struct {
	Update
	again bool // offered again, so no offset confirms it until it has been handed out
}

type poll struct{ ended *Fault }

func number(param string) int64 {
	n, _ := strconv.ParseInt(param, 10, 64) // the real server reads nonsense as 0 too
	return n
}

func (b *Bot) getUpdates(ctx context.Context, call Call) (updates []Object, refusal *Fault) {
	this, offset := &poll{}, number(call.Params["offset"])
	b.change(func() { this.ended = b.startPoll(this, call, offset) })
	defer b.change(func() {
		if b.poll == this {
			b.poll = nil
		}
	})
	timeout := time.NewTimer(time.Duration(min(number(call.Params["timeout"]), maxPollSeconds)) * time.Second)
	defer timeout.Stop()
	for {
		b.mu.Lock()
		changed := b.changes.Next()
		if refusal = this.ended; b.server.botOf(call.Token) == nil {
			refusal = unauthorized()
		}
		if refusal == nil {
			updates = b.handOut(offset, number(call.Params["limit"]))
		}
		b.mu.Unlock()
		if refusal != nil || len(updates) > 0 {
			return updates, refusal
		}
		select {
		case <-changed:
		case <-timeout.C:
			return updates, nil
		case <-ctx.Done():
			return updates, nil
		case <-b.server.closed:
			panic(http.ErrAbortHandler)
		}
	}
}

func (b *Bot) startPoll(this *poll, call Call, offset int64) *Fault {
	if b.webhook.URL != "" {
		return Refusal(http.StatusConflict,
			"Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first")
	}
	if b.poll != nil {
		b.poll.ended = Conflict()
		b.conflicts++
	}
	b.poll = this
	b.setAllowed(call)
	if offset < 0 {
		b.pending = b.pending[max(0, int64(len(b.pending))+offset):]
	}
	b.pending = slices.DeleteFunc(b.pending, func(q queued) bool { return q.ID < offset && !q.again })
	return nil
}

func (b *Bot) handOut(offset, limit int64) []Object {
	if limit < 1 || limit > maxBatch {
		limit = maxBatch
	}
	updates := []Object{}
	for i, q := range b.pending {
		if (q.ID >= offset || q.again) && int64(len(updates)) < limit {
			b.pending[i].again = false
			updates = append(updates, q.Body)
		}
	}
	return updates
}

// setAllowed keeps the last setting when the call names none.
func (b *Bot) setAllowed(call Call) {
	var kinds []string
	if json.Unmarshal([]byte(call.Params["allowed_updates"]), &kinds) == nil {
		b.allowed = kinds
	}
}

// Queue makes a message wait for the next poll.
func (b *Bot) Queue(m Message) Update {
	var u Update
	b.change(func() {
		u = b.compose(m)
		b.enqueue(u)
	})
	return u
}

// QueueUpdates makes composed updates wait for the next poll, which gets them together.
func (b *Bot) QueueUpdates(updates ...Update) {
	b.change(func() {
		for _, u := range updates {
			b.enqueue(u)
		}
	})
}

// QueueRaw queues any update, given without its id. As with Queue, a kind that the bot has opted out of is dropped.
func (b *Bot) QueueRaw(fields Object) Update {
	var u Update
	b.change(func() {
		u = b.newUpdate(fields)
		b.enqueue(u)
	})
	return u
}

func (b *Bot) enqueue(u Update) {
	if len(b.allowed) == 0 || slices.ContainsFunc(b.allowed, func(kind string) bool { return u.Body[kind] != nil }) {
		b.pending = append(b.pending, queued{Update: u})
	}
}

// OfferAgain hands updates to the next poll whatever its offset, as if their confirmation had been lost.
func (b *Bot) OfferAgain(updates ...Update) {
	b.change(func() {
		for _, u := range updates {
			b.pending = append(b.pending, queued{u, true})
		}
	})
}

// RestartUpdateIDs sets the next update's id, as Telegram does at random after a quiet week.
func (b *Bot) RestartUpdateIDs(next int64) { b.change(func() { b.nextUpdate = next }) }

// Pending returns how many updates have not been confirmed.
func (b *Bot) Pending() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.pending)
}

// Conflicts returns how many polls were ended by a second one.
func (b *Bot) Conflicts() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.conflicts
}
