package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/fault"
	"bulkhead/internal/media"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

// Finding is the result of trying one part of a profile.
type Finding struct {
	Part   string `json:"part" doc:"model, fallbacks[N], mcp_servers.NAME, transcription, sandbox, or a platform"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail" doc:"What was found, such as the model's or bot's name, or what is wrong"`
	Code   string `json:"code,omitempty" doc:"Of a model's failure, as for a failed turn"`
}

const checkTimeout = 45 * time.Second

// trial is how one part is tried.
type trial struct {
	part    string
	attempt func(ctx context.Context) (detail string, err error)
}

// Check tries the parts of ctx's profile with real calls, all at once. An empty part means all.
func (g *Gateway) Check(ctx context.Context, part string) ([]Finding, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	info := t.scope.Info()
	if info.Settings == nil || info.Settings.Template {
		return nil, info.Runnable()
	}
	trials := slices.DeleteFunc(t.trials(info.Settings), func(one trial) bool { return part != "" && part != one.part })
	findings := make([]Finding, len(trials))
	err = spawn.Each(ctx, "check", len(trials), func(ctx context.Context, i int) {
		limited, cancel := context.WithTimeoutCause(ctx, checkTimeout, fault.New(fault.Upstream, "timeout", "no answer in %v", checkTimeout))
		defer cancel()
		detail, err := trials[i].attempt(limited)
		if err != nil {
			detail = err.Error()
		}
		findings[i] = Finding{Part: trials[i].part, OK: err == nil, Detail: t.scrub(ctx, detail)}
		if failure, ok := errors.AsType[*agent.Failure](err); ok {
			findings[i].Code = failure.Code
		}
	})
	return findings, err
}

func (t *tenant) trials(settings *profiles.Settings) []trial {
	trials := []trial{t.modelTrial("model", settings.Model)}
	for i, model := range settings.Fallbacks {
		trials = append(trials, t.modelTrial(fmt.Sprintf("fallbacks[%d]", i), model))
	}
	for _, name := range slices.Sorted(maps.Keys(settings.MCPServers)) {
		trials = append(trials, trial{"mcp_servers." + name, func(ctx context.Context) (string, error) {
			status, err := t.options.MCP.Probe(ctx, name)
			return fmt.Sprintf("tools: %d", status.Tools), err
		}})
	}
	if service := settings.Transcription; service != nil {
		trials = append(trials, trial{"transcription", func(ctx context.Context) (string, error) {
			_, err := t.transcribe(ctx, service, media.File{Data: silence()})
			return service.Model, err
		}})
	}
	if slices.Contains(settings.Toolsets, "terminal") {
		trials = append(trials, trial{"sandbox", t.describeSandbox})
	}
	for _, c := range t.channels {
		if _, configured := configOf(c.platform, settings); configured {
			trials = append(trials, trial{c.platform.Name(), func(ctx context.Context) (string, error) {
				if err := t.checkToken(ctx, c.platform, nil); err != nil {
					return "", err
				}
				bot, err := c.newBot(ctx, settings, c.secret)
				if err != nil {
					return "", err
				}
				return bot.Identify(ctx)
			}})
		}
	}
	return trials
}

func (t *tenant) modelTrial(part string, model profiles.Model) trial {
	return trial{part, func(ctx context.Context) (string, error) {
		return strings.TrimSpace(model.Provider + " " + model.Name), t.options.Agent.Probe(ctx, model)
	}}
}

// describeSandbox never fails, since a profile has the terminal by default and can chat without it.
func (t *tenant) describeSandbox(ctx context.Context) (string, error) {
	switch wall := t.options.Sandbox.Status(ctx); {
	case wall.Kind == "off":
		return "off (warning: the terminal cannot run: " + wall.Reason + ")", nil
	case wall.Reason != "":
		return wall.Kind + " (warning: " + wall.Reason + ")", nil
	default:
		return wall.Kind, nil
	}
}
