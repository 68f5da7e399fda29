package hermes

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"

	_ "modernc.org/sqlite" // the driver
)

const copyAttempts = 5

// database is a private copy of one of Hermes's, since SQLite writes beside even a file that it only reads.
type database struct {
	*sql.DB
	name, dir string
}

// database returns nil for one that is not there.
func (f *folder) database(name string) (*database, error) {
	if !f.home.has(f.at(name)) {
		return nil, nil
	}
	dir, err := os.MkdirTemp("", "bulkhead-import-")
	if err != nil {
		return nil, fmt.Errorf("%s: cannot make a folder for its copy: %w", f.at(name), err)
	}
	d := &database{name: f.at(name), dir: dir}
	target := filepath.Join(dir, "copy.db")
	if err = f.copyDatabase(name, target); err == nil {
		d.DB, err = sql.Open("sqlite", "file:"+(&url.URL{Path: target}).EscapedPath()+"?_pragma=trusted_schema(0)&_pragma=query_only(1)")
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return d, nil
}

// copyDatabase tries again if Hermes has moved its log into the file meanwhile.
func (f *folder) copyDatabase(name, target string) error {
	for range copyAttempts {
		before := f.stamp(name)
		for _, suffix := range []string{"", "-wal", "-journal"} {
			if err := f.copyFile(name+suffix, target+suffix); err != nil {
				return err
			}
		}
		if bytes.Equal(before, f.stamp(name)) {
			return nil
		}
	}
	return fmt.Errorf("%s: it keeps changing; stop Hermes and import again", f.at(name))
}

// stamp changes when the file is written or its log starts afresh.
func (f *folder) stamp(name string) []byte {
	const logHeaderBytes = 32
	stamp := make([]byte, logHeaderBytes)
	if log, _ := f.open(name + "-wal"); log != nil {
		_, _ = io.ReadFull(log, stamp) // a shorter one is empty
		_ = log.Close()
	}
	if info, err := f.home.files.Stat(f.at(name)); err == nil {
		stamp = fmt.Append(stamp, info.ModTime().UnixNano(), info.Size())
	}
	return stamp
}

func (f *folder) copyFile(name, target string) error {
	if err := os.RemoveAll(target); err != nil {
		return err
	}
	source, err := f.open(name)
	if source == nil {
		return err
	}
	defer source.Close()
	copied, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = io.Copy(copied, source)
		err = errors.Join(err, copied.Close())
	}
	if err != nil {
		return fmt.Errorf("%s: cannot copy it to %s, which TMPDIR sets: %w", f.at(name), os.TempDir(), causeOf(err))
	}
	return nil
}

func (d *database) close() {
	_ = d.Close()
	_ = os.RemoveAll(d.dir)
}

// unreadable is the fault of a file in the home, which does not stop the rest.
type unreadable struct{ error }

// each visits a table's rows with whichever columns it has. A table that is missing has none, and a view is never run.
func (d *database) each(ctx context.Context, table, clauses string, args []any, visit func(record) error) error {
	damaged := func(err error) error {
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		return unreadable{fmt.Errorf("%s: cannot read its %s: %w", d.name, table, err)}
	}
	var tables int
	if err := d.QueryRowContext(ctx, `SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ? AND rootpage > 0`, table).Scan(&tables); err != nil || tables == 0 {
		return damaged(err)
	}
	rows, err := d.QueryContext(ctx, `SELECT * FROM `+table+` `+clauses, args...)
	if err != nil {
		return damaged(err)
	}
	defer rows.Close()
	columns, err := rows.Columns()
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err != nil {
			break
		}
		row := make(record, len(columns))
		for i, column := range columns {
			row[column] = values[i]
		}
		if err := visit(row); err != nil {
			return err
		}
	}
	return damaged(errors.Join(err, rows.Err()))
}

// withDatabase notes a database that cannot be read, and returns any other error of read's.
func (f *folder) withDatabase(name string, read func(*database) error) error {
	d, err := f.database(name)
	if f.leaveOut(err); d == nil {
		return nil
	}
	defer d.close()
	err = read(d)
	if _, ours := errors.AsType[unreadable](err); ours {
		f.leaveOut(err)
		return nil
	}
	return err
}
