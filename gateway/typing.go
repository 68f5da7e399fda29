package gateway

import (
	"context"
	"time"

	"bulkhead/internal/channel"
)

const (
	typingDelay      = 200 * time.Millisecond // spares the platform a call when the answer is instant
	typingAfterFrame = 4 * time.Second        // a text that grows is sign enough
)

// showTyping shows the chat that an answer is coming, except while the turn waits for an owner.
// It returns when to do so again.
func (p *presenter) showTyping(ctx context.Context) time.Time {
	lasts := time.Second
	typist, able := p.liveBot(p.to).(channel.Typist)
	if able && !p.scheduler.isAside(p.answering.queue, p.stream.session) && !p.isHeld(ctx, p.to.Chat) {
		lasts = max(lasts, typist.Type(ctx, p.to.Address))
	}
	return time.Now().Add(lasts)
}
