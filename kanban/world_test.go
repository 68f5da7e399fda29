package kanban_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/store/storetest"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

func TestMain(m *testing.M) {
	// Flags on the command line, which are parsed later, still win.
	for name, value := range map[string]string{"rapid.seed": "4", "rapid.checks": "8", "rapid.steps": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	code := storetest.Run(m)
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Println(err)
		code = 1
	}
	os.Exit(code)
}

// world has the profiles ann, bob and cy, and the board team with the first two.
type world struct {
	*storetest.World
	*kanban.Boards
	t     *testing.T
	roles map[string]profiles.Role // that have changed, by PROFILE/PERSON; empty for none

	mu      sync.Mutex
	changes []kanban.Change
}

func each(t *testing.T, test func(t *testing.T, w *world)) {
	storetest.Each(t, func(t *testing.T, url string) {
		w := &world{World: storetest.NewWorld(t, url), t: t}
		for _, name := range []string{"ann", "bob", "cy"} {
			w.Profile(name, "")
		}
		w.open()
		w.put(kanban.BoardSettings{})
		test(t, w)
	})
}

func (w *world) open() {
	w.Boards = kanban.New(kanban.Options{
		DB: w.DB, Log: w.Options.Log, Profile: w.Registry.Get,
		Audit: audit.New(w.DB, w.Options.Metrics, w.Options.Log, func(_ context.Context, text string) string { return text }),
		Ready: func(name string) error { return must(w.Registry.Get(name)).Runnable() },
		Current: func(name string, person profiles.Person) (profiles.Person, error) {
			if role, changed := w.roles[name+"/"+person.ID]; changed && role == "" {
				return person, fault.New(fault.Forbidden, "not_allowed", "removed")
			} else if changed {
				person.Role = role
			}
			return person, nil
		},
		Scrub: func(_ context.Context, text string) (string, error) { return text, nil },
	})
	w.Listen(func(change kanban.Change) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.changes = append(w.changes, change)
	})
}

func (w *world) restart() {
	w.Restart()
	w.open()
	w.Must(w.Recover(w.Ctx))
	w.takeOver()
}

func (w *world) takeOver() {
	for _, info := range w.Registry.List() {
		w.Must(w.TakeOver(w.Ctx, map[string]bool{info.ID: true}))
	}
}

// signals returns the changes since it was last called.
func (w *world) signals() (changes []kanban.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	changes, w.changes = w.changes, nil
	return changes
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func (w *world) put(settings kanban.BoardSettings) {
	if settings.Members == nil {
		settings.Members = []string{"ann", "bob"}
	}
	must(w.Put(w.Ctx, "team", settings))
}

func (w *world) watcher(profile string) context.Context {
	return must(w.Registry.Enter(w.Ctx, profile))
}

// chat is a turn for a person, whose id is their role.
func (w *world) chat(profile string, role profiles.Role) context.Context {
	return must(w.Registry.EnterAs(w.Ctx, profile, profiles.Run{Kind: profiles.Chat, Person: profiles.Person{ID: "telegram:" + string(role), Role: role}}))
}

func (w *world) worker(profile string, claim *kanban.Claim) context.Context {
	return must(w.Registry.EnterAs(w.Ctx, profile, profiles.Run{Kind: profiles.Worker, Person: claim.Person(), Board: claim.Board(), Task: claim.Task()}))
}

func (w *world) add(assignee string, parents ...string) string {
	return must(w.Create(w.Ctx, "team", kanban.NewTask{Title: "work", Assignee: assignee, Parents: parents})).ID
}

func (w *world) get(id string) *kanban.Task { return must(w.Task(w.Ctx, "team", id)) }

func (w *world) tryClaim(profile string) *kanban.Claim {
	w.t.Helper()
	claim, _, err := w.Claim(w.watcher(profile), "team")
	w.Must(err)
	return claim
}

func (w *world) claim(profile string) *kanban.Claim {
	w.t.Helper()
	claim := w.tryClaim(profile)
	if claim == nil {
		w.t.Fatalf("%s found nothing to claim", profile)
	}
	return claim
}

func (w *world) finish(profile string, claim *kanban.Claim, summary string) error {
	return errOf(w.With(claim).Complete(w.worker(profile, claim), claim.Board(), claim.Task(), summary))
}

func (w *world) skipBackOff() { w.Exec(`UPDATE tasks SET not_before = 0`) }

// want takes a task's status and then the outcomes of its runs.
func (w *world) want(id, want string) *kanban.Task {
	w.t.Helper()
	task := w.get(id)
	got := string(task.Status)
	for _, run := range task.Runs {
		got += " " + run.Outcome
	}
	if got != want {
		w.t.Fatalf("the task is %q, want %q", got, want)
	}
	return task
}

func (w *world) wantCode(err error, code string) {
	w.t.Helper()
	if refusal := fault.As(err); refusal == nil || refusal.Code != code {
		w.t.Fatalf("got %v, want the fault %s", err, code)
	}
}

func (w *world) wantIn(text, part string) {
	w.t.Helper()
	if !strings.Contains(text, part) {
		w.t.Fatalf("%q is not in %q", part, text)
	}
}

func together(n int, fn func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { fn(i) })
	}
	group.Wait()
}
