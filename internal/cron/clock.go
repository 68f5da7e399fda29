package cron

import (
	"context"
	"errors"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	// glance is how often a waiting clock looks at the wall clock, since a timer knows nothing of a jump or a suspend.
	glance     = 10 * time.Second
	retryDelay = time.Second
)

// clock starts one profile's runs. It has a goroutine only while the profile can run and has an active job.
type clock struct {
	*Jobs
	db    *store.DB
	ctx   context.Context // the profile alone; only for spawn.Go, which gives it the profile's lifetime
	scope *profiles.Scope
	woken chan struct{}

	changing sync.Mutex // held for a person's change to a job

	mu      sync.Mutex
	ticking bool
	waiting bool // it stopped with work left, because the profile could not run
	running map[string]context.CancelCauseFunc
}

func (j *Jobs) newClock(ctx context.Context) (*clock, error) {
	scope, err := profiles.From(ctx)
	return &clock{Jobs: j, db: j.options.DB, ctx: ctx, scope: scope, woken: make(chan struct{}, 1)}, err
}

func (c *clock) hasWork() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ticking || c.waiting
}

// wake has the clock look at the database again.
func (c *clock) wake() {
	if !c.scope.Held() && c.tell != nil {
		c.tell(c.scope.ID())
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ticking {
		c.ticking = c.started.Load() && c.scope.Held() && spawn.Go(c.ctx, "cron.clock", func(ctx context.Context) { c.keepTime(ctx) }) == nil
		return
	}
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *clock) keepTime(ctx context.Context) {
	for ctx.Err() == nil {
		var next time.Time
		err := spawn.Try(func() (err error) {
			next, err = c.tick(ctx)
			return err
		})
		if err != nil && fault.As(err) == nil && !isFinal(ctx, err) {
			c.options.Log.ErrorContext(ctx, "cannot start the jobs that are due; trying again", "error", err)
			next = now().Add(retryDelay)
		}
		if !next.IsZero() {
			sleepUntil(ctx, next, time.Now, c.woken)
		} else if c.rest(err != nil) {
			return
		}
	}
}

// isFinal reports whether this process can do nothing more for the profile.
func isFinal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, store.ErrFenced) || errors.Is(err, profiles.ErrDeleted)
}

// rest reports whether the clock may stop, which it may not if it was woken meanwhile.
func (c *clock) rest(withWork bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.woken:
		return false
	default:
		c.ticking, c.waiting = false, withWork
		return true
	}
}

func sleepUntil(ctx context.Context, at time.Time, wall func() time.Time, woken <-chan struct{}) {
	for left := at.Sub(wall()); left > 0; left = at.Sub(wall()) {
		select {
		case <-time.After(min(left, glance)):
		case <-woken:
			return
		case <-ctx.Done():
			return
		}
	}
}

// tick records what is due and starts what is recorded. It returns when to tick again, or a fault if the profile cannot run.
func (c *clock) tick(ctx context.Context) (next time.Time, err error) {
	if err := c.options.Host.Ready(ctx); err != nil {
		return next, err
	}
	info := c.scope.Info()
	if err := info.Runnable(); err != nil {
		return next, err
	}
	// One job's trouble does not hold up the others' runs.
	if err := errors.Join(c.recordDue(ctx, info.Settings), c.launch(ctx)); err != nil {
		return next, err
	}
	err = c.db.Read(ctx).Get(`SELECT coalesce(min(CASE WHEN timezone = '' AND zone <> $2 THEN 1 ELSE next_at END), 0) FROM jobs WHERE profile_id = $1 AND `+onTheClock,
		store.Args{info.Settings.Location().String()}, &next)
	return next, err
}

// launch starts the recorded runs that this process is not running.
func (c *clock) launch(ctx context.Context) error {
	open, err := store.Collect(c.db.Read(ctx), `SELECT job_id, id FROM job_runs WHERE profile_id = $1 AND state = 'running'`, nil,
		func(r *JobRun) []any { return []any{&r.JobID, &r.ID} })
	if err != nil {
		return err
	}
	for _, run := range open {
		if c.isRunning(run.ID) {
			continue
		}
		err := spawn.Go(ctx, "cron.run", func(ctx context.Context) {
			if stoppable, release := c.enrol(ctx, run.ID); release != nil {
				unfinished := c.carry(ctx, stoppable, run.JobID, run.ID)
				if release(); unfinished {
					c.wake()
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// enrol marks a run as this process's until it is released. If it is already, there is no release.
func (c *clock) enrol(ctx context.Context, id string) (stoppable context.Context, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running[id] != nil {
		return ctx, nil
	}
	if c.running == nil {
		c.running = map[string]context.CancelCauseFunc{}
	}
	stoppable, stop := context.WithCancelCause(ctx)
	c.running[id] = stop
	return stoppable, func() {
		stop(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.running, id)
	}
}

func (c *clock) isRunning(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.running[id] != nil
}

func (c *clock) stopRun(id string, cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.running[id]; stop != nil {
		stop(cause)
	}
}
