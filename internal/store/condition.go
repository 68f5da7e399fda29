package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// SchemaVersions returns the database's version, which is 0 before it is set up, and the latest that this binary knows.
func (db *DB) SchemaVersions(ctx context.Context) (stored, known int64, err error) {
	migrations, err := db.migrations()
	if err != nil {
		return 0, 0, err
	}
	known = migrations[len(migrations)-1].Version
	if exists, err := db.Exists(ctx); err != nil || !exists {
		return 0, known, err
	}
	err = db.ReadAll(ctx).Get(`SELECT max(version_id) FROM schema_versions`, nil, &stored)
	return stored, known, err
}

// FindDamage reads all of a SQLite database, and returns the first fault in it, or "". Unlike other reads, it ends with ctx.
func (db *DB) FindDamage(ctx context.Context) (string, error) {
	var faults string
	if err := db.pool.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&faults); err != nil || faults == "ok" {
		return "", err
	}
	return strings.Join(strings.Fields(faults), " "), nil
}

// Corrupt reports whether err says that a SQLite file is damaged, or is no database.
func Corrupt(err error) bool {
	const corrupt, notADatabase = 11, 26
	var failure interface{ Code() int }
	return errors.As(err, &failure) && (failure.Code()&0xff == corrupt || failure.Code()&0xff == notADatabase)
}

// UnsafeSettings returns the database's settings under which a commit may be lost or refused, each as NAME = VALUE.
func (db *DB) UnsafeSettings(ctx context.Context) (string, error) {
	query := `SELECT group_concat(setting, ', ') FROM (
		SELECT 'journal_mode = ' || journal_mode AS setting FROM pragma_journal_mode WHERE journal_mode <> 'wal'
		UNION ALL SELECT 'synchronous = ' || synchronous FROM pragma_synchronous WHERE synchronous < 2)`
	if db.Shared() {
		query = `SELECT string_agg(name || ' = ' || setting, ', ' ORDER BY name) FROM pg_settings
			WHERE name IN ('fsync', 'synchronous_commit', 'full_page_writes') AND setting = 'off'`
	}
	var settings sql.NullString
	err := db.pool.QueryRowContext(ctx, query).Scan(&settings)
	return settings.String, err
}

// CheckWritable fails for a PostgreSQL that only reads, such as a standby.
func (db *DB) CheckWritable(ctx context.Context) error {
	if !db.Shared() {
		return nil
	}
	var readOnly string
	if err := db.pool.QueryRowContext(ctx, `SHOW transaction_read_only`).Scan(&readOnly); err != nil || readOnly == "off" {
		return err
	}
	return errors.New("PostgreSQL takes no writes: it is a standby, or default_transaction_read_only is on")
}
