package store

import (
	"errors"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
)

func TestWritesThatWaitTogetherShareACommitThatAPanicDoesNotSpoil(t *testing.T) {
	counters := metrics.New()
	db, err := Open(t.Context(), Options{Path: filepath.Join(t.TempDir(), "odd name?#%.db"), Metrics: counters})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	const waiting = 50
	var all sync.WaitGroup
	err = db.WriteAll(t.Context(), func(tx *Tx) error {
		for i := range waiting {
			all.Go(func() {
				err := db.WriteAll(t.Context(), func(tx *Tx) error {
					_, err := tx.Exec(`INSERT INTO numbers VALUES ($1)`, i)
					if i == 7 {
						panic("a bug")
					}
					return err
				})
				if _, panicked := errors.AsType[*spawn.Panic](err); panicked != (i == 7) || !panicked && err != nil {
					t.Errorf("write %d: %v", i, err)
				}
			})
		}
		for len(db.engine.(*sqliteEngine).queue) < waiting {
			runtime.Gosched()
		}
		_, err := tx.Exec(`CREATE TABLE numbers (n INTEGER)`)
		return err
	})
	all.Wait()
	var rows int
	if err := errors.Join(err, db.ReadAll(t.Context()).Get(`SELECT count(*) FROM numbers`, nil, &rows)); err != nil {
		t.Fatal(err)
	}
	if commits := testutil.ToFloat64(counters.Commits); commits != 2 || rows != waiting-1 {
		t.Errorf("%d rows in %v commits, want %d in 2", rows, commits, waiting-1)
	}
}
