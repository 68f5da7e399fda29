// Package discord connects a profile to a Discord bot.
package discord

import (
	"context"
	"errors"

	"bulkhead/internal/channel"
	"bulkhead/internal/markup"
	"bulkhead/profiles"
)

// New returns the Discord platform.
func New() channel.Platform { return platform{markup.Discord()} }

type platform struct{ renderer *markup.Renderer }

func (platform) Name() string { return "discord" }

func (platform) Config(*profiles.Settings) (channel.Config, bool) { return channel.Config{}, false }

func (p platform) Render(markdown string) []channel.Part { return p.renderer.Render(markdown) }

func (platform) Open(context.Context, channel.Link) (channel.Bot, error) {
	return nil, errors.ErrUnsupported
}
