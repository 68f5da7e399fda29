package kanban_test

import (
	"errors"
	"testing"

	"bulkhead/internal/store"
)

func TestANodeThatHasLostAProfileClaimsNoneOfItsTasks(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		if !w.DB.Shared() {
			t.Skip("SQLite has one node")
		}
		id := w.add("ann")
		w.Exec(`UPDATE leases SET node_id = 'another', epoch = epoch + 1`)
		if claim, _, err := w.Claim(w.watcher("ann"), "team"); claim != nil || !errors.Is(err, store.ErrFenced) {
			t.Errorf("got %v, %v", claim, err)
		}
		if runs := w.get(id).Runs; len(runs) != 0 {
			t.Errorf("the task has the runs %+v", runs)
		}
	})
}
