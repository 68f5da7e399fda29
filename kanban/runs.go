package kanban

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// TaskRun is one attempt at a task.
type TaskRun struct {
	ID          string        `json:"id"`
	Outcome     string        `json:"outcome" enum:"running,completed,blocked,review_requested,changes_requested,waited,failed,timed_out,expired,released,cancelled"`
	Profile     string        `json:"profile"`
	Role        profiles.Role `json:"role"`
	Review      bool          `json:"review,omitempty" doc:"It judged another run's result"`
	Summary     string        `json:"summary,omitempty"`
	Error       string        `json:"error,omitempty"`
	Note        string        `json:"note,omitempty" doc:"The worker's last word of progress"`
	StartedAt   time.Time     `json:"started_at"`
	HeartbeatAt time.Time     `json:"heartbeat_at"`
	EndedAt     time.Time     `json:"ended_at,omitzero"`

	// Only Boards.Run gives these, and only to admins and the owners of the run's profile.
	Session      string   `json:"session,omitempty"`
	SystemPrompt string   `json:"system_prompt,omitempty"`
	Tools        []string `json:"tools,omitempty"`
	ProfileID    string   `json:"-"`

	taskID, workerID, node string
	expires, deadline      time.Time
}

// The outcomes, besides those that are named as their events are.
const (
	changesRequested = "changes_requested"
	waited           = "waited"
	failed           = "failed"
	timedOut         = "timed_out"
	expired          = "expired"
	released         = "released"
	cancelled        = "cancelled"
)

const selectRuns = `SELECT id, outcome, worker, role, review, summary, error, note, started_at, heartbeat_at, ended_at,
	task_id, worker_id, node_id, expires_at, deadline FROM task_runs `

func (r *TaskRun) columns() []any {
	return []any{
		&r.ID, &r.Outcome, &r.Profile, &r.Role, &r.Review, &r.Summary, &r.Error, &r.Note, &r.StartedAt, &r.HeartbeatAt, &r.EndedAt,
		&r.taskID, &r.workerID, &r.node, &r.expires, &r.deadline,
	}
}

func (v *visit) openRuns() ([]TaskRun, error) {
	return store.Collect(v.tx, selectRuns+`WHERE board = $1 AND outcome = 'running' ORDER BY seq`, store.Args{v.board.Name}, (*TaskRun).columns)
}

// abandoned reports whether an earlier holder of its profile left the run open.
func (v *visit) abandoned(run TaskRun) bool { return run.node == "" }

// TakeOver marks the open runs of these profiles, by id, as left by their last holder, before this node runs them.
func (b *Boards) TakeOver(ctx context.Context, gained map[string]bool) error {
	return b.options.DB.UpdateAmong(ctx, gained, `SELECT DISTINCT worker_id FROM task_runs WHERE outcome = 'running' AND node_id <> ''`,
		`UPDATE task_runs SET node_id = '' WHERE worker_id = $1 AND outcome = 'running'`)
}

// Run returns the record of one run of a task.
func (b *Boards) Run(ctx context.Context, board, id, runID string) (run TaskRun, err error) {
	v, err := b.read(ctx, board)
	if err != nil {
		return run, err
	}
	if _, err := v.task(id); err != nil {
		return run, err
	}
	err = v.tx.Get(selectRuns+`WHERE id = $1 AND task_id = $2`, store.Args{runID, id}, run.columns()...)
	if errors.Is(err, store.ErrNoRows) {
		return run, fault.New(fault.NotFound, "run_not_found", "task %s has no run %.70q", id, runID)
	}
	if err != nil || !v.byHand || !v.owner() || v.profileID != "" && v.profileID != run.workerID {
		return run, err
	}
	var tools string
	err = v.tx.Get(`SELECT prompt, tools FROM task_prompts JOIN profiles p ON p.id = profile_id WHERE run_id = $1 AND p.name IS NOT NULL`, store.Args{runID}, &run.SystemPrompt, &tools)
	if errors.Is(err, store.ErrNoRows) {
		err = nil
	}
	run.Session, run.ProfileID, run.Tools = run.ID, run.workerID, strings.Fields(tools)
	return run, err
}

// endRun ends a task's claim, if it has one. The caller gives the task its next status.
func (v *visit) endRun(t *Task, outcome, summary, failure string) error {
	if t.runID == "" {
		return nil
	}
	var worker member
	err := v.tx.Get(`UPDATE task_runs SET outcome = $2, summary = $3, error = $4, ended_at = $5 WHERE id = $1 RETURNING worker_id, worker`,
		store.Args{t.runID, outcome, summary, failure, v.now}, &worker.id, &worker.name)
	v.ended, v.freed, t.runID = append(v.ended, t.runID), append(v.freed, worker), ""
	return err
}

// requeue ends a run in a way that is not the task's failure.
func (v *visit) requeue(t *Task, outcome, reason string) error {
	if err := v.endRun(t, outcome, "", reason); err != nil {
		return err
	}
	t.Reason = reason
	if err := v.log(t, outcome, reason); err != nil {
		return err
	}
	return v.queue(t)
}

func (v *visit) fail(t *Task, outcome, reason string) error {
	if err := v.requeue(t, outcome, reason); err != nil {
		return err
	}
	if t.Failures++; t.Failures < v.board.FailureLimit {
		t.notBefore = v.now.Add(backOff(t.Failures))
		return nil
	}
	if t.Failures > 1 {
		reason = fmt.Sprintf("it failed %d times in a row; the last time: %s", t.Failures, reason)
	}
	return v.block(t, EventGaveUp, reason)
}
