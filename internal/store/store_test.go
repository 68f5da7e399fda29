package store_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
)

type suite struct{ *testing.M }

func (s suite) Run() int { return storetest.Run(s.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

func each(t *testing.T, test func(t *testing.T, w *storetest.World)) {
	storetest.Each(t, func(t *testing.T, url string) { test(t, storetest.NewWorld(t, url)) })
}

func addNote(person string) func(*store.Tx) error {
	return func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO notes (profile_id, person, entries) VALUES ($1, $2, '')`, person)
		return err
	}
}

func people(ctx context.Context, w *storetest.World) []string {
	found, err := store.Collect(w.DB.Read(ctx), `SELECT person FROM notes WHERE profile_id = $1`, nil, func(p *string) []any { return []any{p} })
	w.Must(err)
	slices.Sort(found)
	return found
}

func TestTheHandleSuppliesTheProfileAndRefusesWithoutOne(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		a, b := w.Profile("a", ""), w.Profile("b", "")
		w.Must(w.DB.Write(a, addNote("of a")))
		if got := people(a, w); !slices.Equal(got, []string{"of a"}) || len(people(b, w)) > 0 {
			t.Errorf("a has %q, b has %q", got, people(b, w))
		}
		var count int
		for name, err := range map[string]error{
			"Read":      w.DB.Read(w.Ctx).Get(`SELECT count(*) FROM notes WHERE profile_id = $1`, nil, &count),
			"Write":     w.DB.Write(w.Ctx, addNote("nobody's")),
			"WriteHeld": w.DB.WriteHeld(w.Ctx, addNote("nobody's")),
		} {
			if !errors.Is(err, profiles.ErrNoScope) {
				t.Errorf("%s with no scope: %v", name, err)
			}
		}
		if counted := testutil.ToFloat64(w.Options.Metrics.UnscopedReads.WithLabelValues("store")); counted != 3 {
			t.Errorf("%v refusals were counted", counted)
		}
		for _, query := range []string{`SELECT count(*) FROM notes`, `SELECT count(*) FROM notes WHERE person = $10`} {
			if err := w.DB.Read(b).Get(query, nil, &count); err == nil || !strings.Contains(err.Error(), "must use $1") {
				t.Errorf("%s: %v", query, err)
			}
		}
		w.Must(w.Registry.Delete(w.Ctx, "a"))
		if err := w.DB.Write(a, addNote("late")); !errors.Is(err, profiles.ErrDeleted) {
			t.Errorf("a write after the deletion: %v", err)
		}
	})
}

func TestAFailedWriteLeavesNothingAndSparesTheOthers(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		ctx := w.Profile("a", "")
		var want []string
		var all sync.WaitGroup
		for i := range 90 {
			person := fmt.Sprintf("%02d", i)
			if i%3 == 0 {
				want = append(want, person)
			}
			all.Go(func() {
				committed := false
				err := w.DB.Write(ctx, func(tx *store.Tx) error {
					tx.OnCommit(func() { committed = true })
					switch err := addNote(person)(tx); i % 3 {
					case 1:
						return errors.New("the caller's own refusal")
					case 2:
						return addNote(person)(tx) // breaks the primary key
					default:
						return err
					}
				})
				if sound := i%3 == 0; (err == nil) != sound || committed != sound || store.Failed(err) != (i%3 == 2) {
					t.Errorf("write %d: error %v, committed %t", i, err, committed)
				}
			})
		}
		all.Wait()
		if got := people(ctx, w); !slices.Equal(got, want) {
			t.Errorf("stored %q, want %q", got, want)
		}
	})
}

func TestAWriteThatHasBegunIsNotUndoneByItsCallerLeaving(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		ctx := w.Profile("a", "")
		request, leave := context.WithCancel(ctx)
		defer leave()
		w.Must(w.DB.Write(request, func(tx *store.Tx) error {
			leave()
			return addNote("kept")(tx)
		}))
		if got := people(ctx, w); len(got) != 1 {
			t.Errorf("stored %q", got)
		}
	})
}

func TestTextAndTimesReadBackAlikeOnBothDatabases(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		ctx := w.Profile("a", "")
		w.Must(w.DB.Write(ctx, addNote("nul\x00 bad\xff\xfe ok é😀 '; --")))
		if got := people(ctx, w); got[0] != "nul\uFFFD bad\uFFFD ok é😀 '; --" {
			t.Errorf("stored %q", got)
		}
		for _, want := range []time.Time{{}, time.Date(2026, 3, 1, 2, 3, 4, 5000, time.UTC)} {
			var got time.Time
			w.Must(w.DB.ReadAll(ctx).Get(`SELECT CAST($1 AS BIGINT)`, store.Args{want}, &got))
			if !got.Equal(want) {
				t.Errorf("%v came back as %v", want, got)
			}
		}
	})
}

func TestASchemaNewerThanTheBinaryIsRefused(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		w.Exec(`INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, TRUE)`)
		if err := w.DB.Migrate(w.Ctx); err == nil || !strings.Contains(err.Error(), "version 9999") {
			t.Errorf("Migrate: %v", err)
		}
	})
}

func TestEachStartTakesTheLeasesWithANewEpoch(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		w.Profile("a", "")
		var node string
		var before, epoch int
		w.Must(w.DB.ReadAll(w.Ctx).Get(`SELECT epoch FROM leases`, nil, &before))
		w.Restart()
		w.Must(w.DB.ReadAll(w.Ctx).Get(`SELECT n.id, l.epoch FROM leases l JOIN nodes n ON n.id = l.node_id`, nil, &node, &epoch))
		if node != w.DB.Node() || epoch != before+1 {
			t.Errorf("held by %s at epoch %d, want %s at %d", node, epoch, w.DB.Node(), before+1)
		}
	})
}

func TestANodeThatLostALeaseIsFenced(t *testing.T) {
	w := storetest.NewWorld(t, storetest.Postgres(t))
	ctx := w.Profile("a", "")
	w.Must(w.DB.WriteHeld(ctx, addNote("held")))
	w.Exec(`UPDATE leases SET node_id = 'another', epoch = epoch + 1`)
	if err := w.DB.WriteHeld(ctx, addNote("late")); !errors.Is(err, store.ErrFenced) || len(people(ctx, w)) != 1 {
		t.Errorf("the late write: %v, stored %q", err, people(ctx, w))
	}
}

func TestPurgeRemovesOnlyTheDeletedProfileEvenAfterARestart(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		const events = 1201 // more than two batches
		for _, name := range []string{"gone", "kept"} {
			w.Must(w.DB.Write(w.Profile(name, ""), func(tx *store.Tx) error {
				_, err := tx.Exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $2)
					INSERT INTO events (profile_id, session_id, seq, kind, created_at, detail, text) SELECT $1, 's', i, 'message', 0, '{}', '' FROM n`, events)
				return errors.Join(err, addNote("someone")(tx))
			}))
		}
		w.Must(w.Registry.Delete(w.Ctx, "gone"))
		w.Restart()
		w.Must(w.DB.Purge(w.Ctx))
		for table, want := range map[string]int{"events": events, "notes": 1, "profiles": 1, "leases": 1} {
			var rows int
			w.Must(w.DB.ReadAll(w.Ctx).Get(`SELECT count(*) FROM `+table, nil, &rows))
			if rows != want {
				t.Errorf("%s has %d rows, want %d", table, rows, want)
			}
		}
	})
}

func TestANameLeftByACreationInDoubtCanBeUsed(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		_, err := w.DB.SaveProfiles(w.Ctx, []profiles.Record{{ID: "unknown-to-the-registry", Name: "a"}}, 0)
		w.Must(err)
		scope, _ := profiles.From(w.Profile("a", ""))
		if stored, err := w.DB.LoadProfiles(w.Ctx, profiles.FromTheStart); err != nil || len(stored.Records) != 1 || stored.Records[0].ID != scope.ID() {
			t.Errorf("stored %+v, %v", stored, err)
		}
	})
}

func TestSQLiteIsDurableAndPrivate(t *testing.T) {
	w := storetest.NewWorld(t, "")
	var journal string
	var synchronous int
	w.Must(w.DB.WriteAll(w.Ctx, func(tx *store.Tx) error {
		return errors.Join(tx.Get(`PRAGMA journal_mode`, nil, &journal), tx.Get(`PRAGMA synchronous`, nil, &synchronous))
	}))
	if journal != "wal" || synchronous != 2 {
		t.Errorf("journal_mode %s, synchronous %d; want wal and 2 (FULL)", journal, synchronous)
	}
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(w.Options.Path + suffix); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the file %q: %v, %v", suffix, info, err)
		}
	}
}

func BenchmarkParallelWrites(b *testing.B) {
	w := storetest.NewWorld(b, "")
	ctx := w.Profile("a", "")
	w.Must(w.DB.Write(ctx, addNote("someone")))
	b.SetParallelism(32)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if err := w.DB.Write(ctx, func(tx *store.Tx) error {
				_, err := tx.Exec(`UPDATE notes SET entries = $2 WHERE profile_id = $1`, time.Now().String())
				return err
			}); err != nil {
				b.Error(err)
			}
		}
	})
	b.ReportMetric(float64(b.N)/testutil.ToFloat64(w.Options.Metrics.Commits), "writes/commit")
}

func TestACommandThatNeedsTheDatabaseAloneAndTheNodesKeepEachOtherOut(t *testing.T) {
	w := storetest.NewWorld(t, storetest.Postgres(t))
	second, err := store.Open(w.Ctx, w.Options)
	w.Must(err)
	w.Must(second.Close())
	alone := w.Options
	alone.Alone = true
	if _, err := store.Open(w.Ctx, alone); err == nil || !strings.Contains(err.Error(), "stop every node") {
		t.Errorf("alone beside a node: %v", err)
	}
}

func TestAChangeWorkedOutWithoutAnotherNodesIsWorkedOutAgain(t *testing.T) {
	each(t, func(t *testing.T, w *storetest.World) {
		other, err := profiles.Open(w.Ctx, w.DB, profiles.Hooks{})
		w.Must(err)
		defer other.Close()
		first, err := profiles.From(w.Profile("a", ""))
		w.Must(err)
		if _, err := w.DB.SaveProfiles(w.Ctx, []profiles.Record{{ID: "twin", Name: "a"}}, 0); !errors.Is(err, profiles.ErrStale) {
			t.Errorf("a stale save: %v", err)
		}
		outcome, err := other.Put(w.Ctx, "a", []byte("model: {provider: echo}\nsoul: new"))
		if info, _ := other.Get("a"); err != nil || outcome != profiles.Updated || info.ID != first.ID() {
			t.Errorf("the other registry's put: %s, %v, %+v", outcome, err, info)
		}
		w.Must(w.Registry.Refresh(w.Ctx))
		if soul := first.Info().Settings.Soul; soul != "new" {
			t.Errorf("soul after a refresh: %q", soul)
		}
	})
}

func TestTheWaitForItsTurnCountsAgainstAWritesTime(t *testing.T) {
	const writes = 200
	w := storetest.NewWorld(t, storetest.Postgres(t))
	crowded, other := w.Profile("crowded", ""), w.Profile("other", "")
	w.Must(w.DB.Write(other, func(*store.Tx) error { return nil }))
	w.DB.LimitWrites(time.Second)
	var begun atomic.Int64
	var all sync.WaitGroup
	for range writes {
		all.Go(func() {
			err := w.DB.Write(crowded, func(tx *store.Tx) error {
				begun.Add(1)
				_, err := tx.Exec(`SELECT $1::text, pg_sleep(2)`)
				return err
			})
			if !store.Failed(err) {
				t.Errorf("a stalled write ended with %v", err)
			}
		})
	}
	if all.Wait(); begun.Load() > writes/2 {
		t.Errorf("%d of %d writes began, though most had used up their time in the queue", begun.Load(), writes)
	}
}
