package gateway

import (
	"context"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

// Status is how a profile is doing.
type Status struct {
	State       string                   `json:"state" enum:"ready,not_ready,paused,template,broken"`
	Reason      string                   `json:"reason,omitempty" doc:"Why it is not ready, and what to do"`
	Missing     []string                 `json:"missing,omitempty" doc:"Secrets that a part of it is waiting for"`
	Inactive    []string                 `json:"inactive,omitempty" doc:"Settings that are stored, but that this version does not act on"`
	Warnings    []string                 `json:"warnings,omitempty"`
	Managed     bool                     `json:"managed" doc:"It comes from the server's --config file"`
	ConfigError string                   `json:"config_error,omitempty" doc:"Why that file's latest version of it was refused"`
	Queued      int                      `json:"queued" doc:"Messages that wait for their turn"`
	Running     int                      `json:"running"`
	Channels    map[string]ChannelStatus `json:"channels,omitempty"`
}

// ChannelStatus is how a bot is doing.
type ChannelStatus struct {
	State       string    `json:"state" enum:"waiting,connecting,connected,degraded,failed,stopped"`
	Reason      string    `json:"reason,omitempty"`
	Missing     []string  `json:"missing,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero" doc:"When the platform last answered a poll or called the webhook"`
	LastRefused string    `json:"last_refused_user,omitempty" doc:"The last sender who was not on the allow-list"`
	Undelivered int       `json:"undelivered"`
}

// Status reports on ctx's profile.
func (g *Gateway) Status(ctx context.Context) (Status, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return Status{}, err
	}
	info := t.scope.Info()
	status := Status{State: stateOf(info), Managed: info.Managed, ConfigError: info.Rejected}
	_, err = t.readySettings(ctx)
	if notReady := fault.As(err); notReady != nil {
		status.Reason, status.Missing = notReady.Message, notReady.Missing
		if len(notReady.Missing) > 0 {
			status.State = "not_ready"
		}
	} else if err != nil {
		return Status{}, err
	}
	depth, running := g.scheduler.load(t.queue)
	status.Queued, status.Running = max(0, depth-running), running
	if info.Settings != nil {
		status.Inactive = info.Settings.Inactive()
	}
	for _, c := range t.channels {
		config, configured := configOf(c.platform, info.Settings)
		if !configured {
			continue
		}
		if status.Channels == nil {
			status.Channels = map[string]ChannelStatus{}
		}
		current := c.currentStatus()
		status.Channels[c.platform.Name()] = current
		status.Missing = append(status.Missing, current.Missing...)
		status.Warnings = append(status.Warnings, audienceWarnings("channels."+c.platform.Name(), config.Audience)...)
	}
	return status, nil
}

// stateOf is a profile's state as far as its settings decide it.
func stateOf(info *profiles.Info) string {
	switch {
	case info.Settings == nil:
		return "broken"
	case info.Settings.Template:
		return "template"
	case info.Paused:
		return "paused"
	}
	return "ready"
}

func (c *chatChannel) currentStatus() ChannelStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := c.status
	for _, l := range c.lanes {
		status.Undelivered += l.depth
	}
	return status
}

func audienceWarnings(path string, a *profiles.Audience) []string {
	everyone := slices.Concat(a.Owners, a.Members, a.Guests)
	switch {
	case len(everyone) == 0:
		return []string{path + " lets nobody in; add your user id under owners"}
	case slices.Contains(a.Owners, "*"):
		return []string{path + `.owners has "*", so anyone who finds the bot is an owner`}
	case slices.Contains(everyone, "*"):
		return []string{path + ` is open to "*", and nothing caps what strangers can spend on the model`}
	}
	return nil
}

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
