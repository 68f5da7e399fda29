package store

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"bulkhead/internal/fault"
)

const (
	// diskReserve is for the work that has been accepted. Workspaces stop growing well before it.
	diskReserve = 64 << 20
	// usualLog is the size at which SQLite empties its write-ahead log.
	usualLog = 4 << 20
	// fullFor is how long new work is refused after the database has reported a full disk.
	fullFor = 3 * time.Second
)

// DiskFull is the fault that refuses new work for want of space.
func DiskFull() *fault.Error {
	return fault.New(fault.Unavailable, "disk_full", "the database's disk is full, so nothing new is taken; the operator must free some space, and work then resumes by itself")
}

// Room returns DiskFull if new work must be refused. Writes are never refused by it.
func (db *DB) Room(ctx context.Context) error {
	if last := db.lastFull.Load(); last != nil && time.Since(*last) < fullFor {
		return DiskFull()
	}
	if e, local := db.engine.(*sqliteEngine); local && !e.hasRoom(ctx) {
		return DiskFull()
	}
	return nil
}

// Full reports whether the database failed for want of disk space.
func Full(err error) bool {
	if failure, ok := errors.AsType[postgresError](err); ok {
		return failure.SQLState() == "53100" // disk_full
	}
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR_SHMSIZE
}

type postgresError interface {
	error
	SQLState() string
}

// space returns the free bytes of the database's disk, and how many of them are the reserve. Both are 0 if it cannot tell.
func (e *sqliteEngine) space() (free, reserve int64) {
	var disk syscall.Statfs_t
	if syscall.Statfs(filepath.Dir(e.path), &disk) != nil {
		return 0, 0
	}
	return int64(disk.Bavail * uint64(disk.Bsize)), min(diskReserve, int64(disk.Blocks*uint64(disk.Bsize))/8)
}

func (e *sqliteEngine) hasRoom(ctx context.Context) bool {
	free, reserve := e.space()
	if free >= reserve || free < reserve/2 {
		return free >= reserve
	}
	// A deletion leaves the file its size, and new rows reuse the pages.
	var reusable int64
	err := e.pool.QueryRowContext(ctx, `SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size`).Scan(&reusable)
	return err == nil && free+reusable >= reserve
}

// padLog gives the write-ahead log its blocks in advance, so that commits go on for a while if something else takes the disk's last byte.
func (e *sqliteEngine) padLog() (done bool) {
	free, reserve := e.space()
	if free < reserve {
		return false
	}
	_ = allocate(e.path+"-wal", usualLog+reserve/4) // not every file system can
	return true
}
