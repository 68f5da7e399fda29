package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Bulk is one long transaction over whole tables. A row's values are nil, string, int64, bool or []byte on either database.
type Bulk struct {
	*Tx
	tx *sql.Tx
}

// Snapshot shows fn the database at one moment, and holds up no writer.
func (db *DB) Snapshot(ctx context.Context, fn func(*Bulk) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if db.Shared() {
		options.Isolation = sql.LevelRepeatableRead
	}
	return db.bulk(ctx, options, fn)
}

// Load commits all that fn writes, or none of it. No server may be using the database.
func (db *DB) Load(ctx context.Context, fn func(*Bulk) error) error { return db.bulk(ctx, nil, fn) }

func (db *DB) bulk(ctx context.Context, options *sql.TxOptions, fn func(*Bulk) error) error {
	tx, err := db.pool.BeginTx(ctx, options)
	if err != nil {
		return wrap(err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	b := &Bulk{tx: tx, Tx: db.newTx(ctx, direct{on: tx, within: ctx})}
	if db.Shared() {
		if _, err := b.Exec(`SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL statement_timeout = 0`); err != nil {
			return err
		}
	}
	if err := fn(b); err != nil {
		return err
	}
	return wrap(tx.Commit())
}

// Schema returns the database's schema version.
func (b *Bulk) Schema() (version int64, err error) {
	err = b.Get(`SELECT max(version_id) FROM schema_versions`, nil, &version)
	return version, err
}

// Rows visits the rows of a table that a clause such as "WHERE id = $1" leaves.
func (b *Bulk) Rows(t Table, clause string, args Args, visit func(row []any) error) error {
	targets := make([]any, len(t.Columns))
	return b.Each(`SELECT "`+strings.Join(t.Names(), `", "`)+`" FROM `+t.Name+` `+clause, args, func(r Row) (bool, error) {
		row := make([]any, len(t.Columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := r.rows.Scan(targets...); err != nil {
			return false, wrap(err)
		}
		for i, column := range t.Columns {
			switch value := row[i].(type) {
			case int64:
				if column.Type == "BOOLEAN" {
					row[i] = value != 0
				}
			case []byte:
				if column.Type == "TEXT" {
					row[i] = CleanText(string(value))
				} else if value == nil {
					row[i] = []byte{}
				}
			case string:
				if row[i] = CleanText(value); column.Type == "BYTEA" {
					row[i] = []byte(value)
				}
			}
		}
		return true, visit(row)
	})
}

// Insert adds rows that have a value for each of the table's columns.
func (tx *Tx) Insert(t Table, rows [][]any) error {
	// A statement for many rows saves round trips, of which SQLite has none.
	perStatement := 1
	if tx.dialect == postgresDialect {
		perStatement = 100
	}
	for part := range slices.Chunk(rows, perStatement) {
		var query strings.Builder
		fmt.Fprintf(&query, `INSERT INTO %s ("%s") VALUES `, t.Name, strings.Join(t.Names(), `", "`))
		var args []any
		for i, row := range part {
			separator := "($"
			if i > 0 {
				separator = "), ($"
			}
			for _, value := range row {
				args = append(args, value)
				query.WriteString(separator + strconv.Itoa(len(args)))
				separator = ", $"
			}
		}
		if _, err := tx.Exec(query.String()+")", args...); err != nil {
			return err
		}
	}
	return nil
}

// Empty removes every row of a PostgreSQL database but its revision.
func (b *Bulk) Empty(tables []Table) error {
	var names []string
	for _, t := range tables {
		if t.Name != "revision" {
			names = append(names, t.Name)
		}
	}
	_, err := b.Exec(`TRUNCATE ` + strings.Join(names, ", "))
	return err
}

// Settle makes loaded rows usable: each profile gets a lease that nobody holds, and numbering goes on after the last row.
func (b *Bulk) Settle(tables []Table) error {
	if _, err := b.Exec(`INSERT INTO leases (profile_id, node_id, epoch) SELECT id, CAST($1 AS TEXT), 1 FROM profiles WHERE name IS NOT NULL`, nobody); err != nil || b.dialect == sqliteDialect {
		return err
	}
	for _, t := range tables {
		for _, column := range t.Columns {
			if !column.Serial {
				continue
			}
			// A sequence is not rolled back, so it never moves down. A column without one makes this NULL.
			if _, err := b.Exec(`SELECT setval(s, GREATEST(nextval(s), (SELECT max(`+column.Name+`) FROM `+t.Name+`)))
				FROM CAST(pg_get_serial_sequence($1, $2) AS regclass) AS s`, t.Name, column.Name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Mark leaves a word in the transaction, by which Marked can tell after a crash whether it committed.
func (b *Bulk) Mark(word string) error {
	_, err := b.Exec(`INSERT INTO changes (kind, subject, revision) VALUES ('mark', $1, 0)`, word)
	return err
}

// Marked reports whether the transaction with that word committed.
func (db *DB) Marked(ctx context.Context, word string) (marked bool, err error) {
	err = db.ReadAll(ctx).Get(`SELECT count(*) > 0 FROM changes WHERE kind = 'mark' AND subject = $1`, Args{word}, &marked)
	return marked, err
}
