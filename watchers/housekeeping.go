package watchers

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/curator"
	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

const (
	maxTicksAtOnce = 4 // after a long stop, every profile is due together
	tickRetry      = 15 * time.Second
)

// Housekeeping ticks the curator of each profile that has a managed skill. No other profile has a timer.
type Housekeeping struct {
	root     context.Context // unscoped
	registry *profiles.Registry
	curator  *curator.Curator
	log      *slog.Logger

	started atomic.Bool
	room    chan struct{}
	alarms  profiles.Local[*tickAlarm]
}

// tickAlarm is one profile's next tick.
type tickAlarm struct {
	ticking sync.Mutex

	mu     sync.Mutex
	wanted bool // the profile may have a managed skill
	at     time.Time
	cancel func() // nil if it is not set
}

// NewHousekeeping returns housekeeping that does nothing until Resume. The context must have no scope.
func NewHousekeeping(ctx context.Context, registry *profiles.Registry, c *curator.Curator, log *slog.Logger) *Housekeeping {
	h := &Housekeeping{root: ctx, registry: registry, curator: c, log: log, room: make(chan struct{}, maxTicksAtOnce)}
	h.alarms.Build = func(context.Context) (*tickAlarm, error) { return &tickAlarm{}, nil }
	h.alarms.Drop = func(a *tickAlarm) {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.clear()
	}
	return h
}

func (a *tickAlarm) clear() {
	if a.cancel != nil {
		a.cancel()
	}
	a.cancel = nil
}

// Resume takes up the stored schedules of the named profiles, with one query for all.
func (h *Housekeeping) Resume(ctx context.Context, names []string) error {
	h.started.Store(true)
	scheduled, err := h.curator.Scheduled(ctx)
	if err != nil {
		return fmt.Errorf("find the curator's schedules: %w", err)
	}
	for _, name := range names {
		since, has := scheduled[name]
		own, err := h.registry.Enter(ctx, name)
		if !has || err != nil {
			continue
		}
		h.withAlarm(own, func(a *tickAlarm, info *profiles.Info) {
			if a.wanted = true; info.Runnable() == nil {
				h.set(a, name, since.Add(time.Duration(info.Settings.Curator.Interval)))
			}
		})
	}
	return nil
}

// Wake is told that ctx's profile may have gained a managed skill.
func (h *Housekeeping) Wake(ctx context.Context) {
	h.withAlarm(ctx, func(a *tickAlarm, info *profiles.Info) {
		if a.wanted = true; a.cancel == nil {
			h.set(a, info.Name, time.Now())
		}
	})
}

// Reconcile is told that the settings of ctx's profile may have changed.
func (h *Housekeeping) Reconcile(ctx context.Context) {
	h.withAlarm(ctx, func(a *tickAlarm, info *profiles.Info) {
		if a.wanted {
			h.set(a, info.Name, time.Now())
		}
	})
}

func (h *Housekeeping) withAlarm(ctx context.Context, fn func(*tickAlarm, *profiles.Info)) {
	scope, err := profiles.From(ctx)
	if err != nil || !scope.Held() || !h.started.Load() {
		return
	}
	if a, err := h.alarms.Get(ctx); err == nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		fn(a, scope.Info())
	}
}

// set keeps the earlier of two times, since a tick that comes too soon only finds the right one.
func (h *Housekeeping) set(a *tickAlarm, name string, at time.Time) {
	if a.cancel != nil && !at.Before(a.at) {
		return
	}
	a.clear()
	a.at, a.cancel = at, spawn.After(h.root, "watchers.housekeeping", time.Until(at), func(ctx context.Context) {
		select {
		case h.room <- struct{}{}:
			defer func() { <-h.room }()
		case <-ctx.Done():
			return
		}
		if own, err := h.registry.Enter(ctx, name); err == nil && profiles.HeldIn(own) {
			_ = spawn.Each(own, "watchers.curate", 1, func(ctx context.Context, _ int) { h.tick(ctx) }) // fails only if the profile has gone
		}
	})
}

func (h *Housekeeping) tick(ctx context.Context) {
	a, err := h.alarms.Get(ctx)
	if err != nil {
		return
	}
	a.ticking.Lock()
	defer a.ticking.Unlock()
	h.withAlarm(ctx, func(a *tickAlarm, _ *profiles.Info) { a.clear() })
	again, err := h.curator.Tick(ctx)
	if fault.As(err) != nil || ctx.Err() != nil {
		return // it is paused or broken, and Reconcile hears when that ends
	}
	if err != nil {
		h.log.ErrorContext(ctx, "cannot run the curator; trying again", "error", err)
		again = time.Now().Add(tickRetry)
	}
	h.withAlarm(ctx, func(a *tickAlarm, info *profiles.Info) {
		if a.wanted = !again.IsZero() || a.cancel != nil; !again.IsZero() {
			h.set(a, info.Name, again)
		}
	})
}
