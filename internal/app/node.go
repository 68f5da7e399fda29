package app

import (
	"context"
	"errors"
	"time"

	"bulkhead/internal/cluster"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const topicJobs = "jobs"

// join makes this server one of the database's nodes, and starts what it then holds.
func (a *App) join() error {
	if err := a.folder.noteNode(a.db.Node()); err != nil {
		return err
	}
	if !a.offline {
		if err := a.boards.Recover(a.ctx); err != nil {
			return err
		}
	}
	a.jobs.TellThrough(func(profileID string) { a.node.Send(topicJobs, profileID, nil) })
	a.node.On(topicJobs, func(ctx context.Context, _ cluster.Signal) { a.jobs.Wake(ctx) })
	return a.node.Join(cluster.Duties{
		Prepare: func(ctx context.Context, gained map[string]bool) error {
			return errors.Join(a.usage.TakeOver(ctx, gained), a.boards.TakeOver(ctx, gained))
		},
		Moved: func(ctx context.Context, names []string) error {
			return errors.Join(a.gateway.Moved(ctx, names), a.resume(ctx, names))
		},
		Absolve: func(ctx context.Context, left map[string]bool) error {
			return errors.Join(a.gateway.Absolve(ctx, left), a.jobs.Absolve(ctx, left))
		},
		Quiet: a.gateway.Quiet, HandOver: a.handOver, Changed: a.readChange, CatchUp: a.catchUp,
	})
}

func (a *App) resume(ctx context.Context, names []string) (err error) {
	if !a.offline {
		for _, resume := range a.resumers {
			err = errors.Join(err, resume(ctx, names))
		}
	}
	return err
}

func (a *App) handOver(ctx context.Context, grace time.Duration) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return // it has been deleted
	}
	a.gateway.HandOver(ctx, grace)
	a.janitor.Clear(scope.Info())()
}

func (a *App) readChange(ctx context.Context, change store.Change) error {
	switch change.Kind {
	case store.SecretsChanged:
		own, err := a.registry.EnterID(ctx, change.Subject)
		if err != nil {
			return nil //nolint:nilerr // it has been deleted
		}
		if err := a.vault.Reload(own); err != nil {
			return err
		}
		a.gateway.Reconcile(own)
	case store.SharedChanged:
		if err := a.vault.ReloadShared(ctx); err != nil {
			return err
		}
		a.gateway.ReconcileGrantees(ctx, change.Subject)
	case store.SkillsChanged:
		a.skills.Changed(change.Subject)
	case store.TokenRevoked:
		a.tokens.Revoked(change.Subject)
	default: // the node's own, or a newer version's
	}
	return nil
}

func (a *App) catchUp(ctx context.Context) error {
	var names []string
	for _, info := range a.registry.List() {
		names = append(names, info.Name)
	}
	return errors.Join(a.gateway.CatchUp(ctx), a.boards.Recover(ctx), a.resume(ctx, names))
}
