package cron

import (
	"context"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
)

// keptDone is how many of a person's finished jobs stay. They count against no limit.
const keptDone = 50

// Create stores a new job.
func (d *Desk) Create(ctx context.Context, fields JobFields) (*Job, error) {
	return d.create(ctx, ids.New(), fields)
}

func (d *Desk) create(ctx context.Context, id string, fields JobFields) (*Job, error) {
	if d.settings.Template {
		return nil, d.scope.Info().Runnable()
	}
	if err := d.db.Room(ctx); err != nil {
		return nil, err
	}
	job := &Job{ID: id, Person: d.person.ID, Chat: d.person.Chat, CreatedAt: now(), authority: authority{
		Role: d.person.Role, Board: d.board, Session: d.session, InGroup: d.person.InGroup,
	}}
	if _, err := d.apply(ctx, job, fields); err != nil {
		return nil, err
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	err := d.db.Write(ctx, func(tx *store.Tx) error {
		tx.OnPossibleCommit(d.wake)
		if err := d.checkRoom(tx, job); err != nil {
			return err
		}
		if err := job.save(tx); err != nil {
			return err
		}
		return d.forgetDone(tx)
	})
	job.fillTimes(d.settings)
	return job, err
}

func (d *Desk) checkRoom(tx *store.Tx, job *Job) error {
	var all, own int
	err := tx.Get(`SELECT count(*), count(CASE WHEN person = $2 THEN 1 END) FROM jobs WHERE profile_id = $1 AND state <> 'done' AND id <> $3`,
		store.Args{job.Person, job.ID}, &all, &own)
	switch limits := d.settings.Limits; {
	case err != nil:
		return err
	case !d.isOwner() && own >= limits.JobsPerPerson:
		return fault.New(fault.TooMany, "too_many_jobs", "you have your limit of %d jobs; remove one, or ask the operator to raise limits.jobs_per_person", limits.JobsPerPerson)
	case all >= limits.Jobs:
		return fault.New(fault.TooMany, "too_many_jobs", "this profile has its limit of %d jobs; remove one, or raise limits.jobs", limits.Jobs)
	}
	return nil
}

func (d *Desk) forgetDone(tx *store.Tx) error {
	// Two at a time keeps the write short, and still gains on what is added.
	old, err := store.Column[string](tx, `SELECT j.id FROM jobs j JOIN job_runs r ON r.profile_id = j.profile_id AND r.id = j.last_run
		WHERE j.profile_id = $1 AND j.person = $2 AND j.state = 'done' AND r.state <> 'running' ORDER BY r.ended_at DESC LIMIT 2 OFFSET $3`,
		d.person.ID, keptDone)
	for _, id := range old {
		if err := d.remove(tx, id); err != nil {
			return err
		}
	}
	return err
}

// Update changes the given fields of a job.
func (d *Desk) Update(ctx context.Context, name string, fields JobFields) (*Job, error) {
	return d.change(ctx, name, func(job *Job) (bool, error) { return d.apply(ctx, job, fields) })
}

// Pause keeps a job from falling due. A run that has begun goes on.
func (d *Desk) Pause(ctx context.Context, name string) (*Job, error) {
	return d.change(ctx, name, func(job *Job) (bool, error) {
		if job.State == Done {
			return false, isDone(job)
		}
		job.pause()
		return true, nil
	})
}

// Resume goes on from a job's next time, and makes up for none.
func (d *Desk) Resume(ctx context.Context, name string) (*Job, error) {
	return d.change(ctx, name, func(job *Job) (bool, error) {
		switch job.State {
		case Done:
			return false, isDone(job)
		case Active:
			return false, nil
		}
		if _, err := d.personOf(ctx, job, d.settings); err != nil {
			return false, err
		}
		job.State = Active
		return true, d.retime(job, false)
	})
}

func isDone(job *Job) error {
	return fault.New(fault.Conflict, "job_done", "the job %q has no time left; give it a new schedule to use it again", job.Name)
}

// change edits outside the transaction, since the checks make queries of their own.
func (d *Desk) change(ctx context.Context, name string, edit func(*Job) (retimed bool, err error)) (*Job, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	retimed, err := edit(job)
	if err != nil {
		return nil, err
	}
	err = d.db.Write(ctx, func(tx *store.Tx) error {
		stored, err := lockJob(tx, job.ID)
		if err != nil {
			return err
		}
		if err := job.save(tx); err != nil || !retimed {
			return err
		}
		if stored.State == Done && job.State != Done {
			if err := d.checkRoom(tx, job); err != nil {
				return err
			}
		}
		tx.OnPossibleCommit(d.wake)
		return job.saveTiming(tx)
	})
	if err != nil {
		return nil, err
	}
	return d.Get(ctx, job.ID)
}

// Remove deletes a job with its records and transcripts, and stops its run.
func (d *Desk) Remove(ctx context.Context, name string) (*Job, error) {
	d.changing.Lock()
	defer d.changing.Unlock()
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return job, d.db.Write(ctx, func(tx *store.Tx) error {
		tx.OnPossibleCommit(d.wake)
		return d.remove(tx, job.ID)
	})
}

func (d *Desk) remove(tx *store.Tx, id string) error {
	if _, err := lockJob(tx, id); err != nil {
		return err
	}
	running, err := runningRun(tx, id)
	if err != nil {
		return err
	}
	tx.OnCommit(func() { d.stopRun(running, errNoJob) })
	spared := ""
	if d.isRunning(running) {
		spared = running // it deletes its own transcript once it has stopped writing to it
	}
	if err := dropTranscripts(tx, id, 0, spared); err != nil {
		return err
	}
	_, err = tx.Exec(`DELETE FROM jobs WHERE profile_id = $1 AND id = $2`, id)
	return err
}

// Start has a job run at once in the background, whatever its state. Its schedule is not affected.
func (d *Desk) Start(ctx context.Context, name string) (*JobRun, error) {
	return d.start(ctx, name, ids.New())
}

func (d *Desk) start(ctx context.Context, name, runID string) (*JobRun, error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if err := d.db.Room(ctx); err != nil {
		return nil, err
	}
	run := d.newRun(runID, byRequest, now())
	return run, d.begin(ctx, job, run)
}

// begin stores a run that someone has asked for, unless it is there already.
func (d *Desk) begin(ctx context.Context, job *Job, run *JobRun) error {
	if err := d.options.Host.Ready(ctx); err != nil {
		return err
	}
	return d.db.Write(ctx, func(tx *store.Tx) error {
		job, err := lockJob(tx, job.ID)
		if err != nil {
			return err
		}
		if running, err := runningRun(tx, job.ID); err != nil || running == run.ID {
			return err
		} else if running != "" {
			return fault.New(fault.Conflict, "job_running", "the job %q is running already; wait for that run to end", job.Name)
		}
		tx.OnPossibleCommit(d.wake)
		return job.add(tx, run)
	})
}
