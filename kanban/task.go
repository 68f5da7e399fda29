package kanban

import (
	"errors"
	"strings"
	"time"

	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Status is the state of a task.
type Status string

// The states of a task.
const (
	Triage   Status = "triage" // to be split or rewritten first
	Todo     Status = "todo"   // it waits for its parents
	Ready    Status = "ready"
	Running  Status = "running"
	Blocked  Status = "blocked" // it waits for a person
	Review   Status = "review"
	Done     Status = "done"
	Archived Status = "archived"
)

func statuses() []Status {
	return []Status{Triage, Todo, Ready, Running, Blocked, Review, Done, Archived}
}

func (s Status) finished() bool { return s == Done || s == Archived }

// Task is a piece of work on a board. Lists leave out its body, and all from Children on.
type Task struct {
	ID        string        `json:"id"`
	Board     string        `json:"board"`
	Title     string        `json:"title"`
	Body      string        `json:"body,omitempty"`
	Status    Status        `json:"status" enum:"triage,todo,ready,running,blocked,review,done,archived"`
	Waiting   string        `json:"waiting,omitempty" doc:"Why it cannot start now"`
	Reason    string        `json:"reason,omitempty" doc:"Why it is blocked or still in triage, or why its last run ended early"`
	Summary   string        `json:"summary" doc:"Its result"`
	Assignee  string        `json:"assignee"`
	Reviewer  string        `json:"reviewer,omitempty"`
	Priority  int           `json:"priority" doc:"Higher goes first"`
	Skills    []string      `json:"skills,omitempty"`
	Role      profiles.Role `json:"role" doc:"The lowest role of those who wrote to it, which is the most that it runs with"`
	Failures  int           `json:"failures" doc:"In a row"`
	Root      string        `json:"root" doc:"The task that workers or the orchestrator made it from, or itself"`
	CreatedBy string        `json:"created_by"`
	CreatedAt time.Time     `json:"created_at"`
	UpdatedAt time.Time     `json:"updated_at"`
	Seq       int64         `json:"seq" doc:"Of its first event"`
	Runs      []TaskRun     `json:"runs" nullable:"false" doc:"The latest 50, oldest first"`

	Children  []string    `json:"children,omitempty" doc:"The tasks that wait for it"`
	Parents   []Parent    `json:"parents,omitempty"`
	StepOf    []Parent    `json:"step_of,omitempty" doc:"The task that it was split from, and so on upwards, with their files"`
	Comments  []TaskEvent `json:"comments,omitempty"`
	Artifacts []Artifact  `json:"artifacts,omitempty"`
	InReview  bool        `json:"in_review,omitempty" doc:"It has a result that is yet to be judged, whatever its status"`
	Followed  bool        `json:"-"` // some chat is told of it; only Create says

	revision               int64
	makerID, makerPerson   string
	authors                authors
	stepOf                 string
	assigneeID, reviewerID string
	reviewing              bool
	runID                  string
	rejections             int
	notBefore              time.Time
	skills                 string
	ceiling                profiles.Role // the board's
}

// Parent is a task that another waits for, with what it hands on.
type Parent struct {
	ID        string     `json:"id"`
	Title     string     `json:"title"`
	Status    Status     `json:"status"`
	Summary   string     `json:"summary,omitempty"`
	Artifacts []Artifact `json:"artifacts,omitempty"`
}

const workerPerson = "board:"

// Person stands for the task's maker, but has none of that person's notes, files or chats.
func (t *Task) Person() profiles.Person {
	return profiles.Person{ID: workerPerson + ids.Digest(t.Board, t.makerID, t.makerPerson)[:16], Role: profiles.Lower(t.Role, t.ceiling)}
}

// PersonIn is whom the task's runs in a profile act for. In the maker's own that is the maker, so that their personal limits hold.
// It is in a group, since the board's other members read what a run reports.
func (t *Task) PersonIn(profileID string) profiles.Person {
	person := t.Person()
	if person.InGroup = true; profileID == t.makerID && t.makerPerson != "" {
		person.ID = t.makerPerson
	}
	return person
}

// worker is who runs the task next.
func (t *Task) worker() member {
	if t.reviewing {
		return member{t.reviewerID, t.Reviewer}
	}
	return member{t.assigneeID, t.Assignee}
}

const (
	taskColumns = `id, board, seq, revision, root_id, maker_id, maker_person, created_by, status, role, priority, assignee_id, assignee,
		reviewer_id, reviewer, reviewing, run_id, failures, rejections, not_before, created_at, updated_at, title, skills, reason, summary, authors, step_of`
	selectTasks = `SELECT ` + taskColumns + `, body FROM tasks `
)

func (t *Task) columns() []any {
	return []any{
		&t.ID, &t.Board, &t.Seq, &t.revision, &t.Root, &t.makerID, &t.makerPerson, &t.CreatedBy, &t.Status, &t.Role, &t.Priority, &t.assigneeID, &t.Assignee,
		&t.reviewerID, &t.Reviewer, &t.reviewing, &t.runID, &t.Failures, &t.rejections, &t.notBefore, &t.CreatedAt, &t.UpdatedAt, &t.Title, &t.skills, &t.Reason, &t.Summary, &t.authors, &t.stepOf, &t.Body,
	}
}

func (v *visit) tasks(query string, args ...any) ([]Task, error) {
	found, err := store.Collect(v.tx, query, args, (*Task).columns)
	for i := range found {
		found[i].Skills, found[i].ceiling = strings.Fields(found[i].skills), v.board.WorkerRole
		found[i].CreatedBy = v.sees(found[i].CreatedBy)
	}
	return found, err
}

// first returns nil if no task matches.
func (v *visit) first(query string, args ...any) (*Task, error) {
	found, err := v.tasks(query, args...)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// anyTask is for the board's own bookkeeping, whoever asks.
func (v *visit) anyTask(id string) (*Task, error) {
	t, err := v.first(selectTasks+`WHERE id = $1 AND board = $2`, id, v.board.Name)
	if err == nil && t == nil {
		err = noTask(id)
	}
	return t, err
}

// task returns a task that the actor may see and change.
func (v *visit) task(id string) (*Task, error) {
	t, err := v.anyTask(id)
	if err == nil && !v.owns(t) {
		return nil, noTask(id)
	}
	return t, err
}

func (v *visit) update(id string, fn func(t *Task) error) error {
	t, err := v.anyTask(id)
	if err != nil {
		return err
	}
	if err := fn(t); err != nil {
		return err
	}
	return v.save(t)
}

func (v *visit) save(t *Task) error {
	t.revision, t.UpdatedAt = v.seq, v.now
	changed, err := v.tx.Exec(`UPDATE tasks SET revision = $2, status = $3, role = $4, priority = $5, assignee_id = $6, assignee = $7, reviewer_id = $8, reviewer = $9,
		reviewing = $10, worker_id = $11, run_id = $12, failures = $13, rejections = $14, not_before = $15, updated_at = $16, title = $17, skills = $18,
		reason = $19, summary = $20, body = $21, authors = $22, step_of = $23 WHERE id = $1`,
		t.ID, t.revision, string(t.Status), string(t.Role), t.Priority, t.assigneeID, t.Assignee, t.reviewerID, t.Reviewer,
		t.reviewing, t.worker().id, t.runID, t.Failures, t.rejections, t.notBefore, t.UpdatedAt, t.Title, strings.Join(t.Skills, " "),
		t.Reason, t.Summary, t.Body, string(t.authors), t.stepOf)
	if err == nil && changed != 1 {
		return errors.New("a task has vanished under the board's lock")
	}
	return err
}

// prompted notes that the actor has written something that the task's worker will read.
// A run that has more than the actor's role starts again without it.
func (v *visit) prompted(t *Task) error {
	if err := v.sign(t); err != nil {
		return err
	}
	before := t.Person().Role
	t.Role = profiles.Lower(t.Role, v.person.Role)
	switch {
	case t.Status == Triage:
		t.Reason, t.notBefore = "", time.Time{}
	case t.Status == Running && t.Person().Role != before:
		if err := v.mayInterrupt(t); err != nil {
			return err
		}
		return v.requeue(t, cancelled, "someone with a lower role wrote to the task")
	}
	return nil
}

func wrongState(t *Task, action string) error {
	return conflict("wrong_status", "task %s has the status %s, so it cannot be %s", t.ID, t.Status, action)
}
