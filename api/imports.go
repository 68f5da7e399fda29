package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/hermes/adopt"
	"bulkhead/kanban"
)

const (
	importsPath        = "/api/v1/imports"
	maxImportBodyBytes = 48 << 20 // a batch that ends with the largest skill or task
)

// ImportOptions are what an import from another gateway needs.
type ImportOptions struct{ Importer *adopt.Importer }

type importedSoFar struct {
	Profiles []adopt.ProfileArrival `json:"profiles" nullable:"false"`
	Boards   []kanban.BoardArrival  `json:"boards" nullable:"false"`
}

type importProfileInput struct {
	param.InProfile
	Body adopt.ImportedProfile
}

type importedProfileOutcome struct {
	Created bool `json:"created"`
}

type importItemsInput struct {
	param.InProfile
	Body adopt.ImportedItems
}

type importBoardInput struct {
	param.OnBoard
	Body kanban.ImportedBoard
}

func (s *Server) addImports() {
	const profile, board = importsPath + "/profiles/{p}", importsPath + "/boards/{b}"
	importer, boards := s.options.Import.Importer, s.options.Boards
	handle(s, route{method: http.MethodGet, path: importsPath, summary: "List the profiles and boards, with where each was imported from", rule: allow("import.list")},
		func(ctx context.Context, _ *none) (_ *answer[importedSoFar], err error) {
			var all importedSoFar
			if all.Profiles, err = importer.Arrivals(ctx); err == nil {
				all.Boards, err = boards.Arrivals(ctx)
			}
			return reply(all, err)
		})
	handle(s, route{method: http.MethodPut, path: profile, summary: "Begin a profile's import, unless there is one of that name", rule: allow("import.profile").audited()},
		func(ctx context.Context, in *importProfileInput) (*answer[importedProfileOutcome], error) {
			created, err := importer.Create(ctx, in.Profile, in.Body)
			if info, err := s.options.Registry.Get(in.Profile); err == nil {
				callOf(ctx).entry.ProfileID = info.ID
			}
			return reply(importedProfileOutcome{created}, err)
		})
	handle(s, route{method: http.MethodPost, path: profile + "/items", summary: "Add what an imported profile has not been given before",
		maxBody: maxImportBodyBytes, rule: allow("import.items").inProfile().audited()},
		func(ctx context.Context, in *importItemsInput) (*answer[adopt.ImportReceipt], error) {
			return reply(importer.Add(ctx, in.Body))
		})
	handle(s, route{method: http.MethodPost, path: profile + "/start", summary: "Start an imported profile's bots, jobs and curator",
		rule: allow("import.start").inProfile().audited().atHolder()},
		func(ctx context.Context, _ *param.InProfile) (*answer[adopt.ImportStart], error) {
			return reply(importer.Start(ctx))
		})
	handle(s, route{method: http.MethodPost, path: board, summary: "Import a board, or more of its tasks",
		maxBody: maxImportBodyBytes, rule: allow("import.board").audited()},
		func(ctx context.Context, in *importBoardInput) (*answer[adopt.ImportReceipt], error) {
			if err := s.options.DB.Room(ctx); err != nil {
				return nil, err
			}
			added, err := boards.Import(ctx, in.Board, in.Body)
			return reply(adopt.ImportReceipt{Added: map[string]int{"tasks": added}}, err)
		})
	handle(s, route{method: http.MethodPost, path: board + "/start", summary: "Have an imported board's members join it", rule: allow("import.start_board").audited()},
		func(ctx context.Context, in *param.OnBoard) (*none, error) {
			return nil, boards.StartImported(ctx, in.Board)
		})
}
