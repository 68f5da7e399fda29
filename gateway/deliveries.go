package gateway

import (
	"context"
	"math"
	"time"

	"bulkhead/internal/store"
)

// Delivery is the progress of one outgoing text.
type Delivery struct {
	Seq          int64     `json:"seq"`
	Platform     string    `json:"platform"`
	Chat         string    `json:"chat"`
	Thread       string    `json:"thread,omitempty"`
	State        string    `json:"state" enum:"pending,sent,unknown,failed"`
	PartsSent    int       `json:"parts_sent"`
	MayDuplicate bool      `json:"may_duplicate" doc:"A send's outcome was unknown, so it was repeated"`
	NotBefore    time.Time `json:"not_before,omitzero"`
	Error        string    `json:"error,omitempty"`
	CreatedAt    time.Time `json:"created_at"`
}

const deliveryColumns = `id, platform, chat, thread, state, next_part, may_duplicate, not_before, error, created_at`

func (d *Delivery) columns() []any {
	return []any{&d.Seq, &d.Platform, &d.Chat, &d.Thread, &d.State, &d.PartsSent, &d.MayDuplicate, &d.NotBefore, &d.Error, &d.CreatedAt}
}

// Deliveries returns up to limit deliveries of ctx's profile, newest first, from before the given
// seq (0: from the newest). An empty state means all.
func (g *Gateway) Deliveries(ctx context.Context, state string, before int64, limit int) ([]Delivery, error) {
	if before == 0 {
		before = math.MaxInt64
	}
	return store.Collect(g.options.DB.Read(ctx), `SELECT `+deliveryColumns+` FROM outbox
		WHERE profile_id = $1 AND id < $2 AND ($3 = '' OR state = $3) ORDER BY id DESC LIMIT $4`, store.Args{before, state, limit}, (*Delivery).columns)
}
