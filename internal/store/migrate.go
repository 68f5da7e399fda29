package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"strings"

	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrationFiles embed.FS

// Exists reports whether the database has been set up. It changes nothing.
func (db *DB) Exists(ctx context.Context) (bool, error) {
	query := `SELECT count(*) FROM sqlite_master WHERE name = 'master_key'`
	if db.dialect == postgresDialect {
		query = `SELECT count(to_regclass('master_key'))`
	}
	var tables int
	err := db.ReadAll(ctx).Get(query, nil, &tables)
	return tables > 0, err
}

// Migrate brings the schema up to this binary's version, and refuses one that is newer.
// Of nodes that start together, one does it and the others wait.
func (db *DB) Migrate(ctx context.Context) error {
	if engine, shared := db.engine.(*postgresEngine); shared {
		return engine.exclusively(ctx, func() error { return db.migrate(ctx) })
	}
	return db.migrate(ctx)
}

func (db *DB) provider() (*goose.Provider, error) {
	migrations, err := db.migrations()
	if err != nil {
		return nil, err
	}
	dialect := goose.DialectSQLite3
	if db.dialect == postgresDialect {
		dialect = goose.DialectPostgres
	}
	return goose.NewProvider(dialect, db.pool, nil, goose.WithGoMigrations(migrations...),
		goose.WithDisableGlobalRegistry(true), goose.WithTableName("schema_versions"))
}

func (db *DB) migrate(ctx context.Context) error {
	provider, err := db.provider()
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return fmt.Errorf("read the database's version: %w", err)
	}
	if stored > known {
		return fmt.Errorf("the database has schema version %d and this Bulkhead knows only %d; run the newer Bulkhead that wrote it", stored, known)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}

func (db *DB) migrations() ([]*goose.Migration, error) {
	entries, err := migrationFiles.ReadDir("migrations")
	if err != nil {
		return nil, err
	}
	var migrations []*goose.Migration
	for _, entry := range entries {
		version, err := goose.NumericComponent(entry.Name())
		if err != nil {
			return nil, err
		}
		text, err := migrationFiles.ReadFile("migrations/" + entry.Name())
		if err != nil {
			return nil, err
		}
		up := &goose.GoFunc{RunTx: func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, db.dialect.only(string(text)))
			return err
		}}
		migrations = append(migrations, goose.NewGoMigration(version, up, nil))
	}
	return migrations, nil
}

// only drops the lines that are marked for the other database.
func (d dialect) only(script string) string {
	other := postgresDialect
	if d == postgresDialect {
		other = sqliteDialect
	}
	var kept strings.Builder
	for line := range strings.Lines(script) {
		if !strings.HasSuffix(strings.TrimSpace(line), "-- "+string(other)) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}
