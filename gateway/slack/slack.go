// Package slack connects a profile to a Slack app, by the Events API or by Socket Mode.
package slack

import (
	"context"
	"errors"
	"fmt"
	"slices"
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

// Spell avoids the slash, which Slack takes for its own outside threads and refuses inside them.
func (platform) Spell(command string) string {
	if slices.Contains(bangCommands(), command) {
		return "!" + command
	}
	return umbrella + " " + command
}

// FlatThreads is true of Slack, whose replies name only a thread's first message.
func (platform) FlatThreads() {}
