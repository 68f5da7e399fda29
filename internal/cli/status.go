package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"bulkhead/gateway"
	"bulkhead/internal/usage"
)

func (v *invocation) newStatus() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show the server and how each profile is doing", Example: "  bulkhead status\n  bulkhead status --data /var/lib/bulkhead --json",
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions, RunE: v.run(v.status),
	}
}

func (v *invocation) status(ctx context.Context, _ []string) error {
	info, err := v.api.server(ctx)
	if err != nil {
		return err
	}
	found, err := list[profileView](ctx, v.api, apiPath("profiles"), 0)
	if err != nil {
		return err
	}
	server := map[string]any{"running": !v.api.offline, "version": info.Version, "database": info.Database}
	if v.api.offline {
		v.line("No server is running on %s (%s), so no bot answers. Start one with `%s`.\n", v.api.folder, info.Database, v.api.commandLine("serve"))
	} else {
		server["url"] = v.api.url
		v.line("Bulkhead %s is running at %s (%s).\n", info.Version, v.api.url, info.Database)
	}
	v.printProfiles(found.Items)
	v.printBots(found.Items)
	v.result(map[string]any{"server": server, "profiles": found.Items})
	return nil
}

func (v *invocation) printProfiles(views []profileView) {
	printTable(v.printer, views, "There is no profile yet. `bulkhead init` makes one.", "PROFILE\tSTATE\tRUNNING\tQUEUED\tCHANNELS\tSANDBOX\tMCP\tBUDGET\tNOTE", func(p profileView) []string {
		var channels, servers []string
		for _, name := range slices.Sorted(maps.Keys(p.Status.Channels)) {
			channels = append(channels, name+":"+p.Status.Channels[name].State)
		}
		for _, name := range slices.Sorted(maps.Keys(p.Status.MCPServers)) {
			servers = append(servers, name+":"+p.Status.MCPServers[name].State)
		}
		return []string{
			p.Name, p.Status.State, number(p.Status.Running), number(p.Status.Queued), strings.Join(channels, ","),
			p.Status.Sandbox.Kind, brief(strings.Join(servers, ","), 40), fullestCap(p.Status.Budget), brief(chiefConcern(p.Status), 80),
		}
	})
}

func (v *invocation) printBots(views []profileView) {
	var rows [][]string
	for _, p := range views {
		for _, platform := range slices.Sorted(maps.Keys(p.Status.Channels)) {
			bot := p.Status.Channels[platform]
			rows = append(rows, []string{p.Name + "/" + platform, bot.State, lastContact(bot), number(bot.Undelivered), bot.Reason})
		}
	}
	if len(rows) > 0 {
		v.line("")
		printTable(v.printer, rows, "", "BOT\tSTATE\tLAST CONTACT\tUNDELIVERED\tCAUSE", func(row []string) []string { return row })
	}
}

func lastContact(bot gateway.ChannelStatus) string {
	if bot.LastContact.IsZero() {
		return "none since it started"
	}
	return timestamp(bot.LastContact)
}

func fullestCap(spends []usage.Spend) string {
	if len(spends) == 0 {
		return ""
	}
	fullest := slices.MaxFunc(spends, func(a, b usage.Spend) int { return cmp.Compare(a.Used/a.Limit, b.Used/b.Limit) })
	period, _, _ := strings.Cut(fullest.Cap, "_")
	return fullest.String() + " " + period
}

// chiefConcern is the first thing that an operator should see to, if there is any.
func chiefConcern(status gateway.Status) string {
	switch {
	case status.State == "broken":
		return status.Reason
	case status.ConfigError != "":
		return "refused in the config file: " + status.ConfigError
	case len(status.Missing) > 0:
		return "missing " + strings.Join(status.Missing, ", ")
	}
	for _, name := range slices.Sorted(maps.Keys(status.Channels)) {
		if channel := status.Channels[name]; channel.State == "failed" || channel.State == "degraded" {
			return channel.Reason
		}
	}
	for _, name := range slices.Sorted(maps.Keys(status.MCPServers)) {
		if server := status.MCPServers[name]; server.Reason != "" {
			return "MCP server " + name + ": " + server.Reason
		}
	}
	for _, p := range status.Installs {
		if p.Reason != "" {
			return "install " + p.Name + ": " + p.Reason
		}
	}
	return strings.Join(status.Warnings, "; ")
}
