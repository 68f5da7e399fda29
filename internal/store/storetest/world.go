package storetest

import (
	"context"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// World is a migrated database with its registry, for tests below the server.
type World struct {
	Ctx      context.Context // has an owner and no scope
	Options  store.Options
	DB       *store.DB
	Registry *profiles.Registry
	t        testing.TB
}

// NewWorld opens a world on the PostgreSQL at url, or on a new SQLite file if that is empty.
func NewWorld(t testing.TB, url string) *World {
	t.Helper()
	owner := spawn.NewGroup(t.Context(), nil)
	w := &World{t: t, Ctx: owner.Context(t.Context()), Options: store.Options{
		Path: filepath.Join(t.TempDir(), "test.db"), URL: url, LeaseTTL: time.Hour, Metrics: metrics.New(), Log: slog.New(slog.DiscardHandler),
	}}
	w.open()
	t.Cleanup(func() {
		w.close()
		owner.Stop(nil)
	})
	return w
}

func (w *World) open() {
	w.t.Helper()
	member := store.Member{Name: "test", Serving: true}
	if w.DB != nil {
		member.Succeeds = w.DB.Node()
	}
	var err error
	w.DB, err = store.Open(w.Ctx, w.Options)
	w.Must(err)
	w.Must(w.DB.Migrate(w.Ctx))
	w.Must(w.DB.Join(w.Ctx, member))
	w.Registry, err = profiles.Open(w.Ctx, w.DB, profiles.Hooks{})
	w.Must(err)
}

func (w *World) close() {
	w.Registry.Close()
	w.Must(w.DB.Close())
}

// Restart closes the database and opens it again.
func (w *World) Restart() {
	w.t.Helper()
	w.close()
	w.open()
}

// Must fails the test on an error.
func (w *World) Must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Profile stores an offline profile with any further settings, and enters it.
func (w *World) Profile(name, settings string) context.Context {
	w.t.Helper()
	_, err := w.Registry.Put(w.Ctx, name, []byte("model: {provider: echo}\n"+settings))
	w.Must(err)
	ctx, err := w.Registry.Enter(w.Ctx, name)
	w.Must(err)
	return ctx
}

// Exec runs a statement outside any profile.
func (w *World) Exec(statement string, args ...any) {
	w.t.Helper()
	w.Must(w.DB.WriteAll(w.Ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(statement, args...)
		return err
	}))
}
