package kanban

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/media"
)

// Complete stores a task's result. A task with a reviewer goes to review, unless a person completes it.
// In review it approves the result, and the summary, which may then be empty, becomes a comment.
func (b *Boards) Complete(ctx context.Context, board, id, summary string, files ...media.File) (*Task, error) {
	return b.handIn(ctx, board, id, summary, files, func(v *visit, t *Task, summary string) error {
		switch {
		case t.reviewing:
			return v.approve(t, summary)
		case t.reviewerID != "" && !v.byHand:
			return v.toReview(t, summary)
		case summary == "" && !v.byHand:
			return noSummary()
		}
		t.Summary = summary
		return v.finish(t, summary)
	})
}

// Approve is Complete for a result that is in review, and for no other.
func (b *Boards) Approve(ctx context.Context, board, id, remark string) (*Task, error) {
	return b.handIn(ctx, board, id, remark, nil, func(v *visit, t *Task, remark string) error {
		if !t.reviewing {
			return wrongState(t, "approved")
		}
		return v.approve(t, remark)
	})
}

// RequestReview stores a result for a member to review: the one named, or the task's own reviewer. With neither, a person does.
func (b *Boards) RequestReview(ctx context.Context, board, id, summary, reviewer string, files ...media.File) (*Task, error) {
	return b.handIn(ctx, board, id, summary, files, func(v *visit, t *Task, summary string) error {
		if t.reviewing {
			return conflict("wrong_status", "task %s is in review already; complete it, or request changes", t.ID)
		}
		m, err := v.board.member(reviewer)
		if err != nil {
			return err
		}
		if reviewer != "" && (t.reviewerID == "" || v.byHand) { // a worker does not choose its way round the reviewer that it was given
			t.reviewerID, t.Reviewer = m.id, m.name
		}
		return v.toReview(t, summary)
	})
}

func noSummary() error { return invalid("text_missing", "the summary is empty; say what was done") }

func (b *Boards) handIn(ctx context.Context, board, id, summary string, files []media.File, fn func(v *visit, t *Task, summary string) error) (*Task, error) {
	if err := b.tidy(ctx, text{"summary", &summary, maxText, false}); err != nil {
		return nil, err
	}
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if err := v.closing(t, "completed"); err != nil {
			return err
		}
		if open, err := v.openParents(t); err != nil || len(open) > 0 && !v.byHand {
			return cmp.Or(err, conflict("parents_unfinished", "task %s still waits for %s; wait for that, or remove the dependency", t.ID, strings.Join(open, ", ")))
		}
		for _, file := range files {
			if err := v.attach(t, file); err != nil {
				return err
			}
		}
		return fn(v, t, summary)
	})
}

// closing checks a change that takes a task out of its worker's hands.
func (v *visit) closing(t *Task, action string) error {
	if err := v.mayClose(t); err != nil {
		return err
	}
	if t.Status.finished() {
		return wrongState(t, action)
	}
	if v.holds(t) {
		return nil
	}
	if err := v.interrupt(t, "it was "+action+" by "+cmp.Or(v.profile, v.name())); err != nil {
		return err
	}
	return v.prompted(t)
}

func (v *visit) approve(t *Task, remark string) error {
	if remark != "" {
		if err := v.log(t, eventComment, excerpt.Chars(remark, maxNote)); err != nil {
			return err
		}
	}
	return v.finish(t, remark)
}

func (v *visit) finish(t *Task, said string) error {
	if err := v.endRun(t, EventCompleted, said, ""); err != nil {
		return err
	}
	t.Status, t.reviewing, t.Reason, t.Failures = Done, false, "", 0
	if err := v.tell(t, EventCompleted, t.Summary); err != nil {
		return err
	}
	return v.promoteChildren(t)
}

func (v *visit) toReview(t *Task, summary string) error {
	if summary == "" {
		return noSummary()
	}
	if err := v.endRun(t, EventReviewRequested, summary, ""); err != nil {
		return err
	}
	t.Summary, t.reviewing, t.Reason, t.Failures, t.notBefore = summary, true, "", 0, time.Time{}
	if err := v.queue(t); err != nil {
		return err
	}
	if t.reviewerID != "" {
		return v.log(t, EventReviewRequested, summary)
	}
	return v.tell(t, EventReviewRequested, summary)
}

// RequestChanges sends a result in review back to the assignee. A reviewer that does so again and again blocks the task.
func (b *Boards) RequestChanges(ctx context.Context, board, id, reason string) (*Task, error) {
	if err := b.tidy(ctx, text{"reason", &reason, maxNote, true}); err != nil {
		return nil, err
	}
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if err := v.closing(t, "sent back"); err != nil {
			return err
		}
		if !t.reviewing {
			return conflict("wrong_status", "task %s is not in review, so there is no result to send back", t.ID)
		}
		if err := v.endRun(t, changesRequested, reason, ""); err != nil {
			return err
		}
		t.reviewing, t.Reason, t.Failures, t.notBefore = false, "", 0, time.Time{}
		if err := v.log(t, changesRequested, ""); err != nil {
			return err
		}
		if err := v.log(t, eventComment, reason); err != nil {
			return err
		}
		if t.rejections++; t.rejections >= maxRejections && !v.byHand {
			return v.block(t, EventGaveUp, fmt.Sprintf("its result was sent back %d times; the last reason: %s", t.rejections, reason))
		}
		return v.queue(t)
	})
}

// Block stops a task until someone unblocks it.
func (b *Boards) Block(ctx context.Context, board, id, reason string) (*Task, error) {
	if err := b.tidy(ctx, text{"reason", &reason, maxNote, true}); err != nil {
		return nil, err
	}
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if err := v.closing(t, "blocked"); err != nil {
			return err
		}
		if t.Status == Blocked || t.Status == Triage {
			return wrongState(t, "blocked")
		}
		if err := v.endRun(t, EventBlocked, reason, ""); err != nil {
			return err
		}
		return v.block(t, EventBlocked, reason)
	})
}

func (v *visit) block(t *Task, kind, reason string) error {
	t.Status, t.Reason = Blocked, reason
	return v.tell(t, kind, reason)
}

// AwaitParents ends a worker's run. The task runs again, with their results, once the parents that it has gained are finished.
func (b *Boards) AwaitParents(ctx context.Context, board, id, reason string) (*Task, error) {
	if err := b.tidy(ctx, text{"reason", &reason, maxNote, false}); err != nil {
		return nil, err
	}
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if !v.holds(t) {
			return cmp.Or(v.mayClose(t), wrongState(t, "made to wait"))
		}
		// They may have finished already. Without a new one, the task would only run again and again.
		if gained, err := v.exists(`SELECT 1 FROM task_events WHERE task_id = $1 AND kind = 'linked' AND seq > (SELECT seq FROM task_runs WHERE id = $2)`, t.ID, t.runID); err != nil || !gained {
			return cmp.Or(err, conflict("no_new_parent", "task %s has no new parent to wait for; link one first, or block it with a question", t.ID))
		}
		if err := v.endRun(t, waited, reason, ""); err != nil {
			return err
		}
		if err := v.log(t, waited, reason); err != nil {
			return err
		}
		return v.queue(t)
	})
}

// Unblock lets a blocked task go on. An answer becomes a comment.
// Someone in a chat that was told of the block may answer it, even if the task is not theirs.
func (b *Boards) Unblock(ctx context.Context, board, id, answer string) (t *Task, err error) {
	if err := b.tidy(ctx, text{"answer", &answer, maxNote, false}); err != nil {
		return nil, err
	}
	err = b.write(ctx, board, func(v *visit) (err error) {
		if err := v.fence(); err != nil {
			return err
		}
		if t, err = v.anyTask(id); err != nil {
			return err
		}
		if !v.owns(t) {
			if told, err := v.wasTold(t); err != nil || !told || answer == "" {
				return cmp.Or(err, noTask(id))
			}
		}
		err = v.apply(t, func(v *visit, t *Task) error { return v.unblock(t, answer) })
		if !v.owns(t) {
			t = &Task{ID: t.ID, Board: t.Board, Title: t.Title, Status: t.Status, Role: t.Role}
		}
		return err
	})
	if err != nil {
		return nil, b.lostWith(board, err)
	}
	return t, nil
}

func (v *visit) unblock(t *Task, answer string) error {
	if t.Status != Blocked {
		return conflict("wrong_status", "task %s is not blocked; its status is %s", t.ID, t.Status)
	}
	if answer != "" {
		if err := v.comment(t, answer); err != nil {
			return err
		}
	}
	t.Reason, t.Failures, t.rejections, t.notBefore = "", 0, 0, time.Time{}
	if err := v.log(t, "unblocked", ""); err != nil {
		return err
	}
	return v.queue(t)
}
