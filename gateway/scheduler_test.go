package gateway

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"

	"pgregory.net/rapid"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

// bench drives a scheduler by hand: a started turn runs until the test ends it.
type bench struct {
	*scheduler
	queues  map[string]*queue
	started []startedTurn
}

type startedTurn struct {
	profile  string
	line     *line
	releases int
}

var benchLimits = profiles.Limits{Queued: 6, QueuedPerSession: 3}

func newBench(slots, parallel int, names ...string) *bench {
	b := &bench{scheduler: newScheduler(slots), queues: map[string]*queue{}}
	for _, name := range names {
		b.queues[name] = &queue{parallel: func() int { return parallel }, start: func(l *line, releases int) error {
			b.started = append(b.started, startedTurn{name, l, releases})
			return nil
		}}
	}
	return b
}

func (b *bench) send(profile, session string) error {
	err := b.reserve(b.queues[profile], session, benchLimits)
	if err == nil {
		b.settle(b.queues[profile], session, true)
	}
	return err
}

func (b *bench) end(i int, how step) startedTurn {
	turn := b.started[i]
	b.started = slices.Delete(b.started, i, i+1)
	b.done(b.queues[turn.profile], turn.line, turn.releases, how)
	return turn
}

func TestSlotsGoRoundTheProfiles(t *testing.T) {
	b := newBench(1, 10, "a", "b", "c")
	for _, message := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "c1"} {
		if err := b.send(message[:1], message); err != nil {
			t.Fatal(err)
		}
	}
	var order []string
	for len(b.started) > 0 {
		order = append(order, b.end(0, stepTaken).line.session)
	}
	if want := []string{"a1", "b1", "c1", "a2", "b2", "a3", "a4"}; !slices.Equal(order, want) {
		t.Errorf("ran %q, want %q", order, want)
	}
}

func TestAFreeSlotGoesToTheProfileThatHoldsTheFewest(t *testing.T) {
	b := newBench(3, 10, "busy", "quiet")
	for _, message := range [][2]string{{"busy", "1"}, {"busy", "2"}, {"quiet", "1"}, {"busy", "3"}, {"quiet", "2"}} {
		if err := b.send(message[0], message[1]); err != nil {
			t.Fatal(err)
		}
	}
	if b.end(2, stepTaken); b.started[2].profile != "quiet" {
		t.Error("the busy profile took the quiet one's only slot")
	}
}

func TestSlowBusyProfilesLeaveASlotForAQuietOne(t *testing.T) {
	b := newBench(8, 10, "a", "b", "quiet")
	for _, session := range []string{"1", "2", "3", "4", "5"} {
		if err := errors.Join(b.send("a", session), b.send("b", session)); err != nil {
			t.Fatal(err)
		}
	}
	if err := b.send("quiet", "1"); err != nil || len(b.started) != 8 || b.started[7].profile != "quiet" {
		t.Errorf("running %v, %v", b.started, err)
	}
}

func TestOnlyAQuietProfileCanClaimASpareSlot(t *testing.T) {
	b := newBench(8, 10, "a", "b", "quiet")
	for _, message := range []string{"a1", "a2", "a3", "a4", "b1", "b2", "b3"} {
		if err := b.send(message[:1], message); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"b", "quiet"} {
		if err := b.reserve(b.queues[name], "new", benchLimits); err != nil {
			t.Fatal(err)
		}
		if claimed := b.claim(b.queues[name], "new") != nil; claimed != (name == "quiet") {
			t.Errorf("%s got the last slot: %t", name, claimed)
		}
	}
}

func TestAHoldIsVoidIfTheProfileWasReleasedDuringTheStep(t *testing.T) {
	b := newBench(1, 1, "a")
	if err := b.send("a", "s"); err != nil {
		t.Fatal(err)
	}
	b.release(b.queues["a"]) // the key arrives just after the step found it missing
	if b.end(0, stepHeld); len(b.started) != 1 {
		t.Fatal("the message is stuck")
	}
	if b.end(0, stepHeld); len(b.started) != 0 {
		t.Fatal("a held profile spins")
	}
}

func TestAStopReachesOnlyItsOwnMessageEvenBeforeItBegins(t *testing.T) {
	b := newBench(1, 1, "a")
	if err := errors.Join(b.send("a", "s"), b.send("a", "s")); err != nil {
		t.Fatal(err)
	}
	b.stop(b.queues["a"], "s", 1)
	for i, want := range []error{errStopped, nil} {
		ctx, cancel := context.WithCancelCause(t.Context())
		b.began(b.started[0].line, int64(i+1), cancel)
		if cause := context.Cause(ctx); !errors.Is(cause, want) {
			t.Errorf("message %d: %v", i+1, cause)
		}
		b.end(0, stepTaken)
	}
}

func TestATurnThatStepsAsideFreesItsSlotAndQueuesForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(1, 1, "a", "b")
		if err := errors.Join(b.send("a", "waits"), b.send("a", "waits"), b.send("a", "other"), b.send("b", "quiet")); err != nil {
			t.Fatal(err)
		}
		q, waits := b.queues["a"], b.started[0].line
		b.stepAside(q, waits)
		rejoined := make(chan error, 1)
		go func() { rejoined <- b.rejoin(t.Context(), q, waits) }()
		for _, ahead := range []string{"quiet", "other"} {
			synctest.Wait()
			if len(rejoined) > 0 || len(b.started) != 2 || b.started[1].line.session != ahead {
				t.Fatalf("%s should have the slot: %v", ahead, b.started)
			}
			b.end(1, stepTaken)
		}
		if err := <-rejoined; err != nil || len(b.started) != 1 || b.free != 0 {
			t.Fatalf("%v, with %v running and %d slots free", err, b.started, b.free)
		}
		if b.end(0, stepTaken); len(b.started) != 1 {
			t.Error("the session's next message did not start")
		}
	})
}

func TestATurnThatEndsAsideHoldsUpNoDrainAndReturnsNoSlot(t *testing.T) {
	b := newBench(1, 1, "a")
	if err := b.send("a", "s"); err != nil {
		t.Fatal(err)
	}
	q, l := b.queues["a"], b.started[0].line
	b.stepAside(q, l)
	b.close(q)
	q.slots.wait(nil)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(errStopped)
	if err := b.rejoin(ctx, q, l); !errors.Is(err, errStopped) {
		t.Error(err)
	}
	if b.end(0, stepTaken); b.free != 1 || q.running != 0 || len(q.ready)+len(q.lines) != 0 {
		t.Errorf("%d slots free, and the queue %+v", b.free, q)
	}
}

func TestEveryAcceptedMessageRunsOnceWithinTheLimits(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		const slots, parallel = 3, 2
		names := []string{"a", "b", "c"}
		b := newBench(slots, parallel, names...)
		bySession, byProfile := map[string]int{}, map[string]int{}
		var failed []startedTurn
		end := func(i int, how step) {
			switch turn := b.end(i, how); how {
			case stepTaken:
				bySession[turn.line.session]--
				byProfile[turn.profile]--
			case stepFailed:
				failed = append(failed, turn)
			}
		}
		recoverAll := func(*rapid.T) {
			for _, turn := range failed {
				b.resume(b.queues[turn.profile], turn.line)
			}
			failed = nil
			for _, name := range names {
				b.release(b.queues[name])
			}
		}
		var storing []func() // each ends the commit of a message that has claimed a slot
		t.Repeat(map[string]func(*rapid.T){
			"claim": func(t *rapid.T) {
				profile := rapid.SampledFrom(names).Draw(t, "profile")
				session, q := profile+rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "session"), b.queues[profile]
				if b.reserve(q, session, benchLimits) != nil {
					t.Skip()
				}
				bySession[session]++
				byProfile[profile]++
				slot, before := b.claim(q, session), len(b.started)
				if slot == nil {
					if b.settle(q, session, true); len(b.started) != before {
						t.Fatal("it could start at once, and was given no slot")
					}
					return
				}
				stored := rapid.Bool().Draw(t, "stored")
				storing = append(storing, func() {
					if b.settle(q, session, stored); !stored {
						bySession[session]--
						byProfile[profile]--
					}
					b.launch(q, slot)
				})
			},
			"launch": func(t *rapid.T) {
				if len(storing) == 0 {
					t.Skip()
				}
				storing[0]()
				storing = storing[1:]
			},
			"send": func(t *rapid.T) {
				profile := rapid.SampledFrom(names).Draw(t, "profile")
				session := profile + rapid.SampledFrom([]string{"1", "2", "3"}).Draw(t, "session")
				full := bySession[session] == 3 || byProfile[profile] == 6
				if err := b.send(profile, session); (fault.As(err) != nil) != full {
					t.Fatalf("full is %t, and the answer %v", full, err)
				} else if err == nil {
					bySession[session]++
					byProfile[profile]++
				}
			},
			"end": func(t *rapid.T) {
				if len(b.started) == 0 {
					t.Skip()
				}
				end(rapid.IntRange(0, len(b.started)-1).Draw(t, "turn"), rapid.SampledFrom([]step{stepTaken, stepHeld, stepFailed}).Draw(t, "how"))
			},
			"recover": recoverAll,
			"": func(t *rapid.T) {
				running := map[string]int{}
				for _, turn := range b.started {
					running[turn.profile]++
					running[turn.line.session]++
					if running[turn.profile] > parallel || running[turn.line.session] > 1 || bySession[turn.line.session] < 1 || len(b.started)+len(storing) > slots {
						t.Fatalf("running %v, waiting %v", running, bySession)
					}
				}
			},
		})
		for _, launch := range storing {
			launch()
		}
		for recoverAll(t); len(b.started) > 0; {
			end(0, stepTaken)
		}
		for name, q := range b.queues {
			if byProfile[name] != 0 || q.depth != 0 || len(q.lines) != 0 || b.free != slots {
				t.Fatalf("%s: %d unanswered, depth %d, %d lines kept, %d slots free", name, byProfile[name], q.depth, len(q.lines), b.free)
			}
		}
	})
}

func TestBackgroundWorkLeavesASlotForChats(t *testing.T) {
	for _, c := range []struct{ slots, parallel, want int }{{100, 1, 1}, {100, 2, 1}, {100, 3, 2}, {100, 8, 6}, {3, 64, 2}, {16, 64, 12}} {
		s, chats := newScheduler(c.slots), 0
		q := &queue{parallel: func() int { return c.parallel }, start: func(*line, int) error { chats++; return nil }}
		for i := range 20 {
			l, _ := s.enlist(q, fmt.Sprint("task", i), true)
			l.granted, q.background = make(chan struct{}), append(q.background, l)
		}
		s.release(q)
		s.add(q, "chat")
		if q.enlisted != c.want || chats != min(1, c.parallel-1) {
			t.Errorf("%+v: %d tasks and %d chats run", c, q.enlisted, chats)
		}
	}
}

func TestARestoredSessionIsCountedAgainWhenItSeemsDone(t *testing.T) {
	b := newBench(1, 1, "a")
	q, recounts := b.queues["a"], 0
	b.add(q, "s")              // a message that came after the count
	b.restore(q, "s", 1, true) // and an older one, which seems to have its step
	b.doubt(q, "s", func() { recounts++ })
	if recounts != 0 {
		t.Error("it was counted while a turn ran")
	}
	if b.end(0, stepTaken); recounts != 1 {
		t.Errorf("%d counts after its last step, want 1", recounts)
	}
	if b.doubt(q, "s", func() { recounts++ }); recounts != 2 {
		t.Error("a session whose last step has just ended was not counted")
	}
}
