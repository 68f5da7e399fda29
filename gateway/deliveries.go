package gateway

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// Delivery is the progress of one outgoing text.
type Delivery struct {
	Seq          int64     `json:"seq"`
	Platform     string    `json:"platform"`
	Chat         string    `json:"chat"`
	Thread       string    `json:"thread,omitempty"`
	State        string    `json:"state" enum:"streaming,pending,sent,unknown,failed"`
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
	// Each rare state has an index, which serves only a query that repeats its condition. Adding 0 keeps the index of all rows from being preferred.
	among := `id < $2 ORDER BY id`
	switch state {
	case deliveryPending, deliveryStreaming:
		among = `state = '` + state + `' AND id + 0 < $2 ORDER BY id + 0`
	case deliveryFailed, deliveryUnknown:
		among = `state IN ('failed', 'unknown') AND id + 0 < $2 ORDER BY id + 0`
	}
	return store.Collect(g.options.DB.Read(ctx), `SELECT `+deliveryColumns+` FROM outbox
		WHERE profile_id = $1 AND ($3 = '' OR state = $3) AND `+among+` DESC LIMIT $4`, store.Args{before, state, limit}, (*Delivery).columns)
}

// maxRetries bounds one transaction.
const maxRetries = 1000

// Retry says which deliveries to try again.
type Retry struct {
	Seq    int64  // one delivery, or 0 for all in State
	State  string // failed or unknown; empty for both
	NewBot bool   // the profile's present bot may send what belonged to an earlier one
}

// Retried is the result of a Retry.
type Retried struct {
	Queued   int  `json:"queued"`
	OtherBot int  `json:"other_bot" doc:"Left as they are, because they belong to an earlier bot and new_bot is not set"`
	More     bool `json:"more" doc:"One call queues 1000 at most; call again for the rest"`
}

// RetryDeliveries queues failed or unknown deliveries of ctx's profile again, each from its first part that may not have arrived.
func (g *Gateway) RetryDeliveries(ctx context.Context, r Retry) (result Retried, err error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return Retried{}, err
	}
	err = g.options.DB.Write(ctx, func(tx *store.Tx) error {
		result = Retried{}
		rows, err := store.Collect(tx, `SELECT id, platform, chat, bot, next_part, platform_ids FROM outbox
			WHERE profile_id = $1 AND state IN ('failed', 'unknown') AND (id = $2 OR $2 = 0) AND ($3 = '' OR state = $3) ORDER BY id`, store.Args{r.Seq, r.State},
			func(row *outboxRow) []any {
				return []any{&row.Seq, &row.Platform, &row.Chat, &row.bot, &row.PartsSent, &row.platformIDs}
			})
		if err != nil {
			return err
		}
		for _, row := range rows {
			c := t.channel(row.Platform)
			bot := c.currentBot()
			ofOtherBot := bot != nil && row.bot != "" && row.bot != bot.ID()
			if ofOtherBot && !r.NewBot {
				result.OtherBot++
				continue
			}
			if result.More = result.Queued == maxRetries; result.More {
				break
			}
			queued, err := row.requeue(tx, r.NewBot && (bot == nil || ofOtherBot))
			if err != nil {
				return err
			}
			if queued {
				result.Queued++
				tx.OnPossibleCommit(func() { c.wakeLane(row.Chat, 1) })
			}
		}
		if r.Seq != 0 && result.Queued == 0 {
			return notRetried(tx, r.Seq, result)
		}
		return nil
	})
	return result, err
}

// requeue reports false if someone else has just done so. Another bot cannot reply to what this one received.
func (r *outboxRow) requeue(tx *store.Tx, anyBot bool) (bool, error) {
	arrived := strings.Fields(r.platformIDs)
	if doubted := slices.Index(arrived, noAnswer); doubted >= 0 {
		r.PartsSent, arrived = doubted, arrived[:doubted]
	}
	changed, err := tx.Exec(`UPDATE outbox SET state = 'pending', next_part = $3, platform_ids = $4, attempts = 0, unknowns = 0, not_before = 0, doubt_since = 0, error = '',
		bot = CASE WHEN $5 THEN '' ELSE bot END, reply_to = CASE WHEN $5 THEN '' ELSE reply_to END
		WHERE profile_id = $1 AND id = $2 AND state IN ('failed', 'unknown')`, r.Seq, r.PartsSent, strings.Join(arrived, " "), anyBot)
	return changed > 0, err
}

func notRetried(tx *store.Tx, seq int64, result Retried) error {
	if result.OtherBot > 0 {
		return fault.New(fault.Conflict, "other_bot", "delivery %d belongs to a bot that the profile no longer has; to send it through the present one, set new_bot (--new-bot)", seq)
	}
	var state string
	err := tx.Get(`SELECT state FROM outbox WHERE profile_id = $1 AND id = $2`, store.Args{seq}, &state)
	if errors.Is(err, store.ErrNoRows) {
		return fault.New(fault.NotFound, "delivery_not_found", "the profile has no delivery %d; its list of deliveries has each one's seq", seq)
	} else if err != nil {
		return err
	}
	return fault.New(fault.Conflict, "not_retryable", "delivery %d is %s, and only a failed or unknown one can be tried again", seq, state)
}
