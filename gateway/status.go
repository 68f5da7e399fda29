package gateway

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/install"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/store"
	"bulkhead/internal/tools/mcp"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Status is how a profile is doing.
type Status struct {
	State       string                   `json:"state" enum:"ready,not_ready,paused,template,broken"`
	Reason      string                   `json:"reason,omitempty" doc:"Why it is not ready, and what to do"`
	Missing     []string                 `json:"missing,omitempty" doc:"Secrets that a part of it is waiting for"`
	Inactive    []string                 `json:"inactive,omitempty" doc:"Settings that are stored, but have no effect, as a template's channels"`
	Warnings    []string                 `json:"warnings,omitempty"`
	Managed     bool                     `json:"managed" doc:"It comes from the server's --config file"`
	ConfigError string                   `json:"config_error,omitempty" doc:"Why that file's latest version of it was refused"`
	Node        string                   `json:"node,omitempty" doc:"The node that runs it"`
	Queued      int                      `json:"queued" doc:"Messages that wait for their turn"`
	Running     int                      `json:"running"`
	Budget      []usage.Spend            `json:"budget,omitempty" doc:"The spend against each cap"`
	Sandbox     sandbox.Status           `json:"sandbox,omitzero"`
	MCPServers  map[string]mcp.Status    `json:"mcp_servers,omitempty"`
	Installs    []install.Program        `json:"installs,omitempty"`
	Channels    map[string]ChannelStatus `json:"channels,omitempty"`
}

// ChannelStatus is how a bot is doing.
type ChannelStatus struct {
	State       string    `json:"state" enum:"waiting,connecting,connected,degraded,failed,stopped"`
	Reason      string    `json:"reason,omitempty"`
	Missing     []string  `json:"missing,omitempty"`
	LastContact time.Time `json:"last_contact,omitzero" doc:"When the platform last answered a poll or a heartbeat, or called the webhook"`
	LastRefused string    `json:"last_refused_user,omitempty" doc:"The last sender who was not on the allow-list"`
	// Anyone can make such calls, so they never change the State.
	RefusedCalls    int       `json:"refused_calls,omitempty" doc:"Webhook calls with a wrong signature, since the last good one"`
	LastRefusedCall time.Time `json:"last_refused_call,omitzero"`
	Undelivered     int       `json:"undelivered"`
}

// lacks names each secret once, however many parts wait for it.
func (s *Status) lacks(names ...string) {
	for _, name := range names {
		if !slices.Contains(s.Missing, name) {
			s.Missing = append(s.Missing, name)
		}
	}
}

// statusHere reports on ctx's profile as this node sees it.
func (g *Gateway) statusHere(ctx context.Context) (Status, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return Status{}, err
	}
	info := t.scope.Info()
	status := Status{State: stateOf(info), Managed: info.Managed, ConfigError: info.Rejected}
	if t.held() {
		status.Node = g.options.Node.Name()
	}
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
	if info.Settings != nil && !info.Settings.Template {
		if status.Budget, status.Warnings, err = g.options.Usage.Budget(ctx); store.Failed(err) {
			status.Warnings = []string{"the spend cannot be read while the database does not answer"}
		} else if err != nil {
			return Status{}, err
		}
		status.Sandbox = g.options.Sandbox.Status(ctx)
		status.Warnings = append(status.Warnings, sandboxWarnings(info.Settings, status.Sandbox)...)
		status.Warnings = append(status.Warnings, windowWarnings(info.Settings)...)
		if status.Installs, err = g.options.Installer.Status(ctx); err != nil {
			return Status{}, err
		}
		status.Warnings = append(status.Warnings, scannerWarnings(info.Settings)...)
		t.reportTranscription(ctx, info.Settings.Transcription, &status)
		if err := t.reportWebhooks(ctx, &status); err != nil {
			return Status{}, err
		}
		if status.MCPServers, err = g.options.MCP.Status(ctx); err != nil {
			return Status{}, err
		}
		for _, name := range slices.Sorted(maps.Keys(status.MCPServers)) {
			status.lacks(status.MCPServers[name].Missing...)
		}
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
		status.lacks(current.Missing...)
		if warning := c.signatureWarning(current); warning != "" {
			status.Warnings = append(status.Warnings, warning)
		}
		if c.letsNobodyIn(ctx, config.Audience) {
			status.Warnings = append(status.Warnings, "channels."+c.platform.Name()+
				" lists nobody; add your user id under owners, or write to the bot and approve its code with `bulkhead pairing approve`")
		}
		status.Warnings = append(status.Warnings, audienceWarnings("channels."+c.platform.Name(), config.Audience, info.Settings)...)
		status.Warnings = append(status.Warnings, t.routeWarnings("channels."+c.platform.Name(), config.Audience)...)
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

func windowWarnings(settings *profiles.Settings) []string {
	const smallWindow, fewToolsets = 6000, 3
	if settings.Model.ContextWindow >= smallWindow || len(settings.Toolsets) <= fewToolsets {
		return nil
	}
	return []string{"the tools' descriptions take much of model.context_window, which leaves little for the conversation; list fewer toolsets"}
}

// sandboxWarnings is empty for a profile that starts no program.
func sandboxWarnings(settings *profiles.Settings, wall sandbox.Status) []string {
	var programs []string
	if slices.Contains(settings.Toolsets, "terminal") {
		programs = append(programs, "the terminal")
	}
	for _, name := range slices.Sorted(maps.Keys(settings.MCPServers)) {
		if settings.MCPServers[name].Command != "" {
			programs = append(programs, "the MCP server "+name)
		}
	}
	switch affected := strings.Join(programs, " and "); {
	case affected != "" && wall.Kind == "off":
		return []string{affected + " cannot run: " + cmp.Or(wall.Reason, "there is no sandbox")}
	case affected != "" && wall.Kind == "none":
		return []string{"sandbox is none, so " + affected + " can read other profiles' files and the server's keys"}
	}
	return nil
}

func scannerWarnings(settings *profiles.Settings) []string {
	if settings.Scanner != nil && settings.Approvals == "never" {
		return []string{"approvals is never, so what the scanner flags runs all the same"}
	}
	return nil
}

// letsNobodyIn is false while the pairings cannot be read, since a status must not need the database.
func (c *chatChannel) letsNobodyIn(ctx context.Context, a *profiles.Audience) bool {
	if len(a.Owners)+len(a.Members)+len(a.Guests) > 0 {
		return false
	}
	var paired int
	err := c.options.DB.Read(ctx).Get(`SELECT count(*) FROM pairings WHERE profile_id = $1 AND platform = $2 AND state = 'approved'`, store.Args{c.platform.Name()}, &paired)
	return err == nil && paired == 0
}

func (t *tenant) reportTranscription(ctx context.Context, service *profiles.Transcription, status *Status) {
	if service == nil || service.APIKeySecret == "" {
		return
	}
	if _, err := t.options.Secrets.Get(ctx, service.APIKeySecret); errors.Is(err, secrets.ErrNotSet) {
		status.Warnings = append(status.Warnings, "voice notes cannot be transcribed: "+err.Error())
		status.lacks(service.APIKeySecret)
	}
}

func audienceWarnings(path string, a *profiles.Audience, settings *profiles.Settings) []string {
	role, open := a.RoleOf("*")
	strangers := settings.AccessOf(profiles.Person{Role: role})
	switch {
	case role == profiles.Owner:
		return []string{path + `.owners has "*", so anyone who finds the bot is an owner`}
	case open && !settings.Budget.Caps() && strangers.MessagesPerHour == 0 && strangers.DailyTokens == 0:
		return []string{path + ` is open to "*", and nothing caps what strangers can spend on the model; set a budget, or messages_per_hour or daily_tokens under people.` + string(role) + "s"}
	}
	return nil
}
