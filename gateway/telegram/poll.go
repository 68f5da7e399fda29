package telegram

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/spawn"
)

const (
	longPoll     = 30 * time.Second
	pollBatch    = 100
	idlePollGap  = 500 * time.Millisecond // between polls of a server that does not hold them
	shortCalm    = 8 * time.Second        // outlasts the back-off of a rival like ourselves
	longCalm     = 90 * time.Second       // outlasts that of most others
	relapseLimit = 5 * time.Minute
)

// poller is the state of one run of long polling.
type poller struct {
	bot   *bot
	inbox channel.Inbox

	offset   int64 // confirms everything before it; 0 confirms nothing
	oneByOne bool  // the last batch was too large to read
	troubled bool  // the last report was of trouble
	retries  *channel.Retries
	conflict conflict
}

func (p *poller) run(ctx context.Context) error {
	p.inbox.Report(ctx, nil)
	for ctx.Err() == nil {
		err := p.poll(ctx)
		if err != nil && failureOf(err).status == http.StatusConflict {
			err = p.resolve(ctx, failureOf(err))
		}
		if err == nil {
			continue
		}
		p.troubled = true
		if err := p.retries.RideOut(ctx, err); err != nil {
			return err
		}
	}
	return nil
}

// poll fetches one batch and stores it. Telegram learns of that from the next poll's offset.
func (p *poller) poll(ctx context.Context) error {
	start, offset := time.Now(), p.offset
	p.conflict.polling(start)
	hold := longPoll
	if p.troubled {
		// Ask for an answer as soon as one would show that the trouble is over.
		hold = min(longPoll, p.conflict.remaining(start))
	}
	updates, err := p.fetch(ctx, hold)
	if err != nil {
		return err
	}
	if err := p.store(ctx, updates); err != nil {
		return err
	}
	switch {
	case !p.troubled:
		p.retries.Reset()
		p.inbox.Report(ctx, nil)
	case p.conflict.over(time.Now()):
		p.troubled = false
		p.inbox.Report(ctx, nil)
	}
	if p.offset == 0 || p.offset == offset {
		spawn.Sleep(ctx, idlePollGap-time.Since(start))
	}
	return ctx.Err()
}

func (p *poller) fetch(ctx context.Context, hold time.Duration) ([]json.RawMessage, error) {
	params := struct {
		Offset  int64    `json:"offset,omitempty"`
		Limit   int      `json:"limit"`
		Timeout int      `json:"timeout"`
		Allowed []string `json:"allowed_updates"`
	}{p.offset, pollBatch, int((hold + time.Second - 1) / time.Second), allowedUpdates()}
	if p.oneByOne {
		params.Limit = 1
	}
	var updates []json.RawMessage
	err := p.bot.call(ctx, "getUpdates", hold+callTimeout, params, &updates)
	if err != nil {
		p.oneByOne = p.oneByOne || failureOf(err).oversized
		return nil, err
	}
	p.oneByOne = p.oneByOne && len(updates) > 0
	return updates, nil
}

// store hands the updates to the inbox and moves the offset past them. With none it forgets the offset:
// after a quiet week ids restart at random, and a stale offset would discard the lower ones.
func (p *poller) store(ctx context.Context, updates []json.RawMessage) error {
	var next int64
	parsed := make([]update, len(updates))
	for i, raw := range updates {
		parsed[i] = p.bot.parseUpdate(ctx, raw)
		next = max(next, parsed[i].ID+1)
	}
	if err := p.bot.offer(ctx, p.inbox, parsed); err != nil {
		return fmt.Errorf("store Telegram messages: %w", err)
	}
	p.offset = next
	return nil
}

// resolve deals with a 409, and returns nil if polling can go on at once.
func (p *poller) resolve(ctx context.Context, failure *callError) error {
	if failure.says(http.StatusConflict, "webhook is active") {
		if err := p.bot.call(ctx, "deleteWebhook", callTimeout, struct{}{}, nil); err != nil {
			return err
		}
		p.bot.link.Log.InfoContext(ctx, "removed the Telegram bot's webhook in order to poll")
		// A webhook that is back before one poll has succeeded is a rival's.
		if p.retries.Fresh() {
			p.retries.Count()
			return nil
		}
	}
	p.conflict.seen(time.Now())
	return fmt.Errorf("another program is using this bot token; stop it or give this profile its own bot: %w", failure)
}

// conflict decides when a rival poller has gone. Rivals take turns, each new poll ending the other's,
// so one good poll proves nothing: it takes a calm longer than the rival's back-off.
type conflict struct {
	calm      time.Duration // how long polls must go undisturbed; 0 without a conflict
	calmSince time.Time
	ended     time.Time
}

func (c *conflict) seen(now time.Time) {
	c.calmSince = time.Time{}
	c.calm = max(c.calm, shortCalm)
	if now.Sub(c.ended) < relapseLimit {
		c.calm = longCalm
	}
}

func (c *conflict) polling(now time.Time) {
	if c.calmSince.IsZero() {
		c.calmSince = now
	}
}

func (c *conflict) remaining(now time.Time) time.Duration {
	return max(0, c.calm-now.Sub(c.calmSince))
}

// over ends the conflict, if there is one, once the calm has lasted.
func (c *conflict) over(now time.Time) bool {
	if c.calm > 0 && c.remaining(now) == 0 {
		*c = conflict{ended: now}
	}
	return c.calm == 0
}
