package gateway

import (
	"context"
	"maps"
	"sync"
	"time"

	"bulkhead/internal/channel"
	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

const (
	maxVerdicts  = 1000 // chats of one channel
	verdictDelay = 2 * time.Second
)

// verdict says why a message started no turn in this profile.
type verdict struct {
	at           time.Time
	state, cause string
}

// verdicts holds a channel's newest verdict on each chat until it is stored, so that a busy group costs
// one write in a while and not one a message.
type verdicts struct {
	mu      sync.Mutex
	waiting map[channel.Address]verdict // nil unless a goroutine is due to store it
}

// add reports whether the caller must see to the storing.
func (vs *verdicts) add(in channel.Address, v verdict) (first bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	if first = vs.waiting == nil; first {
		vs.waiting = map[channel.Address]verdict{}
	}
	if _, known := vs.waiting[in]; known || len(vs.waiting) < maxVerdicts {
		vs.waiting[in] = v
	}
	return first
}

func (vs *verdicts) all() map[channel.Address]verdict {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	return maps.Clone(vs.waiting)
}

// forget reports whether others have come meanwhile.
func (vs *verdicts) forget(stored map[channel.Address]verdict) (more bool) {
	vs.mu.Lock()
	defer vs.mu.Unlock()
	maps.DeleteFunc(vs.waiting, func(in channel.Address, v verdict) bool { return stored[in] == v })
	if len(vs.waiting) == 0 {
		vs.waiting = nil
	}
	return vs.waiting != nil
}

// newest looks in every thread of the chat, unless one is named.
func (vs *verdicts) newest(place channel.Address) (newest verdict) {
	for in, v := range vs.all() {
		if in.Chat == place.Chat && (place.Thread == "" || in.Thread == place.Thread) && v.at.After(newest.at) {
			newest = v
		}
	}
	return newest
}

// passOver notes why a message starts no turn, as "cause" or "cause; what to do". It is called outside any transaction.
func (c *chatChannel) passOver(_ context.Context, m channel.Inbound, cause string) {
	c.noteSoon(m, fatePassedOver, cause)
}

// trailingVerdicts has, by chat, what a batch passed over after the last message that it took there.
// Those verdicts are made before the batch is stored, and would seem to be the older.
type trailingVerdicts map[string]trailingVerdict

type trailingVerdict struct {
	on    channel.Inbound
	cause string
}

func (t *trailingVerdicts) keep(c *chatChannel, m channel.Inbound) {
	if v := c.verdicts.newest(placeOf(m)); v.state == fatePassedOver {
		if *t == nil {
			*t = trailingVerdicts{}
		}
		(*t)[m.From.Chat] = trailingVerdict{m, v.cause}
	}
}

func (t *trailingVerdicts) renew(c *chatChannel) {
	for _, v := range *t {
		c.noteSoon(v.on, fatePassedOver, v.cause)
	}
}

// noteRouted notes that another profile answers a message. It is called outside any transaction.
func (c *chatChannel) noteRouted(_ context.Context, m channel.Inbound, profile string) {
	c.noteSoon(m, fateRouted, profile)
}

func (c *chatChannel) noteSoon(m channel.Inbound, state, cause string) {
	if !c.verdicts.add(placeOf(m), verdict{time.Now(), state, cause}) {
		return
	}
	c.sending.add(1) // so that a drain waits for it
	if err := spawn.Go(c.ctx, "gateway.verdicts", c.storeVerdicts); err != nil {
		c.sending.add(-1) // the profile has stopped
	}
}

func (c *chatChannel) storeVerdicts(ctx context.Context) {
	defer c.sending.add(-1)
	for more := true; more; {
		select {
		case <-time.After(verdictDelay):
		case <-c.draining:
		case <-ctx.Done():
			return
		}
		due := c.verdicts.all()
		if err := c.options.DB.Write(ctx, func(tx *store.Tx) error { return c.saveVerdicts(tx, due) }); err != nil && ctx.Err() == nil {
			c.options.Log.WarnContext(ctx, "cannot record why messages were passed over", "platform", c.platform.Name(), "error", err)
		}
		more = c.verdicts.forget(due)
	}
}

// noteAtOnce stores that a message was answered without a turn, or refused, in the transaction that does so.
// Of a refusal it keeps the code alone, since the message may quote the sender.
func (b *batch) noteAtOnce(tx *store.Tx, a arrival, refusal error) error {
	v := verdict{at: time.Now(), state: fateAnswered}
	if b.tenant != b.channel.tenant {
		return nil // what another profile made of it is that profile's affair
	} else if refused := fault.As(refusal); refused != nil {
		v.state, v.cause = fateRefused, refused.Code
	}
	return b.channel.saveVerdicts(tx, map[channel.Address]verdict{placeOf(a.Inbound): v})
}

func placeOf(m channel.Inbound) channel.Address {
	return channel.Address{Chat: store.CleanText(m.From.Chat), Thread: store.CleanText(m.From.Thread)}
}

// saveVerdicts also drops the oldest of the channel beyond maxVerdicts.
func (c *chatChannel) saveVerdicts(tx *store.Tx, found map[channel.Address]verdict) error {
	for in, v := range found {
		if _, err := tx.Exec(`INSERT INTO chat_verdicts (profile_id, platform, chat, thread, at, state, cause) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (profile_id, platform, chat, thread) DO UPDATE SET at = excluded.at, state = excluded.state, cause = excluded.cause
			WHERE excluded.at >= chat_verdicts.at`, c.platform.Name(), in.Chat, in.Thread, v.at, v.state, store.CleanText(v.cause)); err != nil {
			return err
		}
	}
	_, err := tx.Exec(`DELETE FROM chat_verdicts WHERE profile_id = $1 AND platform = $2
		AND at <= (SELECT at FROM chat_verdicts WHERE profile_id = $1 AND platform = $2 ORDER BY at DESC LIMIT 1 OFFSET $3)`, c.platform.Name(), maxVerdicts)
	return err
}
