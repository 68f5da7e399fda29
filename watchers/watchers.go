// Package watchers keeps boards moving. For each member profile and board, a dispatcher starts tasks, a decomposer
// splits them and a notifier reports them. Each runs in that profile's scope, and only while it has something to do.
package watchers

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"

	"bulkhead/internal/runs"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/kanban"
	"bulkhead/kanban/worker"
	"bulkhead/profiles"
)

// Options are what the watchers stand on.
type Options struct {
	Registry *profiles.Registry
	Boards   *kanban.Boards
	Workers  *worker.Workers
	Host     runs.Host
	DB       *store.DB
	Log      *slog.Logger
}

// Boards wakes the watchers of every board. All that they remember is their profile's.
type Boards struct {
	options Options
	root    context.Context // unscoped, so that nothing of whoever changed a board reaches a watcher
	started atomic.Bool
	rosters profiles.Local[*roster]
}

// NewBoards takes an unscoped context. Nothing runs before Resume.
func NewBoards(ctx context.Context, options Options) *Boards {
	b := &Boards{options: options, root: ctx}
	b.rosters.Build = func(context.Context) (*roster, error) {
		return &roster{log: options.Log, busy: map[post]*watcher{}}, nil
	}
	options.Boards.Listen(b.changed)
	return b
}

// Resume takes up whatever is stored for the named profiles.
func (b *Boards) Resume(_ context.Context, names []string) error {
	b.started.Store(true)
	for _, name := range names {
		b.wakeAll(name)
	}
	return nil
}

// Reconcile wakes the watchers of ctx's profile, which may have become able to run.
func (b *Boards) Reconcile(ctx context.Context) {
	if b.started.Load() {
		b.wakeAll(profiles.NameIn(ctx))
	}
}

func (b *Boards) wakeAll(profile string) {
	ctx, err := b.options.Registry.Enter(b.root, profile)
	if err != nil {
		return // it has been deleted
	}
	joined, err := b.options.Boards.Joined(ctx)
	if store.Failed(err) {
		spawn.After(b.root, "watchers.retry", longestPause, func(context.Context) { b.wakeAll(profile) })
	}
	for _, board := range joined {
		b.wake(profile, board, nil)
	}
}

func (b *Boards) changed(change kanban.Change) {
	if b.started.Load() {
		for _, profile := range change.Profiles {
			b.wake(profile, change.Board, change.Ended)
		}
	}
}

// wake has a profile look at a board, or stop watching one that it has left. It does not block.
func (b *Boards) wake(profile, board string, endedRuns []string) {
	ctx, err := b.options.Registry.EnterAs(b.root, profile, profiles.Run{Kind: profiles.Upkeep, Board: board})
	if err != nil || !profiles.HeldIn(ctx) {
		return
	}
	r, err := b.rosters.Get(ctx)
	if err != nil {
		return
	}
	if len(endedRuns) > 0 {
		b.options.Workers.Doubt(ctx, endedRuns)
	}
	r.deciding.Lock()
	defer r.deciding.Unlock()
	if joined, err := b.options.Boards.Joined(ctx); err == nil && !slices.Contains(joined, board) {
		r.dismiss(board)
		return
	}
	r.wake(ctx, post{board, "watchers.dispatcher"}, b.dispatch)
	r.wake(ctx, post{board, "watchers.decomposer"}, b.decompose)
	r.wake(ctx, post{board, "watchers.notifier"}, b.notify)
}

// boardOf returns the board that a watcher's context was made for.
func boardOf(ctx context.Context) (string, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return "", err
	}
	return scope.Run().Board, nil
}
