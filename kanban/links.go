package kanban

import (
	"cmp"
	"context"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

func tooManyParents() error {
	return invalid("too_many_parents", "a task may have %d parents; gather some under a task of their own", maxParents)
}

// asInvalid is for a task that a request names beside its subject, whose absence is not the subject's.
func asInvalid(err error, code string) error {
	if refusal := fault.As(err); refusal != nil {
		return invalid(code, "%s on this board", refusal.Message)
	}
	return err
}

// Link makes child wait for parent, and returns the child.
func (b *Boards) Link(ctx context.Context, board, parent, child string) (*Task, error) {
	return b.change(ctx, board, child, func(v *visit, t *Task) error {
		p, err := v.task(parent)
		if err != nil {
			return asInvalid(err, "unknown_parent")
		}
		return v.link(p, t)
	})
}

func (v *visit) link(parent, child *Task) error {
	if linked, err := v.exists(`SELECT 1 FROM task_links WHERE child_id = $1 AND parent_id = $2`, child.ID, parent.ID); err != nil || linked {
		return err
	}
	if child.Status.finished() {
		return wrongState(child, "given a parent")
	}
	if cycle, err := v.exists(`WITH RECURSIVE below (id) AS (SELECT id FROM tasks WHERE id = $1 UNION SELECT l.child_id FROM task_links l JOIN below ON l.parent_id = below.id)
		SELECT 1 FROM below WHERE id = $2`, child.ID, parent.ID); err != nil || cycle {
		return cmp.Or(err, conflict("dependency_cycle", "task %s cannot wait for %s, since that would make a cycle", child.ID, parent.ID))
	}
	if count, err := v.count(`SELECT count(*) FROM task_links WHERE child_id = $1`, child.ID); err != nil || count >= maxParents {
		return cmp.Or(err, tooManyParents())
	}
	if err := v.mayInterrupt(child); err != nil {
		return err
	}
	if err := v.exec(`INSERT INTO task_links (child_id, parent_id) VALUES ($1, $2)`, child.ID, parent.ID); err != nil {
		return err
	}
	if err := v.log(child, "linked", parent.ID); err != nil {
		return err
	}
	if err := v.prompted(child); err != nil {
		return err
	}
	switch {
	case parent.Status.finished():
	case child.Status == Running && !v.holds(child):
		return v.requeue(child, cancelled, "it was made to wait for task "+parent.ID)
	case child.Status == Ready || child.Status == Review:
		child.Status = Todo
	}
	return nil
}

// Unlink lets child go on without parent, and returns the child.
func (b *Boards) Unlink(ctx context.Context, board, parent, child string) (*Task, error) {
	return b.change(ctx, board, child, func(v *visit, t *Task) error {
		if _, err := v.task(parent); err != nil {
			return err
		}
		removed, err := v.tx.Exec(`DELETE FROM task_links WHERE child_id = $1 AND parent_id = $2`, child, parent)
		if err != nil || removed == 0 {
			return cmp.Or(err, error(fault.New(fault.NotFound, "link_not_found", "task %s does not wait for %s", child, parent)))
		}
		if err := v.log(t, "unlinked", parent); err != nil || t.Status != Todo {
			return err
		}
		return v.queue(t)
	})
}

func (v *visit) openParents(t *Task) ([]string, error) {
	return store.Column[string](v.tx, `SELECT id FROM task_links JOIN tasks ON id = parent_id WHERE child_id = $1 AND status NOT IN ('done', 'archived') ORDER BY seq`, t.ID)
}

// queue gives a task that may go on the status that its parents allow.
func (v *visit) queue(t *Task) error {
	open, err := v.openParents(t)
	switch {
	case len(open) > 0:
		t.Status = Todo
	case t.reviewing:
		t.Status = Review
	default:
		t.Status = Ready
	}
	return err
}

// promoteChildren saves a task that has just finished, and releases those that waited for it alone.
func (v *visit) promoteChildren(t *Task) error {
	if err := v.save(t); err != nil {
		return err
	}
	children, err := store.Column[string](v.tx, `SELECT id FROM task_links JOIN tasks ON id = child_id WHERE parent_id = $1 AND status = 'todo' ORDER BY seq`, t.ID)
	if err != nil {
		return err
	}
	for _, id := range children {
		if err := v.update(id, func(child *Task) error {
			if err := v.queue(child); err != nil || child.Status == Todo {
				return err
			}
			return v.log(child, "promoted", "")
		}); err != nil {
			return err
		}
	}
	return nil
}
