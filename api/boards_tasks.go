package api

import (
	"context"
	"net/http"

	"bulkhead/api/internal/param"
	"bulkhead/internal/tokens"
	"bulkhead/kanban"
)

type taskAnswer = answer[*kanban.Task]

type newTaskInput struct {
	param.OnBoard
	Body kanban.NewTask
}

type taskList struct {
	param.OnBoard
	Status   string `query:"status" doc:"Only tasks with this status; without it, all but the archived"`
	Assignee string `query:"assignee"`
	param.Paging
}

type anyTask struct {
	ID string `path:"id"`
}

type taskLog struct {
	param.OfTask
	param.Paging
}

type taskInput[T any] struct {
	param.OfTask
	Body T
}

// optionalTaskInput is for a body that may be left out.
type optionalTaskInput[T any] struct {
	param.OfTask
	Body *T
}

type taskLink struct {
	param.OfTask
	Parent string `path:"parent" doc:"The id of the task to wait for"`
}

type (
	taskComment struct {
		Text string `json:"text"`
	}
	taskSummary struct {
		Summary string `json:"summary,omitempty"`
	}
	taskReason struct {
		Reason string `json:"reason"`
	}
	taskReply struct {
		Answer string `json:"answer,omitempty" doc:"It becomes a comment, which the next run reads"`
	}
	taskReviewRequest struct {
		Summary  string `json:"summary"`
		Reviewer string `json:"reviewer,omitempty" doc:"A member. Without one, the task's own reviewer, or else a person"`
	}
	taskApproval struct {
		Comment string `json:"comment,omitempty"`
	}
)

func (s *Server) addTasks() {
	boards := s.options.Boards
	handleBoard(s, route{method: http.MethodPost, path: boardPath + "/tasks", summary: "Make a task", status: http.StatusCreated, rule: allow("task.create", tokens.Owner).audited()},
		func(ctx context.Context, in *newTaskInput) (*taskAnswer, error) {
			task, err := boards.Create(ctx, in.Board, in.Body)
			if err == nil {
				callOf(ctx).entry.Target = boardTarget(in.Board, task.ID)
			}
			return reply(task, err)
		})
	handleBoard(s, route{method: http.MethodGet, path: boardPath + "/tasks", summary: "List a board's tasks, oldest first", rule: allow("task.list", tokens.Owner)},
		func(ctx context.Context, in *taskList) (*answer[page[kanban.Task]], error) {
			after, err := in.FromSeq()
			if err != nil {
				return nil, err
			}
			found, err := boards.Tasks(ctx, in.Board, kanban.Filter{Status: kanban.Status(in.Status), Assignee: in.Assignee, After: after, Limit: in.Limit + 1})
			return reply(pageOf(found, in.Limit, func(t kanban.Task) string { return seqCursor(t.Seq) }), err)
		})
	handleBoard(s, route{method: http.MethodGet, path: taskPath, summary: "Read a task, and why it cannot start", rule: allow("task.get", tokens.Owner)},
		func(ctx context.Context, in *param.OfTask) (*taskAnswer, error) {
			return reply(boards.Task(ctx, in.Board, in.ID))
		})
	handleBoard(s, route{method: http.MethodGet, path: "/api/v1/tasks/{id}", summary: "Read a task without naming its board", rule: allow("task.find", tokens.Owner)},
		func(ctx context.Context, in *anyTask) (*taskAnswer, error) {
			board, err := boards.Locate(ctx, in.ID)
			if err != nil {
				return nil, err
			}
			return reply(boards.Task(ctx, board, in.ID))
		})
	handleBoard(s, route{method: http.MethodDelete, path: taskPath, summary: "Delete an archived task", rule: allow("task.delete", tokens.Owner).audited()},
		func(ctx context.Context, in *param.OfTask) (*none, error) {
			return nil, boards.Remove(ctx, in.Board, in.ID)
		})
	handleBoard(s, route{method: http.MethodGet, path: taskPath + "/events", summary: "Read a task's log, oldest first", rule: allow("task.events", tokens.Owner)},
		func(ctx context.Context, in *taskLog) (*answer[page[kanban.TaskEvent]], error) {
			return s.taskEvents(ctx, in.Board, in.ID, in.Paging)
		})
}

func taskChange(method, path, action, summary string) route {
	return route{method: method, path: taskPath + path, summary: summary, rule: allow("task."+action, tokens.Owner).audited()}
}

func (s *Server) addTaskChanges() {
	boards := s.options.Boards
	handleBoard(s, taskChange(http.MethodPost, "/edit", "edit", "Change some fields of a task"),
		func(ctx context.Context, in *taskInput[kanban.TaskEdit]) (*taskAnswer, error) {
			return reply(boards.Edit(ctx, in.Board, in.ID, in.Body))
		})
	handleBoard(s, taskChange(http.MethodPost, "/comments", "comment", "Comment on a task"),
		func(ctx context.Context, in *taskInput[taskComment]) (*taskAnswer, error) {
			return reply(boards.Comment(ctx, in.Board, in.ID, in.Body.Text))
		})
	handleBoard(s, taskChange(http.MethodPut, "/parents/{parent}", "link", "Make a task wait for another"),
		func(ctx context.Context, in *taskLink) (*taskAnswer, error) {
			return reply(boards.Link(ctx, in.Board, in.Parent, in.ID))
		})
	handleBoard(s, taskChange(http.MethodDelete, "/parents/{parent}", "unlink", "Let a task go on without another"),
		func(ctx context.Context, in *taskLink) (*taskAnswer, error) {
			return reply(boards.Unlink(ctx, in.Board, in.Parent, in.ID))
		})
	handleBoard(s, taskChange(http.MethodPost, "/complete", "complete", "Complete a task, ending any run"),
		func(ctx context.Context, in *optionalTaskInput[taskSummary]) (*taskAnswer, error) {
			return reply(boards.Complete(ctx, in.Board, in.ID, orEmpty(in.Body).Summary))
		})
	handleBoard(s, taskChange(http.MethodPost, "/block", "block", "Block a task, ending any run"),
		func(ctx context.Context, in *taskInput[taskReason]) (*taskAnswer, error) {
			return reply(boards.Block(ctx, in.Board, in.ID, in.Body.Reason))
		})
	handleBoard(s, taskChange(http.MethodPost, "/unblock", "unblock", "Let a blocked task go on, with an answer to its question"),
		func(ctx context.Context, in *optionalTaskInput[taskReply]) (*taskAnswer, error) {
			return reply(boards.Unblock(ctx, in.Board, in.ID, orEmpty(in.Body).Answer))
		})
	handleBoard(s, taskChange(http.MethodPost, "/request-review", "request_review", "Hand in a result for review"),
		func(ctx context.Context, in *taskInput[taskReviewRequest]) (*taskAnswer, error) {
			return reply(boards.RequestReview(ctx, in.Board, in.ID, in.Body.Summary, in.Body.Reviewer))
		})
	handleBoard(s, taskChange(http.MethodPost, "/approve", "approve", "Approve a result that is in review"),
		func(ctx context.Context, in *optionalTaskInput[taskApproval]) (*taskAnswer, error) {
			return reply(boards.Approve(ctx, in.Board, in.ID, orEmpty(in.Body).Comment))
		})
	handleBoard(s, taskChange(http.MethodPost, "/request-changes", "request_changes", "Send a result that is in review back to the assignee"),
		func(ctx context.Context, in *taskInput[taskReason]) (*taskAnswer, error) {
			return reply(boards.RequestChanges(ctx, in.Board, in.ID, in.Body.Reason))
		})
	handleBoard(s, taskChange(http.MethodPost, "/archive", "archive", "Archive a task, ending any run"),
		func(ctx context.Context, in *param.OfTask) (*taskAnswer, error) {
			return reply(boards.Archive(ctx, in.Board, in.ID))
		})
}
