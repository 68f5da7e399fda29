package telegram

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/channel"
)

const (
	proofHeader   = "X-Telegram-Bot-Api-Secret-Token"
	maxHookSecret = 256
)

// keepRegistered points Telegram at our webhook, and does so again when calls are refused because the secret was rotated.
func (b *bot) keepRegistered(ctx context.Context, inbox channel.Inbox) error {
	var registered [sha256.Size]byte
	for {
		err := newRetries(inbox).Persist(ctx, func() error {
			if b.link.HookURL == "" {
				return nil
			}
			secret, err := b.hookSecret(ctx)
			digest := sha256.Sum256([]byte(secret))
			if err != nil || digest == registered {
				return err
			}
			if err = b.setWebhook(ctx, secret); err == nil {
				registered = digest
			}
			return err
		})
		if err != nil {
			return err
		}
		inbox.Report(ctx, nil)
		select {
		case <-b.refused:
		case <-ctx.Done():
			return nil
		}
	}
}

func (b *bot) setWebhook(ctx context.Context, secret string) error {
	if !isURLSafe(secret) || len(secret) > maxHookSecret {
		return channel.LastingError{Cause: fmt.Errorf(
			"the secret %s must be 1 to %d of the characters A-Z a-z 0-9 _ and -; `openssl rand -hex 32` makes one",
			b.settings.WebhookSecret, maxHookSecret)}
	}
	proof, err := b.proofOf(ctx, secret, true)
	if err != nil {
		return err
	}
	err = b.call(ctx, "setWebhook", callTimeout, map[string]any{
		"url": b.link.HookURL, "secret_token": proof, "allowed_updates": allowedUpdates(),
	}, nil)
	if err == nil {
		return nil
	}
	// A name that does not resolve yet may do so soon.
	if f := failureOf(err); f.fromAPI && f.status == http.StatusBadRequest && !f.says(f.status, "resolve") {
		return channel.LastingError{Cause: fmt.Errorf("%w; --public-url must be a public https address on port 443, 80, 88 or 8443", err)}
	}
	return err
}

func (b *bot) hookSecret(ctx context.Context) (string, error) {
	secret, err := b.link.Secret(ctx, b.settings.WebhookSecret)
	if err != nil {
		return "", fmt.Errorf("read the webhook secret: %w", err)
	}
	return strings.TrimSpace(secret), nil
}

// Hook also fails, so that Telegram calls again, if the secret or the bot's name is needed and cannot be had.
func (b *bot) Hook(ctx context.Context, header http.Header, body []byte, inbox channel.Inbox) ([]byte, error) {
	return nil, b.takeCall(ctx, header, body, inbox)
}

func (b *bot) takeCall(ctx context.Context, header http.Header, body []byte, inbox channel.Inbox) error {
	if b.settings.Mode != webhookMode {
		return channel.ErrNoWebhook
	}
	secret, err := b.hookSecret(ctx)
	if err != nil {
		return err
	}
	proof, err := b.proofOf(ctx, secret, false)
	if err != nil {
		return err
	}
	// Digests have one length, so the comparison does not give away the secret's.
	want, got := sha256.Sum256([]byte(proof)), sha256.Sum256([]byte(header.Get(proofHeader)))
	if subtle.ConstantTimeCompare(want[:], got[:]) != 1 || secret == "" {
		select {
		case b.refused <- struct{}{}:
		default:
		}
		return channel.ErrForged
	}
	u := b.parseUpdate(ctx, body)
	if m := cmp.Or(u.Message, u.Edited); m != nil && m.inGroup() && b.name.Load() == nil {
		// Without the name a mention would be taken for chatter and lost.
		if _, err := b.Identify(ctx); err != nil {
			return err
		}
	}
	return b.offer(ctx, inbox, []update{u})
}
