package spawn_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"bulkhead/internal/spawn"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type key struct{}

type recorder struct {
	mu      sync.Mutex
	running map[string]int
	panics  []string
}

func (r *recorder) count(name string, delta int) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[name] += delta
	return r.running[name]
}
func (r *recorder) Started(name string) { r.count(name, 1) }
func (r *recorder) Ended(name string)   { r.count(name, -1) }
func (r *recorder) Panicked(ctx context.Context, name string, err error) {
	r.panics = append(r.panics, ctx.Value(key{}).(string)+" "+name+" "+err.Error())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWorkHasTheCallersValuesAndTheOwnersLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner := spawn.NewGroup(t.Context(), nil)
		request, endRequest := context.WithTimeout(context.WithValue(owner.Attach(t.Context()), key{}, "caller"), time.Second)
		var value any
		var ended atomic.Pointer[error]
		must(t, spawn.Go(request, "work", func(ctx context.Context) {
			value = ctx.Value(key{})
			if _, limited := ctx.Deadline(); limited {
				t.Error("the request's deadline was forwarded")
			}
			<-ctx.Done()
			time.Sleep(time.Minute) // Stop must wait this out
			ended.Store(new(context.Cause(ctx)))
		}))
		endRequest()
		time.Sleep(time.Hour)
		if ended.Load() != nil {
			t.Fatal("the work ended with its request")
		}
		cause := errors.New("the profile was deleted")
		owner.Stop(cause)
		if got := ended.Load(); got == nil || !errors.Is(*got, cause) || value != "caller" {
			t.Fatalf("after Stop: cause %v, value %v", got, value)
		}
	})
}

func TestGoRefusesWithoutALiveOwner(t *testing.T) {
	never := func(context.Context) { t.Error("it ran") }
	if err := spawn.Go(t.Context(), "work", never); !errors.Is(err, spawn.ErrNoOwner) {
		t.Errorf("with no owner: %v", err)
	}
	parent := spawn.NewGroup(t.Context(), nil)
	child := spawn.NewGroup(parent.Attach(t.Context()), nil)
	parent.Stop(nil)
	parent.Stop(nil)
	if err := spawn.Go(child.Attach(t.Context()), "work", never); !errors.Is(err, spawn.ErrStopped) {
		t.Errorf("under a stopped owner: %v", err)
	}
}

func TestStoppingOneGroupLeavesItsSiblingUntilTheParentStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		seen := &recorder{running: map[string]int{}}
		parent := spawn.NewGroup(t.Context(), seen)
		groups := map[string]*spawn.Group{}
		for _, name := range []string{"a", "b"} {
			groups[name] = spawn.NewGroup(parent.Attach(t.Context()), nil)
			must(t, spawn.Go(groups[name].Attach(t.Context()), name, func(ctx context.Context) { <-ctx.Done() }))
		}
		groups["a"].Stop(nil)
		synctest.Wait()
		if a, b := seen.count("a", 0), seen.count("b", 0); a != 0 || b != 1 {
			t.Fatalf("running: a %d, b %d", a, b)
		}
		parent.Stop(nil)
		if b := seen.count("b", 0); b != 0 {
			t.Fatal("the parent did not wait for its child's work")
		}
	})
}

func TestAPanicIsReportedWithItsValuesAndCountedOut(t *testing.T) {
	seen := &recorder{running: map[string]int{}}
	owner := spawn.NewGroup(t.Context(), seen)
	must(t, spawn.Go(context.WithValue(owner.Attach(t.Context()), key{}, "caller"), "work", func(context.Context) { panic("boom") }))
	owner.Stop(nil)
	if len(seen.panics) != 1 || !strings.HasPrefix(seen.panics[0], "caller work panic: boom") || seen.running["work"] != 0 {
		t.Fatalf("panics %q, running %v", seen.panics, seen.running)
	}
}

func TestATimerFiresOnlyWhileWantedAndOwned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		owner := spawn.NewGroup(t.Context(), nil)
		ctx := context.WithValue(owner.Attach(t.Context()), key{}, "caller")
		fired := make(chan string, 3)
		note := func(name string) func(context.Context) {
			return func(ctx context.Context) { fired <- name + " " + ctx.Value(key{}).(string) }
		}
		spawn.After(ctx, "timer", time.Second, note("due"))
		spawn.After(ctx, "timer", time.Second, note("cancelled"))()
		spawn.After(ctx, "timer", time.Hour, note("too late"))
		time.Sleep(time.Minute)
		owner.Stop(nil)
		time.Sleep(2 * time.Hour)
		if len(fired) != 1 || <-fired != "due caller" {
			t.Fatal("want exactly the due timer, with its caller's values")
		}
	})
}

func TestWorkThatRestartsItselfDoesNotGrowItsContext(t *testing.T) {
	owner := spawn.NewGroup(t.Context(), nil)
	defer owner.Stop(nil)
	contexts := make(chan context.Context, 2)
	must(t, spawn.Go(owner.Attach(t.Context()), "first", func(ctx context.Context) {
		contexts <- ctx
		_ = spawn.Go(ctx, "second", func(ctx context.Context) { contexts <- ctx })
	}))
	if first, second := <-contexts, <-contexts; first != second {
		t.Fatal("the context was wrapped again")
	}
}

func TestDerivingFromASpawnedContextNeedsNoGoroutine(t *testing.T) {
	owner := spawn.NewGroup(t.Context(), nil)
	ctx := owner.Context(t.Context())
	before := runtime.NumGoroutine()
	var derived context.Context
	for range 100 {
		var cancel context.CancelFunc
		derived, cancel = context.WithCancel(ctx)
		t.Cleanup(cancel)
	}
	if grown := runtime.NumGoroutine() - before; grown >= 100 {
		t.Errorf("%d more goroutines", grown)
	}
	owner.Stop(nil)
	<-derived.Done()
}

func TestEachRunsSideBySideAndEndsWithTheCallerOrTheOwner(t *testing.T) {
	for _, ender := range []string{"caller", "owner"} {
		synctest.Test(t, func(t *testing.T) {
			owner := spawn.NewGroup(t.Context(), nil)
			ctx, cancel := context.WithCancel(owner.Attach(t.Context()))
			defer cancel()
			var started, ended atomic.Int32
			go func() {
				synctest.Wait()
				if started.Load() != 1+2+3 {
					t.Error("not all were running at once")
				}
				if ender == "caller" {
					cancel()
				} else {
					owner.Stop(nil)
				}
			}()
			must(t, spawn.Each(ctx, "part", 3, func(ctx context.Context, i int) {
				started.Add(int32(i) + 1)
				<-ctx.Done()
				ended.Add(1)
			}))
			if ended.Load() != 3 {
				t.Errorf("ended by the %s: Each returned after %d of 3", ender, ended.Load())
			}
		})
	}
}
