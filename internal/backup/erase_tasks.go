package backup

import (
	"slices"
	"strings"

	"bulkhead/internal/store"
)

const erased = "(erased)"

// namedIn is the condition that a column holds the profile named $1, or one of its people. A bare "admin" is the server's.
func namedIn(column string) string {
	return `(` + column + ` = $1 AND ` + column + ` <> 'admin' OR substr(` + column + `, 1, length($1) + 1) = $1 || '/')`
}

// touchedTasks selects the tasks that the profile named $1 made, ran or wrote to.
func touchedTasks() string {
	return `SELECT id FROM tasks WHERE ` + namedIn("created_by") + ` UNION SELECT task_id FROM task_runs WHERE worker = $1
		UNION SELECT task_id FROM task_events WHERE ` + namedIn("actor")
}

type taskRun struct {
	seq                       int64
	own, review               bool
	outcome, summary, failure string
}

type taskEvent struct {
	seq        int64
	own        bool
	kind, text string
}

// taskHistory tells which of a task's texts are one profile's. It needs both lists, since events expire and people leave no runs.
type taskHistory struct {
	runs   []taskRun
	events []taskEvent
}

// relays reports whether an event is an approval, which repeats the result of whoever asked for the review.
func (h taskHistory) relays(e taskEvent) bool {
	return e.kind == "completed" &&
		(slices.ContainsFunc(h.events, func(asked taskEvent) bool { return asked.kind == "review_requested" && asked.text == e.text }) ||
			slices.ContainsFunc(h.runs, func(r taskRun) bool { return r.outcome == "review_requested" && r.summary == e.text }))
}

// ownsResult reports whether the profile was the last to hand in this text.
func (h taskHistory) ownsResult(text string) (own bool) {
	handsIn := func(kind string) bool { return kind == "completed" || kind == "review_requested" }
	var last int64
	for _, r := range h.runs {
		if handsIn(r.outcome) && !r.review && r.summary == text {
			last, own = r.seq, r.own
		}
	}
	for _, e := range h.events {
		if handsIn(e.kind) && e.text == text && e.seq > last && !h.relays(e) {
			own = e.own
		}
	}
	return own
}

// quotesRun reports whether a text repeats how a run of the profile ended, that being the last run before seq.
func (h taskHistory) quotesRun(text string, seq int64) bool {
	for _, r := range slices.Backward(h.runs) {
		if r.seq < seq {
			return r.own && (r.failure != "" && strings.HasSuffix(text, r.failure) || r.summary != "" && strings.HasSuffix(text, r.summary))
		}
	}
	return false
}

func (h taskHistory) ownsEvent(e taskEvent) bool {
	switch e.kind {
	case "completed":
		return h.ownsResult(e.text)
	case "comment", "attached", "review_requested", "blocked":
		return e.own
	}
	return e.own || h.quotesRun(e.text, e.seq)
}

// ownsLatest goes by the last event with that text, among files' names or among all others.
func (h taskHistory) ownsLatest(text string, file, otherwise bool) bool {
	for _, e := range slices.Backward(h.events) {
		if e.text == text && e.kind != "comment" && (e.kind == "attached") == file {
			return h.ownsEvent(e)
		}
	}
	return otherwise
}

// eraseWords takes what the profile wrote out of one task's result, reason, files and events.
func eraseWords(tx *store.Tx, name, task string) (err error) {
	var h taskHistory
	if h.runs, err = store.Collect(tx, `SELECT seq, worker = $1, review, outcome, summary, error FROM task_runs WHERE task_id = $2 ORDER BY seq`, store.Args{name, task},
		func(r *taskRun) []any { return []any{&r.seq, &r.own, &r.review, &r.outcome, &r.summary, &r.failure} }); err != nil {
		return err
	}
	if h.events, err = store.Collect(tx, `SELECT seq, `+namedIn("actor")+`, kind, text FROM task_events WHERE task_id = $2 ORDER BY seq`, store.Args{name, task},
		func(e *taskEvent) []any { return []any{&e.seq, &e.own, &e.kind, &e.text} }); err != nil {
		return err
	}
	var summary, reason string
	var revision int64
	if err := tx.Get(`SELECT summary, reason, revision FROM tasks WHERE id = $1`, store.Args{task}, &summary, &reason, &revision); err != nil {
		return err
	}
	files, err := store.Column[string](tx, `SELECT name FROM task_artifacts WHERE task_id = $1`, task)
	exec := func(own bool, statement string, args ...any) {
		if own && err == nil {
			_, err = tx.Exec(statement, append([]any{task}, args...)...)
		}
	}
	ownResult := h.ownsResult(summary)
	exec(ownResult, `UPDATE tasks SET summary = '' WHERE id = $1`)
	exec(h.ownsLatest(reason, false, h.quotesRun(reason, revision+1)), `UPDATE tasks SET reason = '' WHERE id = $1`)
	for _, file := range files {
		exec(h.ownsLatest(file, true, ownResult), `DELETE FROM task_artifacts WHERE task_id = $1 AND name = $2`, file)
	}
	for _, e := range h.events {
		exec(e.text != "" && h.ownsEvent(e), `UPDATE task_events SET text = '' WHERE task_id = $1 AND seq = $2`, e.seq)
		// Another's run that it cut short names it.
		exec(e.own && e.kind == "cancelled", `UPDATE task_runs SET error = '' WHERE task_id = $1 AND outcome = 'cancelled' AND error = $2`, e.text)
	}
	return err
}
