package gateway

import (
	"context"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// ExpireTurns deletes the turns of a session that ended before a time, and returns how many events went. It leaves a busy session alone.
func (g *Gateway) ExpireTurns(ctx context.Context, session string, before time.Time) (total int64, err error) {
	for more := true; more && err == nil && ctx.Err() == nil; {
		var events int64
		more = false
		err = g.whileIdle(ctx, session, func(_ *tenant, tx *store.Tx) (err error) {
			events, more, err = sessions.Expire(tx, session, before, func(file string) (bool, error) { return isUnsent(tx, file) })
			return err
		})
		if err == nil {
			total += events
		}
	}
	return total, err
}

// ExpireSession deletes a session that has not been used since a time, unless it is busy or has a file to deliver.
func (g *Gateway) ExpireSession(ctx context.Context, session string, before time.Time) (deleted int64, err error) {
	err = g.whileIdle(ctx, session, func(t *tenant, tx *store.Tx) error {
		var used time.Time
		if err := tx.Get(`SELECT updated_at FROM sessions WHERE profile_id = $1 AND id = $2`, store.Args{session}, &used); err != nil || !used.Before(before) {
			return err
		}
		if needed, err := isUnsent(tx, session); err != nil || needed {
			return err
		}
		if _, err := tx.Exec(`UPDATE job_runs SET session_id = '' WHERE profile_id = $1 AND session_id = $2 AND session_id <> ''`, session); err != nil {
			return err
		}
		if err := deleteMessages(tx, session); err != nil {
			return err
		}
		tx.OnCommit(func() {
			deleted = 1
			t.feed.each(session, Watcher.Deleted)
		})
		return sessions.Delete(tx, session)
	})
	return deleted, err
}

// whileIdle runs fn with the session locked, if it exists and has no turn that runs or waits.
func (g *Gateway) whileIdle(ctx context.Context, session string, fn func(*tenant, *store.Tx) error) error {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return err
	}
	return g.options.DB.WriteHeld(ctx, func(tx *store.Tx) error {
		if err := sessions.Lock(tx, session); fault.As(err) != nil {
			return nil
		} else if err != nil {
			return err
		}
		if waiting, err := nextMessage(tx, session); err != nil || waiting != nil || t.scheduler.isEnlisted(t.queue, session) {
			return err
		}
		return fn(t, tx)
	})
}

// isUnsent reports whether a delivery that waits or can be retried names a file, or the session of one. A routed one is in the bot's outbox.
func isUnsent(tx *store.Tx, id string) (found bool, err error) {
	const naming = ` AND parts LIKE '%' || $2 || '%' AND profile_id IN (SELECT via_id FROM routed_chats WHERE profile_id = $1 UNION SELECT $1))`
	err = tx.Get(`SELECT EXISTS (SELECT 1 FROM outbox WHERE state = 'pending'`+naming+
		` OR EXISTS (SELECT 1 FROM outbox WHERE state IN ('failed', 'unknown')`+naming, store.Args{id}, &found)
	return found, err
}
