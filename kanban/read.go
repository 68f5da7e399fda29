package kanban

import (
	"context"
	"errors"
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// seenByActor is actor.owns in SQL. It takes the parameters from sight.
const seenByActor = `($2 OR root_id = $3 OR (maker_id = $4 AND maker_person = $5))`

func (v *visit) sight() store.Args {
	root := ""
	if v.claim != nil {
		root = v.claim.root
	}
	return store.Args{v.board.Name, v.owner(), root, v.profileID, v.person.ID}
}

// Filter narrows a list of tasks.
type Filter struct {
	Status   Status // empty: all but Archived
	Assignee string
	Open     bool  // leave out Done too
	After    int64 // a Task.Seq
	Limit    int
}

// Tasks returns the tasks that the actor sees, oldest first.
func (b *Boards) Tasks(ctx context.Context, board string, filter Filter) ([]Task, error) {
	v, err := b.read(ctx, board)
	if err != nil {
		return nil, err
	}
	if filter.Status != "" && !slices.Contains(statuses(), filter.Status) {
		return nil, noSuchStatus()
	}
	found, err := v.tasks(`SELECT `+taskColumns+`, '' FROM tasks WHERE board = $1 AND `+seenByActor+` AND seq > $6
		AND (status = $7 OR $7 = '' AND status <> 'archived') AND NOT ($8 AND status = 'done') AND ($9 = '' OR assignee = $9) ORDER BY seq LIMIT $10`,
		append(v.sight(), filter.After, string(filter.Status), filter.Open, filter.Assignee, filter.Limit)...)
	if err != nil || len(found) == 0 {
		return found, err
	}
	runs, err := store.Collect(v.tx, selectRuns+`WHERE task_id IN (SELECT id FROM tasks WHERE board = $1 AND seq BETWEEN $2 AND $3) ORDER BY seq`,
		store.Args{board, found[0].Seq, found[len(found)-1].Seq}, (*TaskRun).columns)
	if err != nil {
		return nil, err
	}
	byTask := map[string][]TaskRun{}
	for _, run := range runs {
		byTask[run.taskID] = append(byTask[run.taskID], run)
	}
	hindrances := map[member]string{}
	for i := range found {
		t, own := &found[i], byTask[found[i].ID]
		t.Runs = append([]TaskRun{}, own[max(0, len(own)-maxRunsShown):]...)
		if t.Waiting, err = v.waiting(t, hindrances); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func noSuchStatus() error {
	return invalid("invalid_status", "the status must be triage, todo, ready, running, blocked, review, done or archived")
}

// Task returns a task with its runs, comments, artifacts, and its parents' results.
func (b *Boards) Task(ctx context.Context, board, id string) (*Task, error) {
	v, err := b.read(ctx, board)
	if err != nil {
		return nil, err
	}
	t, err := v.task(id)
	if err != nil {
		return nil, err
	}
	if err := v.detail(t); err != nil {
		return nil, err
	}
	t.Waiting, err = v.waiting(t, map[member]string{})
	return t, err
}

// Locate returns the board that a task is on, among those that the actor sees.
func (b *Boards) Locate(ctx context.Context, id string) (board string, err error) {
	err = b.options.DB.ReadAll(ctx).Get(`SELECT board FROM tasks WHERE id = $1`, store.Args{id}, &board)
	if err == nil {
		_, err = b.read(ctx, board)
	}
	if refusal := fault.As(err); errors.Is(err, store.ErrNoRows) || refusal != nil && refusal.Kind == fault.NotFound {
		return "", noTask(id)
	}
	return board, err
}

func (v *visit) detail(t *Task) (err error) {
	if t.Runs, err = store.Collect(v.tx, selectRuns+`WHERE task_id = $1 ORDER BY seq DESC LIMIT $2`, store.Args{t.ID, maxRunsShown}, (*TaskRun).columns); err != nil {
		return err
	}
	slices.Reverse(t.Runs)
	t.InReview = t.reviewing && !t.Status.finished()
	if t.Comments, err = v.events(`SELECT `+eventColumns+` FROM task_events e WHERE e.task_id = $1 AND e.kind = 'comment' ORDER BY e.seq`, t.ID); err != nil {
		return err
	}
	if t.Artifacts, err = v.artifacts(t.ID); err != nil {
		return err
	}
	// CROSS JOIN has SQLite start from the links. It would otherwise go through the whole board, to save sorting.
	if t.Children, err = store.Column[string](v.tx, `SELECT id FROM task_links CROSS JOIN tasks WHERE id = child_id AND board = $1 AND `+seenByActor+` AND parent_id = $6 ORDER BY seq`,
		append(v.sight(), t.ID)...); err != nil {
		return err
	}
	parents, err := v.tasks(`SELECT `+taskColumns+`, '' FROM task_links JOIN tasks ON id = parent_id WHERE child_id = $1 ORDER BY seq`, t.ID)
	if err != nil {
		return err
	}
	for _, p := range parents {
		parent := Parent{ID: p.ID, Status: p.Status}
		if v.owns(&p) || v.holds(t) {
			parent.Title, parent.Summary = p.Title, p.Summary
			if parent.Artifacts, err = v.artifacts(p.ID); err != nil {
				return err
			}
		}
		t.Parents = append(t.Parents, parent)
	}
	// Whoever sees a step sees its whole family.
	for id := t.stepOf; id != ""; {
		whole, err := v.first(`SELECT `+taskColumns+`, '' FROM tasks WHERE id = $1`, id)
		if err != nil || whole == nil {
			return err
		}
		files, err := v.artifacts(id)
		if err != nil {
			return err
		}
		t.StepOf, id = append(t.StepOf, Parent{ID: id, Title: whole.Title, Status: whole.Status, Artifacts: files}), whole.stepOf
	}
	return nil
}
