package kanban

import (
	"cmp"
	"context"
	"strings"
	"unicode"

	"bulkhead/internal/ids"
	"bulkhead/profiles"
)

// NewTask asks for a task.
type NewTask struct {
	Title    string   `json:"title"`
	Body     string   `json:"body,omitempty"`
	Assignee string   `json:"assignee,omitempty" doc:"A member of the board"`
	Reviewer string   `json:"reviewer,omitempty" doc:"A member that must approve the result"`
	Parents  []string `json:"parents,omitempty" doc:"The tasks that must finish first"`
	NeededBy string   `json:"needed_by,omitempty" doc:"A task that must wait for this one"`
	Priority int      `json:"priority,omitempty" doc:"From -1000 to 1000; higher goes first"`
	Skills   []string `json:"skills,omitempty" doc:"Skills of the assignee to load"`
	Triage   bool     `json:"triage,omitempty" doc:"Have the board's orchestrator split it first"`
	Key      string   `json:"idempotency_key,omitempty" doc:"The same key again returns the first task, until that is archived"`
	Blocked  bool     `json:"-"` // it starts blocked
	Notify   *Address `json:"-"` // a chat of the actor's profile to subscribe
}

func checkPriority(priority int) error {
	if priority < -maxPriority || priority > maxPriority {
		return invalid("invalid_priority", "the priority must be from -%d to %[1]d", maxPriority)
	}
	return nil
}

func checkSkills(skills []string) error {
	if len(skills) > maxSkills {
		return invalid("invalid_skills", "a task may name %d skills, not %d", maxSkills, len(skills))
	}
	for _, name := range skills {
		if name == "" || len(name) > 64 || strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }) {
			return invalid("invalid_skills", "%.70q is not the name of a skill, which has 1 to 64 characters and no spaces", name)
		}
	}
	return nil
}

// Create adds a task. One that a worker makes belongs to whoever made the worker's own, and has no higher role.
func (b *Boards) Create(ctx context.Context, board string, asked NewTask) (made *Task, err error) {
	if len(asked.Key) > maxTitle {
		return nil, invalid("text_too_long", "the idempotency key may have %d bytes", maxTitle)
	}
	if len(asked.Parents) > maxParents {
		return nil, tooManyParents()
	}
	if err := cmp.Or(checkPriority(asked.Priority), checkSkills(asked.Skills),
		b.tidy(ctx, text{"title", &asked.Title, maxTitle, true}, text{"body", &asked.Body, maxText, false})); err != nil {
		return nil, err
	}
	if err := b.options.DB.Room(ctx); err != nil {
		return nil, err
	}
	err = b.write(ctx, board, func(v *visit) (err error) {
		if err := v.fence(); err != nil {
			return err
		}
		if made, err = v.create(asked); err != nil {
			return err
		}
		if made.Followed, err = v.exists(`SELECT 1 FROM task_subscriptions WHERE task_id IN ($1, $2) LIMIT 1`, made.ID, made.Root); err != nil {
			return err
		}
		return v.detail(made)
	})
	if err != nil {
		return nil, b.lostWith(board, err)
	}
	return made, nil
}

func (v *visit) create(asked NewTask) (t *Task, err error) {
	once := v.once(asked.Key)
	if once != nil {
		if t, err = v.first(selectTasks+`WHERE board = $1 AND once = $2`, v.board.Name, once); err != nil || t != nil {
			return t, err
		}
	}
	var from *Task
	if v.claim != nil && v.claim.board == v.board.Name {
		if from, err = v.anyTask(v.claim.task); err != nil {
			return nil, err
		}
	}
	if t, err = v.insert(asked, from, once); err != nil {
		return nil, err
	}
	for _, id := range asked.Parents {
		parent, err := v.task(id)
		if err != nil {
			return nil, asInvalid(err, "unknown_parent")
		}
		if err := v.link(parent, t); err != nil {
			return nil, err
		}
	}
	if asked.Blocked {
		if err := v.block(t, EventBlocked, "it was made blocked, to start when someone unblocks it"); err != nil {
			return nil, err
		}
	}
	if err := v.save(t); err != nil {
		return nil, err
	}
	if asked.NeededBy != "" {
		child, err := v.task(asked.NeededBy)
		if err != nil {
			return nil, asInvalid(err, "unknown_child")
		}
		if err := v.link(t, child); err != nil {
			return nil, err
		}
		if err := v.save(child); err != nil {
			return nil, err
		}
	}
	if asked.Notify != nil {
		_, err = v.subscribe(t, *asked.Notify)
	}
	return t, err
}

// once keeps callers' keys apart, so that nobody is handed a task that they may not see.
func (v *visit) once(key string) any {
	switch {
	case key == "":
		return nil
	case v.claim != nil:
		return ids.Digest("task", v.claim.task, key)
	case v.owner():
		return ids.Digest("owner", v.profileID, key)
	}
	return ids.Digest("person", v.profileID, v.person.ID, key)
}

// insert adds a task that has no parents yet. From is the task that it comes of, if any.
func (v *visit) insert(asked NewTask, from *Task, once any) (*Task, error) {
	assignee, err := v.board.member(asked.Assignee)
	if err != nil {
		return nil, err
	}
	reviewer, err := v.board.member(asked.Reviewer)
	if err != nil {
		return nil, err
	}
	t := &Task{
		ID: ids.New(), Board: v.board.Name, Seq: v.seq + 1, Title: asked.Title, Body: asked.Body, Status: Ready, Priority: asked.Priority, Skills: asked.Skills,
		Assignee: assignee.name, assigneeID: assignee.id, Reviewer: reviewer.name, reviewerID: reviewer.id, Role: v.person.Role, ceiling: v.board.WorkerRole,
		CreatedBy: v.name(), CreatedAt: v.now, makerID: v.profileID, makerPerson: v.person.ID,
	}
	if t.Root = t.ID; from != nil {
		t.Root, t.makerID, t.makerPerson, t.Role = from.Root, from.makerID, from.makerPerson, profiles.Lower(t.Role, from.Role)
		t.authors = from.authors
	}
	if err := v.sign(t); err != nil {
		return nil, err
	}
	if asked.Triage {
		t.Status = Triage
	}
	if !validRole(t.Role) {
		return nil, noBoard(v.board.Name)
	}
	if err := v.checkRoom(t, from); err != nil {
		return nil, err
	}
	if err := v.exec(`INSERT INTO tasks (`+taskColumns+`, body, worker_id, once)
		VALUES ($1, $2, $3, 0, $4, $5, $6, $7, $8, '', 0, '', '', '', '', FALSE, '', 0, 0, 0, $9, $9, '', '', '', '', '', '', '', '', $10)`,
		t.ID, t.Board, t.Seq, t.Root, t.makerID, t.makerPerson, t.CreatedBy, string(t.Status), t.CreatedAt, once); err != nil {
		return nil, err
	}
	if err := v.log(t, "created", ""); err != nil {
		return nil, err
	}
	return t, v.save(t)
}

const (
	// unfinished lists the statuses, since no index serves NOT IN.
	unfinished = `status IN ('triage', 'todo', 'ready', 'running', 'blocked', 'review')`
	openTasks  = `SELECT count(*) FROM tasks WHERE board = $1 AND ` + unfinished
)

func (v *visit) checkRoom(t, from *Task) error {
	if open, err := v.count(openTasks, t.Board); err != nil || open >= maxOpenTasks {
		return cmp.Or(err, conflict("board_full", "board %s has %d unfinished tasks, which is the most; finish or archive some", t.Board, open))
	}
	if from != nil {
		if family, err := v.count(`SELECT count(*) FROM tasks WHERE root_id = $1`, t.Root); err != nil || family > maxFamily {
			return cmp.Or(err, conflict("too_many_subtasks", "%d tasks have been made from task %s, which is the most; do the rest without new ones", maxFamily, t.Root))
		}
	} else if !v.owner() {
		if own, err := v.count(openTasks+` AND maker_id = $2 AND maker_person = $3`, t.Board, t.makerID, t.makerPerson); err != nil || own >= maxOpenPerPerson {
			return cmp.Or(err, conflict("too_many_tasks", "you have %d unfinished tasks on board %s, which is the most; finish or archive some", own, t.Board))
		}
	}
	return nil
}
