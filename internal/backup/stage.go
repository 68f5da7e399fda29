package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"bulkhead/internal/fault"
	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
	"bulkhead/internal/workspace"
)

const (
	databaseFile = "bulkhead.db"
	spareBytes   = 64 << 20 // of the disk, which unpacking never takes
)

// A Stage is an archive that has proved whole, unpacked into a SQLite database of today's schema and a workspaces folder.
type Stage struct {
	Manifest Manifest
	Summary  Summary
	DB       *store.DB
	Dir      string
	Staging  string // on the workspaces' volume; the files are in its workspace.Incoming
}

// Unpack makes a Stage in a new folder, with its files in a hidden one in workspaces, and leaves nothing if it fails.
// Of a whole backup it takes only the named profile, if one is named.
func Unpack(ctx context.Context, in io.Reader, dir, workspaces, profile string) (_ *Stage, err error) {
	r, err := newReader(in)
	if err != nil {
		return nil, err
	}
	tables, err := lastingTables(ctx, r.manifest.Schema)
	if err != nil {
		return nil, err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	s := &Stage{Manifest: r.manifest, Dir: dir, Staging: workspace.Staging(workspaces, dir)}
	defer func() {
		if err != nil {
			_ = s.Remove()
		}
	}()
	if s.DB, err = store.Open(ctx, store.Options{Path: filepath.Join(dir, databaseFile), Metrics: metrics.New(), Log: slog.New(slog.DiscardHandler)}); err != nil {
		return nil, err
	}
	if err := s.DB.MigrateTo(ctx, r.manifest.Schema); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.Staging, 0o700); err != nil {
		return nil, fmt.Errorf("cannot unpack the workspaces, so nothing was changed; %s must be a folder that this user can write: %w", workspaces, err)
	}
	files, err := newUnpacker(filepath.Join(s.Staging, workspace.Incoming))
	if err != nil {
		return nil, err
	}
	l := &loader{reader: r, stage: s, tables: tables, files: files, profile: profile, rows: map[string]int64{}}
	err = s.DB.Load(ctx, func(into *store.Bulk) (err error) {
		if s.Summary, err = r.each(func(h *tar.Header) error { return errors.Join(l.load(into, h), ctx.Err()) }); err != nil {
			return err
		}
		if !maps.Equal(l.rows, s.Summary.Rows) {
			return damaged("it lacks rows that its summary counts")
		}
		return into.Settle(tables)
	})
	if closeErr := files.closeTo(0); err != nil || closeErr != nil {
		return nil, errors.Join(err, closeErr)
	}
	return s, s.DB.Migrate(ctx)
}

// Remove deletes the stage.
func (s *Stage) Remove() error {
	var err error
	if s.DB != nil {
		err = s.DB.Close()
	}
	return errors.Join(err, RemoveScratch(s.Dir, filepath.Dir(s.Staging)))
}

// RemoveScratch deletes a scratch folder, and first what was staged with it among the workspaces, to which only its name leads.
func RemoveScratch(dir, workspaces string) error {
	staging := workspace.Staging(workspaces, dir)
	if _, err := os.Lstat(staging); err == nil {
		if err := RemoveAll(staging); err != nil {
			return err
		}
	}
	return RemoveAll(dir)
}

// RemoveAll deletes a folder that may hold workspaces, whose own folders may be read-only.
func RemoveAll(dir string) error { return workspace.New(filepath.Dir(dir)).Remove(filepath.Base(dir)) }

// ForgetSecrets removes all that only the backup's master key opens, so that any key will do.
func (s *Stage) ForgetSecrets(ctx context.Context) error {
	tables, err := lastingTables(ctx, store.LatestSchema())
	if err != nil {
		return err
	}
	return s.DB.Load(ctx, func(b *store.Bulk) (err error) {
		for _, t := range tables {
			if encrypted(t) {
				_, failure := b.Exec(`DELETE FROM ` + t.Name)
				err = errors.Join(err, failure)
			}
		}
		return err
	})
}

func encrypted(t store.Table) bool {
	return t.Name == "master_key" || t.Name == "data_keys" || t.Index("sealed") >= 0
}

type loader struct {
	*reader
	stage              *Stage
	tables             []store.Table
	files              *unpacker
	profile, profileID string
	rows               map[string]int64
}

func (l *loader) load(into *store.Bulk, h *tar.Header) error {
	folder, rest, _ := strings.Cut(h.Name, "/")
	name, _, _ := strings.Cut(rest, "/")
	if folder == workspacesFolder && l.profile != "" && name != l.profileID {
		return nil
	}
	dir, whose := l.stage.Dir, "data folder's"
	if folder == workspacesFolder {
		dir, whose = l.stage.Staging, "workspaces'"
	}
	var disk syscall.Statfs_t
	if syscall.Statfs(dir, &disk) == nil && float64(h.Size)+spareBytes > float64(disk.Bavail)*float64(disk.Bsize) {
		return fault.New(fault.TooLarge, "no_room", "the %s disk has no room to unpack the file; free some space and try again", whose)
	}
	if folder == workspacesFolder {
		return l.files.add(h, l.reader)
	}
	at := slices.IndexFunc(l.tables, func(t store.Table) bool { return t.Name == name })
	if folder != tablesFolder || at < 0 {
		return damaged("it has an entry that its schema does not know")
	}
	if h.Size > maxChunkBytes {
		return damaged(fmt.Sprintf("a part of %s is over the limit of %d MiB", name, maxChunkBytes>>20))
	}
	t := l.tables[at]
	rows, err := decodeRows(t, l.reader)
	if err != nil {
		return err
	}
	l.rows[name] += int64(len(rows))
	if l.profile != "" {
		rows = slices.DeleteFunc(rows, func(row []any) bool { return !l.wanted(record{t, row}) })
	}
	if err = into.Insert(t, rows); err != nil && strings.Contains(err.Error(), "constraint failed") {
		return damaged("the rows of " + name + " do not fit together")
	}
	return err
}

func (l *loader) wanted(r record) bool {
	if r.table.Name != "profiles" {
		return exported(r.table) && r.text("profile_id") == l.profileID
	}
	if r.text("name") != l.profile {
		return false
	}
	l.profileID = r.text("id")
	return true
}
