package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	fixDamage = "stop the server, keep a copy of the data folder, and run `bulkhead restore` with the latest backup"
	fixOwner  = "run as the folder's owner, or give it to the server's user with `chown -R`, on a file system that is not read-only"

	// Workspaces take no more files below the first.
	fullDiskBytes = 256 << 20
	lowDiskBytes  = 1 << 30
)

// condition is how far a database can be used.
type condition int

const (
	unreadable condition = iota
	blank
	unfit // damaged, read-only or of another version
	current
)

// fixSQLite sends nobody to a backup whose database may be whole.
func fixSQLite(err error) string {
	switch {
	case store.Corrupt(err):
		return fixDamage
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fixOwner
	}
	return "check that the file is Bulkhead's, that no other program holds it, and that its folder can be written and has room"
}

// lacks is false for a file that cannot be looked for.
func (d *doctor) lacks(name string) bool {
	_, err := os.Stat(d.folder.path(name))
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// checkFolder reports whether the folder is there and can be written.
func (d *doctor) checkFolder() bool {
	dir := d.folder.dir
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir() {
		d.fail("data folder", d.folder.dir+" is a file, or lies below one", "name a folder with --data")
		return false
	}
	d.checkDisk(dir)
	for _, path := range []string{dir, d.folder.path(lockFile), d.folder.path(setUpLockFile), d.folder.path(workspacesFolder)} {
		if err := unix.Access(path, unix.R_OK|unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
			d.fail("data folder", fmt.Sprintf("user %d cannot write to %s: %v", os.Getuid(), path, err), fixOwner)
			return false
		}
	}
	if dir != d.folder.dir {
		d.warn("data folder", d.folder.dir+" does not exist", "correct --data, or let `bulkhead serve` make it")
		return false
	}
	d.sound("data folder", "%s can be written", dir)
	d.checkMode("database", d.folder.path(databaseFile))
	return true
}

func (d *doctor) checkDisk(dir string) {
	const fix = "free some space, enlarge the volume, or shorten the retention"
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		d.warn("disk", "cannot measure it: "+err.Error(), fixOwner)
		return
	}
	switch free := disk.Bavail * uint64(disk.Bsize); {
	case free < fullDiskBytes:
		d.fail("disk", fmt.Sprintf("%d MiB are free, and workspaces take no files below %d", free>>20, fullDiskBytes>>20), fix)
	case free < lowDiskBytes:
		d.warn("disk", fmt.Sprintf("only %d MiB are free", free>>20), fix)
	default:
		d.sound("disk", "%.1f GiB are free", float64(free)/(1<<30))
	}
}

// checkMode passes over a source that is a variable. A group may read, as container platforms arrange it.
func (d *doctor) checkMode(check, source string) {
	if info, err := os.Stat(source); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o027 != 0 {
		d.warn(check, fmt.Sprintf("%s is open to other users (mode %04o)", source, info.Mode().Perm()), "run `chmod 600` on it")
	}
}

func (d *doctor) checkDatabase(ctx context.Context) condition {
	limited, cancel := d.limited(ctx)
	defer cancel()
	stored, known, err := d.db.SchemaVersions(limited)
	state := unfit
	switch {
	case err != nil && d.db.Shared():
		d.fail("database", err, "start PostgreSQL, and check that the server's user may read its tables; work resumes by itself")
		return unreadable
	case err != nil:
		d.fail("database", err, fixSQLite(err))
		return unreadable
	case stored == 0:
		state = blank
		d.warn("database", "it is empty", "run `bulkhead serve`, which sets it up; if it should hold data, correct --data or --database, or run `bulkhead restore`")
	case stored > known:
		d.fail("database", fmt.Sprintf("it has schema version %d, and this Bulkhead knows only %d", stored, known), "run the newer Bulkhead that wrote it, or restore a backup from before the upgrade")
	case stored < known:
		d.warn("database", fmt.Sprintf("it has schema version %d, which this Bulkhead will raise to %d for good", stored, known), "make a backup with the older Bulkhead, then run `bulkhead serve`")
	default:
		state = current
		d.sound("database", "%s answers, at schema version %d", d.db.Kind(), stored)
	}
	if err := d.db.Room(limited); err != nil {
		d.fail("disk", err, "free some space on the database's disk; new work is then taken again")
	}
	if err := d.db.CheckWritable(limited); err != nil {
		state = min(state, unfit)
		d.fail("database", err, "point --database at the primary, and allow it writes")
	}
	switch settings, err := d.db.UnsafeSettings(limited); {
	case err != nil:
		d.warn("durability", err, "see to the database first")
	case settings != "" && d.db.Shared():
		d.warn("durability", "with "+settings+", a crash of PostgreSQL or its host can lose messages that were acknowledged", "set that to on, in postgresql.conf or wherever the role, database or URL overrides it")
	case settings != "":
		d.warn("durability", "with "+settings+", a power cut can lose messages that were acknowledged", "move the data folder to a local disk")
	default:
		d.sound("durability", "each commit is flushed to the disk")
	}
	if !d.db.Shared() && !d.checkIntegrity(ctx) {
		return min(state, unfit)
	}
	return state
}

func (d *doctor) checkIntegrity(ctx context.Context) (usable bool) {
	ctx, cancel := d.limited(ctx)
	defer cancel()
	switch damage, err := d.db.FindDamage(ctx); {
	case err != nil && ctx.Err() != nil:
		d.warn("integrity", fmt.Sprintf("the database is too large to read in %v", d.timeout), "raise --timeout, or run `sqlite3 FILE 'PRAGMA integrity_check'` on a copy")
	case err != nil:
		d.fail("integrity", err, fixSQLite(err))
		return false
	case damage != "":
		d.fail("integrity", "the database is damaged: "+damage, fixDamage)
		return false
	default:
		d.sound("integrity", "every page and index is sound")
	}
	return true
}

// checkConfig tries the file on a registry of its own, which has the stored templates if they can be read.
func (d *doctor) checkConfig(ctx context.Context, state condition) {
	path := d.config.ConfigFile
	if path == "" {
		return
	}
	ctx, cancel := d.limited(ctx)
	defer cancel()
	var stored snapshot
	if state == current {
		stored.Stored, _ = d.db.LoadProfiles(ctx, profiles.FromTheStart) // without them, only `extends` may be misjudged
	}
	results, err := stored.dryRun(ctx, path)
	if err != nil {
		d.fail("config", fmt.Sprintf("%s: %v", path, err), "correct the file or the path in --config; no server starts with it, and a running one keeps its old settings")
		return
	}
	accepted := 0
	for _, result := range results {
		if result.Outcome == profiles.Refused {
			d.fail("config", fmt.Sprintf("%s: %v", path, result.Problems), "correct that document, then send the server SIGHUP; until then its profile keeps its last good settings, if it has any")
		} else {
			accepted++
		}
	}
	if accepted == len(results) {
		d.sound("config", "%s is valid; documents: %d", path, accepted)
	}
}

// snapshot is a profiles.Storage that is only read.
type snapshot struct{ profiles.Stored }

func (s snapshot) dryRun(ctx context.Context, path string) ([]profiles.Applied, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // a pipe would never end
		return nil, errors.New("it is not a regular file")
	}
	data, err := readConfig(path)
	if err != nil {
		return nil, err
	}
	for i := range s.Records {
		s.Records[i].Managed = false // Apply refuses to touch those
	}
	registry, err := profiles.Open(ctx, s, profiles.Hooks{})
	if err != nil {
		return nil, err
	}
	defer registry.Close()
	return registry.Apply(ctx, data, true)
}

func (s snapshot) LoadProfiles(_ context.Context, after int64) (profiles.Stored, error) {
	if after == profiles.FromTheStart {
		return s.Stored, nil
	}
	return profiles.Stored{Revision: after}, nil
}

func (snapshot) SaveProfiles(context.Context, []profiles.Record, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}

func (snapshot) DeleteProfile(context.Context, string, int64) (int64, error) {
	return 0, errors.ErrUnsupported
}
