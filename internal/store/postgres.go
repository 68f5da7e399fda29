package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"bulkhead/internal/metrics"
)

const (
	postgresConnections = 16
	postgresTimeout     = 30 * time.Second // for one write, so that a silent network cannot hold it for ever
	serverLock          = 0x62756c6b68656164
)

// postgresEngine runs writes side by side: PostgreSQL groups their commits itself.
type postgresEngine struct {
	pool    *sql.DB
	lock    *pgx.Conn // holds serverLock
	metrics *metrics.Metrics
}

func openPostgres(ctx context.Context, options Options) (engine, *sql.DB, error) {
	config, err := pgx.ParseConfig(options.URL)
	if err != nil {
		// The parser's message can quote the password.
		return nil, nil, errors.New("--database is not a PostgreSQL URL; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with special characters percent-encoded")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	config.RuntimeParams["application_name"] = "bulkhead"
	// A frozen node must lose its row locks before it loses its leases.
	config.RuntimeParams["idle_in_transaction_session_timeout"] = strconv.FormatInt(options.LeaseTTL.Milliseconds()*8/10, 10)

	lock, err := lockServer(ctx, config)
	if err != nil {
		return nil, nil, err
	}
	pool := stdlib.OpenDB(*config)
	pool.SetMaxOpenConns(postgresConnections)
	pool.SetMaxIdleConns(postgresConnections)
	return &postgresEngine{pool: pool, lock: lock, metrics: options.Metrics}, pool, nil
}

// lockServer keeps a second server off the database. It waits a moment for one that has just died.
func lockServer(ctx context.Context, config *pgx.ConnConfig) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("cannot reach PostgreSQL; check --database: %w", err)
	}
	// The keepalives free the lock of a server whose machine has vanished.
	_, err = conn.Exec(ctx, fmt.Sprintf(`SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
		SET lock_timeout = '2s'; SELECT pg_advisory_lock(%d)`, serverLock))
	if err != nil {
		_ = conn.Close(ctx)
		return nil, fmt.Errorf("another Bulkhead server is using this database; stop it first, since this version runs one server for each database (%w)", err)
	}
	return conn, nil
}

func (e *postgresEngine) reader() runner { return direct{on: e.pool} }

func (e *postgresEngine) write(ctx context.Context, fn func(runner) error) error {
	ctx, cancel := context.WithTimeout(uninterrupted(ctx), postgresTimeout)
	defer cancel()
	tx, err := e.pool.BeginTx(ctx, nil)
	if err != nil {
		return wrap(err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if err := fn(direct{on: tx, within: ctx}); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return wrap(err)
	}
	e.metrics.Commits.Inc()
	return nil
}

func (e *postgresEngine) close() error {
	return errors.Join(e.pool.Close(), e.lock.PgConn().Conn().Close())
}

// direct leaves the preparing of statements to pgx.
type direct struct {
	on interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	}
	within context.Context // the transaction's, which replaces the caller's
}

func (d direct) context(caller context.Context) context.Context {
	if d.within != nil {
		return d.within
	}
	return caller
}

func (d direct) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	return d.on.ExecContext(d.context(ctx), query, args...)
}

func (d direct) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	return d.on.QueryContext(d.context(ctx), query, args...)
}
