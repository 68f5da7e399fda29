package gateway

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const (
	maxRetryPause = 30 * time.Second
	repeatPause   = 2 * time.Second // before the one repeat of a send that got no answer
	// giveUpAfter is about a day of attempts. It counts attempts, since time also passes while we are down.
	giveUpAfter = 3000
	noAnswer    = "?" // stands among the platform's ids for a part whose outcome is unknown
)

// deliverNext takes a chat's oldest pending row to its end, and reports whether another was behind it.
func (c *chatChannel) deliverNext(ctx context.Context, chat string) (more bool, err error) {
	row, err := nextDelivery(c.options.DB.Read(ctx), c.platform.Name(), chat)
	if err != nil || row == nil {
		return false, err
	}
	if row.sending && row.doubtSince.IsZero() {
		err = c.settle(ctx, row, "", &channel.SendError{Verdict: channel.Unknown, Reason: "the server stopped during the send"})
	} else if row.turn != "" {
		err = c.inheritFrames(ctx, row)
	}
	if err != nil {
		return false, err
	}
	return c.deliverRest(ctx, row)
}

func (c *chatChannel) deliverRest(ctx context.Context, row *outboxRow) (more bool, err error) {
	for err == nil && row.State == deliveryPending {
		if err = c.waitUntil(ctx, row.NotBefore); err != nil {
			break
		}
		if row.isSpent() {
			return row.followed, c.options.DB.Persist(ctx, row.delete)
		}
		err = c.sendPart(ctx, row)
	}
	switch {
	case err != nil:
	case row.State == deliveryFailed:
		c.tellHome(ctx, row.State, "A message to chat "+row.Chat+" could not be delivered: "+row.Error)
	case row.State == deliveryUnknown:
		c.tellHome(ctx, row.State, "A message to chat "+row.Chat+" may not have arrived: "+row.Error)
	}
	return row.followed, err
}

func (c *chatChannel) sendPart(ctx context.Context, row *outboxRow) error {
	bot := c.currentBot()
	switch {
	case bot == nil:
		return errParked
	case row.bot != "" && row.bot != bot.ID():
		return c.settle(ctx, row, "", &channel.SendError{Verdict: channel.Refused, Reason: "the profile now has another bot than the one that this message belongs to"})
	case row.PartsSent >= len(row.parts) && len(row.frames) == 0:
		return c.settle(ctx, row, "", &channel.SendError{Verdict: channel.Refused, Reason: "the text has nothing that the platform can show"})
	}
	// There is only one repeat, so it is not spent on an outage that is still going on.
	if row.unknowns > 0 {
		if _, err := bot.Identify(ctx); err != nil {
			return c.settle(ctx, row, "", &channel.SendError{Verdict: channel.Retry, Reason: err.Error()})
		}
	}
	if err := bot.Pace(ctx, row.Chat); err != nil {
		return err
	}
	if len(row.frames) > 0 {
		return c.replaceFrame(ctx, bot, row)
	}
	return c.sendAnew(ctx, bot, row)
}

// sendAnew makes one attempt at posting a row's next part.
func (c *chatChannel) sendAnew(ctx context.Context, bot channel.Bot, row *outboxRow) error {
	if !row.doubtSince.IsZero() && !remembers(bot, row.doubtSince) {
		row.doubtSince = time.Time{}
		return c.settle(ctx, row, "", &channel.SendError{Verdict: channel.Unknown, Reason: "a send got no answer, and the platform has forgotten its key by now"})
	}
	p, err := c.newPosting(ctx, bot, row)
	if err != nil {
		return err
	}
	c.inFlight.add(1)
	defer c.inFlight.add(-1)
	if c.sendsEnded.Load() { // a send cut off by the exit would be repeated after it
		return errParked
	}
	if err := c.options.DB.Persist(ctx, row.markSending); err != nil {
		return err
	}
	return c.sendMarked(ctx, p)
}

// posting is an attempt at a row's next part. The row must be marked before it is made.
type posting struct {
	bot     channel.Bot
	row     *outboxRow
	send    attempt
	doubted time.Time // the row's doubtSince before it
}

func (c *chatChannel) newPosting(ctx context.Context, bot channel.Bot, row *outboxRow) (_ *posting, err error) {
	p, next := &posting{bot: bot, row: row, doubted: row.doubtSince}, row.parts[row.PartsSent]
	if _, takesKeys := bot.(channel.Deduplicator); takesKeys && next.File == nil && p.doubted.IsZero() {
		row.doubtSince = time.Now()
	}
	next.Key = row.partKey(c.scope.ID())
	p.send, err = c.attemptAt(ctx, bot, next)
	return p, err
}

func (c *chatChannel) sendMarked(ctx context.Context, p *posting) error {
	c.inFlight.add(1)
	defer c.inFlight.add(-1)
	row := p.row
	to := channel.Address{Chat: row.Chat, Thread: row.Thread}
	if row.PartsSent == 0 {
		to.ReplyTo = row.replyTo
	}
	id, err := p.send(ctx, to)
	failure := classify(err)
	if failure != nil && failure.Verdict != channel.Unknown {
		row.doubtSince = p.doubted // this attempt did not arrive
	}
	switch {
	case failure == nil:
	case failure.Verdict == channel.Refused && row.parts[row.PartsSent].File != nil:
		return c.excuseFile(ctx, row, failure.Reason)
	case failure.Verdict == channel.BadToken:
		c.fail(ctx, p.bot, failure)
	case failure.Verdict == channel.Unknown && !row.doubtSince.IsZero():
		failure.Verdict = channel.Retry // the key makes that harmless
	case failure.Verdict == channel.Unknown:
		failure.Wait = repeatPause
	}
	return c.settle(ctx, row, id, failure)
}

// classify returns a bot's error as a copy that may be changed, or nil.
func classify(err error) *channel.SendError {
	if err == nil {
		return nil
	}
	if failure, classed := errors.AsType[*channel.SendError](err); classed {
		return new(*failure)
	}
	return &channel.SendError{Verdict: channel.Unknown, Reason: err.Error()}
}

// remembers reports whether a key that was first sent at that time would still keep a repeat from being posted.
func remembers(bot channel.Bot, since time.Time) bool {
	deduplicator, able := bot.(channel.Deduplicator)
	return able && time.Since(since) < deduplicator.RemembersFor()
}

// settle stores the result of an attempt.
func (c *chatChannel) settle(ctx context.Context, row *outboxRow, id string, failure *channel.SendError) error {
	if failure != nil {
		failure.Reason = c.scrub(ctx, failure.Reason)
	}
	outcome := row.advance(id, failure, time.Now())
	c.options.Metrics.Deliveries.WithLabelValues(c.platform.Name(), outcome).Inc()
	if failure != nil {
		c.options.Log.WarnContext(ctx, "a send did not succeed", "platform", c.platform.Name(), "chat", row.Chat, "outcome", outcome, "cause", failure.Reason)
	}
	return c.options.DB.Persist(ctx, row.save)
}

// advance applies the delivery policy to an attempt's result, and names the outcome.
// A part whose outcome is unknown, and that no key protects, is repeated once.
func (r *outboxRow) advance(id string, failure *channel.SendError, now time.Time) string {
	r.NotBefore = time.Time{}
	if failure == nil {
		r.nextPart(id)
		return "sent"
	}
	r.Error = failure.Reason
	r.attempts++
	switch {
	case failure.Verdict == channel.Refused || r.attempts >= giveUpAfter:
		r.State = deliveryFailed
		return "failed"
	case failure.Verdict == channel.Unknown:
		r.MayDuplicate = true
		if r.unknowns++; r.unknowns > 1 {
			r.nextPart(noAnswer)
		} else {
			r.NotBefore = now.Add(failure.Wait)
		}
		return "unknown"
	case failure.Wait > 0:
		r.NotBefore = now.Add(failure.Wait)
		return "rate_limited"
	case failure.Verdict == channel.Retry:
		r.NotBefore = now.Add(backoff(r.attempts-1, maxRetryPause))
	}
	return "retried"
}

func (r *outboxRow) nextPart(id string) {
	r.PartsSent, r.attempts, r.unknowns, r.doubtSince = r.PartsSent+1, 0, 0, time.Time{}
	r.platformIDs = strings.TrimSpace(r.platformIDs + " " + id)
	switch {
	case r.PartsSent < len(r.parts):
	case slices.Contains(strings.Fields(r.platformIDs), noAnswer):
		r.State = deliveryUnknown
	default:
		r.State, r.Error = deliverySent, ""
	}
}
