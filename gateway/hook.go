package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
)

// Hook hands a platform's webhook call to the bot of ctx's profile. Once the call is stored, it returns the JSON to answer with, if any.
func (g *Gateway) Hook(ctx context.Context, platform string, header http.Header, body []byte) ([]byte, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	c := t.channel(platform)
	if c == nil {
		return nil, channel.ErrNoWebhook
	}
	if _, configured := configOf(c.platform, t.scope.Info().Settings); !configured {
		return nil, channel.ErrNoWebhook
	}
	// The platform keeps a message and offers it again while we answer that we are unavailable.
	unavailable := fault.New(fault.Unavailable, "channel_unavailable", "this bot is not taking messages now")
	bot := c.currentBot()
	if bot == nil {
		return nil, unavailable
	}
	webhook, ok := bot.(channel.Webhook)
	if !ok {
		return nil, channel.ErrNoWebhook
	}
	answer, err := webhook.Hook(ctx, header, body, chatInbox{c, bot})
	switch {
	case errors.Is(err, channel.ErrNoWebhook):
		return nil, channel.ErrNoWebhook
	case errors.Is(err, channel.ErrForged):
		return nil, fault.New(fault.Unauthenticated, "bad_signature", "%v", err)
	case fault.As(err) != nil:
		return nil, unavailable
	case err != nil:
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.LastContact = time.Now().UTC()
	return answer, nil
}
