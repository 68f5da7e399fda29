package slack

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"bulkhead/internal/channel"
)

const maxSkewSeconds = 300

// Hook takes events, which are JSON, and slash commands and button presses, which are forms.
func (b *bot) Hook(ctx context.Context, header http.Header, body []byte, inbox channel.Inbox) ([]byte, error) {
	if b.settings.SigningSecret == "" {
		return nil, channel.ErrNoWebhook
	}
	d := delivery{b, inbox, time.Now()}
	secret, err := b.link.Secret(ctx, b.settings.SigningSecret)
	if err != nil {
		return nil, fmt.Errorf("read the Slack signing secret: %w", err)
	}
	if err := verify(secret, header, body, d.arrived); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		var c callback
		decode(body, &c)
		if c.Type == "url_verification" {
			return json.Marshal(map[string]string{"challenge": c.Challenge})
		}
		return nil, d.takeEvent(ctx, c)
	}
	form, _ := url.ParseQuery(string(body)) // what it could not read is missing, and so ignored
	if form.Has("payload") {
		return nil, d.takeInteraction(ctx, []byte(form.Get("payload")))
	}
	return nil, d.takeCommand(ctx, slashCommand{
		Command: form.Get("command"), Text: form.Get("text"), Team: form.Get("team_id"), Channel: form.Get("channel_id"),
		User: form.Get("user_id"), UserName: form.Get("user_name"), Trigger: form.Get("trigger_id"), ResponseURL: form.Get("response_url"),
	})
}

func verify(secret string, header http.Header, body []byte, now time.Time) error {
	timestamp := header.Get("X-Slack-Request-Timestamp")
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("v0:" + timestamp + ":"))
	mac.Write(body)
	if secret == "" || !hmac.Equal([]byte(header.Get("X-Slack-Signature")), []byte("v0="+hex.EncodeToString(mac.Sum(nil)))) {
		return channel.ErrForged
	}
	if signed, err := strconv.ParseInt(timestamp, 10, 64); err != nil || signed < now.Unix()-maxSkewSeconds || signed > now.Unix()+maxSkewSeconds {
		return fmt.Errorf("%w: its time is over %d seconds from this server's clock", channel.ErrForged, maxSkewSeconds)
	}
	return nil
}
