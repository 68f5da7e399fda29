package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"bulkhead/internal/hermes"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/internal/skills"
	"bulkhead/kanban"
)

// A request is sent once it has this much.
const (
	importBatchRows  = 500
	importBatchBytes = 2 << 20
	importBatchFiles = 25 // skills and tasks
)

// hermesImport is one run of `import hermes`.
type hermesImport struct {
	*invocation
	home    *hermes.Home
	dryRun  bool
	before  arrivals
	results []*importResult
	toldAt  time.Time // of progress
}

func (r *hermesImport) create(ctx context.Context, p *hermes.Profile, result *importResult) error {
	at := slices.IndexFunc(r.before.Profiles, func(a adopt.ProfileArrival) bool { return a.Name == p.Name })
	switch {
	case p.Failure != nil:
		return partFailure{p.Failure}
	case at >= 0 && r.before.Profiles[at].Source != r.home.Source:
		return partFailure{errors.New(adopt.Namesake(p.Name))}
	}
	if result.Outcome = r.outcome(at >= 0); at >= 0 {
		var current json.RawMessage
		err := r.api.get(ctx, apiPath("profiles", p.Name), &current)
		p.Meet(current)
		return err
	}
	if result.Bots = p.Bots(); r.dryRun {
		return nil
	}
	return r.api.call(ctx, http.MethodPut, apiPath("imports", "profiles", p.Name), adopt.ImportedProfile{Source: r.home.Source, Document: p.Document}, nil)
}

func (r *hermesImport) outcome(exists bool) string {
	switch {
	case r.dryRun && exists:
		return "update"
	case r.dryRun:
		return "create"
	case exists:
		return "unchanged"
	}
	return "created"
}

// importBatch counts what is on its way, and sends it in requests of a bounded size.
type importBatch struct {
	*hermesImport
	result     *importResult
	path       string
	take       func() (body any) // and start afresh
	rows, size int
}

// grow follows the adding of something. The weight is its share of importBatchRows.
func (b *importBatch) grow(ctx context.Context, kind string, count, weight, size int) error {
	if count > 0 {
		b.result.Found[kind] += count
	}
	if b.toldAt.IsZero() {
		b.toldAt = time.Now()
	} else if time.Since(b.toldAt) >= progressInterval {
		b.toldAt = time.Now()
		b.note("%s: %d %s so far", b.result.Name, b.result.Found[kind], kind)
	}
	if b.rows, b.size = b.rows+weight, b.size+size; b.rows < importBatchRows && b.size < importBatchBytes {
		return ctx.Err()
	}
	return b.send(ctx)
}

func (b *importBatch) send(ctx context.Context) error {
	body := b.take()
	if b.rows, b.size = 0, 0; b.dryRun {
		return ctx.Err()
	}
	var receipt adopt.ImportReceipt
	err := b.api.call(ctx, http.MethodPost, b.path, body, &receipt)
	for kind, count := range receipt.Added {
		if count > 0 {
			b.result.Added[kind] += count
		}
	}
	for _, refusal := range receipt.Refused {
		if !slices.Contains(b.result.Notes, refusal) {
			b.result.Notes = append(b.result.Notes, refusal)
		}
	}
	return err
}

func (r *hermesImport) fill(ctx context.Context, p *hermes.Profile, result *importResult) error {
	items := adopt.ImportedItems{Secrets: p.Secrets, Notes: p.Memories, Pairings: p.Pairings}
	b := &importBatch{hermesImport: r, result: result, path: apiPath("imports", "profiles", p.Name, "items"), take: func() any {
		body := items
		body.Source, items = r.home.Source, adopt.ImportedItems{}
		return body
	}}
	result.Found[adopt.Secrets], result.Found[adopt.Notes], result.Found[adopt.Pairings] = len(p.Secrets), len(p.Memories), len(p.Pairings)
	if err := p.Skills(func(skill skills.ImportedSkill, size int) error {
		items.Skills = append(items.Skills, skill)
		return b.grow(ctx, adopt.Skills, 1, importBatchRows/importBatchFiles, size)
	}); err != nil {
		return err
	}
	for _, job := range p.Jobs() {
		items.Jobs = append(items.Jobs, job)
		if err := b.grow(ctx, adopt.Jobs, 1, 1, len(job.Prompt)); err != nil {
			return err
		}
	}
	if err := p.Conversations(ctx, func(part adopt.ImportedConversation, size int) error {
		items.Conversations = append(items.Conversations, part)
		return b.grow(ctx, adopt.Messages, len(part.Messages), len(part.Messages), size)
	}); err != nil {
		return err
	}
	return b.send(ctx)
}

// board leaves the result without an outcome for a default board with no tasks, which every home has.
func (r *hermesImport) board(ctx context.Context, board *hermes.Board, result *importResult) error {
	settings := board.Settings
	if settings.Members = append([]string{}, r.imported()...); !slices.Contains(settings.Members, settings.Orchestrator) {
		settings.Orchestrator = ""
	}
	at := slices.IndexFunc(r.before.Boards, func(a kanban.BoardArrival) bool { return a.Name == board.Name })
	var taken error
	if board.Failure != nil {
		taken = partFailure{board.Failure}
	} else if at >= 0 && r.before.Boards[at].Source != r.home.Source {
		taken = partFailure{errors.New("there is a board of that name already, which did not come from this folder and is kept")}
	}
	var tasks []kanban.ImportedTask
	b := &importBatch{hermesImport: r, result: result, path: apiPath("imports", "boards", board.Name), take: func() any {
		body := kanban.ImportedBoard{Source: r.home.Source, Settings: settings, Tasks: tasks}
		tasks = nil
		return body
	}}
	if err := board.Tasks(ctx, func(task kanban.ImportedTask, size int) error {
		if tasks = append(tasks, task); taken != nil {
			return taken
		}
		for _, s := range task.Subscribers {
			note := "left out: the subscriptions of " + s.Profile + ", which was not imported"
			if !slices.Contains(settings.Members, s.Profile) && !slices.Contains(result.Notes, note) {
				result.Notes = append(result.Notes, note)
			}
		}
		return b.grow(ctx, "tasks", 1, importBatchRows/importBatchFiles, size)
	}); err != nil || len(result.Found) == 0 && (settings.Description == "" || taken != nil) {
		return err
	}
	if result.Outcome = r.outcome(at >= 0); at >= 0 {
		if err := r.noteKeptSettings(ctx, board, result); err != nil {
			return err
		}
	}
	return b.send(ctx)
}

func (r *hermesImport) noteKeptSettings(ctx context.Context, board *hermes.Board, result *importResult) error {
	var kept kanban.BoardSettings
	if err := r.api.get(ctx, apiPath("boards", board.Name), &kept); err != nil {
		return err
	}
	compare := func(name string, wanted, have int) {
		if wanted != 0 && wanted != have {
			result.Notes = append(result.Notes, fmt.Sprintf("not applied, since the board is here already and keeps its settings: %s %d", name, wanted))
		}
	}
	compare("failure_limit", board.Settings.FailureLimit, kept.FailureLimit)
	compare("max_running", board.Settings.MaxRunning, kept.MaxRunning)
	return nil
}
