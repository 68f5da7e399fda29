package gateway

import (
	"context"

	"bulkhead/internal/store"
)

// amendments is what a message keeps so that an album's other parts and edits can find it.
type amendments struct{}

// amend reports whether an arrival only changed a message that was stored before.
func (b *batch) amend(_ *store.Tx, a arrival, _ *message) (bool, error) { return a.Edited, nil }

func (c chatInbox) Moved(context.Context, string, string) error { return nil }
