package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
)

const (
	sqliteReaders = 4
	maxBatch      = 256 // writes in one commit
	beginWriting  = "BEGIN IMMEDIATE"
)

// sqliteEngine has one writer goroutine. It puts the writes that arrived during the last commit
// into the next, so that they share an fsync and none waits for a timer.
type sqliteEngine struct {
	path    string
	pool    *sql.DB
	reads   *prepared
	conn    *sql.Conn // the writer's
	writes  *prepared
	metrics *metrics.Metrics
	writer  *spawn.Group

	mu     sync.RWMutex // read-held while a write is queued
	closed bool
	queue  chan *pendingWrite
}

type pendingWrite struct {
	fn   func(runner) error
	err  error
	done chan struct{}
}

func openSQLite(ctx context.Context, options Options) (_ engine, _ *sql.DB, err error) {
	// SQLite would create the file readable by all, and gives its journal the same mode.
	file, err := os.OpenFile(options.Path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, nil, fmt.Errorf("open the database: %w", err)
	}
	if err := file.Close(); err != nil {
		return nil, nil, err
	}
	pragmas := url.Values{"_txlock": {"immediate"}, "_pragma": {
		"busy_timeout(10000)", "journal_mode(wal)", "synchronous(full)", "foreign_keys(on)", "temp_store(memory)",
	}}
	pool, err := sql.Open("sqlite", "file:"+(&url.URL{Path: options.Path}).EscapedPath()+"?"+pragmas.Encode())
	if err != nil {
		return nil, nil, err
	}
	pool.SetMaxOpenConns(sqliteReaders + 1)
	pool.SetMaxIdleConns(sqliteReaders + 1)
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("open the database %s: %w", options.Path, err), pool.Close())
	}
	e := &sqliteEngine{
		path: options.Path, pool: pool, conn: conn, metrics: options.Metrics,
		reads:  &prepared{prepare: pool.PrepareContext},
		writes: &prepared{prepare: conn.PrepareContext},
		writer: spawn.NewGroup(ctx, nil),
		queue:  make(chan *pendingWrite, maxBatch),
	}
	if err := spawn.Go(e.writer.Attach(ctx), "store.writer", e.commitAll); err != nil {
		return nil, nil, errors.Join(err, e.close())
	}
	return e, pool, nil
}

func (e *sqliteEngine) reader() runner { return e.reads }

func (e *sqliteEngine) write(_ context.Context, _ time.Time, fn func(runner) error) error {
	w := &pendingWrite{fn: fn, done: make(chan struct{})}
	e.mu.RLock()
	if e.closed {
		e.mu.RUnlock()
		return wrap(sql.ErrConnDone)
	}
	e.queue <- w
	e.mu.RUnlock()
	// A caller that gave up here could not know whether its write had happened.
	<-w.done
	return w.err
}

// commitAll ends when the engine closes, not with ctx: it records what the last work did.
func (e *sqliteEngine) commitAll(ctx context.Context) {
	batch := make([]*pendingWrite, 0, maxBatch)
	padded := false
	for first := range e.queue {
		batch = append(batch[:0], first)
		for len(batch) < maxBatch && len(e.queue) > 0 {
			batch = append(batch, <-e.queue)
		}
		err := e.commit(ctx, batch)
		if err != nil {
			_ = e.control(ctx, "ROLLBACK") // fails if SQLite has rolled back by itself
		} else if !padded {
			padded = e.padLog()
		}
		for _, w := range batch {
			if w.err == nil {
				w.err = err
			}
			close(w.done)
		}
		clear(batch)
	}
}

func (e *sqliteEngine) commit(ctx context.Context, batch []*pendingWrite) error {
	if err := e.control(ctx, beginWriting); err != nil {
		return err
	}
	writes := &untilBroken{runner: e.writes}
	for i, w := range batch {
		if err := e.apply(ctx, w, writes, i == 0); err != nil {
			return err
		}
	}
	if err := e.control(ctx, "COMMIT"); err != nil {
		return err
	}
	e.metrics.Commits.Inc()
	return nil
}

// apply runs a write in a savepoint, so that its failure leaves the others standing. The first needs none, which spares a copy of each page.
func (e *sqliteEngine) apply(ctx context.Context, w *pendingWrite, writes *untilBroken, first bool) error {
	var before, kept []string
	undone := []string{"ROLLBACK", beginWriting}
	if !first {
		before, kept, undone = []string{"SAVEPOINT one"}, []string{"RELEASE one"}, []string{"ROLLBACK TO one", "RELEASE one"}
	}
	if err := e.control(ctx, before...); err != nil {
		return err
	}
	if w.err = spawn.Try(func() error { return w.fn(writes) }); writes.broken != nil {
		return wrap(writes.broken)
	} else if w.err != nil {
		return e.control(ctx, undone...)
	}
	return e.control(ctx, kept...)
}

// untilBroken runs nothing after a failure of the disk. SQLite may have rolled the transaction back,
// and would then commit each further statement by itself.
type untilBroken struct {
	runner
	broken error
}

func (u *untilBroken) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	if u.broken != nil {
		return nil, u.broken
	}
	result, err := u.runner.exec(ctx, query, args)
	return result, u.note(err)
}

func (u *untilBroken) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	if u.broken != nil {
		return nil, u.broken
	}
	rows, err := u.runner.query(ctx, query, args)
	return rows, u.note(err)
}

func (u *untilBroken) note(err error) error {
	const primary = 0xff
	if code := sqliteCode(err) & primary; code == sqlite3.SQLITE_FULL || code == sqlite3.SQLITE_IOERR {
		u.broken = err
	}
	return err
}

func sqliteCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code()
	}
	return sqlite3.SQLITE_OK
}

func (e *sqliteEngine) control(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := e.writes.exec(ctx, statement, nil); err != nil {
			return wrap(err)
		}
	}
	return nil
}

func (e *sqliteEngine) close() error {
	e.mu.Lock()
	if e.closed {
		e.mu.Unlock()
		return nil
	}
	e.closed = true
	close(e.queue)
	e.mu.Unlock()
	e.writer.Stop(nil)
	return errors.Join(e.writes.close(), e.reads.close(), e.conn.Close(), e.pool.Close())
}

// prepared keeps each statement parsed, which is most of a small query's cost on SQLite.
type prepared struct {
	prepare    func(ctx context.Context, query string) (*sql.Stmt, error)
	statements sync.Map // query text to *sql.Stmt
}

func (p *prepared) statement(ctx context.Context, query string) (*sql.Stmt, error) {
	if known, ok := p.statements.Load(query); ok {
		return known.(*sql.Stmt), nil
	}
	statement, err := p.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	if known, raced := p.statements.LoadOrStore(query, statement); raced {
		return known.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (p *prepared) exec(ctx context.Context, query string, args []any) (sql.Result, error) {
	ctx = uninterrupted(ctx)
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (p *prepared) query(ctx context.Context, query string, args []any) (*sql.Rows, error) {
	ctx = uninterrupted(ctx)
	statement, err := p.statement(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (p *prepared) close() (err error) {
	for _, statement := range p.statements.Range {
		err = errors.Join(err, statement.(*sql.Stmt).Close())
	}
	return err
}

// uninterrupted hides a cancellation. On SQLite an interrupt would roll back the whole shared
// commit, and on PostgreSQL it would leave the caller unsure whether its write had happened.
func uninterrupted(ctx context.Context) context.Context {
	return context.WithoutCancel(ctx) //scopevet:allow the caller waits for the statement, and the values are kept
}
