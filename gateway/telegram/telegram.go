// Package telegram connects a profile to a Telegram bot, by long polling or by webhook.
package telegram

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"bulkhead/internal/channel"
	"bulkhead/internal/markup"
	"bulkhead/profiles"
)

const webhookMode = "webhook"

// New returns the Telegram platform.
func New() channel.Platform { return platform{markup.Telegram()} }

type platform struct{ renderer *markup.Renderer }

func (platform) Name() string { return "telegram" }

func (platform) Config(settings *profiles.Settings) (channel.Config, bool) {
	s := settings.Channels.Telegram
	if s == nil {
		return channel.Config{}, false
	}
	config := channel.Config{
		TokenSecret: s.TokenSecret,
		Audience:    &s.Audience,
		DirectChat:  func(user string) string { return user },
		Connection:  fmt.Sprintf("%q %q %q %q %t", s.TokenSecret, s.Mode, s.WebhookSecret, s.APIURL, s.Pace),
	}
	if s.Mode == webhookMode {
		config.OtherSecrets = []string{s.WebhookSecret}
	}
	return config, true
}

func (p platform) Render(markdown string) []channel.Part { return p.renderer.Render(markdown) }

func (platform) Open(ctx context.Context, link channel.Link) (channel.Bot, error) {
	s := link.Settings.Channels.Telegram
	if s == nil {
		return nil, errors.New("the profile has no channels.telegram")
	}
	b := &bot{
		link:      link,
		settings:  s,
		pacer:     pacer{spaced: s.Pace},
		receiving: make(chan struct{}, 1),
		refused:   make(chan struct{}, 1),
	}
	var err error
	if _, b.id, err = b.readToken(ctx); err != nil {
		return nil, err
	}
	return b, nil
}

// bot implements channel.Bot and each of its optional abilities.
type bot struct {
	link     channel.Link
	settings *profiles.Telegram
	id       string
	name     atomic.Pointer[string] // nil until getMe has succeeded
	pacer    pacer
	proof    atomic.Pointer[hookProof]     // nil until it is settled
	noDrafts atomic.Bool                   // the server lacks the method
	inbox    atomic.Pointer[channel.Inbox] // nil until Receive runs

	receiving chan struct{} // full while Receive runs, so that a bot never conflicts with itself
	refused   chan struct{} // signalled when a webhook call had the wrong secret
}

func (b *bot) ID() string { return b.id }

// Identify returns the bot's user name, without the @.
func (b *bot) Identify(ctx context.Context) (string, error) {
	var me user
	if err := b.call(ctx, "getMe", callTimeout, struct{}{}, &me); err != nil {
		return "", err
	}
	b.name.Store(&me.Username)
	return me.Username, nil
}

func (b *bot) identity() identity {
	me := identity{id: b.id}
	if name := b.name.Load(); name != nil {
		me.name = *name
	}
	return me
}

// readToken returns the current token and the id of the bot that it belongs to.
func (b *bot) readToken(ctx context.Context) (token, id string, err error) {
	token, err = b.link.Secret(ctx, b.settings.TokenSecret)
	if err != nil {
		return "", "", fmt.Errorf("read the bot token: %w", err)
	}
	token = strings.TrimSpace(token)
	id, key, _ := strings.Cut(token, ":")
	if id == "" || strings.Trim(id, "0123456789") != "" || !isURLSafe(key) {
		return "", "", &callError{badToken: true, text: fmt.Sprintf(
			"the secret %s is not a Telegram bot token: set it to the one from @BotFather, which looks like 123456:ABC-def",
			b.settings.TokenSecret)}
	}
	return token, id, nil
}

// isURLSafe reports whether s is one or more of A-Z a-z 0-9 _ and -.
func isURLSafe(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r != '-' && !isNameRune(r) })
}

func isNameRune(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}
