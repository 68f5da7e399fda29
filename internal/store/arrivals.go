package store

import (
	"context"
	"errors"
	"time"
)

// A profile that is being imported has no name yet. Purge spares it for as long as its rows keep coming.
const (
	arriving        = "arriving" // in profiles.rejected
	arrivalPatience = 10 * time.Minute
)

// BeginArrival makes room for the rows of a profile that SaveProfiles will name.
func (db *DB) BeginArrival(ctx context.Context, id string) error {
	return db.WriteAll(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`INSERT INTO profiles (id, document, managed, rejected, paused, created_at) VALUES ($1, '', FALSE, $2, TRUE, $3)`, id, arriving, time.Now())
		return err
	})
}

// Arrive stores some of those rows.
func (db *DB) Arrive(ctx context.Context, id string, t Table, rows [][]any) error {
	return db.WriteAll(ctx, func(tx *Tx) error {
		now := time.Now()
		alive, err := tx.Exec(`UPDATE profiles SET created_at = $2 WHERE id = $1 AND created_at > $3`, id, now, now.Add(-arrivalPatience/2))
		if err != nil {
			return err
		} else if alive == 0 {
			return errors.New("the import stood still for too long")
		}
		return tx.Insert(t, rows)
	})
}

// AbandonArrival leaves the rows to Purge. It reports false if the profile has got its name after all.
func (db *DB) AbandonArrival(ctx context.Context, id string) (abandoned bool, err error) {
	err = db.WriteAll(ctx, func(tx *Tx) error {
		changed, err := tx.Exec(`UPDATE profiles SET rejected = '' WHERE id = $1 AND name IS NULL`, id)
		abandoned = changed > 0
		return err
	})
	return abandoned && err == nil, err
}
