package telegram

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/spawn"
)

const (
	chatGap     = time.Second
	botGap      = time.Second / 30
	groupWindow = time.Minute
	groupQuota  = 20
	minSweep    = 16
)

// pacer keeps a bot within Telegram's rates. Only a caller that is waiting has a timer.
type pacer struct {
	spaced bool // false obeys 429s and nothing else

	mu       sync.Mutex
	chats    map[string]chatPace
	sweepAt  int       // how many chats there may be before the spent ones are dropped
	nextSlot time.Time // the bot's first free moment, across chats
}

type chatPace struct {
	heldUntil time.Time   // by a 429
	next      time.Time   // by our own spacing
	recent    []time.Time // a group's latest sends, oldest first
}

func (c chatPace) delay(now time.Time) time.Duration {
	return max(c.heldUntil.Sub(now), c.next.Sub(now), 0)
}

// spent reports whether forgetting the chat would change nothing.
func (c chatPace) spent(now time.Time) bool {
	return c.delay(now) == 0 && (len(c.recent) == 0 || now.Sub(c.recent[len(c.recent)-1]) >= groupWindow)
}

// wait returns when the chat may take a message, and counts that message.
func (p *pacer) wait(ctx context.Context, chat string) error {
	for hasSlot := false; ; {
		var delay time.Duration
		if delay, hasSlot = p.advance(chat, hasSlot); delay == 0 {
			return ctx.Err()
		}
		if !spawn.Sleep(ctx, delay) {
			return ctx.Err()
		}
	}
}

// advance takes a sender one step: past the chat's limits, then to a slot of the bot's. No delay means go.
func (p *pacer) advance(chat string, hasSlot bool) (delay time.Duration, forSlot bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, c := time.Now(), p.chats[chat]
	if delay = c.delay(now); delay > 0 || !p.spaced {
		return delay, false
	}
	if !hasSlot {
		delay = max(p.nextSlot.Sub(now), 0)
		p.nextSlot = now.Add(delay + botGap)
		if delay > 0 {
			return delay, true
		}
	}
	p.count(chat, c, now)
	return 0, false
}

// try is wait if that would not have to.
func (p *pacer) try(chat string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, c := time.Now(), p.chats[chat]
	if c.delay(now) > 0 || p.nextSlot.After(now) {
		return false
	}
	if p.spaced {
		p.nextSlot = now.Add(botGap)
		p.count(chat, c, now)
	}
	return true
}

func (p *pacer) count(chat string, c chatPace, now time.Time) {
	c.next = now.Add(chatGap)
	if isGroup(chat) {
		if c.recent = append(c.recent, now); len(c.recent) == groupQuota {
			c.next = now.Add(max(chatGap, groupWindow-now.Sub(c.recent[0])))
			c.recent = c.recent[1:]
		}
	}
	p.put(chat, c, now)
}

func isGroup(chat string) bool { return strings.HasPrefix(chat, "-") || strings.HasPrefix(chat, "@") }

// hold stops all calls to the chats for d.
func (p *pacer) hold(d time.Duration, chats ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for _, chat := range chats {
		if c := p.chats[chat]; d > max(c.heldUntil.Sub(now), 0) {
			c.heldUntil = now.Add(d)
			p.put(chat, c, now)
		}
	}
}

// held returns what is left of the chat's hold.
func (p *pacer) held(chat string) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(time.Until(p.chats[chat].heldUntil), 0)
}

func (p *pacer) put(chat string, c chatPace, now time.Time) {
	if p.chats == nil {
		p.chats = map[string]chatPace{}
	}
	if len(p.chats) >= p.sweepAt {
		maps.DeleteFunc(p.chats, func(_ string, c chatPace) bool { return c.spent(now) })
		p.sweepAt = max(minSweep, 2*len(p.chats))
	}
	p.chats[chat] = c
}
