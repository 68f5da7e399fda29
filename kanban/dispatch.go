package kanban

import (
	"context"
	"fmt"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Claim takes the next task of ctx's profile on a board. It first ends the profile's claims that have lapsed,
// and takes again those that an earlier process left, however long ago.
// With nothing to take it returns nil, and when to ask again if nothing changes, which is zero for never.
func (b *Boards) Claim(ctx context.Context, board string) (claim *Claim, wake time.Time, err error) {
	for again := true; again && err == nil; {
		claim, wake, again, err = b.tryClaim(ctx, board)
	}
	if err != nil {
		return nil, time.Time{}, err
	}
	return claim, wake, nil
}

// tryClaim reports again if it has blocked the next task, or another has become the next meanwhile.
func (b *Boards) tryClaim(ctx context.Context, board string) (claim *Claim, wake time.Time, again bool, err error) {
	// Most signals bring a profile nothing, and should cost it no write.
	v, err := b.read(ctx, board)
	if err != nil {
		return nil, wake, false, err
	}
	if err := v.watching(); err != nil {
		return nil, wake, false, err
	}
	seen, err := v.survey()
	if err != nil || seen.idle() {
		return nil, seen.wake, false, err
	}
	var checked authors
	if seen.task != nil {
		checked = seen.task.authors
	}
	allowed, err := v.standingOf(checked)
	if err != nil {
		return nil, wake, false, err
	}
	err = b.write(ctx, board, func(v *visit) error {
		if err := b.options.DB.Fence(ctx, v.tx); err != nil {
			return err
		}
		next, err := v.lockedSurvey()
		claim, wake, again = nil, next.wake, next.task != nil
		if err != nil || next.task == nil || next.task.authors != checked {
			return err
		}
		if upheld, err := v.uphold(next.task, allowed); err != nil || !upheld {
			return err
		}
		if again = false; next.retake != nil {
			claim, err = v.retake(next.task, *next.retake)
		} else {
			claim, err = v.start(next.task)
		}
		return err
	})
	return claim, wake, again, err
}

// prospect is what a profile can do on a board.
type prospect struct {
	lapsed []TaskRun
	retake *TaskRun
	task   *Task // to retake, or else to start
	wake   time.Time
}

func (p *prospect) idle() bool { return len(p.lapsed) == 0 && p.task == nil }

func (p *prospect) wakeBy(at time.Time) {
	if !at.IsZero() && (p.wake.IsZero() || at.Before(p.wake)) {
		p.wake = at
	}
}

func (v *visit) survey() (p prospect, err error) {
	full, err := v.atCap(member{v.profileID, v.profile})
	if err != nil {
		return p, err
	}
	runs, err := v.openRuns()
	if err != nil {
		return p, err
	}
	for _, run := range runs {
		switch {
		case run.workerID != v.profileID:
		case v.abandoned(run):
			if p.retake == nil && (full == "" || run.expires.After(v.now)) { // or it has lost its place under the caps
				p.retake = &run
			}
		case !run.expires.After(v.now):
			p.lapsed = append(p.lapsed, run)
		default:
			p.wakeBy(run.expires)
		}
	}
	if p.retake != nil {
		p.task, err = v.anyTask(p.retake.taskID)
		return p, err
	}
	var next time.Time
	if full != "" {
		// No signal says that a claim which nobody retook has stopped counting.
		err = v.tx.Get(`SELECT COALESCE(min(expires_at), 0) FROM task_runs WHERE outcome = 'running' AND node_id = '' AND expires_at > $1`,
			store.Args{v.now}, &next)
		p.wakeBy(next)
		return p, err
	}
	const mine = `WHERE board = $1 AND status IN ('ready', 'review') AND worker_id = $2 AND `
	if p.task, err = v.first(selectTasks+`WHERE id = (SELECT id FROM tasks `+mine+`not_before <= $3 ORDER BY priority DESC, seq LIMIT 1)`, v.board.Name, v.profileID, v.now); err != nil || p.task != nil {
		return p, err
	}
	err = v.tx.Get(`SELECT COALESCE(min(not_before), 0) FROM tasks `+mine+`not_before > $3`, store.Args{v.board.Name, v.profileID, v.now}, &next)
	p.wakeBy(next)
	return p, err
}

// lockedSurvey ends the claims that have lapsed.
func (v *visit) lockedSurvey() (prospect, error) {
	// The profile's cap spans boards, so its claims on all of them take turns.
	if _, err := store.Column[string](v.tx, v.tx.Locking(`SELECT board FROM board_members WHERE profile_id = $1 ORDER BY board`), v.profileID); err != nil {
		return prospect{}, err
	}
	next, err := v.survey()
	if err == nil && len(next.lapsed) > 0 {
		if err = v.endLapsed(next.lapsed); err == nil {
			next, err = v.survey()
		}
	}
	return next, err
}

// endLapsed also enforces the run-time limit on a worker that ignores it, since heartbeats are refused after that.
func (v *visit) endLapsed(runs []TaskRun) error {
	for _, run := range runs {
		outcome, reason := expired, "its worker sent no heartbeat within the board's claim_ttl"
		if !run.deadline.After(run.expires) {
			outcome, reason = timedOut, fmt.Sprintf("it ran past the board's max_runtime of %s", v.board.MaxRuntime)
		}
		if err := v.update(run.taskID, func(t *Task) error { return v.fail(t, outcome, reason) }); err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) newClaim(t *Task, deadline time.Time) *Claim {
	return &Claim{
		board: t.Board, task: t.ID, root: t.Root, run: t.runID, token: ids.New(), profileID: v.profileID,
		person: t.PersonIn(v.profileID), standIn: t.Person().ID, reviewing: t.reviewing, ttl: time.Duration(v.board.ClaimTTL), deadline: deadline,
	}
}

func (v *visit) start(t *Task) (*Claim, error) {
	t.Status, t.runID, t.notBefore = Running, ids.New(), time.Time{}
	claim := v.newClaim(t, v.now.Add(time.Duration(v.board.MaxRuntime)))
	if err := v.log(t, "claimed", claim.run); err != nil {
		return nil, err
	}
	if err := v.exec(`INSERT INTO task_runs (id, task_id, board, seq, worker_id, worker, role, review, token, node_id,
		started_at, heartbeat_at, expires_at, deadline, ended_at, outcome, note, error, summary)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, $12, $13, 0, 'running', '', '', '')`,
		claim.run, t.ID, t.Board, v.seq, v.profileID, v.profile, string(claim.person.Role), t.reviewing, claim.token, v.options.DB.Node(),
		v.now, v.now.Add(claim.ttl), claim.deadline); err != nil {
		return nil, err
	}
	return claim, v.save(t)
}

func (v *visit) retake(t *Task, run TaskRun) (*Claim, error) {
	// The time in which no process ran is not the task's.
	claim := v.newClaim(t, v.now.Add(run.deadline.Sub(run.HeartbeatAt)))
	claim.resumed, claim.person.Role = true, profiles.Lower(claim.person.Role, run.Role)
	if err := v.log(t, "retaken", run.ID); err != nil {
		return nil, err
	}
	return claim, v.exec(`UPDATE task_runs SET token = $2, node_id = $3, heartbeat_at = $4, expires_at = $5, deadline = $6, role = $7 WHERE id = $1`,
		run.ID, claim.token, v.options.DB.Node(), v.now, v.now.Add(claim.ttl), claim.deadline, string(claim.person.Role))
}
