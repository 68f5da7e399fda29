// Package boards tests who sees and changes the real server's boards and tasks.
package boards

import (
	"net/http"
	"os"
	"testing"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	get, put, post, remove = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodDelete

	offline = "model: {provider: echo}\n"
)

type object = map[string]any

type task struct {
	ID, Title, Body, Status, Summary, Waiting, Role, Assignee string
	Runs                                                      []struct{ ID, Outcome string }
}

// board is a board as one token reaches it.
type board struct {
	*e2e.Client
	path string
}

// newBoard has members that are paused, so that no worker moves its tasks.
func newBoard(t *testing.T, s *e2e.Server, name string, members ...string) board {
	b := board{e2e.NewClient(t, s.URL, e2e.AdminToken), "/api/v1/boards/" + name}
	for _, member := range members {
		b.PutProfile(member, offline)
		b.Do(post, e2e.ProfilePath(member, "pause"), nil).Want(http.StatusOK)
	}
	b.Do(put, b.path, object{"members": members}).Want(http.StatusOK)
	return b
}

func (b board) as(role, profile string) board {
	b.Client, _ = b.Issue(role, profile)
	return b
}

func (b board) add(body object) task {
	return e2e.Decode[task](b.Do(post, b.path+"/tasks", body).Want(http.StatusCreated))
}

func (b board) on(method, id, rest string, body any) e2e.Response {
	return b.Do(method, b.path+"/tasks/"+id+rest, body)
}

func TestBoards(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		tests := map[string]func(*testing.T, *e2e.Server){
			"a task goes through its states":           lifecycle,
			"only members see a board":                 membership,
			"bad input names its cause":                mistakes,
			"columns count and order the tasks":        columns,
			"people in a chat see the tasks they made": chats,
		}
		if s.Database == "" {
			tests["the command line"] = verbs
		}
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(t, s) })
		}
	})
}
