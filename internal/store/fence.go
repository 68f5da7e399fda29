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
		if err := db.Fence(ctx, tx); err != nil {
			return err
		}
		return fn(tx)
	})
}

// Fence fails with ErrFenced unless this node holds ctx's profile, which then cannot move until the transaction ends.
func (db *DB) Fence(ctx context.Context, tx *Tx) error {
	if tx.dialect == sqliteDialect {
		return nil
	}
	var epoch int64
	own := tx.In(ctx)
	err := own.Get(`SELECT epoch FROM leases WHERE profile_id = $1 AND node_id = $2 FOR SHARE`, Args{db.node}, &epoch)
	if errors.Is(err, ErrNoRows) || err == nil && own.scope.Epoch() != epoch && own.scope.Epoch() != profiles.Unleased {
		return ErrFenced
	}
	return err
}

// UpdateAmong runs a statement for each profile, as $1, that a query names and that is among those given by id.
func (db *DB) UpdateAmong(ctx context.Context, among map[string]bool, query, statement string, args ...any) error {
	named, err := Column[string](db.ReadAll(ctx), query)
	if named = slices.DeleteFunc(named, func(id string) bool { return !among[id] }); err != nil || len(named) == 0 {
		return err
	}
	return db.WriteAll(ctx, func(tx *Tx) error {
		for _, id := range named {
			if _, err := tx.Exec(statement, append(Args{id}, args...)...); err != nil {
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

// Absolve records that this node outlived the work that it left unfinished in these profiles, by id, so that it counts as no death.
// A live node that has gone on with that work has counted one, which is taken back. The rows of the table that are open have running_on and deaths.
func (db *DB) Absolve(ctx context.Context, left map[string]bool, table, open string) error {
	return db.UpdateAmong(ctx, left, `SELECT DISTINCT profile_id FROM `+table+` WHERE `+open+` AND running_on <> ''`,
		`UPDATE `+table+` SET deaths = CASE WHEN running_on = $2 THEN deaths ELSE deaths - 1 END, running_on = CASE WHEN running_on = $2 THEN '' ELSE running_on END
		WHERE profile_id = $1 AND `+open+` AND (running_on = $2 OR deaths > 0 AND running_on IN (SELECT id FROM nodes))`, db.node)
}
