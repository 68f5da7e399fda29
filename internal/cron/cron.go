// Package cron keeps the scheduled jobs of each profile, and runs them when they are due.
package cron

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/internal/audit"
	"bulkhead/internal/metrics"
	"bulkhead/internal/runs"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const toolset = "cronjob"

// Options are the parts that jobs need.
type Options struct {
	DB      *store.DB
	Host    runs.Host
	Boards  Boards
	Skills  *skills.Library
	Secrets *secrets.Reader
	Audit   *audit.Log
	Metrics *metrics.Metrics
	Log     *slog.Logger
}

// Boards says what the work of a board's workers may still do. See kanban.Boards.
type Boards interface {
	Authors(ctx context.Context) (string, error)
	Ceiling(ctx context.Context, board, authors string) (profiles.Role, error)
}

// Jobs has the jobs of every profile.
type Jobs struct {
	options  Options
	clocks   profiles.Local[*clock]
	started  atomic.Bool
	outcomes *prometheus.CounterVec
	tell     func(profileID string) // may be nil
}

// New returns jobs that can be stored and changed. None falls due until Resume.
func New(options Options) *Jobs {
	j := &Jobs{options: options, outcomes: prometheus.NewCounterVec(
		prometheus.CounterOpts{Name: "job_runs_total", Help: "Runs of jobs that ended, and occurrences that were skipped or missed."}, []string{"outcome"})}
	options.Metrics.Register(j.outcomes)
	for _, outcome := range []string{Succeeded, Failed, Skipped, Missed} {
		j.outcomes.WithLabelValues(outcome)
	}
	j.clocks.Build = j.newClock
	return j
}

// Resume wakes the clock of each of the named profiles that has work. The context must have no scope.
func (j *Jobs) Resume(ctx context.Context, names []string, enter func(ctx context.Context, name string) (context.Context, error)) error {
	j.started.Store(true)
	scheduled, err := store.Column[string](j.options.DB.ReadAll(ctx), `SELECT name FROM profiles WHERE name IS NOT NULL AND id IN
		(SELECT profile_id FROM jobs WHERE state = 'active' UNION SELECT profile_id FROM job_runs WHERE state = 'running')`)
	if err != nil {
		return fmt.Errorf("find the scheduled jobs: %w", err)
	}
	slices.Sort(scheduled)
	for _, name := range names {
		_, has := slices.BinarySearch(scheduled, name)
		own, err := enter(ctx, name)
		if has && err == nil {
			j.Wake(own)
		}
	}
	return nil
}

// Stop follows the gateway's drain, and records that the runs which it interrupted did not die.
func (j *Jobs) Stop(ctx context.Context) error {
	if !j.started.Swap(false) {
		return nil
	}
	return j.options.DB.WriteAll(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`UPDATE job_runs SET running_on = '' WHERE state = 'running' AND running_on = $1`, j.options.DB.Node())
		return err
	})
}

// Absolve is Stop for the profiles, by id, that this node runs no more. The context must have no scope.
func (j *Jobs) Absolve(ctx context.Context, left map[string]bool) error {
	return j.options.DB.Absolve(ctx, left, "job_runs", "state = 'running'")
}

// TellThrough has tell called when a profile's jobs change on a node that has just lost it. Call it before Resume.
func (j *Jobs) TellThrough(tell func(profileID string)) { j.tell = tell }

// Wake has the clock of ctx's profile look at its jobs, if it is held here.
func (j *Jobs) Wake(ctx context.Context) {
	if c, err := j.clocks.Get(ctx); err == nil && c.scope.Held() {
		c.wake()
	}
}

// Reconcile is told that ctx's profile may have become able to run, or has changed its time zone.
func (j *Jobs) Reconcile(ctx context.Context) {
	if c, err := j.clocks.Get(ctx); err == nil && c.hasWork() {
		c.wake()
	}
}
