package gateway

import (
	"context"

	"bulkhead/internal/channel"
)

// orders is what a command asks of its turn.
type orders struct{}

// registerCommands gives the platform its menu. It runs beside a bot's receiver, and ends with it.
func (c *chatChannel) registerCommands(context.Context, channel.Bot) {}
