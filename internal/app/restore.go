package app

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"bulkhead/internal/backup"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/internal/workspace"
	"bulkhead/secrets"
)

// A restore is decided once its stage has the name restoringFolder and, on PostgreSQL, the transaction named in its
// markFile has committed. Whoever takes the data folder next finishes one that is decided, and drops one that is not.
const (
	restoringFolder = "restoring"
	markFile        = "transaction"
	scratchFile     = "scratch" // the name that the stage had, which its workspaces still go by
	replacedFolder  = "replaced"
)

// RestoreOptions say how far a restore may go.
type RestoreOptions struct{ Force, WithoutSecrets bool }

// Restored reports on a restore.
type Restored struct {
	backup.Manifest
	backup.Summary
	Replaced string `json:"replaced,omitempty"` // the folder with what was there before
	// ReplacedWorkspaces is set if the old workspaces had to stay on their own volume.
	ReplacedWorkspaces string `json:"replaced_workspaces,omitempty"`
}

// Restore replaces an installation's data with a backup's.
func Restore(ctx context.Context, config Config, in io.Reader, options RestoreOptions) (done Restored, err error) {
	a, err := holdFolder(ctx, config)
	if err != nil {
		return done, err
	}
	defer func() { err = errors.Join(err, a.Stop()) }()
	url := config.Database.Reveal()
	if url == "" && a.folder.has(postgresFile) {
		return done, fmt.Errorf("the data in %s is kept in PostgreSQL; give --database, or delete %s to restore into SQLite", a.folder.dir, a.folder.path(postgresFile))
	}
	dir, err := a.scratch()
	if err != nil {
		return done, err
	}
	stage, err := backup.Unpack(ctx, in, dir, a.folder.path(workspacesFolder), "")
	if err != nil {
		return done, err
	}
	defer stage.DB.Close()
	done.Manifest, done.Summary = stage.Manifest, stage.Summary
	if stage.Manifest.Profile != "" {
		return done, errors.New("the file is the export of one profile; add it with `bulkhead import profile FILE`")
	}
	if err := a.fitKey(ctx, stage, options); err != nil {
		return done, err
	}
	var target *store.DB
	var occupied bool
	if url != "" {
		if target, err = a.openStore(ctx, url, true); err != nil {
			return done, err
		}
		defer target.Close()
		if occupied, err = holdsData(ctx, target); err != nil {
			return done, err
		}
	}
	if !options.Force && (occupied || a.folderHoldsData(ctx)) {
		return done, errors.New("there is data here already. Nothing was changed; add --force to replace it, which keeps a copy in the data folder")
	}
	if err := workspace.CheckSwap(a.folder.path(workspacesFolder), stage.Staging); err != nil {
		return done, fmt.Errorf("the workspaces cannot be replaced, so nothing was changed: %w", err)
	}
	if err := errors.Join(os.Mkdir(filepath.Join(dir, replacedFolder), 0o700), os.WriteFile(filepath.Join(dir, scratchFile), []byte(filepath.Base(dir)), 0o600)); err != nil {
		return done, err
	}
	if url == "" {
		if err = stage.DB.Close(); err == nil {
			err = a.decide(dir)
		}
	} else {
		err = a.restoreIntoPostgres(ctx, stage, target, occupied)
	}
	if err != nil {
		return done, err
	}
	done.Replaced, done.ReplacedWorkspaces, err = a.putInPlace(url != "")
	return done, err
}

func (a *App) fitKey(ctx context.Context, stage *backup.Stage, options RestoreOptions) error {
	if options.WithoutSecrets {
		return stage.ForgetSecrets(ctx)
	}
	const ways = "Nothing was changed; give the key that was in use at the time in " + masterKeyVariable + " or " + masterKeyVariable +
		"_FILE. If it is lost, --without-secrets restores all but the secrets"
	key, source, err := a.findKey(masterKeyVariable, masterKeyFile)
	if err != nil {
		return err
	} else if source == "" {
		return errors.New("a backup does not hold its master key, and none was given. " + ways)
	}
	if err = secrets.Verify(ctx, stage.DB, key); errors.Is(err, secrets.ErrWrongMasterKey) {
		return fmt.Errorf("%w: the key in %s is not the backup's. %s", err, source, ways)
	}
	return err
}

// folderHoldsData takes a database that cannot be read for one that does.
func (a *App) folderHoldsData(ctx context.Context) bool {
	if workspaces, _ := workspace.Names(a.folder.path(workspacesFolder)); len(workspaces) > 0 || !a.folder.has(databaseFile) {
		return len(workspaces) > 0
	}
	db, err := a.openStore(ctx, "", false)
	if err != nil {
		return true
	}
	defer db.Close()
	holds, err := holdsData(ctx, db)
	return holds || err != nil
}

func (a *App) decide(stage string) error {
	syscall.Sync() // one call for all of the stage's files
	return os.Rename(stage, a.folder.path(restoringFolder))
}

func (a *App) restoreIntoPostgres(ctx context.Context, stage *backup.Stage, target *store.DB, occupied bool) error {
	if occupied {
		if err := saveDatabase(ctx, target, filepath.Join(stage.Dir, replacedFolder, "postgres.backup")); err != nil {
			return fmt.Errorf("cannot keep a copy of the data that is there, so nothing was changed; restore into an empty database: %w", err)
		}
	}
	mark := ids.New()
	if err := errors.Join(stage.DB.Close(), target.Migrate(ctx), os.WriteFile(filepath.Join(stage.Dir, markFile), []byte(mark), 0o600)); err != nil {
		return err
	}
	if err := a.decide(stage.Dir); err != nil {
		return err
	}
	source, err := store.Open(ctx, store.Options{Path: a.folder.path(filepath.Join(restoringFolder, databaseFile)), Metrics: a.metrics, Log: a.log})
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = backup.Copy(ctx, source, target, mark)
	return err
}

// finishRestore settles what a crash left of a restore or an import.
func (a *App) finishRestore(ctx context.Context) error {
	if err := a.clearScratch(); err != nil || !a.folder.has(restoringFolder) {
		return err
	}
	mark, err := os.ReadFile(a.folder.path(filepath.Join(restoringFolder, markFile)))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if len(mark) > 0 {
		if a.config.Database.Reveal() == "" {
			return fmt.Errorf("a restore into PostgreSQL was cut short in %s; give that database in BULKHEAD_DATABASE", a.folder.dir)
		}
		db, err := a.openStore(ctx, a.config.Database.Reveal(), false)
		if err != nil {
			return err
		}
		defer db.Close()
		if committed, err := db.Marked(ctx, string(mark)); err != nil {
			return err
		} else if !committed {
			return a.dropRestoring()
		}
	}
	_, _, err = a.putInPlace(len(mark) > 0)
	return err
}

// putInPlace can be cut short after any step and run again. It returns the folders of what it replaced, if anything.
func (a *App) putInPlace(postgres bool) (kept, keptWorkspaces string, err error) {
	staged := func(name string) string { return filepath.Join(restoringFolder, name) }
	replaced, keptName := a.folder.path(staged(replacedFolder)), replacedFolder+time.Now().UTC().Format("-20060102-150405.000")
	if a.folder.has(staged(databaseFile)) {
		if err := a.folder.moveDatabase(filepath.Join(replaced, databaseFile)); err != nil {
			return "", "", err
		}
		if postgres {
			err = a.folder.write(postgresFile, nil)
		} else {
			err = os.Rename(a.folder.path(staged(databaseFile)), a.folder.path(databaseFile))
		}
		if err != nil {
			return "", "", err
		}
	}
	scratch, err := a.restoringScratch()
	if err != nil {
		return "", "", err
	}
	workspaces := a.folder.path(workspacesFolder)
	staging := workspace.Staging(workspaces, scratch)
	if err := workspace.Swap(workspaces, staging); err != nil {
		return "", "", fmt.Errorf("a restore is unfinished, and the next start goes on with it: %w", err)
	}
	if old := filepath.Join(staging, workspace.Outgoing); moveIfThere(old, filepath.Join(replaced, workspacesFolder)) != nil {
		keptWorkspaces = filepath.Join(workspaces, "."+keptName)
		if err := os.Rename(old, keptWorkspaces); err != nil {
			return "", "", err
		}
	}
	if entries, _ := os.ReadDir(replaced); len(entries) > 0 {
		kept = a.folder.path(keptName)
		if err := os.Rename(replaced, kept); err != nil {
			return "", "", err
		}
	}
	syscall.Sync() // the two volumes keep no order between them
	return kept, keptWorkspaces, a.dropRestoring()
}

// restoringScratch returns the scratch folder that the restoring folder was.
func (a *App) restoringScratch() (string, error) {
	name, err := os.ReadFile(a.folder.path(filepath.Join(restoringFolder, scratchFile)))
	if err != nil {
		return "", err
	}
	other, err := a.scratch()
	return filepath.Join(filepath.Dir(other), string(name)), err
}

// dropRestoring renames first, since half of the folder could pass for a restore that is decided.
func (a *App) dropRestoring() error {
	dir, err := a.restoringScratch()
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(a.folder.path(restoringFolder), dir), a.clearScratch())
}
