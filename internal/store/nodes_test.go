package store_test

import (
	"sync"
	"testing"

	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
)

// join adds another node to a world's database.
func join(t *testing.T, w *storetest.World, member store.Member) *store.DB {
	db, err := store.Open(w.Ctx, w.Options)
	w.Must(err)
	t.Cleanup(func() { w.Must(db.Close()) })
	w.Must(db.Join(w.Ctx, member))
	return db
}

func wantHeld(t *testing.T, w *storetest.World, db *store.DB, want int) {
	t.Helper()
	if leases, err := w.DB.Leases(w.Ctx, db.Node()); err != nil || len(leases) != want {
		t.Errorf("it holds %v (%v), want %d", leases, err, want)
	}
}

func TestAFrozenNodesTransactionsDoNotHoldUpItsProfiles(t *testing.T) {
	w := storetest.NewWorld(t, storetest.Postgres(t)) // whose transactions may idle for most of an hour
	ctx := w.Profile("a", "")
	other := join(t, w, store.Member{Serving: true})
	locked, thaw := make(chan struct{}), make(chan struct{})
	var frozen sync.WaitGroup
	frozen.Go(func() {
		if w.DB.WriteHeld(ctx, func(*store.Tx) error { close(locked); <-thaw; return nil }) == nil {
			t.Error("the late commit went through")
		}
	})
	<-locked
	w.Exec(`UPDATE nodes SET expires_at = 0 WHERE id = $1`, w.DB.Node())
	if err := other.Reap(w.Ctx); err != nil {
		t.Error(err)
	}
	close(thaw)
	frozen.Wait()
	wantHeld(t, w, other, 1)
}

func TestASilentNodeIsGivenProfilesOnlyIfNoOtherIsHeard(t *testing.T) {
	w := storetest.NewWorld(t, storetest.Postgres(t))
	silent := join(t, w, store.Member{Serving: true})
	w.Exec(`UPDATE nodes SET heartbeat_at = CASE WHEN id = $1 THEN 0 ELSE expires_at END`, silent.Node())
	w.Profile("a", "")
	w.Profile("b", "")
	wantHeld(t, w, silent, 0)
	w.Must(w.DB.Leave(w.Ctx))
	wantHeld(t, w, silent, 2)
}

func TestACommandGetsTheProfilesOfTheLastNodeThatLeaves(t *testing.T) {
	w := storetest.NewWorld(t, storetest.Postgres(t))
	command := join(t, w, store.Member{})
	w.Profile("a", "")
	wantHeld(t, w, command, 0)
	w.Must(w.DB.Leave(w.Ctx))
	wantHeld(t, w, command, 1)
}
