package kanban_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/media"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

func TestRacingClaimsGetEachTaskOnceAndKeepToTheCaps(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("bob", "limits: {parallel_tasks: 3}")
		boards := []string{"team", "b1", "b2", "b3"}
		for _, board := range boards {
			must(w.Put(w.Ctx, board, kanban.BoardSettings{Members: []string{"ann", "bob"}, MaxRunning: 5}))
			for range 6 {
				must(w.Create(w.Ctx, board, kanban.NewTask{Title: "work", Assignee: "bob"}))
			}
		}
		race := func(profile string, boards ...string) (claims []*kanban.Claim) {
			var mu sync.Mutex
			together(12, func(i int) {
				claim, _, err := w.Claim(w.watcher(profile), boards[i%len(boards)])
				mu.Lock()
				defer mu.Unlock()
				if err != nil {
					t.Error(err)
				} else if claim != nil {
					claims = append(claims, claim)
				}
			})
			return claims
		}
		done := map[string]bool{}
		for range 8 {
			claims := race("bob", boards...)
			if len(claims) != 3 {
				t.Fatalf("bob holds %d claims, want its cap of 3", len(claims))
			}
			for _, claim := range claims {
				w.Must(w.finish("bob", claim, "done"))
				done[claim.Task()] = true
			}
		}
		if len(done) != 24 {
			t.Errorf("%d tasks were done, want 24", len(done))
		}
		var last string
		for range 6 {
			last = w.add("ann")
		}
		if claims := race("ann", "team"); len(claims) != 5 {
			t.Errorf("the board has %d claims, want its cap of 5", len(claims))
		}
		w.wantIn(w.get(last).Waiting, "cap of 5")
	})
}

func TestAFreedSlotWakesTheProfilesOtherBoards(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("bob", "limits: {parallel_tasks: 1}")
		must(w.Put(w.Ctx, "other", kanban.BoardSettings{Members: []string{"bob", "cy"}}))
		waiting := must(w.Create(w.Ctx, "other", kanban.NewTask{Title: "work", Assignee: "bob"}))
		w.add("bob")
		claim := w.claim("bob")
		w.wantIn(must(w.Task(w.Ctx, "other", waiting.ID)).Waiting, "limits.parallel_tasks")
		w.signals()
		w.Must(w.Heartbeat(w.watcher("bob"), claim, "halfway"))
		w.Must(w.finish("bob", claim, "done"))
		if got, want := fmt.Sprint(w.signals()), fmt.Sprintf("[{team [ann bob] [%s] false} {other [bob] [] false}]", claim.Run()); got != want {
			t.Errorf("the signals are %s, want %s", got, want)
		}
	})
}

func TestRacingLinksMakeNoCycle(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		for range 10 {
			ring := []string{w.add(""), w.add(""), w.add("")}
			var linked atomic.Int32
			together(3, func(i int) {
				if errOf(w.Link(w.Ctx, "team", ring[i], ring[(i+1)%3])) == nil {
					linked.Add(1)
				}
			})
			if linked.Load() != 2 {
				t.Fatalf("%d links of a ring of 3 were made, want 2", linked.Load())
			}
		}
	})
}

func TestALateWorkerChangesNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.add("bob")
		late := w.claim("bob")
		w.Exec(`UPDATE task_runs SET expires_at = 1`)
		claim, wake, err := w.Claim(w.watcher("bob"), "team")
		if task := w.want(id, "ready expired"); err != nil || claim != nil || wake.Sub(task.Runs[0].EndedAt) != 2*time.Second {
			t.Fatalf("got %v, %v, %v; want a back-off of 2s", claim, wake, err)
		}
		w.skipBackOff()
		second := w.claim("bob")
		held, ctx := w.With(late), w.worker("bob", late)
		for _, err := range []error{
			w.finish("bob", late, "late"), errOf(held.Block(ctx, "team", id, "late")), errOf(held.Comment(ctx, "team", id, "late")),
			errOf(held.Attach(ctx, "team", id, media.New("late.txt", nil))), errOf(held.Create(ctx, "team", kanban.NewTask{Title: "late"})),
			errOf(held.Unblock(ctx, "team", id, "")), w.Heartbeat(ctx, late, ""), w.Fail(ctx, late, "late"), w.Release(ctx, late, "late", 0), w.Prompted(ctx, late, "late", nil),
			w.finish("ann", second, "another profile"), errOf(w.With(&kanban.Claim{}).Complete(w.watcher("bob"), "team", id, "forged")),
		} {
			w.wantCode(err, "claim_lost")
		}
		w.Must(w.finish("bob", second, "in time"))
		if task := w.want(id, "done expired completed"); task.Summary != "in time" {
			t.Errorf("the summary is %q", task.Summary)
		}
	})
}

func TestOnlyItsClaimOrAPersonEndsARun(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id, other := w.add("bob"), w.add("")
		claim := w.claim("bob")
		worker := w.worker("bob", claim)
		child, job := must(profiles.Begin(worker, profiles.Delegate)), must(profiles.Begin(worker, profiles.Cron))
		for _, ctx := range []context.Context{w.chat("bob", profiles.Owner), w.chat("ann", profiles.Owner), child, job, worker} {
			for _, err := range []error{
				errOf(w.Complete(ctx, "team", id, "x")), errOf(w.Block(ctx, "team", id, "x")), errOf(w.RequestReview(ctx, "team", id, "x", "ann")), errOf(w.Archive(ctx, "team", id)),
				errOf(w.Link(ctx, "team", other, id)), errOf(w.Edit(ctx, "team", id, kanban.TaskEdit{Assignee: new("ann")})),
				errOf(w.Edit(ctx, "team", id, kanban.TaskEdit{Triage: new(true)})), errOf(w.Edit(ctx, "team", id, kanban.TaskEdit{Reviewer: new("ann")})),
			} {
				w.wantCode(err, "task_claimed")
			}
		}
		w.wantCode(errOf(w.With(claim).Complete(child, "team", id, "with its parent's claim")), "claim_lost")
		w.wantCode(errOf(w.With(claim).Complete(worker, "team", other, "another's task")), "task_not_claimed")
		w.wantCode(errOf(w.Complete(job, "team", other, "x")), "task_not_claimed")
		w.want(id, "running running")

		person := must(w.Registry.EnterAs(w.Ctx, "ann", profiles.Run{Kind: profiles.Upkeep, Person: profiles.Person{ID: "token:1", Role: profiles.Owner}}))
		must(w.Complete(person, "team", id, "by hand"))
		w.wantCode(w.finish("bob", claim, "late"), "claim_lost")
		w.want(id, "done cancelled")
	})
}

func TestAClaimIsRetakenAfterARestartHoweverLong(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.put(kanban.BoardSettings{FailureLimit: 1})
		id := w.add("bob")
		first := w.claim("bob")
		w.restart()
		const day = int64(24 * time.Hour / time.Microsecond)
		w.Exec(`UPDATE task_runs SET heartbeat_at = heartbeat_at - $1, expires_at = expires_at - $1, deadline = deadline - $1`, day)
		if w.tryClaim("ann") != nil {
			t.Fatal("ann took bob's task")
		}
		again := w.claim("bob")
		if !again.Resumed() || again.Run() != first.Run() || again.Session() != first.Session() || w.tryClaim("bob") != nil {
			t.Fatalf("retook %+v after %+v, or took it twice", again, first)
		}
		w.wantCode(w.finish("bob", first, "from the dead"), "claim_lost")
		w.Must(w.finish("bob", again, "done"))
		w.want(id, "done completed")
	})
}

func TestFailuresBlockAtTheLimitAndRateLimitsDoNot(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id, bob := w.add("bob"), w.watcher("bob")
		for range 2 {
			w.Must(w.Release(bob, w.claim("bob"), "rate limited", time.Hour))
			w.wantIn(w.get(id).Waiting, "backing off until")
			if w.tryClaim("bob") != nil {
				t.Fatal("it was claimed while it backed off")
			}
			w.skipBackOff()
		}
		claim := w.claim("bob")
		w.Exec(`UPDATE task_runs SET deadline = 1`)
		w.wantCode(w.Heartbeat(bob, claim, ""), "claim_lost")
		w.Exec(`UPDATE task_runs SET expires_at = 2`)
		w.tryClaim("bob")
		w.skipBackOff()
		w.Must(w.Fail(bob, w.claim("bob"), "the key MODEL_KEY was refused"))
		w.wantIn(w.want(id, "blocked released released timed_out failed").Reason, "2 times in a row; the last time: the key MODEL_KEY")
	})
}

func TestLeavingABoardEndsClaimsAndSaysWhy(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.add("bob")
		claim := w.claim("bob")
		w.signals()
		w.put(kanban.BoardSettings{Members: []string{"ann"}})
		if changes := w.signals(); !slices.Contains(changes[0].Profiles, "bob") || !slices.Contains(changes[0].Ended, claim.Run()) || len(must(w.Joined(w.watcher("bob")))) > 0 {
			t.Errorf("bob was not told that it has left: %v", changes)
		}
		w.wantCode(w.finish("bob", claim, "late"), "claim_lost")
		w.wantIn(w.want(id, "ready cancelled").Waiting, "bob is not a member")

		w.put(kanban.BoardSettings{})
		claim = w.claim("bob")
		w.Must(w.Prompted(w.watcher("bob"), claim, "bob's soul", nil))
		w.Must(w.Subscribe(w.chat("bob", profiles.Owner), "team", id, kanban.Address{Chat: "telegram:1"}))
		w.Must(w.Registry.Delete(w.Ctx, "bob"))
		w.Must(w.DB.Purge(w.Ctx))
		w.restart() // before the boards were told
		w.Profile("bob", "")
		w.wantCode(errOf(w.Board(w.watcher("bob"), "team")), "board_not_found")
		w.put(kanban.BoardSettings{})
		w.wantIn(w.want(id, "ready cancelled cancelled").Waiting, "deleted")
		if w.tryClaim("bob") != nil || must(w.Run(w.Ctx, "team", id, claim.Run())).SystemPrompt != "" {
			t.Error("the namesake got the task, or the prompt outlived its profile")
		}
		must(w.Edit(w.Ctx, "team", id, kanban.TaskEdit{Assignee: new("bob")}))
		w.claim("bob")

		namesake := must(w.Registry.Get("bob")).ID
		w.Must(w.Registry.Delete(w.Ctx, "bob"))
		w.Forget(w.Ctx, namesake)
		w.want(id, "ready cancelled cancelled cancelled")
	})
}
