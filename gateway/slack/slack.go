// Package slack connects a profile to a Slack bot.
package slack

import (
	"context"
	"errors"

	"bulkhead/internal/channel"
	"bulkhead/internal/markup"
	"bulkhead/profiles"
)

// New returns the Slack platform.
func New() channel.Platform { return platform{markup.Slack()} }

type platform struct{ renderer *markup.Renderer }

func (platform) Name() string { return "slack" }

func (platform) Config(*profiles.Settings) (channel.Config, bool) { return channel.Config{}, false }

func (p platform) Render(markdown string) []channel.Part { return p.renderer.Render(markdown) }

func (platform) Open(context.Context, channel.Link) (channel.Bot, error) {
	return nil, errors.ErrUnsupported
}
