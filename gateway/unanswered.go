package gateway

import (
	"context"

	"bulkhead/internal/channel"
)

// passOver notes why a message starts no turn. It is called outside any transaction.
func (c *chatChannel) passOver(context.Context, channel.Inbound, string) {}
