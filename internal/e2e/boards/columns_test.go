package boards

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
)

func columns(t *testing.T, s *e2e.Server) {
	b := newBoard(t, s, "columns", "columnist")
	b.PutProfile("passer-by", offline)
	type card struct {
		Title, Waiting    string
		Parents, Comments int
		OpenParents       int `json:"open_parents"`
	}
	type column struct {
		Status string
		Total  int
		Cards  []card
	}
	want := func(query, status string, total int, titles ...string) []card {
		t.Helper()
		byStatus := map[string]column{}
		for _, c := range e2e.Decode[struct{ Columns []column }](b.Do(get, b.path+"/columns?"+query, nil).Want(http.StatusOK)).Columns {
			byStatus[c.Status] = c
		}
		got := byStatus[status]
		if len(byStatus) != 8 || got.Total != total || len(got.Cards) != len(titles) {
			t.Fatalf("%s gave %+v, not %d in %s with %q first", query, byStatus, total, status, titles)
		}
		for i, title := range titles {
			if got.Cards[i].Title != title {
				t.Fatalf("%s gave %+v, not %q", query, got.Cards, titles)
			}
		}
		return got.Cards
	}
	old, early, late := b.add(object{"title": "Old"}), b.add(object{"title": "Early"}), b.add(object{"title": "Late"})
	b.add(object{"title": "100% sure!"})
	b.add(object{"title": "Urgent", "priority": 5, "assignee": "columnist"})
	child := b.add(object{"title": "Child", "parents": []string{old.ID, early.ID}})
	b.on(post, child.ID, "/comments", object{"text": "hello"}).Want(http.StatusOK)
	b.on(post, late.ID, "/complete", nil).Want(http.StatusOK)
	b.on(post, early.ID, "/complete", nil).Want(http.StatusOK)

	e2e.Has(t, want("limit=2", "ready", 3, "Urgent", "Old")[0].Waiting, "columnist is paused")
	want("limit=0", "ready", 3)
	want("limit=0&limits=ready:1,done:5", "done", 2, "Early", "Late")
	want("assignee=columnist", "ready", 1, "Urgent")
	for _, text := range []string{"%25", "SURE!"} {
		want("q="+text, "ready", 1, "100% sure!")
	}
	for _, query := range []string{"q=_", "q=%27", "parent=" + old.ID} {
		want(query, "ready", 0)
	}
	want("q="+old.ID, "ready", 1, "Old")
	if got := want("parent="+old.ID, "todo", 1, "Child")[0]; got.Parents != 2 || got.OpenParents != 1 || got.Comments != 1 {
		t.Errorf("the child's card: %+v", got)
	}
	for _, query := range []string{"q=%00", "q=%ff", "parent=%00"} {
		if got := b.Do(get, b.path+"/columns?"+query, nil); got.Status >= http.StatusInternalServerError {
			t.Errorf("%s gave status %d", query, got.Status)
		}
	}
	b.Do(get, b.path+"/columns?limits=done:1001", nil).WantProblem(http.StatusUnprocessableEntity, "invalid_limit")
	b.Do(get, b.path+"/columns?limits=later:1", nil).WantProblem(http.StatusUnprocessableEntity, "invalid_status")
	b.as("owner", "passer-by").Do(get, b.path+"/columns", nil).WantProblem(http.StatusNotFound, "board_not_found")
}
