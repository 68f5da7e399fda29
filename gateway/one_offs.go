package gateway

import (
	"context"
	"errors"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

// sweepBatch is more than one, so that old conversations go faster than new ones come.
const sweepBatch = 8

// oneOff is a conversation of one turn. Its realm is a run's, which limits.sessions does not count.
type oneOff struct {
	session     sessions.Ref
	fingerprint string
	keep        time.Duration
}

// enqueueOnce stores a one-off's message. For a repeat it returns the fingerprint of the first.
func (in *intake) enqueueOnce(tx *store.Tx, o oneOff, m *message) (fresh bool, first string, err error) {
	added, err := tx.Exec(`INSERT INTO one_offs (profile_id, session_id, fingerprint, expires_at) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
		o.session.ID, o.fingerprint, time.Now().Add(o.keep))
	if err != nil {
		return false, "", err
	}
	if added > 0 {
		tx.OnCommit(func() { _ = spawn.Go(in.ctx, "gateway.sweep", in.sweep) }) // fails only as the profile stops
		fresh, err = in.enqueue(tx, o.session, m)
		return fresh, o.fingerprint, err
	}
	if err := tx.Get(`SELECT fingerprint FROM one_offs WHERE profile_id = $1 AND session_id = $2`, store.Args{o.session.ID}, &first); err != nil {
		return false, "", err
	}
	// This adds nothing, but wakes a message whose first commit landed after it was reported as failed.
	if _, err = outcomeOf(tx, o.session.ID, m.externalID); err == nil {
		_, err = in.enqueue(tx, o.session, m)
	} else if errors.Is(err, store.ErrNoRows) { // an owner has deleted the transcript
		err = nil
	}
	return false, first, err
}

// sweep deletes a few expired one-offs. New ones set it off, so an idle profile needs no timer.
func (t *tenant) sweep(ctx context.Context) {
	expired, err := store.Column[string](t.options.DB.Read(ctx), `SELECT o.session_id FROM one_offs o WHERE o.profile_id = $1 AND o.expires_at < $2
		AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.profile_id = $1 AND i.session_id = o.session_id AND i.state = 'open') ORDER BY o.expires_at LIMIT $3`,
		time.Now(), sweepBatch)
	for _, session := range expired {
		err = errors.Join(err, t.dropOneOff(ctx, session))
	}
	if err != nil && ctx.Err() == nil {
		t.options.Log.WarnContext(ctx, "cannot delete expired conversations", "error", err)
	}
}

// dropOneOff deletes a one-off, unless it has a message to answer.
func (t *tenant) dropOneOff(ctx context.Context, session string) error {
	if err := t.DeleteSession(ctx, session); err != nil {
		if refusal := fault.As(err); refusal == nil {
			return err
		} else if refusal.Kind != fault.NotFound {
			return nil
		}
	}
	return t.options.DB.Write(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`DELETE FROM one_offs WHERE profile_id = $1 AND session_id = $2
			AND NOT EXISTS (SELECT 1 FROM sessions WHERE profile_id = $1 AND id = $2)`, session)
		return err
	})
}
