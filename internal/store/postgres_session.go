package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

const notifyChannel = "bulkhead"

// The keys of the advisory locks. The first is "bulkhead" in ASCII.
const (
	useLock     = "7094695996560859492" // shared by the nodes; see Options.Alone
	migrateLock = "7094695996560859493"
)

// session is the one connection that keeps state: the lock that says the database is in use, and LISTEN.
type session struct {
	config *pgx.ConnConfig
	alone  bool
	conn   *pgx.Conn
}

func (s *session) open(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return fmt.Errorf("cannot reach PostgreSQL; check --database: %w", err)
	}
	s.conn = conn
	lock, refusal := "pg_advisory_lock_shared", "a bulkhead command that needs the database to itself, or an older Bulkhead, is using it; wait for that to end"
	if s.alone {
		lock, refusal = "pg_advisory_lock", "a Bulkhead server is using this database; stop every node first"
	}
	// The keepalives free the lock of a server whose machine has vanished, and the timeout waits for one that has just died.
	if _, err = conn.Exec(ctx, `SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
		SET idle_session_timeout = 0; SET lock_timeout = '2s'; SELECT `+lock+`(`+useLock+`)`); err == nil {
		return nil
	}
	_ = s.close()
	var failure interface{ SQLState() string }
	if errors.As(err, &failure) && failure.SQLState() == "55P03" { // lock_not_available
		return errors.New(refusal)
	}
	return fmt.Errorf("cannot lock the database, which must be PostgreSQL 14 or later: %w", err)
}

func (s *session) close() error {
	if s.conn.IsClosed() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second) //scopevet:allow only a deadline, after every owner has ended
	defer cancel()
	return s.conn.Close(ctx)
}

// quietLimit is how long the session may be silent before it is asked whether it is still there.
const quietLimit = 5 * time.Second

// Listen passes on what any node notifies, in order, until ctx ends or the connection fails. An empty payload
// says that a change was announced, or may have been while nobody listened. It must have returned before Close.
func (db *DB) Listen(ctx context.Context, hear func(payload string)) error {
	s := db.engine.(*postgresEngine).session
	if s.conn.IsClosed() {
		if err := s.open(ctx); err != nil {
			return err
		}
	}
	_, err := s.conn.Exec(ctx, `LISTEN `+notifyChannel)
	if err == nil {
		hear("")
	}
	for err == nil {
		quiet, cancel := context.WithTimeout(ctx, quietLimit)
		notice, waitErr := s.conn.WaitForNotification(quiet)
		cancel()
		if waitErr == nil {
			hear(notice.Payload)
		} else if err = ctx.Err(); err == nil {
			brief, cancel := context.WithTimeout(ctx, quietLimit)
			err = s.conn.Ping(brief)
			cancel()
		}
	}
	if ctx.Err() == nil {
		_ = s.close()
	}
	return err
}

// MaxNotice is the longest payload of Notify.
const MaxNotice = 7900

// Notify has every node hear the payloads, one after another. They must be valid UTF-8 and differ from each other.
func (db *DB) Notify(ctx context.Context, payloads []string) error {
	_, err := db.Control(ctx).Exec(`SELECT pg_notify('`+notifyChannel+`', payload) FROM unnest($1::text[]) AS payload`, payloads)
	return err
}

// Control returns a handle for what keeps PostgreSQL's nodes together. Each statement commits by itself,
// on connections that no transaction can use up.
func (db *DB) Control(ctx context.Context) *Tx {
	return db.newTx(ctx, direct{on: db.engine.(*postgresEngine).control})
}

// exclusively runs fn while no other node does.
func (e *postgresEngine) exclusively(ctx context.Context, fn func() error) error {
	conn, err := pgx.ConnectConfig(ctx, e.session.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // which frees the lock
	if _, err := conn.Exec(ctx, `SET idle_session_timeout = 0; SELECT pg_advisory_lock(`+migrateLock+`)`); err != nil {
		return err
	}
	return fn()
}
