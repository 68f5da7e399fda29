package app

import (
	"context"

	"bulkhead/kanban/worker"
	"bulkhead/profiles"
	"bulkhead/watchers"
)

func (a *App) wireWorkers() {
	host := a.gateway.Host()
	workers := worker.New(worker.Options{
		Boards: a.boards, Host: host, DB: a.db, Folders: a.folders, Secrets: a.vault.Reader, Skills: a.skills, Log: a.log, Profile: a.registry.Get,
		Enter: func(ctx context.Context, run profiles.Run) (context.Context, error) {
			return a.registry.EnterAs(ctx, profiles.NameIn(ctx), run)
		},
	})
	watching := watchers.NewBoards(a.ctx, watchers.Options{Registry: a.registry, Boards: a.boards, Workers: workers, Host: host, DB: a.db, Log: a.log})
	a.agent.Tools = append(a.agent.Tools, workers.Tools()...)
	a.resumers, a.reconcilers = append(a.resumers, watching.Resume), append(a.reconcilers, watching.Reconcile)
}
