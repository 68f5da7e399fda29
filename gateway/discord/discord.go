// Package discord connects a profile to a Discord bot, by the gateway socket and the interactions webhook.
package discord

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/markup"
	"bulkhead/profiles"
)

const (
	directPrefix = "user-" // with a user's id, it names the direct chat with them
	unnamedBot   = "bot"   // the id of a bot whose token does not show one
)

// New returns the Discord platform.
func New() channel.Platform { return platform{markup.Discord()} }

type platform struct{ renderer *markup.Renderer }

func (platform) Name() string { return "discord" }

func (platform) Config(settings *profiles.Settings) (channel.Config, bool) {
	s := settings.Channels.Discord
	if s == nil {
		return channel.Config{}, false
	}
	return channel.Config{
		TokenSecret: s.TokenSecret,
		Audience:    &s.Audience,
		DirectChat:  func(user string) string { return directPrefix + user },
		Connection:  fmt.Sprintf("%q %q %q %t", s.TokenSecret, s.APIURL, s.PublicKey, s.Pace),
	}, true
}

func (p platform) Render(markdown string) []channel.Part { return p.renderer.Render(markdown) }

func (platform) Open(ctx context.Context, link channel.Link) (channel.Bot, error) {
	s := link.Settings.Channels.Discord
	if s == nil {
		return nil, errors.New("the profile has no channels.discord")
	}
	b := &bot{link: link, settings: s, limits: limits{spaced: s.Pace}, helloWithin: helloTimeout}
	token, err := b.readToken(ctx)
	if err != nil {
		return nil, err
	}
	b.id = ownerOf(token)
	return b, nil
}

// bot implements channel.Bot and its optional abilities, but for drafts.
type bot struct {
	link     channel.Link
	settings *profiles.Discord
	id       string
	rejected atomic.Pointer[string] // digest of a token that got a 401

	helloWithin time.Duration

	limits    limits
	places    cache[place]
	directs   cache[string] // each user's direct channel
	deferrals deferrals
}

func (b *bot) ID() string { return b.id }

func (b *bot) Identify(ctx context.Context) (string, error) {
	var me user
	err := b.call(ctx, request{method: http.MethodGet, route: "/users/@me"}, &me)
	return me.Username, err
}

func (b *bot) readToken(ctx context.Context) (string, error) {
	token, err := b.link.Secret(ctx, b.settings.TokenSecret)
	if err != nil {
		return "", fmt.Errorf("read the bot token: %w", err)
	}
	token = strings.TrimPrefix(strings.TrimSpace(token), "Bot ")
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", b.badToken("the token is empty, or has spaces or other characters that no token has")
	}
	return token, nil
}

// ownToken refuses another bot's token, under which this bot's messages must never go out.
func (b *bot) ownToken(ctx context.Context) (string, error) {
	token, err := b.readToken(ctx)
	if err == nil && ownerOf(token) != b.id {
		return "", &callError{verdict: channel.BadToken, text: "the secret " + b.settings.TokenSecret + " now holds another bot's token"}
	}
	return token, err
}

func (b *bot) badToken(cause string) *callError {
	return &callError{verdict: channel.BadToken, text: fmt.Sprintf(
		"%s; set the secret %s to the token from the Bot page of Discord's Developer Portal", cause, b.settings.TokenSecret)}
}

// ownerOf reads the bot's id from the start of its token. That form is not documented, so it is not required.
func ownerOf(token string) string {
	head, _, dotted := strings.Cut(token, ".")
	if id, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(head, "=")); dotted && err == nil && isID(string(id)) {
		return string(id)
	}
	return unnamedBot
}

func isID(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
