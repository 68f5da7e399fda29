package gateway

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const recheckInterval = 2 * time.Second // for a granted file, whose arrival sends no signal

// Moved starts the bots of the named profiles, and resumes their stored work, as far as they are held here.
func (g *Gateway) Moved(ctx context.Context, names []string) error {
	g.started.Store(true)
	claims := map[[2]string]string{}
	err := g.options.DB.ReadAll(ctx).Each(`SELECT profile_id, platform, token_digest FROM bot_claims`, nil, func(row store.Row) (bool, error) {
		var id, platform, digest string
		err := row.Scan(&id, &platform, &digest)
		claims[[2]string{id, platform}] = digest
		return true, err
	})
	if err != nil {
		return fmt.Errorf("find who holds which bot: %w", err)
	}
	moved := map[*tenant]bool{}
	for _, name := range names {
		own, err := g.options.Registry.Enter(g.root, name)
		if err != nil {
			continue // it has just been deleted
		}
		if watching, built := g.feeds.Built(own); built {
			watching.moved()
		}
		if info, err := g.options.Registry.Get(name); err != nil || info.Settings == nil || info.Settings.Channels == (profiles.Channels{}) {
			continue
		}
		if t, err := g.tenants.Get(own); err == nil {
			moved[t] = true
			g.scheduler.hold(t.queue) // its turns need its bots
		}
	}
	restored := g.restore(ctx)
	for _, t := range sortedByAge(slices.Collect(maps.Keys(moved))) {
		t.reconciling.Lock()
		for _, c := range t.channels {
			c.claimed = claims[[2]string{t.scope.ID(), c.platform.Name()}]
		}
		t.reconciling.Unlock()
		t.reconcile(t.ctx)
	}
	return restored
}

// restore counts what waits in the inbox and the outbox of the profiles that are held here.
func (g *Gateway) restore(ctx context.Context) error {
	type row struct {
		profile, platform, key string
		count                  int
		stopped                int64
	}
	for _, step := range []struct {
		query   string
		restore func(*tenant, row)
	}{
		{`SELECT profile_id, '', session_id, count(*), coalesce(min(CASE WHEN stopped THEN id END), 0) FROM inbox WHERE state = 'open'
			GROUP BY profile_id, session_id ORDER BY min(id)`,
			func(t *tenant, r row) {
				if t.restoreSession(r.key, r.count); r.stopped > 0 {
					g.scheduler.stop(t.queue, r.key, r.stopped)
				}
			}},
		{`SELECT profile_id, platform, chat, count(*), 0 FROM outbox WHERE state = 'pending' GROUP BY profile_id, platform, chat`,
			func(t *tenant, r row) {
				if c := t.channel(r.platform); c != nil {
					c.wakeLane(r.key, max(0, r.count-c.backlog(r.key)))
				}
			}},
	} {
		rows, err := store.Collect(g.options.DB.ReadAll(ctx), step.query, nil, func(r *row) []any {
			return []any{&r.profile, &r.platform, &r.key, &r.count, &r.stopped}
		})
		if err != nil {
			return fmt.Errorf("find unfinished work: %w", err)
		}
		for _, r := range rows {
			if own, err := g.options.Registry.EnterID(g.root, r.profile); err == nil {
				if t := g.holder(own); t != nil {
					step.restore(t, r)
				}
			}
		}
	}
	return nil
}

func (t *tenant) restoreSession(session string, waiting int) {
	t.scheduler.restore(t.queue, session, waiting, !t.options.Offline)
	if t.options.DB.Shared() && !t.options.Offline { // else nothing comes or goes during the count
		t.scheduler.doubt(t.queue, session, func() {
			_ = spawn.Go(t.ctx, "gateway.recount", func(ctx context.Context) { t.recount(ctx, session) }) // fails only if the profile has stopped
		})
	}
}

func (t *tenant) recount(ctx context.Context, session string) {
	for failures := 0; ; failures++ {
		var waiting int
		err := t.options.DB.Read(ctx).Get(`SELECT count(*) FROM inbox WHERE profile_id = $1 AND session_id = $2 AND state = 'open'`, store.Args{session}, &waiting)
		if waiting > 0 {
			t.restoreSession(session, waiting)
		}
		if !store.Failed(err) || !spawn.Sleep(ctx, backoff(failures, 4*time.Second)) {
			return
		}
	}
}

// Reconcile makes what runs for ctx's profile match its settings and secrets.
// It leaves alone whatever the change did not touch.
func (g *Gateway) Reconcile(ctx context.Context) {
	if !g.started.Load() {
		return
	}
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return // it has been deleted
	}
	t.reconciling.Lock()
	for _, c := range t.channels {
		if c.currentBot() == nil {
			c.connected = "" // someone has acted, so a bot that failed gets another try
		}
	}
	t.reconciling.Unlock()
	g.options.MCP.Reconcile(t.ctx)
	t.reconcile(t.ctx)
}

// ReconcileGrantees is Reconcile for every profile that is granted a shared secret. The context must have no scope.
func (g *Gateway) ReconcileGrantees(ctx context.Context, shared string) {
	for _, info := range g.options.Registry.List() {
		if info.Settings == nil || !slices.ContainsFunc(slices.Collect(maps.Values(info.Settings.SecretSources)), func(grant profiles.Grant) bool { return grant.Shared == shared }) {
			continue
		}
		if own, err := g.options.Registry.EnterID(ctx, info.ID); err == nil { // else deleted meanwhile
			g.Reconcile(own)
		}
	}
}

func (t *tenant) reconcile(ctx context.Context) {
	t.reconciling.Lock()
	defer t.reconciling.Unlock()
	if _, err := profiles.From(ctx); err != nil || t.hasMoved() {
		return
	}
	for _, c := range t.channels {
		if err := c.reconcile(ctx); err != nil {
			t.options.Log.ErrorContext(ctx, "cannot set up a channel; trying again", "platform", c.platform.Name(), "error", err)
			t.recheckSoon()
		}
	}
	t.scheduler.release(t.queue)
	if t.held() {
		t.options.Reconciled(ctx)
	}
}

func (t *tenant) recheckSoon() {
	if t.rechecking.CompareAndSwap(false, true) {
		spawn.After(t.ctx, "gateway.recheck", recheckInterval, func(ctx context.Context) {
			t.rechecking.Store(false)
			t.reconcile(ctx)
		})
	}
}

// awaitSecret sees to it that the profile is reconciled when the secret changes.
func (t *tenant) awaitSecret(name string) {
	if settings := t.scope.Info().Settings; settings != nil && settings.SecretSources[name].File != "" {
		t.recheckSoon()
	}
}
