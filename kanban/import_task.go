package kanban

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/ids"
	"bulkhead/profiles"
)

// ImportedTask is a task with its past. Texts over a board's limits are cut.
type ImportedTask struct {
	ID          string             `json:"id" minLength:"1" maxLength:"200"`
	Title       string             `json:"title" minLength:"1"`
	Body        string             `json:"body,omitempty"`
	Status      Status             `json:"status" enum:"triage,todo,ready,blocked,review,done,archived"`
	Assignee    string             `json:"assignee,omitempty"`
	Priority    int                `json:"priority,omitempty"`
	Skills      []string           `json:"skills,omitempty"`
	Reason      string             `json:"reason,omitempty"`
	Summary     string             `json:"summary,omitempty"`
	CreatedBy   string             `json:"created_by,omitempty"`
	CreatedAt   time.Time          `json:"created_at"`
	Parents     []string           `json:"parents,omitempty"`
	Comments    []ImportedComment  `json:"comments,omitempty"`
	Runs        []ImportedRun      `json:"runs,omitempty"`
	Files       []ImportedFile     `json:"files,omitempty" maxItems:"20"`
	Subscribers []ImportedFollower `json:"subscribers,omitempty" maxItems:"20"`
}

// ImportedComment is a comment on an imported task.
type ImportedComment struct {
	Author string    `json:"author"`
	Text   string    `json:"text"`
	At     time.Time `json:"at"`
}

// ImportedRun is an attempt that has ended.
type ImportedRun struct {
	Profile   string    `json:"profile"`
	Outcome   string    `json:"outcome" enum:"completed,blocked,review_requested,changes_requested,failed,timed_out,released"`
	Summary   string    `json:"summary,omitempty"`
	Error     string    `json:"error,omitempty"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at"`
}

// ImportedFile is an attachment.
type ImportedFile struct {
	Name      string `json:"name" pattern:"^[^/\\\\.][^/\\\\]*$" maxLength:"200"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data,omitempty"`
}

// ImportedFollower is a chat that is told of a task.
type ImportedFollower struct {
	Profile string `json:"profile"`
	Chat    string `json:"chat"`
	Person  string `json:"person"`
}

// importedID keeps the id that people know, unless another board has it.
func (v *visit) importedID(id string) (string, error) {
	taken, err := v.exists(`SELECT 1 FROM tasks WHERE id = $1 AND board <> $2`, id, v.board.Name)
	if taken || len(id) < 8 || len(id) > 32 || strings.Trim(id, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" {
		id = ids.Digest(v.board.Name, id)[:16]
	}
	return id, err
}

// importTask adds a task unless the board has it. Only the given names stand for profiles here.
func (v *visit) importTask(in ImportedTask, members []string) (isNew bool, err error) {
	idOf := func(name string) string {
		if info, err := v.options.Profile(name); err == nil && slices.Contains(members, name) {
			return info.ID
		}
		return ""
	}
	id, err := v.importedID(in.ID)
	if err != nil {
		return false, err
	}
	if has, err := v.exists(`SELECT 1 FROM tasks WHERE id = $1`, id); err != nil || has {
		return false, err
	}
	t := &Task{
		ID: id, Title: excerpt.Chars(strings.Join(strings.Fields(in.Title), " "), maxTitle), Body: excerpt.Chars(in.Body, maxText), Status: in.Status, Role: profiles.Owner,
		Priority: min(max(in.Priority, -maxPriority), maxPriority), Assignee: in.Assignee, assigneeID: idOf(in.Assignee), reviewing: in.Status == Review,
		Reason: excerpt.Chars(in.Reason, maxNote), Summary: excerpt.Chars(in.Summary, maxText),
	}
	if checkSkills(in.Skills) == nil {
		t.Skills = in.Skills
	}
	if err := v.exec(`INSERT INTO tasks (`+taskColumns+`, body, worker_id)
		VALUES ($1, $2, $3, 0, $1, '', '', $4, '', '', 0, '', '', '', '', FALSE, '', 0, 0, 0, $5, $5, '', '', '', '', '', '', '', '')`,
		id, v.board.Name, v.seq+1, in.CreatedBy, in.CreatedAt); err != nil {
		return false, err
	}
	event := func(kind, actor, text string, at time.Time) {
		v.seq++
		err = cmp.Or(err, v.exec(`INSERT INTO task_events (board, seq, task_id, kind, actor, once, at, text) VALUES ($1, $2, $3, $4, $5, '', $6, $7)`,
			v.board.Name, v.seq, id, kind, actor, at, excerpt.Chars(text, maxText)))
	}
	event("created", in.CreatedBy, "", in.CreatedAt)
	for _, run := range in.Runs {
		event(run.Outcome, run.Profile, cmp.Or(run.Summary, run.Error), run.EndedAt)
		err = cmp.Or(err, v.exec(`INSERT INTO task_runs (id, task_id, board, seq, worker_id, worker, role, review, token, node_id, started_at, heartbeat_at,
			expires_at, deadline, ended_at, outcome, note, error, summary) VALUES ($1, $2, $3, $4, $5, $6, 'owner', FALSE, '', '', $7, $8, 0, 0, $8, $9, '', $10, $11)`,
			ids.New(), id, v.board.Name, v.seq, idOf(run.Profile), run.Profile, run.StartedAt, run.EndedAt, run.Outcome, excerpt.Chars(run.Error, maxNote), excerpt.Chars(run.Summary, maxText)))
	}
	for _, comment := range in.Comments {
		event(eventComment, comment.Author, comment.Text, comment.At)
	}
	for _, file := range in.Files {
		err = cmp.Or(err, v.exec(`INSERT INTO task_artifacts (task_id, name, board, media_type, size, data) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
			id, file.Name, v.board.Name, file.MediaType, len(file.Data), file.Data))
	}
	for _, s := range in.Subscribers {
		if profileID := idOf(s.Profile); profileID != "" {
			err = cmp.Or(err, v.exec(`INSERT INTO task_subscriptions (id, task_id, profile_id, chat, session_id, person, told) VALUES ($1, $2, $3, $4, '', $5, $6)
				ON CONFLICT DO NOTHING`, ids.New(), id, profileID, s.Chat, s.Person, v.seq))
		}
	}
	if err != nil {
		return false, err
	}
	if err := v.importLinks(t, in.Parents); err != nil {
		return false, err
	}
	return true, v.save(t)
}

// importLinks links only to tasks that are there already, so it makes no cycle.
func (v *visit) importLinks(t *Task, parents []string) error {
	for _, parent := range parents {
		id, err := v.importedID(parent)
		if err != nil {
			return err
		}
		if err := v.exec(`INSERT INTO task_links (child_id, parent_id) SELECT $1, id FROM tasks WHERE id = $2 AND id <> $1 AND board = $3 ON CONFLICT DO NOTHING`,
			t.ID, id, v.board.Name); err != nil {
			return err
		}
	}
	waits, err := v.exists(`SELECT 1 FROM task_links l JOIN tasks p ON p.id = l.parent_id WHERE l.child_id = $1 AND p.status NOT IN ('done', 'archived') LIMIT 1`, t.ID)
	if waits && (t.Status == Ready || t.Status == Review) {
		t.Status = Todo
	} else if !waits && t.Status == Todo {
		t.Status = Ready
	}
	return err
}
