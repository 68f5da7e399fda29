package gateway

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
)

// The states of an outbox row.
const (
	deliveryPending = "pending"
	deliverySent    = "sent"
	deliveryUnknown = "unknown" // a part was tried twice, and neither attempt was answered
	deliveryFailed  = "failed"

	deliveryStreaming = "streaming" // it has the frames of a turn that has not ended
)

// outgoing is a text, with any files, that is ready to be queued. It is rendered outside any transaction.
type outgoing struct {
	channel *chatChannel
	to      origin
	parts   []part
	onReply string
	id      int64 // once it is queued

	turn      string // whose frames it replaces, if that turn may have any
	notBefore time.Time
}

func (c *chatChannel) compose(to origin, markdown string) *outgoing {
	out := &outgoing{channel: c, to: to}
	for _, text := range c.platform.Render(store.CleanText(markdown)) {
		out.parts = append(out.parts, part{Part: text})
	}
	return out
}

// withButtons puts them under the last part of the text, if there is one.
func (o *outgoing) withButtons(buttons ...channel.Button) *outgoing {
	for i, p := range slices.Backward(o.parts) {
		if p.File == nil {
			o.parts[i].Buttons = buttons
			break
		}
	}
	return o
}

func (o *outgoing) enqueue(tx *store.Tx) error {
	tx.OnPossibleCommit(o.wake)
	return o.insert(tx)
}

// insert writes to the outbox of the bot's profile, which for a routed message is not that of tx.
func (o *outgoing) insert(tx *store.Tx) error {
	parts, err := json.Marshal(o.parts)
	if err != nil {
		return err
	}
	return tx.In(o.channel.ctx).Get(`INSERT INTO outbox (profile_id, platform, bot, chat, thread, reply_to, state, next_part, sending, attempts, unknowns,
		may_duplicate, not_before, platform_ids, error, created_at, parts, on_reply, turn) VALUES ($1, $2, $3, $4, $5, $6, 'pending', 0, FALSE, 0, 0, FALSE, $11, '', '', $7, $8, $9, $10) RETURNING id`,
		store.Args{o.to.Platform, o.to.Bot, o.to.Chat, o.to.Thread, o.to.ReplyTo, time.Now(), string(parts), o.onReply, o.turn, o.notBefore}, &o.id)
}

func (o *outgoing) wake() { o.channel.wakeLane(o.to.Chat, 1) }

// outboxRow is a delivery with what its sender needs.
type outboxRow struct {
	Delivery
	bot, replyTo, platformIDs string
	sending                   bool
	attempts, unknowns        int
	parts                     []part
	doubtSince                time.Time
	turn                      string
	frames                    []frame
	followed                  bool // by another pending row, when it was read
}

// partKey is the Key of the next part. The time sets it apart from a row that had the same id, in this database or another.
func (r *outboxRow) partKey(profileID string) string {
	const length = 25
	return ids.Digest(profileID, strconv.FormatInt(r.Seq, 10), strconv.FormatInt(r.CreatedAt.UnixMicro(), 10), strconv.Itoa(r.PartsSent))[:length]
}

// isSpent reports whether the row was there only to remove frames or to hold its chat, and has done so.
func (r *outboxRow) isSpent() bool { return r.turn != "" && len(r.parts) == 0 && len(r.frames) == 0 }

func (r *outboxRow) delete(tx *store.Tx) error {
	_, err := tx.Exec(`DELETE FROM outbox WHERE profile_id = $1 AND id = $2`, r.Seq)
	return err
}

// nextDelivery returns a chat's oldest pending row, or nil. Its NotBefore is the latest that any row of the chat has been told.
func nextDelivery(tx *store.Tx, platform, chat string) (*outboxRow, error) {
	row := &outboxRow{}
	var parts, frames []byte
	err := tx.Get(`SELECT `+deliveryColumns+`, bot, reply_to, platform_ids, sending, attempts, unknowns, parts, doubt_since, turn, frames,
		(SELECT COALESCE(max(not_before), 0) FROM outbox WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND not_before > 0),
		EXISTS (SELECT 1 FROM outbox WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND state = 'pending' AND id > first.id) FROM outbox first
		WHERE profile_id = $1 AND platform = $2 AND chat = $3 AND state = 'pending' ORDER BY id LIMIT 1`, store.Args{platform, chat},
		append(row.columns(), &row.bot, &row.replyTo, &row.platformIDs, &row.sending, &row.attempts, &row.unknowns, &parts, &row.doubtSince, &row.turn, &frames, &row.NotBefore, &row.followed)...)
	if errors.Is(err, store.ErrNoRows) {
		return nil, nil
	}
	if err == nil {
		row.frames, err = decodeFrames(frames)
	}
	if err != nil {
		return nil, err
	}
	return row, json.Unmarshal(parts, &row.parts)
}

func (r *outboxRow) markSending(tx *store.Tx) error {
	_, err := tx.Exec(`UPDATE outbox SET sending = TRUE, doubt_since = $3 WHERE profile_id = $1 AND id = $2`, r.Seq, r.doubtSince)
	return err
}

// save keeps the text only of what may not have arrived, and likewise what it answers, which can be a token.
func (r *outboxRow) save(tx *store.Tx) error {
	frames, err := encodeFrames(r.frames)
	if err != nil {
		return err
	}
	_, err = tx.Exec(`UPDATE outbox SET sending = FALSE, state = $3, next_part = $4, attempts = $5, unknowns = $6, may_duplicate = $7, not_before = $8,
		platform_ids = $9, error = $10, doubt_since = $11, frames = $12, parts = CASE WHEN $3 = 'sent' THEN '' ELSE parts END,
		reply_to = CASE WHEN $3 = 'sent' THEN '' ELSE reply_to END WHERE profile_id = $1 AND id = $2`,
		r.Seq, r.State, r.PartsSent, r.attempts, r.unknowns, r.MayDuplicate, r.NotBefore, r.platformIDs, r.Error, r.doubtSince, frames)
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
