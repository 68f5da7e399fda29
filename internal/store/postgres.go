package store

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"bulkhead/internal/metrics"
)

const (
	sessionPrefix       = "bulkhead " // and the id of its node
	postgresConnections = 16
	controlConnections  = 3
	postgresTimeout     = 30 * time.Second // for one read or write, so that a silent network cannot hold it for ever
	planLifetime        = 10 * time.Minute // a connection keeps the plans that it made while tables were small
)

// postgresEngine runs writes side by side: PostgreSQL groups their commits itself.
type postgresEngine struct {
	pool    *sql.DB
	control *sql.DB
	session *session
	node    atomic.Pointer[string] // once it has joined
	metrics *metrics.Metrics

	writeTimeout time.Duration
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

	e := &postgresEngine{session: &session{config: config, alone: options.Alone}, metrics: options.Metrics, writeTimeout: postgresTimeout}
	if err := e.session.open(ctx); err != nil {
		return nil, nil, err
	}
	named := stdlib.OptionBeforeConnect(func(_ context.Context, own *pgx.ConnConfig) error {
		if node := e.node.Load(); node != nil {
			own.RuntimeParams = maps.Clone(own.RuntimeParams)
			own.RuntimeParams["application_name"] = sessionPrefix + *node
		}
		return nil
	})
	e.pool, e.control = newPool(config, postgresConnections, named), newPool(config, controlConnections)
	return e, e.pool, nil
}

func newPool(config *pgx.ConnConfig, size int, options ...stdlib.OptionOpenDB) *sql.DB {
	pool := stdlib.OpenDB(*config, options...)
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxLifetime(planLifetime)
	return pool
}

// nameSessions lets the other nodes tell which transactions are this one's.
func (e *postgresEngine) nameSessions(node string) {
	e.node.Store(&node)
	e.pool.SetMaxIdleConns(0) // closes those that have no name
	e.pool.SetMaxIdleConns(postgresConnections)
}

func (e *postgresEngine) reader() runner { return direct{on: e.pool} }

func (e *postgresEngine) write(ctx context.Context, asked time.Time, fn func(runner) error) error {
	ctx, cancel := context.WithDeadline(uninterrupted(ctx), asked.Add(e.writeTimeout))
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
	return errors.Join(e.pool.Close(), e.control.Close(), e.session.close())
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
	if d.within == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, postgresTimeout)
		defer cancel()
	}
	return d.on.ExecContext(d.context(ctx), query, args...)
}

func (d direct) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	return d.on.QueryContext(d.context(ctx), query, args...)
}
