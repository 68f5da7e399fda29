package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/tokens"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

const (
	boardsPath = "/api/v1/boards"
	boardPath  = boardsPath + "/{b}"
	taskPath   = boardPath + "/tasks/{id}"
)

type boardInput struct {
	param.OnBoard
	Body kanban.Board
}

type boardLog struct {
	param.OnBoard
	param.Paging
}

// handleBoard adds a route that an admin uses with no scope, and an owner in the scope of the token's profile.
func handleBoard[In, Out any](s *Server, r route, handler func(ctx context.Context, in *In) (*Out, error)) {
	handle(s, r, func(ctx context.Context, in *In) (*Out, error) {
		if path, ok := any(in).(interface{ Subject() (string, string) }); ok {
			callOf(ctx).entry.Target = boardTarget(path.Subject())
		}
		ctx, err := s.asBoardActor(ctx)
		if err != nil {
			return nil, err
		}
		return handler(ctx, in)
	})
}

// boardTarget leaves out text of another shape, as auditTarget does.
func boardTarget(board, task string) string {
	switch {
	case !profiles.ValidName(board):
		return ""
	case !looksLikeID(task):
		return board
	}
	return board + "/" + task
}

func (s *Server) asBoardActor(ctx context.Context) (context.Context, error) {
	token := callOf(ctx).token
	if !token.Role.Bound() {
		return ctx, nil
	}
	return s.enterByHand(ctx, token.Profile, token.ProfileID)
}

// enterByHand enters a profile for the caller, but starts no run: that is how boards tell a person from a model.
func (s *Server) enterByHand(ctx context.Context, name, id string) (context.Context, error) {
	c := callOf(ctx)
	ctx, err := s.enterExactly(ctx, name, id, profiles.Run{Kind: profiles.Upkeep, Person: c.person()})
	if err == nil {
		c.entry.Profile, c.entry.ProfileID = name, id
	}
	return ctx, err
}

func (s *Server) addBoards() {
	boards := s.options.Boards
	handleBoard(s, route{method: http.MethodGet, path: boardsPath, summary: "List the boards; an owner gets those of its profile", rule: allow("board.list", tokens.Viewer, tokens.Owner)},
		func(ctx context.Context, in *param.Paging) (*answer[page[kanban.Board]], error) {
			found, err := boards.List(ctx, in.From(), in.Limit+1)
			return reply(pageOf(found, in.Limit, func(b kanban.Board) string { return b.Name }), err)
		})
	handleBoard(s, route{method: http.MethodGet, path: boardPath, summary: "Read a board's settings", rule: allow("board.get", tokens.Viewer, tokens.Owner)},
		func(ctx context.Context, in *param.OnBoard) (*answer[kanban.Board], error) {
			return reply(boards.Board(ctx, in.Board))
		})
	handleBoard(s, route{method: http.MethodPut, path: boardPath, summary: "Make a board, or replace its members and settings", rule: allow("board.put").audited()},
		func(ctx context.Context, in *boardInput) (*answer[kanban.Board], error) {
			return reply(boards.Put(ctx, in.Board, in.Body.BoardSettings))
		})
	handleBoard(s, route{method: http.MethodDelete, path: boardPath, summary: "Delete a board with all of its tasks", rule: allow("board.delete").audited()},
		func(ctx context.Context, in *param.OnBoard) (*none, error) { return nil, boards.Delete(ctx, in.Board) })
	handleBoard(s, route{method: http.MethodGet, path: boardPath + "/events", summary: "Read a board's log, oldest first", rule: allow("board.events", tokens.Owner)},
		func(ctx context.Context, in *boardLog) (*answer[page[kanban.TaskEvent]], error) {
			return s.taskEvents(ctx, in.Board, "", in.Paging)
		})
	s.addColumns()
	s.addTasks()
	s.addTaskChanges()
	s.addTaskRecords()
}

func (s *Server) taskEvents(ctx context.Context, board, id string, query param.Paging) (*answer[page[kanban.TaskEvent]], error) {
	after, err := query.FromSeq()
	if err != nil {
		return nil, err
	}
	found, err := s.options.Boards.Events(ctx, board, id, after, query.Limit+1)
	return reply(pageOf(found, query.Limit, func(e kanban.TaskEvent) string { return seqCursor(e.Seq) }), err)
}
