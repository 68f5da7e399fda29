package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
)

// onlyWaits is the turn of a row that has nothing to send, and holds its chat for a frame's 429.
const onlyWaits = "wait"

// frame is a posted message that shows a part of an answer in the making.
type frame struct {
	ID     string    `json:"id"` // empty while the outcome of its send is unknown
	Key    string    `json:"key"`
	SentAt time.Time `json:"sent_at"`
	Stale  bool      `json:"stale,omitempty"` // the answer does not take its place, so it is to be deleted
	shows  string    // as far as this process knows
}

func newFrame(stale bool) frame { return frame{Key: ids.New(), SentAt: time.Now(), Stale: stale} }

func encodeFrames(frames []frame) (string, error) {
	if len(frames) == 0 {
		return "", nil
	}
	data, err := json.Marshal(frames)
	return string(data), err
}

func decodeFrames(data []byte) (frames []frame, err error) {
	if len(data) > 0 {
		err = json.Unmarshal(data, &frames)
	}
	return frames, err
}

// streamRow is the outbox row of a turn's frames. No lane waits for it, so other messages pass it.
type streamRow struct {
	id     int64 // 0 if there is none
	frames []frame
}

func findStream(tx *store.Tx, turn string) (row streamRow, err error) {
	var frames []byte
	err = tx.Get(`SELECT id, frames FROM outbox WHERE profile_id = $1 AND turn = $2 AND state = 'streaming'`, store.Args{turn}, &row.id, &frames)
	if err == nil || errors.Is(err, store.ErrNoRows) {
		row.frames, err = decodeFrames(frames)
	}
	return row, err
}

// saveStream keeps the row only while it has frames, so that its id tells what was queued after them.
func saveStream(tx *store.Tx, to origin, turn string, frames []frame) error {
	if len(frames) == 0 {
		return deleteStream(tx, turn)
	}
	data, err := encodeFrames(frames)
	if err != nil {
		return err
	}
	if changed, err := tx.Exec(`UPDATE outbox SET frames = $3 WHERE profile_id = $1 AND turn = $2 AND state = 'streaming'`, turn, data); err != nil || changed > 0 {
		return err
	}
	_, err = tx.Exec(`INSERT INTO outbox (profile_id, platform, bot, chat, thread, reply_to, state, next_part, sending, attempts, unknowns,
		may_duplicate, not_before, platform_ids, error, created_at, parts, turn, frames) VALUES ($1, $2, $3, $4, $5, $6, $7, 0, FALSE, 0, 0, FALSE, 0, '', '', $8, '', $9, $10)`,
		to.Platform, to.Bot, to.Chat, to.Thread, to.ReplyTo, deliveryStreaming, time.Now(), turn, data)
	return err
}

func deleteStream(tx *store.Tx, turn string) error {
	_, err := tx.Exec(`DELETE FROM outbox WHERE profile_id = $1 AND turn = $2 AND state = 'streaming'`, turn)
	return err
}

// inheritFrames moves a turn's frames to the row that ends it. The lane does this, and not the turn's
// commit, because a frame may be on its way until the lane is free.
func (c *chatChannel) inheritFrames(ctx context.Context, row *outboxRow) error {
	tx := c.options.DB.Read(ctx)
	stream, err := findStream(tx, row.turn)
	if err != nil || stream.id == 0 {
		return err
	}
	var overtaken bool // an edit would put the answer above what the chat has been told since
	if err := tx.Get(`SELECT EXISTS (SELECT 1 FROM outbox WHERE profile_id = $1 AND id > $2 AND id < $3 AND platform = $4 AND chat = $5 AND thread = $6 AND turn = '')`,
		store.Args{stream.id, row.Seq, row.Platform, row.Chat, row.Thread}, &overtaken); err != nil {
		return err
	}
	row.frames = stream.frames
	for i := range row.frames {
		f := &row.frames[i]
		f.Stale = f.Stale || overtaken || i >= len(row.parts) || row.parts[i].File != nil || i > 0 && row.frames[i-1].Stale
	}
	return c.options.DB.Persist(ctx, func(tx *store.Tx) error {
		if err := deleteStream(tx, row.turn); err != nil {
			return err
		}
		return row.save(tx)
	})
}

// replaceFrame takes one step at ending a row's frames: it finds the one in doubt, deletes the stale ones,
// and then edits the others into the row's parts. Each call is harmless to repeat.
func (c *chatChannel) replaceFrame(ctx context.Context, bot channel.Bot, row *outboxRow) error {
	editor, able := bot.(channel.Editor)
	to, place := channel.Address{Chat: row.Chat, Thread: row.Thread}, len(row.frames)-1
	last := &row.frames[place]
	var failure *channel.SendError
	switch {
	case !able:
		row.frames = nil
	case last.ID == "":
		if remembers(bot, last.SentAt) {
			if place == 0 {
				to.ReplyTo = row.replyTo
			}
			id, err := bot.Send(ctx, to, channel.Part{Formatted: unfinished, Plain: unfinished, Key: last.Key, Redrawn: true})
			if failure = classify(err); failure == nil {
				last.ID = id
				break
			}
		}
		if failure == nil || failure.Verdict == channel.Refused {
			row.frames, row.MayDuplicate, failure = row.frames[:place], true, nil
		}
	case last.Stale:
		if failure = classify(editor.Delete(ctx, to, last.ID)); failure == nil || failure.Verdict == channel.Refused {
			row.frames, failure = slices.Delete(row.frames, place, place+1), nil
		}
	default:
		id := row.frames[0].ID
		if failure = classify(editor.Edit(ctx, to, id, row.parts[row.PartsSent].Part)); failure == nil {
			row.frames = row.frames[1:]
			return c.settle(ctx, row, id, nil)
		}
		if failure.Verdict == channel.Refused { // the part is sent anew, and those after it must stay after it
			for i := range row.frames {
				row.frames[i].Stale = true
			}
			failure = nil
		}
	}
	switch {
	case failure == nil:
		row.NotBefore = time.Time{}
		return c.options.DB.Persist(ctx, row.save)
	case failure.Verdict == channel.BadToken:
		c.fail(ctx, bot, failure)
	case failure.Verdict == channel.Unknown:
		failure.Verdict = channel.Retry
	}
	return c.settle(ctx, row, "", failure)
}
