package cli

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"bulkhead/gateway"
	"bulkhead/profiles"
)

func (v *invocation) showProfile(ctx context.Context, name string) error {
	var status gateway.Status
	if err := v.api.get(ctx, profilePath(name, "status"), &status); err != nil {
		return err
	}
	values, err := list[profiles.Value](ctx, v.api, profilePath(name, "effective"), 0)
	none := "Its settings cannot be worked out."
	if statusOf(err) == http.StatusForbidden {
		none = "Its settings are shown only to an admin or viewer token."
	} else if err != nil {
		return err
	}
	v.printStatus(name, status)
	v.line("")
	printTable(v.printer, values.Items, none, "SETTING\tFROM\tVALUE", func(value profiles.Value) []string {
		text, isText := value.Value.(string)
		if !isText {
			text = encodeJSON(value.Value, "")
		}
		if value.Inactive {
			value.Source += " (inactive)"
		}
		return []string{value.Path, value.Source, brief(cmp.Or(text, `""`), 200)}
	})
	v.result(map[string]any{"name": name, "status": status, "effective": values.Items})
	return nil
}

func (v *invocation) printStatus(name string, status gateway.Status) {
	field := func(label, text string) {
		if text != "" {
			v.line("%-22s%s", label+":", oneLine(text))
		}
	}
	field("profile", name)
	field("state", status.State)
	field("reason", status.Reason)
	if status.Managed {
		field("managed", "by the server's --config file")
	}
	field("config_error", status.ConfigError)
	field("turns", number(status.Running)+" running, "+number(status.Queued)+" queued")
	field("missing secrets", strings.Join(status.Missing, ", "))
	field("inactive settings", strings.Join(status.Inactive, ", "))
	for _, warning := range status.Warnings {
		field("warning", warning)
	}
	for _, spend := range status.Budget {
		field(spend.Cap, spend.String()+", until "+timestamp(spend.ResetsAt))
	}
	field("sandbox", status.Sandbox.Kind)
	field("  reason", status.Sandbox.Reason)
	for _, server := range slices.Sorted(maps.Keys(status.MCPServers)) {
		field("mcp server", server+": "+status.MCPServers[server].State)
		field("  reason", status.MCPServers[server].Reason)
	}
	for _, p := range status.Installs {
		field("install", describeInstall(p))
		field("  reason", p.Reason)
		if !p.RetryAt.IsZero() {
			field("  retry_at", timestamp(p.RetryAt))
		}
	}
	for _, platform := range slices.Sorted(maps.Keys(status.Channels)) {
		channel := status.Channels[platform]
		field(platform, channel.State)
		field("  reason", channel.Reason)
		if !channel.LastContact.IsZero() {
			field("  last_contact", timestamp(channel.LastContact))
		}
		field("  last_refused_user", channel.LastRefused)
		field("  undelivered", number(channel.Undelivered))
	}
}
