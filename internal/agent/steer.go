package agent

import (
	"context"

	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// Steer is a message that joins a running turn.
type Steer struct {
	Event sessions.Event
	// Close goes in the commit that saves the event, so that the message gets no turn of its own.
	Close func(*store.Tx) error
}

// takeSteers runs only between steps, so it never parts a call from its result.
func (t *turn) takeSteers(ctx context.Context) error {
	if t.given.Steers == nil {
		return nil
	}
	steers, err := t.given.Steers(ctx)
	if err != nil {
		return err
	}
	for _, steer := range steers {
		if err := t.saveWith(ctx, steer.Event, func(tx *store.Tx, _ *sessions.Event) error { return steer.Close(tx) }); err != nil {
			return err
		}
	}
	return nil
}
