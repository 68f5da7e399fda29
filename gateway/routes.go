package gateway

import "bulkhead/internal/channel"

// origin is the way back to a chat.
type origin struct {
	Platform string `json:"platform"`
	Bot      string `json:"bot"`
	User     string `json:"user,omitempty"`
	channel.Address
}

// channelOf returns the channel that a message came through. For a routed one it is another profile's,
// and must be used with its own context. It is nil if that profile has been deleted.
func (t *tenant) channelOf(from *origin) *chatChannel { return t.channel(from.Platform) }
