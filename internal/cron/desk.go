package cron

import (
	"context"
	"math"
	"slices"
	"strings"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

// Desk is a profile's jobs as one person may see and change them, for the length of one request.
type Desk struct {
	*clock
	settings *profiles.Settings
	person   profiles.Person
	board    string
	authors  string   // of the run's task
	toolsets []string // nil outside a run
	session  string   // the conversation that results can go back to
}

// Desk returns the desk of ctx's person, who is not inside a run.
func (j *Jobs) Desk(ctx context.Context) (*Desk, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	info, run := scope.Info(), scope.Run()
	if info.Settings == nil {
		return nil, info.Runnable()
	}
	c, err := j.clocks.Get(ctx)
	if err != nil {
		return nil, err
	}
	return &Desk{clock: c, settings: info.Settings, person: run.Person, board: run.Board}, mayHaveJobs(run.Person, info.Settings)
}

// deskInRun is Desk for a run, whose jobs get no more than it has.
func (j *Jobs) deskInRun(ctx context.Context, session string) (*Desk, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	d, err := j.Desk(ctx)
	if err != nil {
		return nil, err
	}
	if d.toolsets = scope.Access().Toolsets; !slices.Contains(d.toolsets, toolset) {
		return nil, forbidden("this profile's toolsets do not include cronjob")
	}
	if scope.Run().Kind == profiles.Chat {
		d.session = session
	}
	d.authors, err = j.options.Boards.Authors(ctx)
	return d, err
}

// Timezone names the zone of a job that has none of its own.
func (d *Desk) Timezone() string { return d.settings.Timezone }

func (d *Desk) isOwner() bool { return d.person.Role == profiles.Owner }

// selectListed keeps others' jobs from all but owners, and other chats' jobs from a group. An owner's worker, which is in no chat, has them all.
const selectListed = selectJobs + `AND ($2 OR person = $3) AND (NOT $4 OR chat = $5) AND id > $6 ORDER BY id LIMIT $7`

func (d *Desk) listed(ctx context.Context, after string, limit int) ([]*Job, error) {
	return readJobs(d.db.Read(ctx), selectListed, d.isOwner(), d.person.ID, d.person.InGroup && (d.person.Chat != "" || !d.isOwner()), d.person.Chat, after, limit)
}

// List returns up to limit jobs whose ids come after the cursor.
func (d *Desk) List(ctx context.Context, after string, limit int) ([]*Job, error) {
	jobs, err := d.listed(ctx, after, limit)
	if err != nil || len(jobs) == 0 {
		return nil, err
	}
	return jobs, d.complete(ctx, jobs...)
}

// complete adds the next times and the last run to jobs that are in the order of their ids.
func (d *Desk) complete(ctx context.Context, jobs ...*Job) error {
	last, err := readRuns(d.db.Read(ctx), selectRuns+`AND r.id IN (SELECT last_run FROM jobs WHERE profile_id = $1 AND id >= $2 AND id <= $3)`, jobs[0].ID, jobs[len(jobs)-1].ID)
	byJob := map[string]*JobRun{}
	for i := range last {
		byJob[last[i].JobID] = d.censor(&last[i])
	}
	for _, job := range jobs {
		job.fillTimes(d.settings)
		job.LastRun = byJob[job.ID]
	}
	return err
}

func (d *Desk) censor(run *JobRun) *JobRun {
	if !d.isOwner() || d.person.InGroup {
		run.Error, run.DeliveryError = forAnyone(run.Code, run.Error), ""
	}
	return run
}

// find takes an id, or the name of one of the listed jobs.
func (d *Desk) find(ctx context.Context, name string) (*Job, error) {
	name = strings.TrimSpace(name)
	job, err := readJob(d.db.Read(ctx), selectJob, name)
	if err != nil && fault.As(err) == nil || err == nil && (d.isOwner() || job.Person == d.person.ID) {
		return job, err
	}
	jobs, err := d.listed(ctx, "", math.MaxInt32)
	if err != nil {
		return nil, err
	}
	jobs = slices.DeleteFunc(jobs, func(job *Job) bool { return !strings.EqualFold(job.Name, name) })
	if slices.ContainsFunc(jobs, func(job *Job) bool { return job.State != Done }) {
		jobs = slices.DeleteFunc(jobs, func(job *Job) bool { return job.State == Done })
	}
	switch len(jobs) {
	case 0:
		return nil, notFound(name)
	case 1:
		return jobs[0], nil
	}
	return nil, fault.New(fault.Conflict, "job_name_ambiguous", "%d jobs are named %q, among them %s and %s; give an id", len(jobs), name, jobs[0].ID, jobs[1].ID)
}

// Get returns the job with an id or a name, as every other method takes it.
func (d *Desk) Get(ctx context.Context, name string) (*Job, error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return job, d.complete(ctx, job)
}

// Runs returns up to limit of a job's records, the newest first, from below a seq unless that is 0.
func (d *Desk) Runs(ctx context.Context, name string, below int64, limit int) ([]JobRun, error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if below == 0 {
		below = math.MaxInt64
	}
	found, err := readRuns(d.db.Read(ctx), selectRuns+`AND r.job_id = $2 AND r.seq < $3 ORDER BY r.seq DESC LIMIT $4`, job.ID, below, limit)
	for i := range found {
		d.censor(&found[i])
	}
	return found, err
}

// GetRun returns one record of a job.
func (d *Desk) GetRun(ctx context.Context, name, id string) (*JobRun, error) {
	job, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	run, err := readRun(d.db.Read(ctx), job.ID, id)
	return d.censor(&run), err
}
