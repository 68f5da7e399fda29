package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"bulkhead/api"
	"bulkhead/internal/backup"
	"bulkhead/internal/ids"
	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
)

const (
	scratchFolder = "unpacking" // in each seat
	movedFile     = databaseFile + ".moved"
)

func (a *App) dataOptions() api.DataOptions {
	return api.DataOptions{Keeper: &backup.Keeper{
		DB: a.db, Vault: a.vault, Registry: a.registry, Workspaces: a.folder.path(workspacesFolder), Scratch: a.scratch, Resume: a.resumeImported,
	}}
}

// resumeImported takes up the work that came with a profile. The import stands even if that fails.
func (a *App) resumeImported(ctx context.Context, name string) {
	if err := a.resume(ctx, []string{name}); err != nil {
		a.log.ErrorContext(ctx, "cannot take up an imported profile's jobs and upkeep; restart the server", "profile", name, "error", err)
	}
}

// scratch names a new folder that the next start removes.
func (a *App) scratch() (string, error) {
	dir := a.folder.path(filepath.Join(a.folder.seat, scratchFolder))
	return filepath.Join(dir, ids.New()), os.MkdirAll(dir, 0o700)
}

// holdFolder takes a data folder for a command that no server may run beside. Stop releases it.
func holdFolder(ctx context.Context, config Config) (*App, error) {
	folder, server, err := lockOrFind(ctx, config.DataDir, 5*time.Second)
	if err != nil {
		return nil, err
	}
	if server != nil {
		return nil, fmt.Errorf("a server is running on %s (pid %d); stop it first", config.DataDir, server.PID)
	}
	a := &App{config: config, folder: folder, metrics: metrics.New(), log: slog.New(slog.DiscardHandler), stops: []func() error{folder.unlock}}
	a.stops = append(a.stops, a.clearScratch)
	if err := a.finishRestore(ctx); err != nil {
		return nil, errors.Join(err, a.Stop())
	}
	return a, nil
}

func (a *App) clearScratch() error {
	dir := a.folder.path(filepath.Join(a.folder.seat, scratchFolder))
	// What else is staged among the workspaces may be another node's.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if err := backup.RemoveScratch(filepath.Join(dir, entry.Name()), a.folder.path(workspacesFolder)); err != nil {
			return err
		}
	}
	return backup.RemoveAll(dir)
}

// openStore opens the folder's SQLite file if url is empty.
func (a *App) openStore(ctx context.Context, url string, alone bool) (*store.DB, error) {
	return store.Open(ctx, store.Options{Path: a.folder.path(databaseFile), URL: url, LeaseTTL: DefaultLeaseTTL, Alone: alone, Metrics: a.metrics, Log: a.log})
}

func holdsData(ctx context.Context, db *store.DB) (holds bool, err error) {
	if exists, err := db.Exists(ctx); err != nil || !exists {
		return false, err
	}
	err = db.ReadAll(ctx).Get(`SELECT (SELECT count(*) FROM profiles) + (SELECT count(*) FROM shared_secrets) + (SELECT count(*) FROM tokens) > 0`, nil, &holds)
	return holds, err
}

// Moved reports on a move to PostgreSQL.
type Moved struct {
	Rows     map[string]int64 `json:"rows,omitempty"`
	SetAside string           `json:"set_aside"`
	KeyFile  string           `json:"master_key_file,omitempty"`
}

// MoveToPostgres copies a folder's SQLite database into the empty one that config names, and sets the file aside.
func MoveToPostgres(ctx context.Context, config Config) (moved Moved, err error) {
	if _, err := os.Stat(filepath.Join(config.DataDir, databaseFile)); err != nil {
		return moved, fmt.Errorf("there is no SQLite database in %s; name the data folder with --data", config.DataDir)
	}
	a, err := holdFolder(ctx, config)
	if err != nil {
		return moved, err
	}
	defer func() { err = errors.Join(err, a.Stop()) }()
	if a.folder.has(movedFile) {
		return moved, fmt.Errorf("%s is left from an earlier move; put it somewhere else first", a.folder.path(movedFile))
	}
	target, err := a.openStore(ctx, config.Database.Reveal(), true)
	if err != nil {
		return moved, err
	}
	defer target.Close()
	if moved.Rows, err = a.copyToPostgres(ctx, target); err != nil {
		return moved, err
	}
	if err := a.folder.write(postgresFile, nil); err != nil {
		return moved, err
	}
	if moved.SetAside = a.folder.path(movedFile); a.folder.has(masterKeyFile) {
		moved.KeyFile = a.folder.path(masterKeyFile)
	}
	return moved, a.folder.moveDatabase(moved.SetAside)
}

func (a *App) copyToPostgres(ctx context.Context, target *store.DB) (rows map[string]int64, err error) {
	source, err := a.openStore(ctx, "", false)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	var schema int64
	if err := source.Snapshot(ctx, func(b *store.Bulk) (err error) { schema, err = b.Schema(); return err }); err != nil {
		return nil, err
	}
	if schema != store.LatestSchema() { // a copy is migrated, so that the older Bulkhead can still open the file
		if source, err = a.migratedCopy(ctx, source); err != nil {
			return nil, err
		}
		defer source.Close()
	}
	taken, err := holdsData(ctx, target)
	if err != nil {
		return nil, err
	}
	// A move that was cut short after its commit goes on from here.
	if taken {
		if same, _ := backup.Same(ctx, source, target); !same {
			return nil, errors.New("the PostgreSQL database holds other Bulkhead data. Nothing was changed; give an empty database")
		}
	}
	if err := target.Migrate(ctx); err != nil {
		return nil, err
	}
	return backup.Copy(ctx, source, target, ids.New())
}

func (a *App) migratedCopy(ctx context.Context, source *store.DB) (*store.DB, error) {
	dir, err := a.scratch()
	if err != nil {
		return nil, err
	}
	if err := saveDatabase(ctx, source, dir+".backup"); err != nil {
		return nil, err
	}
	file, err := os.Open(dir + ".backup")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	stage, err := backup.Unpack(ctx, file, dir, dir, "")
	if err != nil {
		return nil, err
	}
	return stage.DB, nil
}

func saveDatabase(ctx context.Context, db *store.DB, path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(backup.Write(ctx, file, db, ""), file.Sync(), file.Close())
}

// moveDatabase takes the SQLite file last, so that its log never stays behind to be read into another.
func (f *folder) moveDatabase(to string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := moveIfThere(f.path(databaseFile+suffix), to+suffix); err != nil {
			return err
		}
	}
	return nil
}

func moveIfThere(from, to string) error {
	if _, err := os.Lstat(from); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return os.Rename(from, to)
}
