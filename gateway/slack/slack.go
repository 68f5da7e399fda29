// Package slack connects a profile to a Slack app, by the Events API or by Socket Mode.
package slack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/markup"
	"bulkhead/profiles"
)

// New returns the Slack platform.
func New() channel.Platform { return platform{markup.Slack()} }

type platform struct{ renderer *markup.Renderer }

func (platform) Name() string { return "slack" }

func (platform) Config(settings *profiles.Settings) (channel.Config, bool) {
	s := settings.Channels.Slack
	if s == nil {
		return channel.Config{}, false
	}
	config := channel.Config{
		TokenSecret: s.TokenSecret,
		Audience:    &s.Audience,
		DirectChat:  func(user string) string { return user }, // chat.postMessage takes a member id
		Connection:  fmt.Sprintf("%q %q %q %q %t %t", s.TokenSecret, s.SigningSecret, s.AppTokenSecret, s.APIURL, s.Pace, s.RequireMention),
	}
	for _, name := range []string{s.SigningSecret, s.AppTokenSecret} {
		if name != "" {
			config.OtherSecrets = append(config.OtherSecrets, name)
		}
	}
	return config, true
}

func (p platform) Render(markdown string) []channel.Part { return p.renderer.Render(markdown) }

func (platform) Open(ctx context.Context, link channel.Link) (channel.Bot, error) {
	s := link.Settings.Channels.Slack
	if s == nil {
		return nil, errors.New("the profile has no channels.slack")
	}
	b := &bot{link: link, settings: s, pingEvery: pingEvery, alarms: make(chan error, 1)}
	_, err := b.readToken(ctx, b.botToken())
	if err == nil && s.AppTokenSecret != "" {
		_, err = b.readToken(ctx, b.appToken())
	}
	if err != nil {
		return nil, err
	}
	return b, nil
}

// bot is a channel.Bot, Webhook, Editor, Downloader and Uploader.
type bot struct {
	link      channel.Link
	settings  *profiles.Slack
	pingEvery time.Duration
	me        atomic.Pointer[identity] // nil until auth.test has succeeded
	alarms    chan error               // what events said of the app's own health
	hadSocket atomic.Bool

	posts, holds, edits deadlines // by chat: the next free moment, the end of a 429, and how long it counts as streaming
	skipped             deadlines // look-ups that failed lately, by method

	directs memo // the direct chat of each user
	names   memo // of users
	stored  memo // messages that the inbox has, so that their second event needs no look-up
	joined  memo // threads that the bot has written in
}

// identity is how the bot appears in events.
type identity struct{ user, bot, app string }

// ID is the same for every app. A token names neither its app nor its bot, and an id made from
// the token would orphan the replies that are owed when a revoked one is replaced.
func (b *bot) ID() string { return "app" }

// Identify returns the bot's user name.
func (b *bot) Identify(ctx context.Context) (string, error) {
	var me struct {
		Name string `json:"user"`
		User string `json:"user_id"`
		Bot  string `json:"bot_id"`
	}
	if err := b.call(ctx, "auth.test", nil, &me); err != nil {
		return "", err
	}
	b.me.Store(&identity{user: me.User, bot: me.Bot})
	return cmp.Or(me.Name, me.User), nil
}

// credential is one of an app's two tokens.
type credential struct {
	secret, what string
	mistaken     string // the prefix of the other
}

func (b *bot) botToken() credential {
	return credential{b.settings.TokenSecret, "the Bot User OAuth Token (xoxb-...) under OAuth & Permissions", "xapp-"}
}

func (b *bot) appToken() credential {
	return credential{b.settings.AppTokenSecret, "an app-level token (xapp-...) with connections:write, from Basic Information", "xoxb-"}
}

func (c credential) advice() string { return "set the secret " + c.secret + " to " + c.what }

func (b *bot) readToken(ctx context.Context, c credential) (string, error) {
	token, err := b.link.Secret(ctx, c.secret)
	if err != nil {
		return "", fmt.Errorf("read the Slack token: %w", err)
	}
	if token == "" || strings.HasPrefix(token, c.mistaken) || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", &callError{verdict: channel.BadToken, text: "that is not the right kind of Slack token; " + c.advice()}
	}
	return token, nil
}
