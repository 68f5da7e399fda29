package gateway

import (
	"context"
	"errors"
	"fmt"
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
		c.noteForged()
		return nil, fault.New(fault.Unauthenticated, "bad_signature", "%v", err)
	case fault.As(err) != nil:
		return nil, unavailable
	case err != nil:
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.LastContact, c.status.RefusedCalls, c.status.LastRefusedCall = time.Now().UTC(), 0, time.Time{}
	return answer, nil
}

func (c *chatChannel) noteForged() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.status.RefusedCalls++
	c.status.LastRefusedCall = time.Now().UTC()
}

// signatureWarning is empty unless the webhook's latest calls were refused, and lately.
func (c *chatChannel) signatureWarning(status ChannelStatus) string {
	const lately = 24 * time.Hour
	settings := c.scope.Info().Settings
	if _, configured := configOf(c.platform, settings); !configured || time.Since(status.LastRefusedCall) > lately {
		return ""
	}
	var suspect string
	switch c.platform.Name() {
	case "telegram":
		suspect = "the secret " + settings.Channels.Telegram.WebhookSecret
	case "slack":
		suspect = "the secret " + settings.Channels.Slack.SigningSecret + " and the server's clock"
	case "discord":
		suspect = "channels.discord.public_key and the server's clock"
	}
	return fmt.Sprintf("the %s webhook has refused its latest calls for their signature (%d, the last at %s); if messages are missing, check %s",
		c.platform.Name(), status.RefusedCalls, status.LastRefusedCall.Format(time.RFC3339), suspect)
}
