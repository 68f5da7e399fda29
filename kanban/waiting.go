package kanban

import (
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/fault"
)

// waiting says why a task cannot start. It asks other profiles, so it is never part of a transaction.
// Known keeps the answers for the length of a list.
func (v *visit) waiting(t *Task, known map[member]string) (_ string, err error) {
	worker := t.worker()
	switch t.Status {
	case Triage:
		return v.waitingInTriage(t), nil
	case Todo:
		open, err := v.openParents(t)
		return "it waits for its parents: " + strings.Join(open, ", "), err
	case Running:
		if last := len(t.Runs) - 1; last >= 0 && v.abandoned(t.Runs[last]) || !v.board.has(worker.id) {
			return v.unable(worker), nil
		}
		return "", nil
	case Ready, Review:
	default:
		return "", nil
	}
	switch {
	case worker.id == "" && t.reviewing:
		return "it waits for a person to approve it or request changes", nil
	case worker.id == "":
		return "it has no assignee", nil
	}
	why, asked := known[worker]
	if !asked {
		if why = v.unable(worker); why == "" {
			why, err = v.atCap(worker)
		}
		known[worker] = why
	}
	if why == "" && t.notBefore.After(v.now) {
		why = "it is backing off until " + t.notBefore.Format(time.RFC3339)
	}
	return why, err
}

func (v *visit) waitingInTriage(t *Task) string {
	switch {
	case v.board.Orchestrator == "":
		return "the board has no orchestrator to split it; name one, or take the task out of triage"
	case t.notBefore.After(v.now):
		return "it is backing off until " + t.notBefore.Format(time.RFC3339)
	case t.Reason != "" && t.notBefore.IsZero():
		return "it could not be split; edit it or comment on it for another try, or take it out of triage"
	}
	return v.unable(member{v.board.orchestratorID, v.board.Orchestrator})
}

func (v *visit) unable(worker member) string {
	if !v.board.has(worker.id) {
		if info, err := v.options.Profile(worker.name); err != nil || info.ID != worker.id {
			return fmt.Sprintf("the profile %s that it was given to was deleted and is not a member of the board; assign it again", worker.name)
		}
		if held, _ := v.exists(`SELECT 1 FROM imported_boards WHERE board = $1 AND NOT started`, v.board.Name); held { // or what follows, which is true too
			return "the board is paused; run `bulkhead import start`"
		}
		return fmt.Sprintf("the profile %s is not a member of the board; add it again, or assign the task to another", worker.name)
	}
	err := v.options.Ready(worker.name)
	refusal := fault.As(err)
	switch {
	case err == nil:
		return ""
	case refusal != nil && refusal.Code == "profile_paused":
		return "the profile " + worker.name + " is paused"
	case refusal != nil && v.owner() && (v.profileID == "" || v.profileID == worker.id): // the cause may name its secrets
		return "the profile " + worker.name + " is not ready: " + refusal.Message
	}
	return "the profile " + worker.name + " is not ready; its owner can see why"
}

// atCap counts the claims that are in use. One that an earlier process left counts until it expires.
func (v *visit) atCap(worker member) (string, error) {
	var onBoard, ofWorker int
	if err := v.tx.Get(`SELECT count(CASE WHEN board = $1 THEN 1 END), count(CASE WHEN worker_id = $2 THEN 1 END) FROM task_runs
		WHERE outcome = 'running' AND (node_id <> '' OR expires_at > $3)`, []any{v.board.Name, worker.id, v.now}, &onBoard, &ofWorker); err != nil {
		return "", err
	}
	if onBoard >= v.board.MaxRunning {
		return fmt.Sprintf("the board is at its cap of %d running tasks (max_running)", v.board.MaxRunning), nil
	}
	info, err := v.options.Profile(worker.name)
	if err != nil || info.Settings == nil {
		return "the profile " + worker.name + " is not ready", nil
	}
	if limit := info.Settings.Limits.ParallelTasks; ofWorker >= limit {
		return fmt.Sprintf("the profile %s is at its cap of %d running tasks (limits.parallel_tasks)", worker.name, limit), nil
	}
	return "", nil
}
