package kanban

import (
	"context"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/store"
)

const maxCardText = 200

// Card is as much of a task as a view of the whole board needs.
type Card struct {
	ID          string    `json:"id"`
	Title       string    `json:"title"`
	Status      Status    `json:"status"`
	Assignee    string    `json:"assignee"`
	Reviewer    string    `json:"reviewer,omitempty"`
	Priority    int       `json:"priority"`
	InReview    bool      `json:"in_review,omitempty" doc:"It has a result that is yet to be judged"`
	Waiting     string    `json:"waiting,omitempty" doc:"Why it cannot start now, cut short"`
	Reason      string    `json:"reason,omitempty" doc:"Cut short"`
	Note        string    `json:"note,omitempty" doc:"Its worker's last word of progress, cut short"`
	Parents     int       `json:"parents"`
	OpenParents int       `json:"open_parents" doc:"Those that are unfinished"`
	Comments    int       `json:"comments"`
	Artifacts   int       `json:"artifacts"`
	UpdatedAt   time.Time `json:"updated_at"`
}

// Column is the first tasks of one status.
type Column struct {
	Status Status `json:"status"`
	Total  int    `json:"total"`
	Cards  []Card `json:"cards" nullable:"false" doc:"By priority and then oldest first; finished ones latest first"`
}

// Columns is a board at a glance.
type Columns struct {
	Seq     int64    `json:"seq" doc:"They reflect every event up to this one"`
	Columns []Column `json:"columns" nullable:"false"`
}

// ColumnFilter chooses the cards.
type ColumnFilter struct {
	Text     string // part of a title, or an id
	Assignee string
	Parent   string // only the tasks that wait for it
	Limit    int
	Limits   map[Status]int // in place of Limit
}

const onCards = ` FROM tasks WHERE board = $1 AND ` + seenByActor + ` AND ($6 = '' OR id = $6 OR lower(title) LIKE lower($7) ESCAPE '!')
	AND ($8 = '' OR assignee = $8) AND ($9 = '' OR id IN (SELECT child_id FROM task_links WHERE parent_id = $9))`

// Columns returns a column for each status, of the tasks that the actor sees.
func (b *Boards) Columns(ctx context.Context, board string, filter ColumnFilter) (Columns, error) {
	v, err := b.read(ctx, board)
	if err != nil {
		return Columns{}, err
	}
	for status := range filter.Limits {
		if !slices.Contains(statuses(), status) {
			return Columns{}, noSuchStatus()
		}
	}
	pattern := "%" + strings.NewReplacer("!", "!!", "%", "!%", "_", "!_").Replace(filter.Text) + "%"
	args := slices.Clip(append(v.sight(), filter.Text, pattern, filter.Assignee, filter.Parent))
	totals, err := store.Collect(v.tx, `SELECT status, count(*)`+onCards+` GROUP BY status`, args, func(c *Column) []any { return []any{&c.Status, &c.Total} })
	if err != nil {
		return Columns{}, err
	}
	all, hindrances := Columns{Seq: v.seq}, map[member]string{}
	for _, status := range statuses() {
		column := Column{Status: status, Cards: []Card{}}
		if i := slices.IndexFunc(totals, func(c Column) bool { return c.Status == status }); i >= 0 {
			column.Total = totals[i].Total
		}
		limit, given := filter.Limits[status]
		if !given {
			limit = filter.Limit
		}
		if limit > 0 && column.Total > 0 {
			if column.Cards, err = v.cards(status, args, limit, hindrances); err != nil {
				return Columns{}, err
			}
		}
		all.Columns = append(all.Columns, column)
	}
	return all, nil
}

func (v *visit) cards(status Status, filter store.Args, limit int, hindrances map[member]string) ([]Card, error) {
	order := ` ORDER BY priority DESC, seq`
	if status.finished() {
		order = ` ORDER BY revision DESC, seq DESC`
	}
	type counted struct {
		Task
		card Card
	}
	found, err := store.Collect(v.tx, `SELECT `+taskColumns+`, '',
		(SELECT count(*) FROM task_links WHERE child_id = t.id),
		(SELECT count(*) FROM task_links JOIN tasks p ON p.id = parent_id WHERE child_id = t.id AND p.status NOT IN ('done', 'archived')),
		(SELECT count(*) FROM task_events WHERE task_id = t.id AND kind = 'comment'),
		(SELECT count(*) FROM task_artifacts WHERE task_id = t.id)
		FROM tasks t WHERE id IN (SELECT id`+onCards+` AND status = $10`+order+` LIMIT $11)`+order, append(filter, string(status), limit),
		func(t *counted) []any {
			return append(t.columns(), &t.card.Parents, &t.card.OpenParents, &t.card.Comments, &t.card.Artifacts)
		})
	var open []TaskRun
	if err == nil && status == Running {
		open, err = v.openRuns()
	}
	if err != nil {
		return nil, err
	}
	cards := make([]Card, len(found))
	for i := range found {
		t, c := &found[i].Task, found[i].card
		if at := slices.IndexFunc(open, func(run TaskRun) bool { return run.ID == t.runID }); at >= 0 {
			t.Runs, c.Note = open[at:at+1], excerpt.Chars(open[at].Note, maxCardText)
		}
		waiting, err := v.waiting(t, hindrances)
		if err != nil {
			return nil, err
		}
		c.ID, c.Title, c.Status, c.Priority, c.UpdatedAt = t.ID, t.Title, t.Status, t.Priority, t.UpdatedAt
		c.Assignee, c.Reviewer, c.InReview = t.Assignee, t.Reviewer, t.reviewing && !status.finished()
		c.Waiting, c.Reason = excerpt.Chars(waiting, maxCardText), excerpt.Chars(t.Reason, maxCardText)
		cards[i] = c
	}
	return cards, nil
}
