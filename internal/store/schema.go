package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/pressly/goose/v3"
)

// Table is a table as the migrations declare it.
type Table struct {
	Name    string
	Columns []Field
}

// Field is a column.
type Field struct {
	Name     string
	Type     string // TEXT, INTEGER, BIGINT, BOOLEAN or BYTEA
	Required bool
	Serial   bool // the database may number it
}

// Index returns the place of a column, or -1.
func (t Table) Index(column string) int {
	return slices.IndexFunc(t.Columns, func(f Field) bool { return f.Name == column })
}

// Names returns those of the columns.
func (t Table) Names() []string {
	names := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		names[i] = column.Name
	}
	return names
}

// LatestSchema is the version that Migrate brings a database to.
func LatestSchema() int64 {
	entries, _ := migrationFiles.ReadDir("migrations") // embedded
	version, _ := goose.NumericComponent(entries[len(entries)-1].Name())
	return version
}

// Tables returns the tables of a schema version, each after those that it refers to.
func Tables(ctx context.Context, version int64) ([]Table, error) {
	pool, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer pool.Close()
	pool.SetMaxOpenConns(1) // each connection would have a database of its own
	if err := (&DB{pool: pool, dialect: sqliteDialect}).MigrateTo(ctx, version); err != nil {
		return nil, err
	}
	tx := &Tx{ctx: ctx, runner: direct{on: pool}, dialect: sqliteDialect, attempt: &attempt{}}
	var tables []Table
	err = tx.Each(`SELECT m.name, c.name, c.type, c."notnull", c.pk = 1 AND c.type = 'INTEGER' FROM sqlite_master m, pragma_table_info(m.name) c
		WHERE m.name IN (SELECT name FROM pragma_table_list WHERE type = 'table') AND m.name NOT IN ('sqlite_sequence', 'schema_versions')
		ORDER BY m.rowid, c.cid`, nil, func(row Row) (bool, error) {
		var name string
		var f Field
		err := row.Scan(&name, &f.Name, &f.Type, &f.Required, &f.Serial)
		if len(tables) == 0 || tables[len(tables)-1].Name != name {
			tables = append(tables, Table{Name: name})
		}
		tables[len(tables)-1].Columns = append(tables[len(tables)-1].Columns, f)
		return true, err
	})
	return tables, err
}

// MigrateTo sets a new database up as an earlier Bulkhead would have.
func (db *DB) MigrateTo(ctx context.Context, version int64) error {
	provider, err := db.provider()
	if err != nil {
		return err
	}
	if _, err := provider.UpTo(ctx, version); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
}
