package store

import (
	"context"
	"errors"
	"time"

	"bulkhead/internal/spawn"
)

// ErrFenced refuses a write by a node that no longer holds the profile.
var ErrFenced = errors.New("another server has taken over this profile")

// Node is the id of this run of this server.
func (db *DB) Node() string { return db.node }

// TakeLeases makes this node the holder of every profile. Its lock on the data folder or on the
// database entitles it to.
func (db *DB) TakeLeases(ctx context.Context, nodeName string) error {
	return db.WriteAll(ctx, func(tx *Tx) error {
		if _, err := tx.Exec(`DELETE FROM nodes`); err != nil {
			return err
		}
		if _, err := tx.Exec(`INSERT INTO nodes (id, name, started_at, heartbeat_at) VALUES ($1, $2, $3, $3)`, db.node, nodeName, time.Now()); err != nil {
			return err
		}
		_, err := tx.Exec(`UPDATE leases SET node_id = $1, epoch = epoch + 1`, db.node)
		return err
	})
}

// WriteHeld is Write for what only a profile's holder may write: turn steps and delivery progress.
func (db *DB) WriteHeld(ctx context.Context, fn func(tx *Tx) error) error {
	if db.dialect == sqliteDialect {
		return db.Write(ctx, fn) // the lock on the data folder cannot be lost
	}
	return db.Write(ctx, func(tx *Tx) error {
		var epoch int64
		err := tx.Get(`SELECT epoch FROM leases WHERE profile_id = $1 AND node_id = $2 FOR SHARE`, Args{db.node}, &epoch)
		if errors.Is(err, ErrNoRows) {
			return ErrFenced
		}
		if err != nil {
			return err
		}
		return fn(tx)
	})
}

// Persist repeats WriteHeld through a database outage, until ctx ends. A write that seemed to fail
// may have happened, so fn must be safe to repeat; see Tx.Repeated.
func (db *DB) Persist(ctx context.Context, fn func(tx *Tx) error) error {
	for attempt := 0; ; attempt++ {
		err := db.WriteHeld(ctx, func(tx *Tx) error {
			tx.repeated = attempt > 0
			return fn(tx)
		})
		if !Failed(err) || ctx.Err() != nil {
			return err
		}
		db.log.ErrorContext(ctx, "cannot write to the database; trying again", "error", err)
		if !spawn.Sleep(ctx, time.Second/4<<min(attempt, 4)) {
			return err
		}
	}
}
