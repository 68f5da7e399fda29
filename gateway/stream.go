package gateway

import (
	"context"

	"bulkhead/internal/agent"
)

// streams are a channel's answers in the making.
type streams struct{}

// show returns the listener of a message's turn, which keeps its chat and its session's watchers informed until stop is called.
func (t *tenant) show(ctx context.Context, m *message) (listener agent.Listener, stop func()) {
	if m.Origin == nil {
		return broadcast{&t.feed, m.session}, func() {}
	}
	return broadcast{&t.feed, m.session}, t.channelOf(m.Origin).showTyping(ctx, m.Origin.Address, func() bool { return t.scheduler.isAside(t.queue, m.session) })
}
