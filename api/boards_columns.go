package api

import (
	"context"
	"net/http"
	"strconv"
	"strings"

	"bulkhead/api/internal/param"
	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
	"bulkhead/kanban"
)

const maxCards = 1000

type columnsQuery struct {
	param.OnBoard
	Text     string   `query:"q" maxLength:"400" doc:"Part of a title, or a whole id"`
	Assignee string   `query:"assignee" maxLength:"100"`
	Parent   string   `query:"parent" maxLength:"100" doc:"Only the tasks that wait for this one"`
	Limit    int      `query:"limit" minimum:"0" maximum:"1000" default:"30" doc:"Cards in each column"`
	Limits   []string `query:"limits" doc:"Limits for single columns, such as done:100,archived:0"`
}

func (s *Server) addColumns() {
	handleBoard(s, route{method: http.MethodGet, path: boardPath + "/columns", summary: "Count a board's tasks by status, with the first of each", rule: allow("board.columns", tokens.Owner)},
		func(ctx context.Context, in *columnsQuery) (*answer[kanban.Columns], error) {
			filter := kanban.ColumnFilter{Text: in.Text, Assignee: in.Assignee, Parent: in.Parent, Limit: in.Limit, Limits: map[kanban.Status]int{}}
			for _, pair := range in.Limits {
				status, number, _ := strings.Cut(pair, ":")
				limit, err := strconv.Atoi(number)
				if err != nil || limit < 0 || limit > maxCards {
					return nil, fault.New(fault.Invalid, "invalid_limit", "each of `limits` is a status and a number from 0 to %d, such as done:100", maxCards)
				}
				filter.Limits[kanban.Status(status)] = limit
			}
			return reply(s.options.Boards.Columns(ctx, in.Board, filter))
		})
}
