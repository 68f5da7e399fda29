package gateway

import (
	"encoding/json"
	"errors"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

// The states of an outbox row.
const (
	deliveryPending = "pending"
	deliverySent    = "sent"
	deliveryUnknown = "unknown" // a part was tried twice, and neither attempt was answered
	deliveryFailed  = "failed"
)

// outgoing is a text, with any files, that is ready to be queued. It is rendered outside any transaction.
type outgoing struct {
	channel *chatChannel
	to      origin
	parts   []part
	onReply string
	id      int64 // once it is queued
}

func (c *chatChannel) compose(to origin, markdown string) *outgoing {
	out := &outgoing{channel: c, to: to}
	for _, text := range c.platform.Render(store.CleanText(markdown)) {
		out.parts = append(out.parts, part{Part: text})
	}
	return out
}

// withButtons puts them under the last part.
func (o *outgoing) withButtons(buttons ...channel.Button) *outgoing {
	o.parts[len(o.parts)-1].Buttons = buttons
	return o
}

// enqueue writes to the outbox of the bot's profile, which for a routed message is not that of tx.
func (o *outgoing) enqueue(tx *store.Tx) error {
	parts, err := json.Marshal(o.parts)
	if err != nil {
		return err
	}
	tx.OnPossibleCommit(o.wake)
	return tx.In(o.channel.ctx).Get(`INSERT INTO outbox (profile_id, platform, bot, chat, thread, reply_to, state, next_part, sending, attempts, unknowns,
		may_duplicate, not_before, platform_ids, error, created_at, parts, on_reply) VALUES ($1, $2, $3, $4, $5, $6, 'pending', 0, FALSE, 0, 0, FALSE, 0, '', '', $7, $8, $9) RETURNING id`,
		store.Args{o.to.Platform, o.to.Bot, o.to.Chat, o.to.Thread, o.to.ReplyTo, time.Now(), string(parts), o.onReply}, &o.id)
}

func (o *outgoing) wake() { o.channel.wakeLane(o.to.Chat, 1) }

// outboxRow is a delivery with what its sender needs.
type outboxRow struct {
	Delivery
	bot, replyTo, platformIDs string
	sending                   bool
	attempts, unknowns        int
	parts                     []part
}

// nextDelivery returns a chat's oldest pending row, or nil.
func nextDelivery(tx *store.Tx, platform, chat string) (*outboxRow, error) {
	row := &outboxRow{}
	var parts []byte
	err := tx.Get(`SELECT `+deliveryColumns+`, bot, reply_to, platform_ids, sending, attempts, unknowns, parts FROM outbox
		WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND state = 'pending' ORDER BY id LIMIT 1`, store.Args{platform, chat},
		append(row.columns(), &row.bot, &row.replyTo, &row.platformIDs, &row.sending, &row.attempts, &row.unknowns, &parts)...)
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return row, json.Unmarshal(parts, &row.parts)
}

func (r *outboxRow) markSending(tx *store.Tx) error {
	_, err := tx.Exec(`UPDATE outbox SET sending = TRUE WHERE profile_id = $1 AND id = $2`, r.Seq)
	return err
}

// save keeps the text of anything that may not have arrived.
func (r *outboxRow) save(tx *store.Tx) error {
	_, err := tx.Exec(`UPDATE outbox SET sending = FALSE, state = $3, next_part = $4, attempts = $5, unknowns = $6, may_duplicate = $7, not_before = $8,
		platform_ids = $9, error = $10, parts = CASE WHEN $3 = 'sent' THEN '' ELSE parts END WHERE profile_id = $1 AND id = $2`,
		r.Seq, r.State, r.PartsSent, r.attempts, r.unknowns, r.MayDuplicate, r.NotBefore, r.platformIDs, r.Error)
	return err
}

// saveWithParts is save after a part has been replaced.
func (r *outboxRow) saveWithParts(tx *store.Tx) error {
	parts, err := json.Marshal(r.parts)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(`UPDATE outbox SET parts = $3 WHERE profile_id = $1 AND id = $2`, r.Seq, string(parts)); err != nil {
		return err
	}
	return r.save(tx)
}
