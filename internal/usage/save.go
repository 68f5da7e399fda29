package usage

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

const (
	saveDelay  = 100 * time.Millisecond // lets the reply's commit go first
	retryDelay = 2 * time.Second
)

// entry is a row of the ledger.
type entry struct{ day, model, kind, person string }

// change is what to add to a row.
type change struct {
	used, held amount
	turns      int64
	lesson     *lesson
}

// batch is one write, which is safe to repeat until the next.
type batch struct {
	id      string
	changes map[entry]change
}

// note adds a change to the next write. The caller holds a.mu.
func (a *account) note(e entry, c change) {
	if a.pending == nil {
		a.pending = map[entry]change{}
		a.setUnsaved(true)
	}
	before := a.pending[e]
	a.pending[e] = change{used: before.used.plus(c.used), held: before.held.plus(c.held), turns: before.turns + c.turns, lesson: cmp.Or(c.lesson, before.lesson)}
	if a.totals != nil {
		a.totals.add(e, c.used)
	}
}

func (a *account) setUnsaved(unsaved bool) {
	a.Ledger.mu.Lock()
	defer a.Ledger.mu.Unlock()
	if unsaved {
		a.unsaved[a] = struct{}{}
	} else {
		delete(a.unsaved, a)
	}
}

// save returns nil once all that was noted before it is durable. Through an outage it goes on trying in the background.
func (a *account) save() error {
	a.saving.Lock()
	defer a.saving.Unlock()
	err := a.writeUnsure()
	if err == nil {
		a.mu.Lock()
		if a.pending != nil {
			a.unsure, a.pending = &batch{id: ids.New(), changes: a.pending}, nil
		}
		a.mu.Unlock()
		err = a.writeUnsure()
	}
	if store.Failed(err) {
		a.saveAfter(retryDelay)
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.setUnsaved(a.pending != nil && err == nil)
	return err
}

func (a *account) saveAfter(delay time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.saveIsDue {
		return
	}
	a.saveIsDue = true
	spawn.After(a.ctx, "usage.save", delay, func(context.Context) {
		a.mu.Lock()
		a.saveIsDue = false
		a.mu.Unlock()
		a.saveOrLog()
	})
}

func (a *account) saveOrLog() {
	if err := a.save(); store.Failed(err) {
		a.options.Log.ErrorContext(a.ctx, "cannot store the usage of model calls yet", "error", err)
	}
}

func (a *account) close() {
	a.saveOrLog()
	a.setUnsaved(false)
}

// saveAll brings the database up to date for every profile.
func (l *Ledger) saveAll() error {
	l.mu.Lock()
	accounts := slices.Collect(maps.Keys(l.unsaved))
	l.mu.Unlock()
	for _, a := range accounts {
		if err := a.save(); store.Failed(err) {
			return err
		}
	}
	return nil
}

// writeUnsure writes the batch that is not known to be stored, if any. The caller holds a.saving.
func (a *account) writeUnsure() error {
	if a.unsure == nil {
		return nil
	}
	if err := a.options.DB.WriteHeld(a.ctx, a.unsure.write); err != nil {
		return err
	}
	a.unsure = nil
	return nil
}

func (b *batch) write(tx *store.Tx) error {
	for e, c := range b.changes {
		var learnt []byte
		if c.lesson != nil {
			learnt, _ = json.Marshal(c.lesson) // numbers always encode
		}
		_, err := tx.Exec(`INSERT INTO usage (profile_id, day, model, kind, person, calls, input, output, cached, cache_writes, cost,
			held_calls, held_input, held_output, held_cost, batch, lesson, turns) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
			ON CONFLICT (profile_id, day, model, kind, person) DO UPDATE SET calls = usage.calls + $6, input = usage.input + $7, output = usage.output + $8,
			cached = usage.cached + $9, cache_writes = usage.cache_writes + $10, cost = usage.cost + $11, held_calls = usage.held_calls + $12,
			held_input = usage.held_input + $13, held_output = usage.held_output + $14, held_cost = usage.held_cost + $15, batch = $16,
			turns = usage.turns + $18, lesson = CASE WHEN $17 = '' THEN usage.lesson ELSE $17 END WHERE usage.batch <> $16`,
			e.day, e.model, e.kind, e.person, c.used.calls, c.used.input, c.used.output, c.used.cached, c.used.cacheWrites, int64(c.used.cost),
			c.held.calls, c.held.input, c.held.output, int64(c.held.cost), b.id, string(learnt), c.turns)
		if err != nil {
			return err
		}
	}
	return nil
}
