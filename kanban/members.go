package kanban

import (
	"context"
	"fmt"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// setMembers takes profile ids by name.
func (v *visit) setMembers(wanted map[string]string) error {
	for _, m := range v.board.members {
		if wanted[m.name] != m.id {
			v.left = append(v.left, m)
			if err := v.exec(`DELETE FROM board_members WHERE profile_id = $1 AND board = $2`, m.id, v.board.Name); err != nil {
				return err
			}
		}
	}
	for _, id := range wanted {
		if err := v.exec(`INSERT INTO board_members (profile_id, board) SELECT id, $2 FROM profiles WHERE id = $1 AND name IS NOT NULL
			ON CONFLICT DO NOTHING`, id, v.board.Name); err != nil {
			return err
		}
	}
	if err := v.board.readMembers(v.tx); err != nil {
		return err
	}
	return v.dismissStrangers()
}

// dismissStrangers ends the claims and subscriptions of those who are no longer members, and the runs above the board's role.
func (v *visit) dismissStrangers() error {
	v.newMembers = true
	if err := v.exec(`DELETE FROM board_members WHERE board = $1 AND profile_id IN (SELECT id FROM profiles WHERE name IS NULL)`, v.board.Name); err != nil {
		return err
	}
	if err := v.exec(`DELETE FROM task_subscriptions WHERE task_id IN (SELECT id FROM tasks WHERE board = $1)
		AND profile_id NOT IN (SELECT profile_id FROM board_members WHERE board = $1)`, v.board.Name); err != nil {
		return err
	}
	runs, err := v.openRuns()
	if err != nil {
		return err
	}
	for _, run := range runs {
		var reason string
		switch {
		case !v.board.has(run.workerID):
			reason = fmt.Sprintf("the profile %s is no longer a member of the board", run.Profile)
		case profiles.Lower(run.Role, v.board.WorkerRole) != run.Role:
			reason = fmt.Sprintf("the board's worker_role is now %s", v.board.WorkerRole)
		default:
			continue
		}
		if err := v.update(run.taskID, func(t *Task) error { return v.requeue(t, cancelled, reason) }); err != nil {
			return err
		}
	}
	return nil
}

// Forget takes a deleted profile off its boards. If that fails, Recover does it at the next start.
func (b *Boards) Forget(ctx context.Context, profileID string) {
	boards, err := b.boardsOf(ctx, profileID)
	if err == nil && len(boards) > 0 {
		err = b.dismissOn(ctx, boards)
	}
	if err != nil {
		b.options.Log.ErrorContext(ctx, "cannot end the claims of a deleted profile", "error", err)
	}
}

// Recover ends the claims of profiles that were deleted just before a node died, and reads the members afresh.
func (b *Boards) Recover(ctx context.Context) error {
	boards, err := store.Column[string](b.options.DB.ReadAll(ctx), `SELECT DISTINCT board FROM task_runs
		WHERE outcome = 'running' AND worker_id NOT IN (SELECT id FROM profiles WHERE name IS NOT NULL)`)
	if err != nil {
		return err
	}
	b.refreshJoined(ctx)
	return b.dismissOn(ctx, boards)
}

func (b *Boards) dismissOn(ctx context.Context, boards []string) error {
	for _, board := range boards {
		if err := b.write(ctx, board, (*visit).dismissStrangers); err != nil && fault.As(err) == nil {
			return err
		}
	}
	return nil
}
