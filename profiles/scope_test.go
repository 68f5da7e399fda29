package profiles_test

import (
	"context"
	"errors"
	"reflect"
	"testing"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
)

func TestThereIsNoDefaultProfileEvenWithOnlyOne(t *testing.T) {
	w := storetest.NewWorld(t, "")
	w.Profile("default", "")
	if _, err := profiles.From(w.Ctx); !errors.Is(err, profiles.ErrNoScope) {
		t.Errorf("From: %v", err)
	}
	if _, err := profiles.Begin(w.Ctx, profiles.Chat); !errors.Is(err, profiles.ErrNoScope) {
		t.Errorf("Begin: %v", err)
	}
	if _, err := w.Registry.Enter(w.Ctx, ""); err == nil {
		t.Error("the empty name was entered")
	}
}

func TestOneProfileCannotBeEnteredFromAnother(t *testing.T) {
	w := storetest.NewWorld(t, "")
	a, _ := w.Profile("a", ""), w.Profile("b", "")
	if _, err := w.Registry.Enter(a, "b"); !errors.Is(err, profiles.ErrOtherProfile) {
		t.Errorf("a to b: %v", err)
	}
	if _, err := w.Registry.Enter(a, "a"); err != nil {
		t.Errorf("a to a: %v", err)
	}
}

func TestANamesakeIsAStrangerToOldContexts(t *testing.T) {
	w := storetest.NewWorld(t, "")
	old := w.Profile("a", "")
	oldScope, _ := profiles.From(old)
	w.Must(w.Registry.Delete(w.Ctx, "a"))
	scope, _ := profiles.From(w.Profile("a", ""))
	if scope.ID() == oldScope.ID() {
		t.Error("the id was used again")
	}
	if _, err := profiles.From(old); !errors.Is(err, profiles.ErrDeleted) {
		t.Errorf("From: %v", err)
	}
	if _, err := w.Registry.Enter(old, "a"); !errors.Is(err, profiles.ErrOtherProfile) {
		t.Errorf("Enter: %v", err)
	}
}

func TestSpawnedWorkKeepsItsScopeAndEndsWithItsProfileAlone(t *testing.T) {
	w := storetest.NewWorld(t, "")
	work := map[string]context.Context{}
	for _, name := range []string{"a", "b"} {
		request, endRequest := context.WithCancel(w.Profile(name, ""))
		started := make(chan context.Context)
		w.Must(spawn.Go(request, "work", func(ctx context.Context) {
			started <- ctx
			<-ctx.Done()
		}))
		endRequest()
		work[name] = <-started
	}
	w.Must(w.Registry.Delete(w.Ctx, "a"))
	if cause := context.Cause(work["a"]); !errors.Is(cause, profiles.ErrDeleted) {
		t.Errorf("a's work: %v", cause)
	}
	if scope, err := profiles.From(work["b"]); err != nil || scope.Name() != "b" || work["b"].Err() != nil {
		t.Errorf("b's work: scope error %v, ended %v", err, work["b"].Err())
	}
}

func fullRun() profiles.Run {
	return profiles.Run{
		Kind: profiles.Chat, Person: profiles.Person{ID: "telegram:1", Role: profiles.Member, Chat: "telegram:-2", InGroup: true},
		Toolsets: []string{"memory"}, Board: "board", Task: "task", Depth: 1,
	}
}

func TestEveryFieldOfARunIsClassedAsKeptOrDropped(t *testing.T) {
	const kept, dropped = "kept", "dropped"
	classes := map[string]any{"Kind": profiles.Kind("child"), "Depth": 2, "Person": kept, "Toolsets": kept, "Board": kept, "Task": dropped}
	w := storetest.NewWorld(t, "")
	ctx, err := w.Registry.EnterAs(w.Profile("a", ""), "a", fullRun())
	w.Must(err)
	ctx, err = profiles.Begin(ctx, "child")
	w.Must(err)
	scope, _ := profiles.From(ctx)
	parent, child := reflect.ValueOf(fullRun()), reflect.ValueOf(scope.Run())
	for field := range parent.Type().Fields() {
		before, want := parent.FieldByIndex(field.Index), classes[field.Name]
		switch {
		case want == nil || before.IsZero():
			t.Fatalf("Run.%s is new: decide whether Begin hands it on, class it here and set it in fullRun", field.Name)
		case want == kept:
			want = before.Interface()
		case want == dropped:
			want = reflect.Zero(field.Type).Interface()
		}
		if got := child.FieldByIndex(field.Index).Interface(); !reflect.DeepEqual(got, want) {
			t.Errorf("Run.%s is %v in the new run, want %v", field.Name, got, want)
		}
	}
	if fields := reflect.TypeFor[profiles.Scope]().NumField(); fields != 4 {
		t.Errorf("Scope has %d fields; what identifies a run belongs in Run, where it is classed", fields)
	}
}

func TestAScopeCannotBeChangedThroughItsRun(t *testing.T) {
	w := storetest.NewWorld(t, "")
	run := fullRun()
	ctx, err := w.Registry.EnterAs(w.Profile("a", ""), "a", run)
	w.Must(err)
	scope, _ := profiles.From(ctx)
	run.Toolsets[0] = "terminal"
	scope.Run().Toolsets[0] = "terminal"
	if got := scope.Run().Toolsets[0]; got != "memory" {
		t.Errorf("the ceiling became %q", got)
	}
}

func TestALocalIsBuiltOnceForEachProfileWithoutItsFirstCallersRun(t *testing.T) {
	w := storetest.NewWorld(t, "")
	var built, dropped []string
	outage := errors.New("outage")
	failing := true
	local := &profiles.Local[string]{
		Build: func(ctx context.Context) (string, error) {
			scope, _ := profiles.From(ctx)
			if run := scope.Run(); !reflect.DeepEqual(run, profiles.Run{Kind: profiles.Upkeep}) {
				t.Errorf("built within the run %+v", run)
			}
			if failing {
				return "", outage
			}
			built = append(built, scope.Name())
			return scope.Name(), nil
		},
		Drop: func(value string) { dropped = append(dropped, value) },
	}
	a, err := w.Registry.EnterAs(w.Profile("a", ""), "a", fullRun())
	w.Must(err)
	if _, err := local.Get(a); !errors.Is(err, outage) {
		t.Fatalf("during the outage: %v", err)
	}
	failing = false
	for _, ctx := range []context.Context{a, w.Profile("b", ""), a} {
		if got, err := local.Get(ctx); err != nil || got != profiles.NameIn(ctx) {
			t.Errorf("%s got %q, %v", profiles.NameIn(ctx), got, err)
		}
	}
	if _, err := local.Get(w.Ctx); !errors.Is(err, profiles.ErrNoScope) {
		t.Errorf("with no scope: %v", err)
	}
	w.Must(w.Registry.Delete(w.Ctx, "a"))
	if _, err := local.Get(a); !errors.Is(err, profiles.ErrDeleted) {
		t.Errorf("after the deletion: %v", err)
	}
	if !reflect.DeepEqual(built, []string{"a", "b"}) || !reflect.DeepEqual(dropped, []string{"a"}) {
		t.Errorf("built %q, dropped %q", built, dropped)
	}
}
