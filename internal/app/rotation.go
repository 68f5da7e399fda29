package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"bulkhead/internal/audit"
	"bulkhead/internal/ids"
	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// nextKeyFile has the new key from before the database is changed until it has replaced masterKeyFile.
const nextKeyFile = masterKeyFile + ".next"

// Rotation is what RotateKey did.
type Rotation struct {
	KeyFile    string   `json:"key_file,omitempty"` // empty if the key is given by the operator
	OldKeyFile string   `json:"old_key_file,omitempty"`
	Damaged    []string `json:"damaged_profiles,omitempty"`
}

// RotateKey puts the database under a new master key, and reports each step once it is durable.
// Wherever it is cut short, the old key or the new one opens the database, and a start finds out which.
func RotateKey(ctx context.Context, config Config, done func(step string)) (result Rotation, err error) {
	if _, err := os.Stat(filepath.Join(config.DataDir, databaseFile)); err != nil && config.Database.Reveal() == "" {
		return result, fmt.Errorf("there is no database in %s; name the folder with --data, or set BULKHEAD_DATABASE", config.DataDir)
	}
	folder, server, err := lockOrFind(ctx, config.DataDir, 5*time.Second)
	if err != nil {
		return result, err
	}
	if server != nil {
		return result, fmt.Errorf("a server is running on %s (pid %d); stop it, and every other node, first", config.DataDir, server.PID)
	}
	config.LeaseTTL = DefaultLeaseTTL
	a := &App{config: config, offline: true, folder: folder, metrics: metrics.New(), log: slog.New(slog.DiscardHandler), stops: []func() error{folder.unlock}}
	process := spawn.NewGroup(ctx, nil)
	a.onStop(func() { process.Stop(nil) })
	result, err = a.rotateKey(process.Context(ctx), done)
	return result, errors.Join(err, a.Stop())
}

func (a *App) rotateKey(ctx context.Context, done func(step string)) (result Rotation, err error) {
	old, source, err := a.findMasterKey()
	if err != nil {
		return result, err
	}
	if source == "" {
		return result, fmt.Errorf("the present master key is missing; put %s back, or give the key in %s", a.folder.path(masterKeyFile), masterKeyVariable)
	}
	next, err := a.chooseNextKey(old, source)
	if err != nil {
		return result, err
	}
	current, _, err := a.openDatabase(ctx, true)
	if err != nil {
		return result, err
	}
	inFolder := source == a.folder.path(masterKeyFile)
	if current.Reveal() == old.Reveal() { // else an earlier attempt has committed, and opening has finished the files
		if inFolder {
			if err := a.keep(nextKeyFile, next); err != nil {
				return result, err
			}
			done("the new key is saved")
		}
		if result.Damaged, err = a.rewrap(ctx, old, next); err != nil {
			return result, err
		}
		done("the database is under the new key")
		if inFolder {
			if err := a.replaceKeyFile(old, done); err != nil {
				return result, err
			}
		}
	}
	if err := secrets.FinishRotation(ctx, a.db); err != nil {
		return result, fmt.Errorf("the new key is in force, but the old one's traces are still in the database; the server's next start tries again, and needs free space of twice the database's size: %w", err)
	}
	done("the old key's traces are cleared")
	if inFolder {
		result.KeyFile, result.OldKeyFile = source, a.folder.path(oldKeyFile(old))
	}
	return result, nil
}

// chooseNextKey takes up the key of an attempt that was cut short.
func (a *App) chooseNextKey(old secrets.Value, oldSource string) (secrets.Value, error) {
	next, source, err := a.findNextKey(oldSource)
	switch {
	case err != nil:
		return next, err
	case source == "" && oldSource == a.folder.path(masterKeyFile):
		return secrets.NewMasterKey(), nil
	case source == "":
		return next, fmt.Errorf("the master key comes from %s, so the new one must be given too, in %s or %[2]s_FILE; `openssl rand -base64 32` makes one", oldSource, newKeyVariable)
	}
	if same, err := secrets.SameMasterKey(old, next); err != nil {
		return next, fmt.Errorf("cannot use the keys in %s and %s: %w", oldSource, source, err)
	} else if same {
		return next, fmt.Errorf("the key in %s is the present master key; `openssl rand -base64 32` makes a new one", source)
	}
	return next, nil
}

func (a *App) findNextKey(oldSource string) (key secrets.Value, source string, err error) {
	if oldSource == a.folder.path(masterKeyFile) {
		return a.findKey(newKeyVariable, nextKeyFile)
	}
	return a.findKey(newKeyVariable, "")
}

func (a *App) rewrap(ctx context.Context, old, next secrets.Value) (damaged []string, err error) {
	log := audit.New(a.db, a.metrics, a.log, func(_ context.Context, text string) string { return text })
	entry := &audit.Entry{Actor: "command", Action: "key.rotate", Outcome: audit.Started}
	if err := log.Record(ctx, entry); err != nil {
		return nil, err
	}
	if damaged, err = secrets.Rotate(ctx, a.db, old, next); errors.Is(err, store.ErrNoRows) {
		return nil, errors.New("no server has used this database yet, so it has no master key; check BULKHEAD_DATABASE and --data")
	} else if err != nil {
		return nil, fmt.Errorf("cannot change the key; run the command again: %w", err)
	}
	entry.Outcome = audit.Done
	log.Finish(ctx, entry)
	return damaged, nil
}

// rotatedKey is for an old key that does not fit: a rotation may have committed, with nobody having switched keys since.
func (a *App) rotatedKey(ctx context.Context, old secrets.Value, oldSource string) (next secrets.Value, rotated bool, err error) {
	next, source, err := a.findNextKey(oldSource)
	if err != nil || source == "" {
		return next, false, err
	}
	if err := secrets.Verify(ctx, a.db, next); errors.Is(err, secrets.ErrWrongMasterKey) {
		return next, false, nil
	} else if err != nil {
		return next, false, fmt.Errorf("cannot use the key in %s: %w", source, err)
	}
	if oldSource != a.folder.path(masterKeyFile) {
		a.log.WarnContext(ctx, "the database is under the new master key; put that in place of the old one", "new", source, "old", oldSource)
		return next, true, nil
	}
	if err := a.keep(nextKeyFile, next); err != nil {
		return next, false, err
	}
	return next, true, a.replaceKeyFile(old, func(string) {})
}

// replaceKeyFile keeps the old key, which earlier backups need. If the rename is lost with the power, the next start repeats it.
func (a *App) replaceKeyFile(old secrets.Value, done func(step string)) error {
	if err := a.keep(oldKeyFile(old), old); err != nil {
		return err
	}
	done("the old key is set aside")
	if err := os.Rename(a.folder.path(nextKeyFile), a.folder.path(masterKeyFile)); err != nil {
		return err
	}
	done("the new key is in " + masterKeyFile)
	return nil
}

func oldKeyFile(key secrets.Value) string {
	return masterKeyFile + ".old-" + ids.Digest("old master key", key.Reveal())[:8]
}
