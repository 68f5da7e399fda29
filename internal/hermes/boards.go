package hermes

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/hermes/adopt"
	"bulkhead/kanban"
)

const (
	maxTaskFiles     = 20
	maxTaskFileBytes = 24 << 20
	maxSubscribers   = 20
)

// Board is one board of a home.
type Board struct {
	folder
	Name     string
	Settings kanban.BoardSettings // without members
	Failure  error                // why it cannot be imported yet

	attachments     string
	defaultAssignee string
}

func (h *Home) findBoards() {
	var config setting
	if root := h.profile(rootProfile); root != nil {
		config = root.config.get("kanban")
	}
	add := func(name, dir, attachments string) {
		if !h.has(path.Join(dir, "kanban.db")) {
			return
		}
		b := &Board{folder: folder{home: h, dir: dir}, Name: name, attachments: attachments, defaultAssignee: config.get("default_assignee").text()}
		about := recordOf(b.json("board.json"))
		if isOn(about.text("archived")) {
			h.Notes = append(h.Notes, "left out: the board "+name+", which is archived")
			return
		}
		if name == rootProfile { // so that several homes can each have theirs
			b.Name = h.newName(name)
		}
		b.Settings.Description = strings.Trim(about.text("name")+": "+about.text("description"), ": ")
		b.Settings.FailureLimit, _ = config.get("failure_limit").count().(int)
		b.Settings.MaxRunning, _ = config.get("max_in_progress").count().(int)
		b.Settings.FailureLimit, b.Settings.MaxRunning = min(b.Settings.FailureLimit, 100), min(b.Settings.MaxRunning, 10_000)
		if orchestrator := h.newName(cmp.Or(config.get("orchestrator_profile").text(), rootProfile)); config.get("auto_decompose").flag() != false {
			b.Settings.Orchestrator = orchestrator
		}
		if root := h.root(); root != nil && root.Failure != nil {
			b.Failure = fmt.Errorf("its settings are those of the profile %s, which has to be mended first", root.Name)
		}
		h.Boards = append(h.Boards, b)
	}
	add(rootProfile, ".", "kanban/attachments")
	top := folder{home: h, dir: "."}
	for _, entry := range top.list("kanban/boards") {
		if dir := "kanban/boards/" + entry.Name(); entry.Name() == "_archived" {
			top.note("left out: the boards in %s", dir)
		} else if _, err := h.files.Stat(dir); err != nil {
			top.leaveOut(fileError(dir, err))
		} else {
			add(entry.Name(), dir, "attachments")
		}
	}
	h.Notes = append(h.Notes, top.notes...)
}

// Tasks visits each task after its parents.
func (b *Board) Tasks(ctx context.Context, visit func(task kanban.ImportedTask, size int) error) error {
	for _, p := range b.home.Profiles { // a board is read by all of its members
		for name, value := range p.Secrets {
			b.hide(name, value)
		}
	}
	return b.withDatabase("kanban.db", func(d *database) error {
		var order []string
		tasks, related := map[string]record{}, map[string]map[string][]record{}
		err := d.each(ctx, "tasks", "ORDER BY created_at, rowid", nil, func(row record) error {
			if id := row.text("id"); id != "" && len(id) <= 200 {
				order, tasks[id] = append(order, id), row
			}
			return nil
		})
		for _, table := range []string{"task_links", "task_comments", "task_runs", "task_attachments", "kanban_notify_subs"} {
			related[table] = map[string][]record{}
			err = cmp.Or(err, d.each(ctx, table, "", nil, func(row record) error {
				id := cmp.Or(row.text("task_id"), row.text("child_id"))
				related[table][id] = append(related[table][id], row)
				return nil
			}))
		}
		var send func(id string)
		send = func(id string) {
			row := tasks[id]
			if row == nil || err != nil {
				return
			}
			delete(tasks, id)
			for _, link := range related["task_links"][id] {
				send(link.text("parent_id"))
			}
			if err == nil {
				err = visit(b.taskOf(row, func(table string) []record { return related[table][id] }))
			}
		}
		for _, id := range order {
			send(id)
		}
		return err
	})
}

func (b *Board) taskOf(row record, related func(table string) []record) (t kanban.ImportedTask, size int) {
	text := func(r record, key string) string {
		size += len(r.text(key))
		return b.blank("tasks", r.text(key))
	}
	name := func(r record, key string) string { return b.home.newName(strings.ToLower(r.text(key))) }
	t = kanban.ImportedTask{
		ID: row.text("id"), Title: cmp.Or(strings.TrimSpace(text(row, "title")), "(no title)"), Body: text(row, "body"), Status: kanban.Status(row.text("status")),
		Assignee: name(row, "assignee"), Priority: int(row.number("priority")), Skills: textsOf(decoded(row.text("skills"))), Summary: text(row, "result"),
		CreatedBy: name(row, "created_by"), CreatedAt: cmp.Or(row.time("created_at", time.UTC), time.Now().UTC()),
	}
	for _, link := range related("task_links") {
		t.Parents = append(t.Parents, link.text("parent_id"))
	}
	for _, c := range related("task_comments") {
		t.Comments = append(t.Comments, kanban.ImportedComment{Author: name(c, "author"), Text: text(c, "body"), At: cmp.Or(c.time("created_at", time.UTC), t.CreatedAt)})
	}
	reason := cmp.Or(text(row, "last_failure_error"), text(row, "last_spawn_error"))
	for _, r := range related("task_runs") {
		run := kanban.ImportedRun{Profile: name(r, "profile"), Outcome: r.text("outcome"), Summary: text(r, "summary"), Error: text(r, "error"), StartedAt: cmp.Or(r.time("started_at", time.UTC), t.CreatedAt)}
		run.EndedAt = cmp.Or(r.time("ended_at", time.UTC), run.StartedAt)
		switch run.Outcome {
		case "completed", "review_requested":
			t.Summary = cmp.Or(run.Summary, t.Summary)
		case "blocked":
			reason = cmp.Or(run.Summary, run.Error)
		case "changes_requested", "timed_out":
		case "crashed", "spawn_failed", "gave_up":
			run.Outcome, reason = "failed", run.Error
		default:
			run.Outcome = "released"
		}
		t.Runs = append(t.Runs, run)
	}
	switch t.Status {
	case kanban.Running, kanban.Ready, kanban.Todo:
		if t.Status = kanban.Ready; t.Assignee == "" {
			t.Assignee = b.home.newName(b.defaultAssignee)
		}
	case kanban.Triage, kanban.Review, kanban.Done, kanban.Archived:
	case kanban.Blocked:
		t.Reason = cmp.Or(reason, "it was blocked in Hermes")
	default:
		t.Status, t.Reason = kanban.Blocked, "its status in Hermes was "+string(t.Status)
	}
	var dropped []string
	for _, key := range []string{"workspace_path", "branch_name", "tenant", "model_override", "provider_override", "max_runtime_seconds", "max_retries", "goal_mode", "completion_contract", "idempotency_key"} {
		if row.text(key) != "" && row.text(key) != "0" && t.Status != kanban.Done && t.Status != kanban.Archived {
			dropped = append(dropped, key)
		}
	}
	if len(dropped) > 0 {
		b.note("task %s: not carried over: %s", t.ID, strings.Join(dropped, ", "))
	}
	for _, s := range related("kanban_notify_subs") {
		if platform := s.text("platform"); slices.Contains(adopt.Platforms(), platform) && len(t.Subscribers) < maxSubscribers {
			t.Subscribers = append(t.Subscribers, kanban.ImportedFollower{
				Profile: cmp.Or(name(s, "notifier_profile"), b.home.newName(rootProfile)), Person: platform + ":" + cmp.Or(s.text("user_id"), s.text("chat_id")),
				Chat: platform + ":" + place(s.text("chat_id"), s.text("thread_id")),
			})
		} else {
			b.note("left out: subscriptions of chats on %.20s", platform)
		}
	}
	return t, size + b.attach(&t, related("task_attachments"))
}

// attach looks for each file in the board's own folder, wherever the home was when its path was stored.
func (b *Board) attach(t *kanban.ImportedTask, rows []record) (size int) {
	base := func(name string) string { return path.Base(strings.ReplaceAll(name, `\`, "/")) }
	for _, row := range rows {
		name := strings.TrimLeft(base(row.text("filename")), "./")
		at := path.Join(b.attachments, label(t.ID), base(cmp.Or(row.text("stored_path"), name)))
		data, err := b.bytes(at)
		switch {
		case err != nil:
			b.leaveOut(err)
		case data == nil || name == "" || len(name) > 200:
			b.note("left out: %s: an attachment that is missing, or has no usable name", b.at(at))
		case len(t.Files) == maxTaskFiles || size+len(data) > maxTaskFileBytes:
			b.note("left out: %s: a task can bring %d files and %d MiB", b.at(at), maxTaskFiles, maxTaskFileBytes>>20)
		default:
			t.Files, size = append(t.Files, kanban.ImportedFile{Name: name, MediaType: cmp.Or(row.text("content_type"), "application/octet-stream"), Data: data}), size+len(data)
		}
	}
	return size
}
