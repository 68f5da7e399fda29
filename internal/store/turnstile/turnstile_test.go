package turnstile

import (
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// crowd has writers of one profile, each of which repeats a write of a millisecond until stop.
type crowd struct {
	inside, done atomic.Int64
	stop         func()
}

func startCrowd(gate *Turnstile, profile string, writers int) *crowd {
	var ending atomic.Bool
	var all sync.WaitGroup
	c := &crowd{stop: func() { ending.Store(true); all.Wait() }}
	for range writers {
		all.Go(func() {
			for !ending.Load() {
				_ = gate.Pass(profile, func() error {
					c.inside.Add(1)
					time.Sleep(time.Millisecond)
					c.inside.Add(-1)
					c.done.Add(1)
					return nil
				})
			}
		})
	}
	return c
}

func (c *crowd) insideAfter(wait time.Duration) int64 {
	time.Sleep(wait)
	synctest.Wait()
	return c.inside.Load()
}

func TestAProfileIsHeldBackOnlyInCompanyAndNeverHoldsUpAQuietOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Turnstile{Cores: 64}
		loud := startCrowd(&gate, "loud", 20)
		if inside := loud.insideAfter(time.Second); inside != 20 {
			t.Errorf("alone, it has %d of 20 writes under way", inside)
		}
		quiet := func() {
			asked := time.Now()
			_ = gate.Pass("quiet", func() error {
				if waited := time.Since(asked); waited > 0 {
					t.Errorf("the quiet profile waited %v", waited)
				}
				return nil
			})
		}
		quiet()
		if inside := loud.insideAfter(time.Second); inside != width {
			t.Errorf("in company, it has %d writes under way", inside)
		}
		quiet()
		if inside := loud.insideAfter(minHeadStart - time.Millisecond); inside != 0 {
			t.Errorf("during a head start, it has %d writes under way", inside)
		}
		loud.stop()
		time.Sleep(company)
		loud = startCrowd(&gate, "loud", 20)
		if inside := loud.insideAfter(time.Second); inside != 20 {
			t.Errorf("alone again, it has %d of 20 writes under way", inside)
		}
		if loud.stop(); len(gate.lanes) != 0 {
			t.Errorf("%d lanes are kept", len(gate.lanes))
		}
	})
}

func TestAHeadStartOutlastsAWriteOnASlowDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Turnstile{Cores: 64}
		var beside int64
		loud := startCrowd(&gate, "loud", 20)
		for range 10 {
			time.Sleep(200 * time.Millisecond)
			_ = gate.Pass("quiet", func() error {
				beside = loud.insideAfter(20 * time.Millisecond)
				return nil
			})
		}
		if loud.stop(); beside != 0 {
			t.Errorf("%d writes were under way at the end of the lone one", beside)
		}
	})
}

func TestEndlessLoneWritesLeaveACrowdedProfileMostOfItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Turnstile{Cores: 64}
		steady, loud := startCrowd(&gate, "steady", 1), startCrowd(&gate, "loud", 50)
		time.Sleep(time.Second)
		if done := loud.done.Load(); done < 1000*width/2 {
			t.Errorf("the crowded profile made %d writes in a second", done)
		}
		if done := steady.done.Load(); done < 999 {
			t.Errorf("the steady profile made %d writes in a second", done)
		}
		steady.stop()
		loud.stop()
	})
}

func TestProfilesWithAFewWritesEachNeverWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Turnstile{Cores: 1}
		crowds := []*crowd{startCrowd(&gate, "a", 1), startCrowd(&gate, "b", width), startCrowd(&gate, "c", width)}
		time.Sleep(time.Second)
		synctest.Wait()
		if b, c := crowds[1].done.Load(), crowds[2].done.Load(); b != 1000*width || c != 1000*width {
			t.Errorf("they made %d and %d writes in a second", b, c)
		}
		for _, c := range crowds {
			c.stop()
		}
	})
}

func TestACrowdedProfileInCompanyGetsWritesByTheNumberOfCores(t *testing.T) {
	for cores, want := range map[int]int64{1: 1, 2: 1, 5: 2, 9: 4, 64: width} {
		synctest.Test(t, func(t *testing.T) {
			gate := Turnstile{Cores: cores}
			_ = gate.Pass("quiet", func() error { return nil })
			loud := startCrowd(&gate, "loud", 50)
			if inside := loud.insideAfter(time.Second); inside != want {
				t.Errorf("on %d cores it has %d writes of a millisecond under way, want %d", cores, inside, want)
			}
			loud.stop()
		})
	}
}

func TestAProfileStaysCrowdedBetweenWavesAndNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := Turnstile{Cores: 1}
		quiet := func() { _ = gate.Pass("quiet", func() error { return nil }) }
		quiet()
		flood := startCrowd(&gate, "loud", 20)
		time.Sleep(time.Second)
		flood.stop()
		for _, wave := range []struct {
			after time.Duration
			want  int64
		}{{crowdedFor / 2, 1}, {crowdedFor, width}} {
			time.Sleep(wave.after)
			loud := startCrowd(&gate, "loud", width)
			if inside := loud.insideAfter(10 * time.Millisecond); inside != wave.want || gate.Width("loud") != int(inside) {
				t.Errorf("after a rest of %v it has %d writes under way, want %d", wave.after, inside, wave.want)
			}
			loud.stop()
		}
		if quiet(); len(gate.crowded) != 0 {
			t.Errorf("%d profiles are kept", len(gate.crowded))
		}
	})
}

func TestAFewOverlapsDoNotKeepAProfileCrowdedButASteadyStreamDoes(t *testing.T) {
	for rest, want := range map[time.Duration]int{50 * time.Millisecond: width, 0: 1} {
		synctest.Test(t, func(t *testing.T) {
			gate := Turnstile{Cores: 1}
			_ = gate.Pass("quiet", func() error { return nil })
			for _, writers := range append([]int{20}, slices.Repeat([]int{3}, 200)...) {
				var wave sync.WaitGroup
				for range writers {
					wave.Go(func() { _ = gate.Pass("loud", func() error { time.Sleep(time.Millisecond); return nil }) })
				}
				wave.Wait()
				time.Sleep(rest)
			}
			if got := gate.Width("loud"); got != want {
				t.Errorf("with rests of %v, it may have %d writes under way, want %d", rest, got, want)
			}
		})
	}
}
