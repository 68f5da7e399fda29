package gateway

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/store"
)

// fullChat lets one message through at once, and counts those that then ask to wait.
type fullChat struct {
	*keyedChat
	tries, waits atomic.Int64
}

func (f *fullChat) TryPace(string) bool { return f.tries.Add(1) == 1 }

func (f *fullChat) Pace(context.Context, string) error {
	f.waits.Add(1)
	return nil
}

func TestAnExpressReplyGoesAtOnceOnlyWhileNothingHoldsItUp(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*keyedRig, *express)
		posted    []string
		waits     int64
	}{
		"nothing happens":   {func(*keyedRig, *express) {}, []string{"hi"}, 0},
		"its commit stalls": {func(_ *keyedRig, e *express) { e.pacedAt = time.Now().Add(-paceLasts) }, []string{"hi"}, 1},
		"its commit stalls, and the chat has room": {func(_ *keyedRig, e *express) {
			e.pacedAt = time.Now().Add(-paceLasts)
			e.bot.(*fullChat).tries.Store(0)
		}, []string{"hi"}, 0},
		"the bot is removed": {func(_ *keyedRig, e *express) { e.channel.bot = nil }, nil, 0},
		"a row gets ahead of it": {func(r *keyedRig, e *express) {
			r.world.Must(r.world.DB.Write(r.tenant.ctx, e.channel.compose(e.to, "first").insert))
		}, []string{"first", "hi"}, 2},
		"its chat is told to wait": {func(r *keyedRig, e *express) {
			hold := &outgoing{channel: e.channel, to: e.to, notBefore: time.Now().Add(time.Hour)}
			r.world.Must(r.world.DB.Write(r.tenant.ctx, hold.insert))
			r.world.Exec(`UPDATE outbox SET state = 'failed'`)
			r.tenant.beginDrain() // so that the lane does not sit the hour out
		}, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeyedRig(t, time.Minute)
			bot := &fullChat{keyedChat: r.keyedChat}
			r.tenant.channels[0].bot = bot
			out, err := r.tenant.composeAnswer(r.message, "hi", nil)
			r.world.Must(err)
			e := r.tenant.expressFor(out)
			e.pacedAt = time.Now().Add(time.Hour) // however slow this machine is
			c.meanwhile(r, e)
			r.world.Must(r.world.DB.Write(r.tenant.ctx, e.enqueue))
			e.release(true)
			r.tenant.sending.wait(nil)
			doubted, err := store.Column[int64](r.world.DB.Read(r.tenant.ctx), `SELECT id FROM outbox WHERE profile_id = $1 AND (sending OR may_duplicate OR doubt_since > 0)`)
			if !slices.Equal(r.posted, c.posted) || bot.waits.Load() != c.waits || len(doubted) > 0 || err != nil {
				t.Errorf("posted %q after %d waits, and left %d rows in doubt: %v", r.posted, bot.waits.Load(), len(doubted), err)
			}
		})
	}
}
