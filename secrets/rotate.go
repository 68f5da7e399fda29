package secrets

import (
	"bytes"
	"context"
	"errors"

	"bulkhead/internal/store"
)

// SameMasterKey reports whether two written keys are one key. It fails if either is malformed.
func SameMasterKey(a, b Value) (bool, error) {
	first, err := parseMasterKey(a)
	if err != nil {
		return false, err
	}
	second, err := parseMasterKey(b)
	return bytes.Equal(first, second), err
}

// Rotate wraps every data key with another master key, in one commit. No server may be using the database.
// It returns the profiles whose data keys were damaged before, and stay so. FinishRotation must follow.
func Rotate(ctx context.Context, db *store.DB, from, to Value) (damaged []string, err error) {
	old, err := parseMasterKey(from)
	if err != nil {
		return nil, err
	}
	next, err := parseMasterKey(to)
	if err != nil {
		return nil, err
	}
	type row struct {
		id, name string
		wrapped  []byte
	}
	err = db.WriteAll(ctx, func(tx *store.Tx) error {
		shared, err := sharedKey(tx, old)
		if err != nil {
			return err
		}
		rows, err := store.Collect(tx, `SELECT k.profile_id, coalesce(p.name, p.id), k.wrapped FROM data_keys k JOIN profiles p ON p.id = k.profile_id`, nil,
			func(r *row) []any { return []any{&r.id, &r.name, &r.wrapped} })
		if err != nil {
			return err
		}
		for _, r := range rows {
			dataKey, err := old.open(r.wrapped, place(r.id, ""))
			if err != nil {
				damaged = append(damaged, r.name)
				continue
			}
			if r.wrapped, err = next.seal(dataKey, place(r.id, "")); err != nil {
				return err
			}
			if _, err := tx.Exec(`UPDATE data_keys SET wrapped = $2 WHERE profile_id = $1`, r.id, r.wrapped); err != nil {
				return err
			}
		}
		proof, err := next.seal(shared, place("", ""))
		if err == nil {
			_, err = tx.Exec(`UPDATE master_key SET proof = $1, stale_copies = TRUE`, proof)
		}
		return err
	})
	return damaged, err
}

// FinishRotation clears what the old master key could open from the database's storage, if a rotation has left any.
func FinishRotation(ctx context.Context, db *store.DB) error {
	var id int
	if err := db.ReadAll(ctx).Get(`SELECT id FROM master_key WHERE stale_copies`, nil, &id); errors.Is(err, store.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	if err := db.DropStaleKeys(ctx); err != nil {
		return err
	}
	return db.WriteAll(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE master_key SET stale_copies = FALSE`)
		return err
	})
}
