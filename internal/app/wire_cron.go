package app

import (
	"context"

	"bulkhead/internal/cron"
)

func (a *App) wireCron() {
	a.jobs = cron.New(cron.Options{DB: a.db, Host: a.gateway.Host(), Boards: a.boards, Skills: a.skills, Secrets: a.vault.Reader, Audit: a.audit, Metrics: a.metrics, Log: a.log})
	a.agent.Tools = append(a.agent.Tools, a.jobs.Tool())
	a.commands = append(a.commands, a.jobs.Command())
	a.resumers = append(a.resumers, func(ctx context.Context, names []string) error { return a.jobs.Resume(ctx, names, a.registry.Enter) })
	a.reconcilers = append(a.reconcilers, a.jobs.Reconcile)
	a.onStop(func() {
		if err := a.jobs.Stop(a.ctx); err != nil {
			a.log.WarnContext(a.ctx, "cannot record the clean stop, so each interrupted job will count it as a crash", "error", err)
		}
	})
}
