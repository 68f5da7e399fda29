package gateway

import (
	"context"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/store"
)

// paceLasts is how long leave to send stays good. Replies whose commits a stall has held up would otherwise go out all at once.
// Asking again counts the message twice, which errs on the slow side.
const paceLasts = 250 * time.Millisecond

// express spares a commit for a reply that nothing holds up: its first part is marked as being sent in the commit that queues it.
// It has the chat's lane from before that commit.
type express struct {
	*outgoing
	bot      channel.Bot
	pacedAt  time.Time
	lane     *lane
	giveBack func()
	marked   *posting
}

// expressFor returns nil if a reply must take the usual way. Otherwise release must follow.
func (t *tenant) expressFor(out *outgoing) *express {
	if out == nil || out.channel.tenant != t || out.turn != "" || len(out.parts) == 0 || out.parts[0].File != nil {
		return nil
	}
	c := out.channel
	bot := c.liveBot(out.to)
	if bot == nil {
		return nil
	}
	lane, giveBack := c.borrowLane(out.to.Chat)
	if lane == nil {
		return nil
	}
	if !bot.TryPace(out.to.Chat) {
		giveBack()
		return nil
	}
	return &express{outgoing: out, bot: bot, pacedAt: time.Now(), lane: lane, giveBack: giveBack}
}

func (e *express) enqueue(tx *store.Tx) error {
	e.marked = nil
	if err := e.insert(tx); err != nil {
		return err
	}
	// A row can be ahead of it whose wake is still on its way.
	row, err := nextDelivery(tx, e.to.Platform, e.to.Chat)
	if err != nil || row == nil || row.Seq != e.id || time.Now().Before(row.NotBefore) {
		return err
	}
	if e.marked, err = e.channel.newPosting(e.channel.ctx, e.bot, row); err != nil {
		return err
	}
	return row.markSending(tx)
}

// release hands the lane to its sender.
func (e *express) release(committed bool) {
	defer e.giveBack()
	if !committed || e.marked == nil {
		e.wake() // a commit that failed may have happened
		return
	}
	e.channel.mu.Lock()
	defer e.channel.mu.Unlock()
	e.lane.express = e
	e.lane.depth++
}

// deliver is deliverNext for the marked row. It takes the mark back if the send may no longer be made at once.
func (e *express) deliver(ctx context.Context) (more bool, err error) {
	c, row := e.channel, e.marked.row
	if c.currentBot() == e.bot && (time.Since(e.pacedAt) < paceLasts || e.bot.TryPace(row.Chat)) {
		err = c.sendMarked(ctx, e.marked)
	} else {
		row.doubtSince = e.marked.doubted
		err = c.options.DB.Persist(ctx, row.save)
	}
	if err != nil {
		return false, err
	}
	return c.deliverRest(ctx, row)
}
