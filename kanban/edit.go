package kanban

import (
	"cmp"
	"context"
	"strings"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// TaskEdit changes the fields that it has.
type TaskEdit struct {
	Title    *string        `json:"title,omitempty"`
	Body     *string        `json:"body,omitempty"`
	Assignee *string        `json:"assignee,omitempty" doc:"Empty for nobody. A change ends the run under way"`
	Reviewer *string        `json:"reviewer,omitempty"`
	Priority *int           `json:"priority,omitempty"`
	Skills   *[]string      `json:"skills,omitempty"`
	Triage   *bool          `json:"triage,omitempty" doc:"Put it in triage, or take it out"`
	Role     *profiles.Role `json:"role,omitempty" enum:"owner,member,guest" doc:"An owner who has read the task may give it a higher role again"`
}

// Edit changes an unfinished task. A run under way goes on with the text that it was given.
func (b *Boards) Edit(ctx context.Context, board, id string, edit TaskEdit) (*Task, error) {
	if edit == (TaskEdit{}) {
		return nil, invalid("nothing_to_change", "name a field to change")
	}
	if err := b.tidy(ctx, text{"title", edit.Title, maxTitle, true}, text{"body", edit.Body, maxText, false}); err != nil {
		return nil, err
	}
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if t.Status.finished() {
			return wrongState(t, "edited")
		}
		var changed []string
		set(&changed, "title", &t.Title, edit.Title)
		set(&changed, "body", &t.Body, edit.Body)
		set(&changed, "priority", &t.Priority, edit.Priority)
		if edit.Skills != nil {
			t.Skills, changed = *edit.Skills, append(changed, "skills")
		}
		if err := cmp.Or(checkPriority(t.Priority), checkSkills(t.Skills)); err != nil {
			return err
		}
		if err := v.prompted(t); err != nil {
			return err
		}
		if err := v.reassign(t, edit, &changed); err != nil {
			return err
		}
		if edit.Role != nil {
			if err := v.setRole(t, *edit.Role); err != nil {
				return err
			}
			changed = append(changed, "role")
		}
		if edit.Triage != nil && *edit.Triage != (t.Status == Triage) {
			if err := v.toggleTriage(t); err != nil {
				return err
			}
			changed = append(changed, "triage")
		}
		return v.log(t, "edited", strings.Join(changed, ", "))
	})
}

func set[T any](changed *[]string, name string, field, value *T) {
	if value != nil {
		*field, *changed = *value, append(*changed, name)
	}
}

func (v *visit) reassign(t *Task, edit TaskEdit, changed *[]string) error {
	worker, reviewer := t.worker(), t.reviewerID
	for _, field := range []struct {
		label           string
		asked, id, name *string
	}{{"assignee", edit.Assignee, &t.assigneeID, &t.Assignee}, {"reviewer", edit.Reviewer, &t.reviewerID, &t.Reviewer}} {
		if field.asked == nil {
			continue
		}
		m, err := v.board.member(*field.asked)
		if err != nil {
			return err
		}
		*field.id, *field.name, *changed = m.id, m.name, append(*changed, field.label+" "+cmp.Or(m.name, "nobody"))
	}
	if t.Status == Running && t.reviewerID != reviewer && !v.byHand {
		return fault.New(fault.Forbidden, "task_claimed", "task %s is running, and only a person can change its reviewer now", t.ID)
	}
	if t.worker() == worker {
		return nil
	}
	t.Failures, t.notBefore = 0, time.Time{}
	return v.interrupt(t, "it was given to "+cmp.Or(t.worker().name, "nobody"))
}

func (v *visit) setRole(t *Task, role profiles.Role) error {
	if !v.byHand || !v.owner() {
		return fault.New(fault.Forbidden, "forbidden", "only an owner, in person, can set a task's role")
	}
	if !validRole(role) {
		return invalid("invalid_role", "the role must be owner, member or guest")
	}
	t.authors = "" // this owner answers for all of it from now on
	if err := v.sign(t); err != nil || role == t.Role {
		return err
	}
	t.Role = role
	return v.interrupt(t, "its role was changed")
}

func (v *visit) toggleTriage(t *Task) error {
	if t.Status == Triage {
		t.Reason, t.notBefore = "", time.Time{}
		return v.queue(t)
	}
	err := v.interrupt(t, "it was put in triage")
	t.Status, t.reviewing, t.Reason, t.Failures, t.notBefore = Triage, false, "", 0, time.Time{}
	return err
}

// interrupt ends a task's run, if it has one and the actor may.
func (v *visit) interrupt(t *Task, reason string) error {
	if t.Status != Running {
		return nil
	}
	if err := v.mayInterrupt(t); err != nil {
		return err
	}
	return v.requeue(t, cancelled, reason)
}

// Archive puts a task away, and those that wait for it go on. If it is an unfinished root, the unfinished tasks that were made from it go too.
func (b *Boards) Archive(ctx context.Context, board, id string) (*Task, error) {
	return b.change(ctx, board, id, func(v *visit, t *Task) error {
		if t.Status == Archived {
			return nil
		}
		abandoned := !t.Status.finished()
		if err := v.archive(t); err != nil || !abandoned {
			return err
		}
		family, err := store.Column[string](v.tx, `SELECT id FROM tasks WHERE root_id = $1 AND status NOT IN ('done', 'archived') ORDER BY seq DESC`, t.ID)
		if err != nil {
			return err
		}
		for _, id := range family {
			if err := v.update(id, v.archive); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *visit) archive(t *Task) error {
	if err := v.interrupt(t, "it was archived"); err != nil {
		return err
	}
	t.Status = Archived
	if err := v.exec(`UPDATE tasks SET once = NULL WHERE id = $1`, t.ID); err != nil {
		return err
	}
	if err := v.log(t, "archived", ""); err != nil {
		return err
	}
	return v.promoteChildren(t)
}

// Remove deletes an archived task with its log, runs and artifacts.
func (b *Boards) Remove(ctx context.Context, board, id string) error {
	return b.write(ctx, board, func(v *visit) error {
		if err := v.fence(); err != nil {
			return err
		}
		t, err := v.task(id)
		if err != nil {
			return err
		}
		if t.Status != Archived {
			return conflict("wrong_status", "task %s has the status %s; archive it first", id, t.Status)
		}
		if needed, err := v.exists(`SELECT 1 FROM tasks WHERE status NOT IN ('done', 'archived')
			AND id IN (SELECT child_id FROM task_links WHERE parent_id = $1 UNION SELECT id FROM tasks WHERE root_id = $1)`, id); err != nil || needed {
			return cmp.Or(err, conflict("task_needed", "unfinished tasks depend on task %s or were made from it; finish or archive those first", id))
		}
		return v.exec(`DELETE FROM tasks WHERE id = $1`, id)
	})
}
