package gateway

import (
	"context"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

// appTokenChecker is a bot with a second token, which Identify does not use.
type appTokenChecker interface {
	CheckAppToken(ctx context.Context) error
}

// CheckBot tries a bot of ctx's profile as if its secrets had the given values. The bot that runs is left alone.
func (g *Gateway) CheckBot(ctx context.Context, platform string, values map[string]string) (Finding, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return Finding{}, err
	}
	settings := t.scope.Info().Settings
	for _, c := range t.channels {
		if _, configured := configOf(c.platform, settings); !configured || c.platform.Name() != platform {
			continue
		}
		detail, err := c.identifyWith(ctx, settings, values)
		if err != nil {
			detail = err.Error()
			for _, value := range values {
				if value = strings.TrimSpace(value); len(value) >= shortestToken {
					detail = strings.ReplaceAll(detail, value, "[redacted]")
				}
			}
		}
		return Finding{Part: platform, OK: err == nil, Detail: t.scrub(ctx, detail)}, nil
	}
	return Finding{}, fault.New(fault.Conflict, "no_such_bot", "the profile has no %s bot; add it first", platform)
}

// shortestToken keeps a stray letter from being struck out of every word of a message.
const shortestToken = 8

func (c *chatChannel) identifyWith(ctx context.Context, settings *profiles.Settings, values map[string]string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, checkTimeout, fault.New(fault.Upstream, "timeout", "no answer in %v", checkTimeout))
	defer cancel()
	bot, err := c.newBot(ctx, settings, func(ctx context.Context, name string) (string, error) {
		if value, given := values[name]; given {
			return strings.TrimSpace(value), nil
		}
		return c.secret(ctx, name)
	})
	if err != nil {
		return "", err
	}
	name, err := bot.Identify(ctx)
	if second, has := bot.(appTokenChecker); has && err == nil {
		err = second.CheckAppToken(ctx)
	}
	return name, err
}
