package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

// ErrFenced refuses a write by a node that no longer holds the profile.
var ErrFenced = errors.New("another server has taken over this profile")

// WriteHeld is Write for what only a profile's holder may write: turn steps and delivery progress.
func (db *DB) WriteHeld(ctx context.Context, fn func(tx *Tx) error) error {
	if db.dialect == sqliteDialect {
		return db.Write(ctx, fn) // the lock on the data folder cannot be lost
	}
	return db.Write(ctx, func(tx *Tx) error {
		var epoch int64
		err := tx.Get(`SELECT epoch FROM leases WHERE profile_id = $1 AND node_id = $2 FOR SHARE`, Args{db.node}, &epoch)
		if own := tx.scope.Epoch(); errors.Is(err, ErrNoRows) || err == nil && own != epoch && own != profiles.Unleased {
			return ErrFenced
		}
		if err != nil {
			return err
		}
		return fn(tx)
	})
}

// UpdateAmong runs a statement for each profile, as $1, that a query names and that is among those given by id.
func (db *DB) UpdateAmong(ctx context.Context, among map[string]bool, query, statement string) error {
	named, err := Column[string](db.ReadAll(ctx), query)
	if named = slices.DeleteFunc(named, func(id string) bool { return !among[id] }); err != nil || len(named) == 0 {
		return err
	}
	return db.WriteAll(ctx, func(tx *Tx) error {
		for _, id := range named {
			if _, err := tx.Exec(statement, id); err != nil {
				return err
			}
		}
		return nil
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
