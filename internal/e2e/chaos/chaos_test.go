// Package chaos_test runs three nodes and a PostgreSQL under load, breaks them in a seeded order, and then audits what happened.
//
// By default each kind of fault comes once. For another order, a longer run or another lease:
//
//	BULKHEAD_TEST_CHAOS=seed=7,length=5m,lease=10s go test -v -timeout 20m ./internal/e2e/chaos
//
// The seed fixes the faults and what each client sends; their timing is the machine's.
package chaos_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

func TestNothingIsLostRepeatedOrCrossedThroughFaults(t *testing.T) {
	w := newWorld(t, readPlan(t))
	w.startLoad()
	w.injectFaults()
	w.stopLoad()

	w.auditJobs()
	w.auditTasks()
	w.auditTranscripts()
	w.auditChats()
	w.auditPollers()
	w.auditLogs()
	w.report()
}

type plan struct {
	seed          uint64
	length, lease time.Duration
}

func readPlan(t *testing.T) plan {
	p := plan{seed: 1, lease: 4 * time.Second}
	for _, field := range strings.FieldsFunc(os.Getenv("BULKHEAD_TEST_CHAOS"), func(r rune) bool { return r == ',' }) {
		var err error
		switch name, value, _ := strings.Cut(field, "="); name {
		case "seed":
			p.seed, err = strconv.ParseUint(value, 10, 64)
		case "length":
			p.length, err = time.ParseDuration(value)
		case "lease":
			p.lease, err = time.ParseDuration(value)
		default:
			err = fmt.Errorf("%q is none of seed, length and lease", name)
		}
		if err != nil {
			t.Fatalf("BULKHEAD_TEST_CHAOS: %v", err)
		}
	}
	t.Logf("BULKHEAD_TEST_CHAOS=seed=%d,length=%s,lease=%s", p.seed, p.length, p.lease)
	return p
}

type world struct {
	plan
	t        *testing.T
	postgres *storetest.Server
	model    *model.Server
	telegram *telegram.Server
	nodes    []*node
	tenants  []*tenant

	streams  uint64 // of random numbers
	clients  sync.WaitGroup
	stopping chan struct{}
	answers  atomic.Int64 // to jobs
	chats    []*conversation
	tasks    []string // the ids of those that were accepted
	freezes  int

	mu     sync.Mutex
	counts map[string]int
	times  map[string][]time.Duration
}

type node struct {
	*e2e.Server
	name string
	url  atomic.Value // of its latest process, alive or not
}

func (n *node) start() { n.url.Store(n.Start().URL) }

func newWorld(t *testing.T, p plan) *world {
	w := &world{
		plan: p, t: t, postgres: storetest.OwnServer(t), telegram: telegram.Start(t),
		stopping: make(chan struct{}), counts: map[string]int{}, times: map[string][]time.Duration{},
	}
	w.model = model.Start(t, w.answer)
	for _, name := range []string{"a", "b", "c"} {
		n := &node{Server: e2e.New(t, w.postgres.URL()), name: name}
		n.Args = []string{"--node", name, "--lease-ttl", p.lease.String()}
		n.start()
		w.nodes = append(w.nodes, n)
	}
	w.addTenants()
	return w
}

// random returns a source for one goroutine.
func (w *world) random() *rand.Rand {
	w.streams++
	return rand.New(rand.NewPCG(w.seed, w.streams))
}

func (w *world) count(what string, n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.counts[what] += n
}

func (w *world) timed(what string, since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.times[what] = append(w.times[what], time.Since(since).Round(10*time.Millisecond))
}

func (w *world) report() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, what := range slices.Sorted(maps.Keys(w.counts)) {
		w.t.Logf("%6d %s", w.counts[what], what)
	}
	for _, what := range slices.Sorted(maps.Keys(w.times)) {
		w.t.Logf("%s: %v", what, slices.Sorted(slices.Values(w.times[what])))
	}
}
