package gateway

import (
	"context"
	"encoding/json"
	"errors"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// abandoned is an unanswered message of a deleted profile.
type abandoned struct {
	message
	profileID string
	data      []byte
}

func (g *Gateway) afterDeletion(*profiles.Info) func() { return func() { g.CloseAbandoned(g.root) } }

// CloseAbandoned has each bot tell those whose messages it routed to a profile that has been deleted since.
// It must come before the profile's rows are purged. The context must have no scope.
func (g *Gateway) CloseAbandoned(ctx context.Context) {
	found, err := store.Collect(g.options.DB.ReadAll(ctx), `SELECT profile_id, id, session_id, external_id, stopped, body FROM inbox
		WHERE state = 'open' AND profile_id IN (SELECT id FROM profiles WHERE name IS NULL) ORDER BY id`, nil,
		func(m *abandoned) []any {
			return []any{&m.profileID, &m.id, &m.session, &m.externalID, &m.stopped, &m.data}
		})
	for _, m := range found {
		err = errors.Join(err, g.closeAbandoned(ctx, m))
	}
	if err != nil && ctx.Err() == nil {
		g.options.Log.ErrorContext(ctx, "cannot tell people that a deleted profile will not answer them", "error", err)
	}
}

func (g *Gateway) closeAbandoned(ctx context.Context, m abandoned) error {
	if err := json.Unmarshal(m.data, &m.body); err != nil || m.Origin == nil || !m.Origin.isRouted() || m.Origin.FromBot || m.Hook != "" || m.stopped {
		return err
	}
	via, gone := g.tenantNamed(m.Origin.Via.Name)
	if gone != nil || via.ref() != m.Origin.Via {
		return nil
	}
	out := via.channel(m.Origin.Platform).compose(*m.Origin, "I could not answer: the profile that answers this chat has been deleted; tell whoever runs this bot")
	out.turn = turnKeyIn(m.profileID, m.session, m.externalID)
	return g.options.DB.WriteAll(ctx, func(tx *store.Tx) error {
		closed, err := tx.Exec(`UPDATE inbox SET state = 'done', body = '' WHERE profile_id = $1 AND id = $2 AND state = 'open'`, m.profileID, m.id)
		if err != nil || closed == 0 {
			return err
		}
		return out.enqueue(tx)
	})
}
