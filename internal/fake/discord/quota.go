package discord

import (
	"net/http"
	"strconv"
	"time"
)

// quota is a bot's rate limit on new messages, counted for each channel.
type quota struct {
	limit    int
	period   time.Duration
	windows  map[string]*window
	exceeded int
}

type window struct {
	used  int
	reset time.Time
}

// Limit lets the bot post n messages to a channel in each period, and says so in the headers. At first there is no limit.
func (b *Bot) Limit(n int, period time.Duration) {
	b.update(func() { b.quota = quota{limit: n, period: period, windows: map[string]*window{}} })
}

// Exceeded returns how many calls went past the Limit.
func (b *Bot) Exceeded() int { return locked(b.Server, func() int { return b.quota.exceeded }) }

func (q *quota) count(c Call, header http.Header) *Fault {
	if q.limit == 0 || c.Route != CreateMessage {
		return nil
	}
	w := q.windows[c.Channel]
	if w == nil || time.Now().After(w.reset) {
		w = &window{reset: time.Now().Add(q.period)}
		q.windows[c.Channel] = w
	}
	w.used++
	left := time.Until(w.reset) + time.Millisecond
	header.Set("X-RateLimit-Bucket", "messages")
	header.Set("X-RateLimit-Limit", strconv.Itoa(q.limit))
	header.Set("X-RateLimit-Remaining", strconv.Itoa(max(q.limit-w.used, 0)))
	header.Set("X-RateLimit-Reset-After", strconv.FormatFloat(left.Seconds(), 'f', 3, 64))
	if w.used > q.limit {
		q.exceeded++
		return TooManyRequests(left, false)
	}
	return nil
}
