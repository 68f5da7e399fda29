package store

import (
	"context"
	"errors"
)

// DropStaleKeys rewrites the storage of the wrapped keys, so that no earlier version of them is left in it.
func (db *DB) DropStaleKeys(ctx context.Context) error {
	if db.Shared() {
		_, err := db.pool.ExecContext(ctx, `VACUUM FULL master_key, data_keys`)
		return wrap(err)
	}
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return wrap(err)
	}
	defer conn.Close()
	// Any page may once have held a key. The copy that VACUUM makes can be larger than memory.
	_, err = conn.ExecContext(ctx, `PRAGMA temp_store = file; VACUUM`)
	_, reset := conn.ExecContext(ctx, `PRAGMA temp_store = memory`)
	if err := errors.Join(err, reset); err != nil {
		return wrap(err)
	}
	var busy, frames, moved int
	if err = conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved); err == nil && busy != 0 {
		err = errors.New("another program is reading the database")
	}
	return wrap(err)
}
