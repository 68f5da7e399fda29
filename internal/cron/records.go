package cron

import (
	"errors"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
)

// The states of a run.
const (
	Running   = "running"
	Succeeded = "succeeded"
	Failed    = "failed"
	Skipped   = "skipped" // the run before it had not ended
	Missed    = "missed"
)

// What starts a run.
const (
	bySchedule = "schedule"
	byRequest  = "request"
	byTool     = "tool" // inside another run, and only for as long as that lasts
)

// How many of each job's newest runs are kept.
const (
	keptTranscripts = 50
	keptRecords     = 500
)

// JobRun is the record of a run, or of occurrences that had none.
type JobRun struct {
	ID            string    `json:"id"`
	JobID         string    `json:"job_id"`
	Seq           int64     `json:"seq"`
	Cause         string    `json:"cause" enum:"schedule,request,tool"`
	Status        string    `json:"status" enum:"running,succeeded,failed,skipped,missed"`
	DueAt         time.Time `json:"due_at"`
	Occurrences   int64     `json:"occurrences" doc:"How many occurrences this one record stands for"`
	Late          bool      `json:"late" doc:"It is a catch-up"`
	StartedAt     time.Time `json:"started_at"`
	EndedAt       time.Time `json:"ended_at,omitzero"`
	SessionID     string    `json:"session_id,omitempty" doc:"For the transcript routes"`
	Output        string    `json:"output,omitempty" doc:"The start of the reply"`
	Code          string    `json:"code,omitempty"`
	Error         string    `json:"error,omitempty"`
	Delivery      string    `json:"delivery" enum:"none,silent,pending,sent,unknown,failed" doc:"Of the reply, or of the notice of a failure"`
	DeliveryError string    `json:"delivery_error,omitempty"`

	runningOn string
	deaths    int
}

const selectRuns = `SELECT r.id, r.job_id, r.seq, r.cause, r.state, r.due_at, r.occurrences, r.late, r.started_at, r.ended_at, r.session_id, r.output, r.code, r.error,
	coalesce(o.state, r.delivery), coalesce(o.error, r.delivery_error), r.running_on, r.deaths
	FROM job_runs r LEFT JOIN outbox o ON o.id = r.delivery_id AND (o.profile_id = r.profile_id OR o.routed_for = r.profile_id) WHERE r.profile_id = $1 `

func readRuns(tx *store.Tx, query string, args ...any) ([]JobRun, error) {
	return store.Collect(tx, query, args, func(r *JobRun) []any {
		return []any{&r.ID, &r.JobID, &r.Seq, &r.Cause, &r.Status, &r.DueAt, &r.Occurrences, &r.Late, &r.StartedAt, &r.EndedAt, &r.SessionID, &r.Output, &r.Code, &r.Error,
			&r.Delivery, &r.DeliveryError, &r.runningOn, &r.deaths}
	})
}

func readRun(tx *store.Tx, jobID, id string) (JobRun, error) {
	found, err := readRuns(tx, selectRuns+`AND r.job_id = $2 AND r.id = $3`, jobID, id)
	if err != nil {
		return JobRun{}, err
	} else if len(found) == 0 {
		return JobRun{}, fault.New(fault.NotFound, "run_not_found", "the job has no run %.80q", id)
	}
	return found[0], nil
}

// runningRun returns the id of the job's run that has not ended, or "".
func runningRun(tx *store.Tx, jobID string) (id string, err error) {
	err = tx.Get(`SELECT id FROM job_runs WHERE profile_id = $1 AND job_id = $2 AND state = 'running'`, store.Args{jobID}, &id)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return id, err
}

// add stores a record of a locked job, unless its occurrence has one.
func (job *Job) add(tx *store.Tx, run *JobRun) error {
	run.JobID, run.Seq, run.StartedAt, run.Delivery = job.ID, job.lastSeq+1, now(), "none"
	if run.Status != Running {
		run.EndedAt = run.StartedAt
	}
	added, err := tx.Exec(`INSERT INTO job_runs (profile_id, job_id, seq, id, cause, state, due_at, occurrences, late, running_on, started_at, ended_at, session_id,
			deaths, delivery, delivery_id, delivery_error, code, error, output)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, 0, 'none', 0, '', '', '', '') ON CONFLICT DO NOTHING`,
		job.ID, run.Seq, run.ID, run.Cause, run.Status, run.DueAt, run.Occurrences, run.Late, run.runningOn, run.StartedAt, run.EndedAt, run.SessionID)
	if err != nil || added == 0 {
		return err
	}
	job.lastSeq = run.Seq
	if _, err := tx.Exec(`UPDATE jobs SET last_seq = $3, last_run = CASE WHEN $5 THEN last_run ELSE $4 END WHERE profile_id = $1 AND id = $2`,
		job.ID, run.Seq, run.ID, run.Status == Skipped); err != nil {
		return err
	}
	if err := dropTranscripts(tx, job.ID, keptTranscripts, ""); err != nil {
		return err
	}
	_, err = tx.Exec(`DELETE FROM job_runs WHERE profile_id = $1 AND job_id = $2 AND seq <= $3 AND session_id = ''`, job.ID, run.Seq-keptRecords)
	return err
}

// dropTranscripts deletes all of a job's transcripts but the newest, and that of one run.
func dropTranscripts(tx *store.Tx, jobID string, keep int, exceptRun string) error {
	all, err := store.Collect(tx, `SELECT id, session_id FROM job_runs WHERE profile_id = $1 AND job_id = $2 AND session_id <> '' AND id <> $3 ORDER BY seq DESC`,
		store.Args{jobID, exceptRun}, func(r *JobRun) []any { return []any{&r.ID, &r.SessionID} })
	if err != nil {
		return err
	}
	for _, run := range all[min(keep, len(all)):] {
		if err := dropSession(tx, run.SessionID); err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE job_runs SET session_id = '' WHERE profile_id = $1 AND id = $2`, run.ID); err != nil {
			return err
		}
	}
	return nil
}

func dropSession(tx *store.Tx, id string) error {
	if err := sessions.Lock(tx, id); fault.As(err) != nil {
		return nil // an owner has deleted it, or the run never began
	} else if err != nil {
		return err
	}
	return sessions.Delete(tx, id)
}

// now is the wall clock, as precise as the database.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
