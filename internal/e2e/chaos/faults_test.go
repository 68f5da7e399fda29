package chaos_test

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

type fault struct {
	name   string
	inject func(victim, witness *node)
}

// injectFaults deals rounds that have every kind once, and at least one whole.
func (w *world) injectFaults() {
	faults := []fault{
		{"kill -9, and a start in the same folder", w.killAndRestart},
		{"kill -9, and a start in a fresh folder", w.killAndReplace},
		{"SIGSTOP past the lease", w.freeze},
		{"a fast restart of PostgreSQL", func(_, _ *node) { w.outage(storetest.Fast, 0) }},
		{"an immediate stop of PostgreSQL, for longer than the lease", func(_, _ *node) { w.outage(storetest.Immediate, w.lease) }},
		{"a rolling restart", func(_, _ *node) { w.rollingRestart() }},
	}
	random, began := w.random(), time.Now()
	var round []int
	for dealt := 0; dealt < len(faults) || time.Since(began) < w.length && !w.t.Failed(); dealt++ {
		if dealt%len(faults) == 0 {
			round = random.Perm(len(faults))
		}
		next, order := faults[round[dealt%len(faults)]], random.Perm(len(w.nodes))
		time.Sleep(time.Second + time.Duration(random.Int64N(int64(500*time.Millisecond))))
		// Only quiet profiles move to a node that has joined, and on a busy machine there may be none.
		for len(w.member(w.nodes[order[0]], w.nodes[order[1]]).Profiles) == 0 {
			order = append(order[1:], order[0])
		}
		w.t.Logf("%s %s (%s)", time.Now().Format("15:04:05.000"), next.name, w.nodes[order[0]].name)
		next.inject(w.nodes[order[0]], w.nodes[order[1]])
		w.count("faults: "+next.name, 1)
		w.awaitRecovery()
	}
	w.timed("the length of the run", began)
}

type member struct {
	ID, Name, State string
	Profiles        []string
}

// members returns nil if the node cannot say.
func (n *node) members() []member {
	response, err := n.Try(http.MethodGet, "/api/v1/nodes", nil)
	if err != nil || response.Status != http.StatusOK {
		return nil
	}
	return e2e.Items[member](response)
}

// eventually looks less often than e2e.Eventually, since its questions cost the nodes something.
func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for deadline := time.Now().Add(e2e.Patience + w.lease); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitRecovery waits until three nodes serve, and run each profile and each bot's receiver once between them.
func (w *world) awaitRecovery() {
	w.eventually("each profile and poller runs on exactly one of three nodes", func() bool {
		var held, receivers, polled float64
		for _, n := range w.nodes {
			if all := n.members(); len(all) != len(w.nodes) || slices.ContainsFunc(all, func(m member) bool { return m.State != "serving" }) {
				return false
			}
			held += n.Metric("bulkhead_profiles_held")
			receivers += n.Metric(`bulkhead_goroutines{name="gateway.receiver"`)
		}
		for _, p := range w.tenants {
			if !p.webhook {
				polled++
			}
		}
		return int(held) == w.profiles && receivers >= polled && int(receivers) <= w.profiles
	})
}

func (w *world) member(n, witness *node) (found member) {
	w.eventually("node "+n.name+" is listed", func() bool {
		all := witness.members()
		i := slices.IndexFunc(all, func(m member) bool { return m.Name == n.name })
		if i >= 0 {
			found = all[i]
		}
		return i >= 0
	})
	return found
}

// takeOver times an event until the victim's profiles have all moved, and each has answered a new message.
func (w *world) takeOver(what string, victim, witness *node, event func()) {
	was := w.member(victim, witness)
	began := time.Now()
	event()
	w.eventually("its profiles have moved", func() bool {
		all := witness.members()
		return all != nil && !slices.ContainsFunc(all, func(m member) bool { return m.ID == was.ID && len(m.Profiles) > 0 })
	})
	w.probe(witness, was.Profiles)
	if len(was.Profiles) > 0 {
		w.timed("from "+what+" until each of its profiles has answered again", began)
	}
}

func (w *world) killAndRestart(victim, witness *node) {
	w.takeOver("a kill with a restart in place", victim, witness, func() {
		victim.kill()
		victim.start()
	})
}

func (w *world) killAndReplace(victim, witness *node) {
	w.takeOver("a kill", victim, witness, victim.kill)
	victim.Data = w.t.TempDir()
	victim.start()
}

func (w *world) freeze(victim, witness *node) {
	w.freezes++
	w.takeOver("SIGSTOP", victim, witness, func() { victim.Signal(syscall.SIGSTOP) })
	victim.Signal(syscall.SIGCONT)
}

func (w *world) outage(how storetest.Shutdown, length time.Duration) {
	if err := w.postgres.Stop(how); err != nil {
		w.t.Fatal(err)
	}
	for _, n := range w.nodes {
		n.Do(http.MethodGet, "/readyz", nil).Want(http.StatusServiceUnavailable)
		n.Send(w.tenants[0].name, "away", "1", "never stored").Want(http.StatusServiceUnavailable)
	}
	time.Sleep(length)
	if err := w.postgres.Start(); err != nil {
		w.t.Fatal(err)
	}
	began := time.Now()
	var names []string
	for _, p := range w.tenants {
		names = append(names, p.name)
	}
	w.probe(w.nodes[0], names)
	w.timed("from PostgreSQL's return until every profile has answered again", began)
}

func (w *world) rollingRestart() {
	for i, n := range w.nodes {
		w.takeOver("SIGTERM", n, w.nodes[(i+1)%len(w.nodes)], func() { n.Signal(syscall.SIGTERM) })
		n.AwaitExit()
		n.url.Store("")
		n.start()
	}
}
