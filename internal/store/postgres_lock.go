package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/spawn"
)

// The keepalives free the lock of a server whose machine has vanished, and the timeout waits
// for one that has just died. The number is "bulkhead" in ASCII.
const takeServerLock = `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
	SET idle_session_timeout = 0; SET lock_timeout = '2s'; SELECT pg_advisory_lock(7094695996560859492)`

// serverLock keeps a second server off a PostgreSQL database, for as long as its connection lasts.
type serverLock struct {
	config *pgx.ConnConfig
	conn   *pgx.Conn
}

func (l *serverLock) take(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, l.config)
	if err != nil {
		return fmt.Errorf("cannot reach PostgreSQL; check --database: %w", err)
	}
	l.conn = conn
	if _, err = conn.Exec(ctx, takeServerLock); err == nil {
		return nil
	}
	_ = l.release()
	var refusal interface{ SQLState() string }
	if errors.As(err, &refusal) && refusal.SQLState() == "55P03" { // lock_not_available
		return errors.New("another Bulkhead server is using this database; stop it first, since this version runs one server for each database")
	}
	return fmt.Errorf("cannot lock the database, which must be PostgreSQL 14 or later: %w", err)
}

func (l *serverLock) release() error {
	if l.conn.IsClosed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) //scopevet:allow only a deadline, after every owner has ended
	defer cancel()
	return l.conn.Close(ctx)
}

// Hold keeps this node's claim on the database until ctx ends, and must have returned before Close.
// It takes PostgreSQL's lock again after an outage, and returns ErrFenced if another server came first.
func (db *DB) Hold(ctx context.Context) error {
	engine, ok := db.engine.(*postgresEngine)
	if !ok {
		return nil // the lock on the data folder cannot be lost
	}
	for {
		_, _ = engine.lock.conn.WaitForNotification(ctx) // nothing is sent, so it returns when the connection ends
		for locked := false; ; {
			if !spawn.Sleep(ctx, time.Second/4) {
				return nil
			}
			if !locked {
				_ = engine.lock.release()
				locked = engine.lock.take(ctx) == nil
			}
			var mine int
			err := db.ReadAll(ctx).Get(`SELECT count(*) FROM nodes WHERE id = $1`, Args{db.node}, &mine)
			if err == nil && mine == 0 {
				return ErrFenced
			}
			if err == nil && locked {
				break
			}
		}
	}
}
