package slack

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/internal/channel"
)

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

// CheckAppToken asks for a socket's address, which only a good app-level token gets, and does not connect.
func (b *bot) CheckAppToken(ctx context.Context) error {
	if b.settings.AppTokenSecret == "" {
		return nil
	}
	return b.callWith(ctx, b.appToken(), "apps.connections.open", nil, &struct{}{})
}
