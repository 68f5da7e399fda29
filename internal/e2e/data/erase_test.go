package data_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

const tasks = "/api/v1/boards/work/tasks"

// worker makes a profile that answers every task with the same calls.
func worker(t *testing.T, s *e2e.Server, name string, calls ...llm.Call) {
	s.PutProfile(name, e2e.ModelAt(model.Start(t, func(req model.Request) model.Answer {
		if req.Messages[len(req.Messages)-1].Role == llm.Tool {
			return model.Answer{Text: "that is all"}
		}
		return model.Answer{Calls: calls}
	})))
}

func attach(name string) llm.Call {
	return e2e.Call("kanban_attach", e2e.Args{"filename": name, "content_base64": "aGVsbG8="})
}

func TestAnErasureTakesFromBoardsAllThatTheProfileWroteAndNoMore(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		worker(t, s, "asker", attach(marker+".txt"), e2e.Call("kanban_create", e2e.Args{"title": marker + " finished", "assignee": "shop"}),
			e2e.Call("kanban_create", e2e.Args{"title": marker + " open", "triage": true}), e2e.Call("kanban_block", e2e.Args{"reason": marker + "?"}))
		worker(t, s, "doer", attach(marker+".txt"), e2e.Call("kanban_complete", e2e.Args{"summary": marker + " result"}))
		worker(t, s, "shop", attach("shops.txt"), e2e.Call("kanban_complete", e2e.Args{"summary": "the shop's word"}))
		worker(t, s, "judge", e2e.Call("kanban_complete", e2e.Args{"summary": marker + " remark"}))
		s.PutProfile("gone", "model: {provider: echo}")
		s.Do(http.MethodPut, "/api/v1/boards/work", map[string]any{"members": []string{"asker", "doer", "shop", "judge", "gone"}}).Want(http.StatusOK)
		type task struct{ ID, Title, Status, Summary string }
		create := func(as *e2e.Client, fields map[string]string) string {
			return tasks + "/" + e2e.Decode[task](as.Do(http.MethodPost, tasks, fields).Want(http.StatusCreated)).ID
		}
		await := func(path, status string) {
			e2e.Eventually(t, path+" is "+status, func() bool { return e2e.Decode[task](s.Do(http.MethodGet, path, nil)).Status == status })
		}
		takenOver := create(s.Client, map[string]string{"title": "taken over", "assignee": "asker"})
		judged := create(s.Client, map[string]string{"title": "judged", "assignee": "shop", "reviewer": "judge"})
		approved := create(s.Client, map[string]string{"title": "approved", "assignee": "doer", "reviewer": "shop"})
		expired := create(s.Client, map[string]string{"title": "expired", "assignee": "doer"})
		owner, _ := s.Issue("owner", "gone")
		own := create(owner, map[string]string{"title": marker})
		await(takenOver, "blocked")
		s.Do(http.MethodPost, takenOver+"/edit", map[string]string{"assignee": "shop"}).Want(http.StatusOK)
		s.Do(http.MethodPost, takenOver+"/unblock", map[string]string{}).Want(http.StatusOK)
		var subtask string
		for _, made := range e2e.Items[task](s.Do(http.MethodGet, tasks, nil)) {
			if made.Title == marker+" finished" {
				subtask = tasks + "/" + made.ID
			}
		}
		for _, path := range []string{takenOver, judged, approved, expired, subtask} {
			await(path, "done")
		}
		s.Do(http.MethodDelete, e2e.ProfilePath("gone"), nil).Want(http.StatusNoContent)
		s.Stop()
		s.Execute(`DELETE FROM audit`) // as retention does
		s.Execute(`DELETE FROM task_events WHERE task_id = '` + filepath.Base(expired) + `'`)

		s.Start()
		for _, name := range []string{"gone", "asker", "doer", "judge"} {
			s.Do(http.MethodPost, e2e.ProfilePath(name, "erase"), nil).Want(http.StatusNoContent)
		}
		s.Do(http.MethodPost, e2e.ProfilePath("never", "erase"), nil).Want(http.StatusNotFound)
		s.Do(http.MethodGet, own, nil).Want(http.StatusNotFound)
		for _, path := range []string{takenOver, judged, subtask} {
			s.Do(http.MethodGet, path, nil).Want(http.StatusOK, "shops.txt")
			if got := e2e.Decode[task](s.Do(http.MethodGet, path, nil)); got.Summary != "the shop's word" {
				t.Errorf("another's result is lost: %+v", got)
			}
		}
		left := e2e.Items[task](s.Do(http.MethodGet, tasks, nil))
		if len(left) != 5 {
			t.Errorf("the tasks are %+v", left)
		}
		for _, one := range left {
			for _, part := range []string{"", "/events"} {
				body := s.Do(http.MethodGet, tasks+"/"+one.ID+part, nil).Want(http.StatusOK).Body
				for _, trace := range []string{marker, "asker", "doer", `"judge"`} {
					if strings.Contains(body, trace) {
						t.Errorf("%s is still in %s", trace, body)
					}
				}
			}
		}
	})
}
