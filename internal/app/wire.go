package app

import (
	"context"
	"fmt"
	"net/url"

	"bulkhead/api"
	"bulkhead/gateway"
	"bulkhead/gateway/discord"
	"bulkhead/gateway/slack"
	"bulkhead/gateway/telegram"
	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	"bulkhead/internal/runs"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// wire builds every part, and starts none.
func (a *App) wire(ctx context.Context) error {
	adminToken, err := a.openStorage(ctx)
	if err != nil {
		return err
	}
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
			a.removeWorkspace(a.ctx, info.ID)
		},
	})
	if err != nil {
		return err
	}
	a.onStop(func() {
		work.Stop(nil)
		a.registry.Close()
	})

	a.audit = audit.New(a.db, a.metrics, a.log, a.scrubForAudit)
	a.clients = egress.NewClients()
	if err := a.wireAgent(); err != nil {
		return err
	}
	a.gateway = gateway.New(a.ctx, gateway.Options{
		Registry: a.registry, DB: a.db, Secrets: a.vault.Reader, Clients: a.clients, Audit: a.audit, Metrics: a.metrics, Log: a.log,
		Agent: a.agent, Approvals: a.approvals, Usage: a.usage, Sandbox: a.sandbox, MCP: a.mcp, Installer: a.installer,
		Platforms: []channel.Platform{telegram.New(), discord.New(), slack.New()},
		MaxTurns:  a.config.MaxTurns, PublicURL: a.config.PublicURL, Offline: a.offline,
		Commands: func() []runs.Command { return a.commands }, Reconciled: a.reconciled,
	})
	a.wireBackground()
	origins := a.config.AllowOrigins
	if public, err := url.Parse(a.config.PublicURL); err == nil && public.Host != "" {
		origins = append([]string{public.Scheme + "://" + public.Host}, origins...)
	}
	a.api = api.New(a.ctx, api.Options{
		Registry: a.registry, Gateway: a.gateway, Vault: a.vault, Tokens: tokens.NewStore(a.db, adminToken, a.localToken),
		Audit: a.audit, DB: a.db, Metrics: a.metrics, Log: a.log, Version: a.config.Version, Origins: origins,
		Approvals: a.approvals, Usage: a.usage, Skills: a.skills, Jobs: a.jobs, Boards: a.boards,
		Curator: a.curator, Installer: a.installer,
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

// openStorage opens the database and the vault, and returns the admin token.
func (a *App) openStorage(ctx context.Context) (adminToken secrets.Value, err error) {
	database := a.config.Database.Reveal()
	if database == "" && a.folder.has(postgresFile) {
		return adminToken, fmt.Errorf("the data in %s is kept in PostgreSQL; set BULKHEAD_DATABASE, or delete %s to start afresh on SQLite", a.folder.dir, a.folder.path(postgresFile))
	}
	masterKey, keySource, err := a.findMasterKey()
	if err != nil {
		return adminToken, err
	}
	a.scrubber.Add(a.config.Database)
	a.db, err = store.Open(ctx, store.Options{Path: a.folder.path(databaseFile), URL: database, LeaseTTL: a.config.LeaseTTL, Metrics: a.metrics, Log: a.log})
	if err != nil {
		return adminToken, err
	}
	a.stops = append(a.stops, a.db.Close)
	if masterKey, err = a.settleMasterKey(ctx, masterKey, keySource); err != nil {
		return adminToken, err
	}
	if err := a.db.Migrate(ctx); err != nil {
		return adminToken, err
	}
	if adminToken, err = a.adminToken(); err != nil {
		return adminToken, err
	}
	if database != "" && !a.folder.has(databaseFile) {
		if err := a.folder.write(postgresFile, nil); err != nil {
			return adminToken, err
		}
	}
	a.vault, err = secrets.Open(ctx, secrets.Options{
		DB: a.db, MasterKey: masterKey, Getenv: a.config.Getenv, LogScrubber: &a.scrubber, Metrics: a.metrics, Log: a.log,
		ServerSecrets: []secrets.Value{masterKey, adminToken, a.localToken, a.config.Database}, ServerFiles: a.ownFiles(),
	})
	if err != nil {
		return adminToken, err
	}
	return adminToken, a.db.TakeLeases(ctx, a.config.Node)
}
