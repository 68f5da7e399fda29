package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
)

// Hook hands a platform's webhook call to the bot of ctx's profile, and returns nil once it is stored.
func (g *Gateway) Hook(ctx context.Context, platform string, header http.Header, body []byte) error {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return err
	}
	c := t.channel(platform)
	if c == nil {
		return channel.ErrNoWebhook
	}
	if _, configured := configOf(c.platform, t.scope.Info().Settings); !configured {
		return channel.ErrNoWebhook
	}
	// The platform keeps a message and offers it again while we answer that we are unavailable.
	unavailable := fault.New(fault.Unavailable, "channel_unavailable", "this bot is not taking messages now")
	bot := c.currentBot()
	if bot == nil {
		return unavailable
	}
	webhook, ok := bot.(channel.Webhook)
	if !ok {
		return channel.ErrNoWebhook
	}
	switch err := webhook.Hook(ctx, header, body, chatInbox{c, bot}); {
	case errors.Is(err, channel.ErrNoWebhook):
		return channel.ErrNoWebhook
	case errors.Is(err, channel.ErrForged):
		return fault.New(fault.Unauthenticated, "bad_signature", "%v", err)
	case fault.As(err) != nil:
		return unavailable
	case err != nil:
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.LastContact = time.Now().UTC()
	return nil
}
