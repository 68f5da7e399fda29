package app

import (
	"context"

	"bulkhead/curator"
	"bulkhead/internal/cron"
	"bulkhead/internal/runs"
	"bulkhead/internal/tools/delegate"
	"bulkhead/kanban"
	"bulkhead/watchers"
)

// backgroundParts start work that no message asks for.
type backgroundParts struct {
	jobs    *cron.Jobs
	boards  *kanban.Boards
	curator *curator.Curator

	commands []runs.Command
	janitor  *watchers.Janitor
	// resumers take up the stored work of the named profiles, if those are held here. Their context has no scope.
	// A command that has opened the folder itself calls none.
	resumers    []func(ctx context.Context, names []string) error
	reconcilers []func(ctx context.Context) // see gateway.Options.Reconciled; also called before the resumers
}

func (a *App) wireBackground() error {
	a.agent.Tools = append(a.agent.Tools, delegate.New(a.gateway.Host(), a.db))
	a.wireBoards()
	a.wireCron()
	a.wireWorkers()
	a.wireCurator()
	a.wireRetention()
	return a.wireBrowser()
}

func (a *App) reconciled(ctx context.Context) {
	for _, reconcile := range a.reconcilers {
		reconcile(ctx)
	}
}
