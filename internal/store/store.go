// Package store is the database: SQLite or PostgreSQL behind one set of queries.
// A feature owns its queries; the store supplies the profile, the transaction and the dialect.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/metrics"
	"bulkhead/internal/store/turnstile"
	"bulkhead/profiles"
)

// Options say which database to open.
type Options struct {
	Path     string // the SQLite file, used when URL is empty
	URL      string // PostgreSQL
	LeaseTTL time.Duration
	// Alone refuses a PostgreSQL database that another Bulkhead has open, and keeps others out until Close.
	Alone   bool
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// DB is an open database.
type DB struct {
	engine  engine
	pool    *sql.DB // for migrations and health checks
	dialect dialect
	node    string
	metrics *metrics.Metrics
	log     *slog.Logger
	ttl     time.Duration

	turnstile turnstile.Turnstile
	announced atomic.Int64
	lastFull  atomic.Pointer[time.Time]
}

type dialect string

const (
	sqliteDialect   dialect = "sqlite"
	postgresDialect dialect = "postgres"
)

// engine is what differs between the databases at run time.
type engine interface {
	reader() runner
	// write runs fn in a transaction, and returns nil only once that is durable. Its time limit, if it has one, counts from asked.
	write(ctx context.Context, asked time.Time, fn func(runner) error) error
	close() error
}

// Open connects and changes nothing but to create an empty SQLite file. Call Migrate before use.
func Open(ctx context.Context, options Options) (*DB, error) {
	db := &DB{node: ids.New(), metrics: options.Metrics, log: options.Log, ttl: options.LeaseTTL}
	db.turnstile.Cores = runtime.GOMAXPROCS(0)
	var err error
	if options.URL != "" {
		db.dialect = postgresDialect
		db.engine, db.pool, err = openPostgres(ctx, options)
	} else {
		db.dialect = sqliteDialect
		db.engine, db.pool, err = openSQLite(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Close waits for the writes under way.
func (db *DB) Close() error { return db.engine.close() }

// Ping reports whether the database answers.
func (db *DB) Ping(ctx context.Context) error { return db.pool.PingContext(ctx) }

// Shared reports whether several nodes can use the database.
func (db *DB) Shared() bool { return db.dialect == postgresDialect }

// Kind is "sqlite" or "postgres".
func (db *DB) Kind() string { return string(db.dialect) }

// Read returns a handle for queries in ctx's profile, whose id it binds to $1.
// If ctx has no scope, each of them fails.
func (db *DB) Read(ctx context.Context) *Tx {
	tx := db.ReadAll(ctx)
	tx.scope, tx.refusal = db.scope(ctx)
	return tx
}

// Write runs fn in a durable transaction in ctx's profile, whose id it binds to $1.
// Other writes may wait for fn, so it must do nothing slow and start no other write.
func (db *DB) Write(ctx context.Context, fn func(tx *Tx) error) error {
	scope, err := db.scope(ctx)
	if err != nil {
		return err
	}
	return db.write(ctx, scope, fn)
}

// Share is how many pieces of work a profile, by id, may put in one write without taking more than its share. It is at least 1.
func (db *DB) Share(profile string) int { return db.turnstile.Width(profile) }

// ReadAll is Read for what belongs to no one profile. It binds nothing.
func (db *DB) ReadAll(ctx context.Context) *Tx { return db.newTx(ctx, db.engine.reader()) }

func (db *DB) newTx(ctx context.Context, on runner) *Tx {
	return &Tx{ctx: ctx, runner: on, dialect: db.dialect, attempt: &attempt{metrics: db.metrics}}
}

// WriteAll is Write for what belongs to no one profile. It binds nothing.
func (db *DB) WriteAll(ctx context.Context, fn func(tx *Tx) error) error {
	return db.write(ctx, nil, fn)
}

func (db *DB) write(ctx context.Context, scope *profiles.Scope, fn func(tx *Tx) error) error {
	tx := db.newTx(ctx, nil)
	tx.scope = scope
	var profile string
	if scope != nil {
		profile = scope.ID()
	}
	asked := time.Now()
	err := db.turnstile.Pass(profile, func() error {
		return db.engine.write(ctx, asked, func(r runner) error {
			tx.runner = r
			return fn(tx)
		})
	})
	if Failed(err) {
		if Full(err) {
			db.lastFull.Store(new(time.Now()))
		}
		for _, doubted := range tx.doubted {
			doubted()
		}
	}
	if err != nil {
		return err
	}
	db.metrics.Writes.Inc()
	for seen := db.announced.Load(); seen < tx.announced && !db.announced.CompareAndSwap(seen, tx.announced); {
		seen = db.announced.Load()
	}
	for _, committed := range tx.committed {
		committed()
	}
	return nil
}

func (db *DB) scope(ctx context.Context) (*profiles.Scope, error) {
	scope, err := profiles.From(ctx)
	if errors.Is(err, profiles.ErrNoScope) {
		db.metrics.UnscopedReads.WithLabelValues("store").Inc()
		db.log.ErrorContext(ctx, "refused a database access with no profile scope; this is a bug in Bulkhead")
	}
	return scope, err
}

// Error is a failure of the database itself, after which trying again may help.
type Error struct{ Err error }

func (e *Error) Error() string { return fmt.Sprintf("database: %v", e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Failed reports whether err came from the database itself.
func Failed(err error) bool {
	_, ok := errors.AsType[*Error](err)
	return ok
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return &Error{Err: err}
}
