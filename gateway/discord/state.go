package discord

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"bulkhead/internal/channel"
)

// Discord resets the token of a bot that identifies 1000 times in a day. Any 24 hours touch at most
// two of our days, so these allow 2*100 + 480.
const (
	budgetDay      = 24 * time.Hour
	freeIdentifies = 100
	thriftyGap     = 3 * time.Minute
	identifyGap    = 5 * time.Second
)

// state is what outlasts a restart.
type state struct {
	Session session `json:"session"`
	Budget  budget  `json:"budget"`
}

// session is what a resume needs. Without an ID there is none.
type session struct {
	ID    string   `json:"id"`
	Owner string   `json:"owner"` // digest of the token and the API that it was made with
	URL   string   `json:"url"`
	Seq   int64    `json:"seq"` // every message up to it is stored
	Me    identity `json:"me"`
}

// budget counts a bot's identifies.
type budget struct {
	Bot   string    `json:"bot"`
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
	Count int       `json:"count"`
}

func (b *budget) spend(now time.Time) {
	if now.Sub(b.Since) >= budgetDay {
		b.Since, b.Count = now, 0
	}
	b.Last, b.Count = now, b.Count+1
}

// wait returns how long the next identify must wait, which a clock that was set back cannot lengthen.
func (b *budget) wait(now time.Time, paced bool) time.Duration {
	var gap time.Duration
	if b.Count >= freeIdentifies && now.Sub(b.Since) < budgetDay {
		gap = thriftyGap
	} else if paced {
		gap = identifyGap
	}
	return min(max(gap-now.Sub(b.Last), 0), gap)
}

// keeper shares the state between a socket's reader and its heartbeat.
type keeper struct {
	store channel.State

	saving sync.Mutex // so that an older state never overwrites a newer one
	mu     sync.Mutex
	state  state
}

func (k *keeper) load(ctx context.Context, bot string) error {
	data, err := k.store.Load(ctx)
	if err != nil {
		return fmt.Errorf("read the saved Discord session: %w", err)
	}
	k.change(func(s *state) {
		if json.Unmarshal(data, s) != nil || s.Budget.Bot != bot {
			*s = state{Budget: budget{Bot: bot}}
		}
	})
	return nil
}

func (k *keeper) get() state {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.state
}

func (k *keeper) change(fn func(*state)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	fn(&k.state)
}

func (k *keeper) forgetSession() { k.change(func(s *state) { s.Session = session{} }) }

func (k *keeper) save(ctx context.Context) error {
	k.saving.Lock()
	defer k.saving.Unlock()
	data, err := json.Marshal(k.get())
	if err == nil {
		err = k.store.Save(ctx, data)
	}
	if err != nil {
		return fmt.Errorf("save the Discord session: %w", err)
	}
	return nil
}
