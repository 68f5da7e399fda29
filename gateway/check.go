package gateway

import (
	"context"
	"strings"
	"time"

	"bulkhead/internal/fault"
)

// Finding is the result of trying one part of a profile.
type Finding struct {
	Part   string `json:"part" doc:"model, or a platform"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail" doc:"The model's or bot's name, or what is wrong"`
}

const checkTimeout = 45 * time.Second

// Check tries the model and the bots of ctx's profile with real calls. An empty part means all.
func (g *Gateway) Check(ctx context.Context, part string) ([]Finding, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	info := t.scope.Info()
	if info.Settings == nil || info.Settings.Template {
		return nil, info.Runnable()
	}
	findings := []Finding{}
	try := func(name string, attempt func(ctx context.Context) (string, error)) {
		if part != "" && part != name {
			return
		}
		limited, cancel := context.WithTimeoutCause(ctx, checkTimeout, fault.New(fault.Upstream, "timeout", "no answer in %v", checkTimeout))
		defer cancel()
		detail, err := attempt(limited)
		if err != nil {
			detail = err.Error()
		}
		findings = append(findings, Finding{Part: name, OK: err == nil, Detail: t.scrub(ctx, detail)})
	}
	model := info.Settings.Model
	try("model", func(ctx context.Context) (string, error) {
		return strings.TrimSpace(model.Provider + " " + model.Name), g.options.Agent.Probe(ctx, model)
	})
	for _, c := range t.channels {
		if _, configured := configOf(c.platform, info.Settings); configured {
			try(c.platform.Name(), func(ctx context.Context) (string, error) {
				if err := g.checkToken(ctx, c.platform, nil); err != nil {
					return "", err
				}
				bot, err := c.newBot(ctx, info.Settings, c.secret)
				if err != nil {
					return "", err
				}
				return bot.Identify(ctx)
			})
		}
	}
	return findings, nil
}
