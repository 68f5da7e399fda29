package app

import (
	"cmp"
	"context"
	"net/url"

	"bulkhead/api"
	"bulkhead/gateway"
	"bulkhead/gateway/discord"
	"bulkhead/gateway/slack"
	"bulkhead/gateway/telegram"
	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/cluster"
	"bulkhead/internal/egress"
	"bulkhead/internal/runs"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

// wire builds every part, and starts none.
func (a *App) wire(ctx context.Context) error {
	adminToken, seen, err := a.openStorage(ctx)
	if err != nil {
		return err
	}
	a.tokens = tokens.NewStore(a.db, adminToken, a.localToken)
	work := spawn.NewGroup(ctx, nil)
	a.ctx = work.Context(ctx)
	a.registry, err = profiles.Open(a.ctx, a.db, profiles.Hooks{
		Check: func(ctx context.Context) profiles.Problems {
			return append(a.vault.CheckGrants(ctx), a.gateway.CheckSettings(ctx)...)
		},
		Changed: func(ctx context.Context) { a.gateway.Reconcile(ctx) },
		Deleted: func(info *profiles.Info) {
			a.metrics.Forget(info.Name)
			a.boards.Forget(a.ctx, info.ID)
			a.skills.Forget(info.ID)
			a.removeWorkspace(a.ctx, info.ID)
		},
		Leased: a.db.Shared(),
	})
	if err != nil {
		return err
	}
	// The node outlasts the profiles' work, whose last writes need its leases.
	a.node = cluster.New(ctx, cluster.Options{
		DB: a.db, Registry: a.registry, Metrics: a.metrics, Log: a.log, LeaseTTL: a.config.LeaseTTL, Seen: seen,
		Member: store.Member{Name: cmp.Or(a.config.Node, "command"), Version: a.config.Version, Serving: !a.offline, Succeeds: a.folder.lastNode()},
	})
	a.onStop(func() {
		work.Stop(nil)
		a.registry.Close()
		a.node.Leave(ctx)
	})

	a.audit = audit.New(a.db, a.metrics, a.log, a.scrubForAudit)
	a.clients = egress.NewClients()
	if err := a.wireAgent(); err != nil {
		return err
	}
	a.gateway = gateway.New(a.ctx, gateway.Options{
		Registry: a.registry, DB: a.db, Node: a.node, Secrets: a.vault.Reader, Clients: a.clients, Audit: a.audit, Metrics: a.metrics, Log: a.log,
		Agent: a.agent, Approvals: a.approvals, Usage: a.usage, Sandbox: a.sandbox, MCP: a.mcp, Installer: a.installer,
		Platforms: []channel.Platform{telegram.New(), discord.New(), slack.New()},
		MaxTurns:  a.config.MaxTurns, PublicURL: a.config.PublicURL, Offline: a.offline,
		Commands: func() []runs.Command { return a.commands }, Reconciled: a.reconciled,
	})
	if err := a.wireBackground(); err != nil {
		return err
	}
	origins := a.config.AllowOrigins
	if public, err := url.Parse(a.config.PublicURL); err == nil && public.Host != "" {
		origins = append([]string{public.Scheme + "://" + public.Host}, origins...)
	}
	a.api = api.New(a.ctx, api.Options{
		Registry: a.registry, Gateway: a.gateway, Vault: a.vault, Tokens: a.tokens, Node: a.node,
		Audit: a.audit, DB: a.db, Metrics: a.metrics, Log: a.log, Version: a.config.Version, Origins: origins,
		Approvals: a.approvals, Usage: a.usage, Skills: a.skills, Jobs: a.jobs, Boards: a.boards,
		Curator: a.curator, Installer: a.installer, Search: a.search, PublicURL: a.config.PublicURL,
		Import: a.importOptions(), Data: a.dataOptions(), Doctor: a.doctorOptions(),
	})
	return nil
}

// scrubForAudit uses a profile's own secrets where it can, so that another's cannot censor its entries.
func (a *App) scrubForAudit(ctx context.Context, text string) string {
	if profiles.NameIn(ctx) != "" {
		if own, err := a.vault.Scrubber(ctx); err == nil {
			return own.Scrub(text)
		}
	}
	return a.scrubber.Scrub(text)
}
