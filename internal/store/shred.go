package store

import (
	"context"
	"errors"
)

// Shred rewrites a SQLite database so that no deleted text is left in its search index, its free pages or its log.
// Writes wait meanwhile. PostgreSQL's own vacuum and log are its operator's.
func (db *DB) Shred(ctx context.Context) (err error) {
	e, isSQLite := db.engine.(*sqliteEngine)
	if !isSQLite {
		return nil
	}
	ctx = uninterrupted(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	conn, err := db.pool.Conn(ctx)
	if err != nil {
		return wrap(err)
	}
	defer func() {
		_, resetErr := conn.ExecContext(ctx, `PRAGMA temp_store = memory`)
		err = wrap(errors.Join(err, resetErr, conn.Close()))
	}()
	// VACUUM's copy may be larger than memory.
	if _, err := conn.ExecContext(ctx, `INSERT INTO search_terms (search_terms) VALUES ('optimize'); PRAGMA temp_store = file; VACUUM`); err != nil {
		return err
	}
	var busy, frames, moved int
	if err := conn.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved); err != nil || busy == 0 {
		return err
	}
	return errors.New("a long read, such as a backup, still needs the write-ahead log")
}
