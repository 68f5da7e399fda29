package curator

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/runs"
	"bulkhead/internal/sessions"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// The states of a run.
const (
	statusRunning = "running"
	statusDone    = "done"
	statusFailed  = "failed"
)

// The states of a change set.
const (
	previewed = "previewed"
	proposed  = "proposed"
	applied   = "applied"
	rejected  = "rejected"
	undone    = "undone"
)

const (
	keptPlainRuns = 100
	codeStopped   = "interrupted"
	stopped       = "the server stopped before the review ended; start another run"
)

// Curation is one run of the curator, with its report.
type Curation struct {
	ID          string              `json:"id"`
	Seq         int64               `json:"seq"`
	Status      string              `json:"status" enum:"running,done,failed"`
	Cause       string              `json:"cause" enum:"schedule,request"`
	DryRun      bool                `json:"dry_run"`
	StartedAt   time.Time           `json:"started_at"`
	EndedAt     time.Time           `json:"ended_at,omitzero"`
	Transitions []skills.Transition `json:"transitions" nullable:"false"`
	Candidates  []string            `json:"candidates,omitempty" doc:"The skills that the review was given; none if there was no review"`
	Transcript  string              `json:"transcript,omitempty" doc:"The id of the review's session"`
	Summary     string              `json:"summary,omitempty" doc:"The review's own account"`
	ChangeSet   string              `json:"change_set,omitempty" enum:"previewed,proposed,applied,rejected,undone" doc:"What has become of the changes"`
	Changes     []skills.Revision   `json:"changes,omitempty"`
	References  []skills.Relisting  `json:"references,omitempty" doc:"The jobs and tasks that followed a merge"`
	Rest        string              `json:"rest,omitempty" doc:"The run that took over the changes that were not accepted with these"`
	Code        string              `json:"code,omitempty"`
	Error       string              `json:"error,omitempty"`
}

// Running reports whether the run's review is still under way.
func (r Curation) Running() bool { return r.Status == statusRunning }

func (r *Curation) fail(code, cause string) {
	r.Status, r.Code, r.Error, r.ChangeSet, r.Changes = statusFailed, code, cause, "", nil
}

func (c *Curator) insert(tx *store.Tx, run *Curation) error {
	if err := tx.Get(`SELECT COALESCE(max(seq), 0) + 1 FROM curator_runs WHERE profile_id = $1`, nil, &run.Seq); err != nil {
		return err
	}
	if _, err := tx.Exec(`INSERT INTO curator_runs (profile_id, id, seq, process, change_set, report, diffs, plan) VALUES ($1, $2, $3, $4, '', '', '', '')`,
		run.ID, run.Seq, c.process); err != nil {
		return err
	}
	return save(tx, *run, skills.ChangeSet{})
}

// save keeps the diffs apart, so that a list does not read them.
func save(tx *store.Tx, run Curation, set skills.ChangeSet) error {
	whole, diffs := run.Changes, []string{}
	run.Changes = nil
	for _, change := range whole {
		diffs, change.Diff = append(diffs, change.Diff), ""
		run.Changes = append(run.Changes, change)
	}
	args := store.Args{run.ID, run.ChangeSet}
	for _, value := range []any{run, diffs, set} {
		encoded, err := json.Marshal(value)
		if err != nil {
			return err
		}
		args = append(args, string(encoded))
	}
	_, err := tx.Exec(`UPDATE curator_runs SET change_set = $3, report = $4, diffs = $5, plan = $6 WHERE profile_id = $1 AND id = $2`, args...)
	return err
}

// prune forgets old runs, but never one whose changes can still be accepted or were once in force.
func prune(tx *store.Tx, profileID string) error {
	old, err := store.Column[string](tx, `SELECT id FROM curator_runs WHERE profile_id = $1 AND change_set IN ('', 'previewed', 'rejected')
		ORDER BY seq DESC LIMIT 2 OFFSET $2`, keptPlainRuns)
	for _, id := range old {
		if _, err := tx.Exec(`DELETE FROM curator_runs WHERE profile_id = $1 AND id = $2`, id); err != nil {
			return err
		}
		if err := dropSession(tx, runs.SessionOf(profileID, profiles.Curation, id)); err != nil {
			return err
		}
	}
	return err
}

func dropSession(tx *store.Tx, session sessions.Ref) error {
	if err := sessions.Lock(tx, session.ID); fault.As(err) != nil {
		return nil
	} else if err != nil {
		return err
	}
	return sessions.Delete(tx, session.ID)
}

func (c *Curator) decode(process string, report []byte) (run Curation, err error) {
	err = json.Unmarshal(report, &run)
	if run.Running() && process != c.process {
		run.fail(codeStopped, stopped)
	}
	return run, err
}

func (c *Curator) load(ctx context.Context, id string) (run Curation, set skills.ChangeSet, err error) {
	var process string
	var report, encodedDiffs, plan []byte
	err = c.options.DB.Read(ctx).Get(`SELECT process, report, diffs, plan FROM curator_runs WHERE profile_id = $1 AND id = $2`,
		store.Args{id}, &process, &report, &encodedDiffs, &plan)
	if errors.Is(err, store.ErrNoRows) {
		return run, set, fault.New(fault.NotFound, "curator_run_not_found", "the curator has no such run; the list of its runs has the ids")
	} else if err != nil {
		return run, set, err
	}
	var diffs []string
	run, err = c.decode(process, report)
	err = errors.Join(err, json.Unmarshal(encodedDiffs, &diffs), json.Unmarshal(plan, &set))
	for i := range min(len(diffs), len(run.Changes)) {
		run.Changes[i].Diff = diffs[i]
	}
	return run, set, err
}

// Get returns a run of ctx's profile.
func (c *Curator) Get(ctx context.Context, id string) (Curation, error) {
	run, _, err := c.load(ctx, id)
	return run, err
}

// List returns runs without their diffs, newest first, from before a Seq (0: from the newest).
func (c *Curator) List(ctx context.Context, before int64, limit int) (found []Curation, err error) {
	if before == 0 {
		before = math.MaxInt64
	}
	err = c.options.DB.Read(ctx).Each(`SELECT process, report FROM curator_runs WHERE profile_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`,
		store.Args{before, limit}, func(row store.Row) (bool, error) {
			var process string
			var report []byte
			if err := row.Scan(&process, &report); err != nil {
				return false, err
			}
			run, err := c.decode(process, report)
			found = append(found, run)
			return true, err
		})
	return found, err
}
