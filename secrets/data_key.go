package secrets

import (
	"context"
	"errors"

	"bulkhead/internal/store"
)

// ensureDataKey also replaces a key that is damaged, so that the secrets can be set again.
func (k *keyring) ensureDataKey(ctx context.Context, master key) error {
	if k.dataKey != nil {
		return nil
	}
	var settled key
	err := k.table.write(ctx, func(tx *store.Tx) (err error) {
		if err := k.announce(tx); err != nil {
			return err
		}
		if settled, err = k.readDataKey(tx, master); err != nil || settled != nil { // another node has just made one
			return err
		}
		// A node that was cut off during a rotation must not replace a key that it cannot open.
		var proof []byte
		if err := tx.Get(`SELECT proof FROM master_key WHERE $1 <> ''`, nil, &proof); err != nil {
			return err
		}
		if _, err := master.open(proof, place("", "")); err != nil {
			return ErrWrongMasterKey
		}
		settled = newKey()
		wrapped, err := master.seal(settled, place(k.profileID, ""))
		if err != nil {
			return err
		}
		_, err = tx.Exec(`INSERT INTO data_keys (profile_id, wrapped) VALUES ($1, $2) ON CONFLICT (profile_id) DO UPDATE SET wrapped = $2`, wrapped)
		return err
	})
	if err == nil {
		k.dataKey = settled
	}
	return err
}

// readDataKey returns nil for one that is absent or damaged.
func (k *keyring) readDataKey(tx *store.Tx, master key) (key, error) {
	var wrapped []byte
	if err := tx.Get(`SELECT wrapped FROM data_keys WHERE profile_id = $1`, nil, &wrapped); err != nil && !errors.Is(err, store.ErrNoRows) {
		return nil, err
	}
	dataKey, _ := master.open(wrapped, place(k.profileID, ""))
	return dataKey, nil
}
