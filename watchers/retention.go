package watchers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	pruneSoon  = time.Second
	pruneRetry = time.Minute
	// pruneRest is how many times longer than its survey a pass is followed by rest, however short a retention is.
	pruneRest = 50
)

// Sessions deletes what is older than a time from a session of ctx's profile, unless it is in use.
type Sessions interface {
	ExpireTurns(ctx context.Context, session string, before time.Time) (events int64, err error)
	ExpireSession(ctx context.Context, session string, before time.Time) (deleted int64, err error)
}

// PrunerOptions are what a Pruner stands on.
type PrunerOptions struct {
	Registry *profiles.Registry
	DB       *store.DB
	Sessions Sessions
	Audit    time.Duration // how long the audit log is kept; 0 is for ever
	Metrics  *metrics.Metrics
	Log      *slog.Logger
}

// Pruner deletes what has outlived its retention. It has one timer for the node, and enters only the profiles that have something due.
type Pruner struct {
	options PrunerOptions
	root    context.Context // unscoped
	rules   []rule
	pruned  *prometheus.CounterVec
	passing sync.Mutex

	mu      sync.Mutex
	started bool
	applied map[string]profiles.Retention // by profile id, in the last pass; without those that set none
	next    tickAlarm
}

// NewPruner returns a pruner that does nothing until Resume. The context must have no scope.
func NewPruner(ctx context.Context, options PrunerOptions) *Pruner {
	p := &Pruner{options: options, root: ctx, rules: retentionRules(options.Sessions)}
	p.pruned = prometheus.NewCounterVec(prometheus.CounterOpts{Name: "pruned_rows_total", Help: "Records deleted for their age."}, []string{"kind"})
	options.Metrics.Register(p.pruned)
	p.count("audit", 0)
	for _, r := range p.rules {
		p.count(r.kind, 0)
	}
	return p
}

func (p *Pruner) count(kind string, rows int64) { p.pruned.WithLabelValues(kind).Add(float64(rows)) }

// Resume is told that the node has started or gained profiles.
func (p *Pruner) Resume(context.Context, []string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.started = true
	p.passIn(pruneSoon)
	return nil
}

// Reconcile is told that the settings of ctx's profile may have changed.
func (p *Pruner) Reconcile(ctx context.Context) {
	scope, err := profiles.From(ctx)
	if err != nil || !scope.Held() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if settings := scope.Info().Settings; p.started && settings != nil && settings.Retention != p.applied[scope.ID()] {
		p.passIn(pruneSoon)
	}
}

// passIn keeps the earlier of two times. It needs p.mu.
func (p *Pruner) passIn(delay time.Duration) {
	if at := time.Now().Add(delay); p.next.cancel == nil || at.Before(p.next.at) {
		p.next.clear()
		p.next.at, p.next.cancel = at, spawn.After(p.root, "watchers.retention", delay, p.pass)
	}
}

// begin returns the retentions that profiles set. A change from here on brings another pass.
func (p *Pruner) begin() map[string]profiles.Retention {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next.clear()
	p.applied = map[string]profiles.Retention{}
	for _, info := range p.options.Registry.List() {
		if s := info.Settings; s != nil && !s.Template && s.Retention != (profiles.Retention{}) {
			p.applied[info.ID] = s.Retention
		}
	}
	return p.applied
}

func (p *Pruner) pass(ctx context.Context) {
	p.passing.Lock()
	defer p.passing.Unlock()
	began := time.Now()
	set := p.begin()
	again, surveyed := min(day, cmp.Or(p.options.Audit/2, day)), time.Since(began)
	var err error
	if p.options.Audit > 0 {
		err = p.pruneAudit(ctx)
	}
	for _, r := range p.rules {
		began := time.Now()
		shortest := r.shortest(set)
		if shortest == 0 || ctx.Err() != nil {
			continue
		}
		found, failure := r.survey(p.options.DB.ReadAll(ctx), began.Add(-shortest))
		again, surveyed = min(again, shortest/2), surveyed+time.Since(began)
		for _, o := range found {
			failure = errors.Join(failure, p.prune(ctx, r, o))
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", r.kind, failure))
		}
	}
	if again = max(again, pruneSoon, surveyed*pruneRest); err != nil && ctx.Err() == nil {
		p.options.Log.WarnContext(ctx, "cannot delete expired records; trying again in a minute", "error", err)
		again = pruneRetry
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.passIn(again)
}

// shortest is 0 if the rule applies to no profile.
func (r rule) shortest(set map[string]profiles.Retention) time.Duration {
	shortest := r.keep(profiles.Retention{})
	for _, retention := range set {
		if keep := r.keep(retention); keep > 0 && (shortest == 0 || keep < shortest) {
			shortest = keep
		}
	}
	return shortest
}

// prune applies a rule to one profile, if it is held here and its oldest row is due.
func (p *Pruner) prune(ctx context.Context, r rule, o oldest) (err error) {
	own, gone := p.options.Registry.EnterID(ctx, o.profileID)
	if gone != nil {
		return nil //nolint:nilerr // it has been deleted
	}
	scope, gone := profiles.From(own)
	if gone != nil || !scope.Held() {
		return nil //nolint:nilerr // its holder does it
	}
	settings := scope.Info().Settings
	if settings == nil {
		return nil
	}
	keep := r.keep(settings.Retention)
	before := time.Now().Add(-keep)
	if keep == 0 || !o.at.Before(before) {
		return nil
	}
	_ = spawn.Each(own, "watchers.prune", 1, func(ctx context.Context, _ int) { // fails only if the profile has gone
		if r.session != nil {
			err = p.pruneSessions(ctx, r, before)
		} else {
			err = p.pruneRows(ctx, r, before)
		}
		if ctx.Err() != nil || errors.Is(err, store.ErrFenced) {
			err = nil // it has moved or gone
		}
	})
	return err
}
