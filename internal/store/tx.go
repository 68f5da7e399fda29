package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/metrics"
	"bulkhead/profiles"
)

// ErrNoRows is Get's answer when nothing matched.
var ErrNoRows = errors.New("no rows")

// Tx runs queries, in a transaction or, from Read, each by itself. It never goes in a context.
// Queries are constants, since each is kept prepared. A time.Time is stored as Unix microseconds.
type Tx struct {
	ctx     context.Context
	runner  runner
	dialect dialect
	scope   *profiles.Scope
	refusal error
	*attempt
}

// attempt is what the handles of one transaction share.
type attempt struct {
	metrics   *metrics.Metrics // nil for a file that is only inspected
	repeated  bool
	announced int64
	committed []func()
	doubted   []func()
}

// In returns a handle on the same transaction in ctx's profile, for work that crosses profiles over a path that an admin granted.
func (tx *Tx) In(ctx context.Context) *Tx {
	other := *tx
	other.scope, other.refusal = profiles.From(ctx)
	return &other
}

type runner interface {
	exec(ctx context.Context, query string, args []any) (sql.Result, error)
	query(ctx context.Context, query string, args []any) (*sql.Rows, error)
}

// Args are a query's parameters, from $2 on in a profile and from $1 otherwise.
type Args []any

// Row is the current row of a query.
type Row struct{ rows *sql.Rows }

// Exec runs a statement and returns how many rows it changed.
func (tx *Tx) Exec(query string, args ...any) (int64, error) {
	bound, err := tx.bind(query, args)
	if err != nil {
		return 0, err
	}
	result, err := tx.runner.exec(tx.ctx, query, bound)
	if err != nil {
		return 0, wrap(err)
	}
	changed, err := result.RowsAffected()
	return changed, wrap(err)
}

// Get scans the first row of a query, or returns ErrNoRows.
func (tx *Tx) Get(query string, args Args, into ...any) error {
	found := false
	err := tx.Each(query, args, func(row Row) (bool, error) {
		found = true
		return false, row.Scan(into...)
	})
	if err == nil && !found {
		return ErrNoRows
	}
	return err
}

// Each visits a query's rows while visit asks for more. It must not run other queries.
func (tx *Tx) Each(query string, args Args, visit func(Row) (more bool, err error)) error {
	bound, err := tx.bind(query, args)
	if err != nil {
		return err
	}
	ctx := tx.ctx
	if tx.dialect == postgresDialect {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, postgresTimeout)
		defer cancel()
	}
	rows, err := tx.runner.query(ctx, query, bound)
	if err != nil {
		return wrap(err)
	}
	defer rows.Close()
	for more := true; more && rows.Next(); {
		if more, err = visit(Row{rows}); err != nil {
			return err
		}
	}
	return wrap(errors.Join(rows.Err(), rows.Close()))
}

// Collect returns a query's rows, scanning each into the fields that columns points at.
func Collect[T any](tx *Tx, query string, args Args, columns func(*T) []any) ([]T, error) {
	items := []T{}
	err := tx.Each(query, args, func(row Row) (bool, error) {
		var item T
		err := row.Scan(columns(&item)...)
		items = append(items, item)
		return true, err
	})
	return items, err
}

// Column returns the one column of a query's rows.
func Column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	return Collect(tx, query, args, func(value *T) []any { return []any{value} })
}

// Locking returns a SELECT that also keeps other writers off its rows. SQLite has one writer anyway.
func (tx *Tx) Locking(query string) string {
	if tx.dialect == postgresDialect {
		return query + " FOR UPDATE"
	}
	return query
}

// Repeated reports whether Persist has tried this write before.
func (tx *Tx) Repeated() bool { return tx.repeated }

// OnCommit has Write call fn, on Write's own goroutine, if the transaction commits.
func (tx *Tx) OnCommit(fn func()) { tx.committed = append(tx.committed, fn) }

// OnPossibleCommit is OnCommit that also calls fn if the database failed, since a commit whose
// answer was lost may have happened.
func (tx *Tx) OnPossibleCommit(fn func()) {
	tx.OnCommit(fn)
	tx.doubted = append(tx.doubted, fn)
}

// Scan copies the row's columns.
func (r Row) Scan(into ...any) error {
	for i, target := range into {
		if t, ok := target.(*time.Time); ok {
			into[i] = (*microseconds)(t)
		}
	}
	return r.rows.Scan(into...)
}

type microseconds time.Time

func (m *microseconds) Scan(value any) error {
	count, ok := value.(int64)
	if !ok {
		return fmt.Errorf("want a time in microseconds, got %T", value)
	}
	*m = microseconds{}
	if count != 0 {
		*m = microseconds(time.UnixMicro(count).UTC())
	}
	return nil
}

func (tx *Tx) bind(query string, args []any) ([]any, error) {
	if tx.refusal != nil {
		return nil, tx.refusal
	}
	bound := make([]any, 0, len(args)+1)
	if tx.scope != nil {
		if !namesProfile(query) {
			return nil, fmt.Errorf("a query in a profile must use $1, its id: %s", query)
		}
		bound = append(bound, tx.scope.ID())
	}
	for _, arg := range args {
		switch value := arg.(type) {
		case string:
			if clean := CleanText(value); clean != value {
				arg = clean
			}
		case time.Time:
			arg = int64(0)
			if !value.IsZero() {
				arg = value.UnixMicro()
			}
		}
		bound = append(bound, arg)
	}
	if tx.metrics != nil {
		tx.metrics.Statements.Inc()
	}
	return bound, nil
}

func namesProfile(query string) bool {
	for {
		_, rest, found := strings.Cut(query, "$1")
		if !found || rest == "" || rest[0] < '0' || rest[0] > '9' {
			return found
		}
		query = rest
	}
}

// CleanText replaces NUL and invalid UTF-8, which PostgreSQL refuses and SQLite keeps, with U+FFFD.
// Every string parameter goes through it.
func CleanText(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
