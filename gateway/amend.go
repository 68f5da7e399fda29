package gateway

import (
	"context"

	"bulkhead/internal/store"
)

// amendments is what a message keeps so that an album's other parts and edits can find it.
type amendments struct{}

// amend reports whether an arrival only changed a message that was stored before.
func (b *batch) amend(*store.Tx, arrival, *message) (bool, error) { return false, nil }

func (c chatInbox) Moved(context.Context, string, string) error { return nil }
