package nodes_test

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/store/storetest"
)

// longWork is a turn and a job's run whose model answers only once it is released.
type longWork struct {
	*fleet
	job     string
	release chan struct{}
}

func startLongWork(t *testing.T, lease string) (w *longWork, holder, other node) {
	w = &longWork{fleet: newFleet(t, lease), release: make(chan struct{})}
	w.model = model.Start(t, func(model.Request) model.Answer { return model.Answer{Text: "done", Pause: w.release} })
	a, b := w.start("a"), w.start("b")
	a.PutProfile("acme", e2e.ModelAt(w.model))
	a.Send("acme", "s", "1", "a long turn").Want(http.StatusAccepted)
	job := e2e.Decode[struct{ ID string }](a.Do(http.MethodPost, e2e.ProfilePath("acme", "jobs"),
		map[string]string{"schedule": "in 1h", "prompt": "a long run"}).Want(http.StatusCreated))
	w.job = e2e.ProfilePath("acme", "jobs", job.ID)
	a.Do(http.MethodPost, w.job+"/run", nil).Want(http.StatusAccepted)
	w.awaitAttempt(1)
	holder, other = roles(t, "acme", a, b)
	return w, holder, other
}

func (w *longWork) awaitAttempt(n int) {
	w.t.Helper()
	e2e.Eventually(w.t, fmt.Sprint("attempt ", n, " of both"), func() bool { return len(w.model.Requests()) >= 2*n })
}

// wantDeaths reads the counts, since using them up would take three of each kind of fault.
func (w *longWork) wantDeaths(want int) {
	w.t.Helper()
	e2e.Eventually(w.t, fmt.Sprint(want, " deaths of each"), func() bool {
		return storetest.Number(w.t, w.database, `SELECT count(*) FROM (SELECT deaths FROM inbox UNION ALL SELECT deaths FROM job_runs) d WHERE deaths = $1`, want) == 2
	})
}

func (w *longWork) finish(at node) {
	close(w.release)
	at.SendAndWait("acme", "s", "1", "a long turn").Want(http.StatusOK, `"reply":"done"`)
	e2e.Eventually(w.t, "the run's success", func() bool {
		return strings.Contains(at.Do(http.MethodGet, w.job+"/runs", nil).Body, `"status":"succeeded"`)
	})
}

func TestAHandOverIsNoDeathOfATurnOrARunButAKillIs(t *testing.T) {
	w, holder, other := startLongWork(t, longLease)
	holder.Stop()
	w.awaitAttempt(2)
	w.wantDeaths(0)
	other.Kill()
	other.Start()
	w.awaitAttempt(3)
	w.wantDeaths(1)
	w.finish(other)
}

func TestANodeThatOutlivesItsLeaseTakesBackTheDeathsCountedForIt(t *testing.T) {
	w, holder, other := startLongWork(t, shortLease)
	holder.Signal(syscall.SIGSTOP)
	w.awaitAttempt(2)
	w.wantDeaths(1)
	holder.Signal(syscall.SIGCONT)
	w.wantDeaths(0)
	w.finish(other)
}

func TestRebalancingIsNoDeathOfATurnThatWaitsForItsKey(t *testing.T) {
	f := newFleet(t, longLease)
	a, names := f.start("a"), []string{"one", "two"}
	order := func(name string) string { return e2e.Order(e2e.Call("skill_view", e2e.Args{"name": name})) }
	for _, name := range names {
		a.PutProfile(name, fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: KEY}", f.model.URL))
		a.SetSecret(name, "KEY", "key-one-0123456789")
		release := f.stall("call")
		a.Send(name, "s", "1", order(name)).Want(http.StatusAccepted)
		e2e.Eventually(t, "the model call", func() bool { _, waits := f.stalls.Load("call"); return !waits })
		a.Do(http.MethodDelete, e2e.ProfilePath(name, "secrets", "KEY"), nil).Want(http.StatusNoContent)
		release()
	}
	b := f.start("b")
	e2e.Eventually(t, "a move", func() bool { return b.Metric("bulkhead_profiles_held") == 1 })
	for _, name := range names {
		b.SetSecret(name, "KEY", "key-two-0123456789")
		b.SendAndWait(name, "s", "1", order(name)).Want(http.StatusOK)
	}
	e2e.Equal(t, "deaths", storetest.Number(t, f.database, `SELECT sum(deaths)::int FROM inbox`), 0)
}
