package slack

import "context"

// CheckAppToken asks for a socket's address, which only a good app-level token gets, and does not connect.
func (b *bot) CheckAppToken(ctx context.Context) error {
	if b.settings.AppTokenSecret == "" {
		return nil
	}
	return b.callWith(ctx, b.appToken(), "apps.connections.open", nil, &struct{}{})
}
