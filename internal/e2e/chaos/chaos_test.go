// Package chaos_test breaks servers under load in a seeded order, and then audits what happened.
// One test has three nodes and a PostgreSQL, and many kinds of fault. The other kills a single node, on each database.
//
// By default each kind of fault or kill comes once. For another order, a longer run or another lease:
//
//	BULKHEAD_TEST_CHAOS=seed=7,length=5m,lease=10s go test -v -timeout 20m -run Faults ./internal/e2e/chaos
//	BULKHEAD_TEST_CHAOS=seed=7,kills=1000 go test -v -timeout 30m -run Kills ./internal/e2e/chaos
//
// The seed fixes the faults, the points of the kills and what each client sends; their timing is the machine's.
package chaos_test

import (
	"fmt"
	"math/rand/v2"
	"os"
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
	w := newWorld(t, readPlan(t), load{profiles: 12, pause: 1500 * time.Millisecond, haste: 1, backlog: 5}, newTally())
	w.postgres = storetest.OwnServer(t)
	for _, name := range []string{"a", "b", "c"} {
		w.addNode(name, w.postgres.URL()).start()
	}
	w.addTenants()
	w.startLoad()
	w.injectFaults()
	w.stopLoad()

	w.audit()
	w.auditPollers()
	if n := w.counted(givenUp); n > 0 {
		t.Errorf("%d turns were given up, though each fault was followed by a recovery", n)
	}
	w.report(t)
}

type plan struct {
	seed          uint64
	kills         int
	length, lease time.Duration
}

func readPlan(t *testing.T) plan {
	p := plan{seed: 1, kills: len(aims()) + 1, lease: 4 * time.Second}
	for _, field := range strings.FieldsFunc(os.Getenv("BULKHEAD_TEST_CHAOS"), func(r rune) bool { return r == ',' }) {
		var err error
		switch name, value, _ := strings.Cut(field, "="); name {
		case "seed":
			p.seed, err = strconv.ParseUint(value, 10, 64)
		case "kills":
			p.kills, err = strconv.Atoi(value)
		case "length":
			p.length, err = time.ParseDuration(value)
		case "lease":
			p.lease, err = time.ParseDuration(value)
		default:
			err = fmt.Errorf("%q is none of seed, kills, length and lease", name)
		}
		if err != nil {
			t.Fatalf("BULKHEAD_TEST_CHAOS: %v", err)
		}
	}
	t.Logf("BULKHEAD_TEST_CHAOS=seed=%d,kills=%d,length=%s,lease=%s", p.seed, p.kills, p.length, p.lease)
	return p
}

type world struct {
	plan
	load
	*tally
	t        *testing.T
	postgres *storetest.Server
	model    *model.Server
	telegram *telegram.Server
	site     string // whose pages the model has fetched, as a tool's effect that can be counted
	nodes    []*node
	tenants  []*tenant

	streams  uint64 // of random numbers
	clients  sync.WaitGroup
	stopping chan struct{}
	answers  atomic.Int64 // to jobs
	chats    []*conversation
	tasks    []string // the ids of those that were accepted
	freezes  int
	trigger  atomic.Pointer[trigger] // of the next kill
	fetched  sync.Map                // the site's paths

	reaching sync.Mutex
	reached  map[string]int
}

type node struct {
	*e2e.Server
	name string
	url  atomic.Value // empty while it is down, since its port may then be anyone's
}

func (n *node) start() { n.url.Store(n.Start().URL) }

func (n *node) kill() {
	n.url.Store("")
	n.Kill()
}

func newWorld(t *testing.T, p plan, l load, counts *tally) *world {
	w := &world{plan: p, load: l, tally: counts, t: t, telegram: telegram.Start(t), stopping: make(chan struct{}), reached: map[string]int{}}
	w.model, w.site = model.Start(t, w.answer), w.startSite()
	return w
}

func (w *world) addNode(name, database string) *node {
	n := &node{Server: e2e.New(w.t, database), name: name}
	n.Args = []string{"--node", name, "--lease-ttl", w.lease.String()}
	w.nodes = append(w.nodes, n)
	return n
}

// random returns a source for one goroutine.
func (w *world) random() *rand.Rand {
	w.streams++
	return rand.New(rand.NewPCG(w.seed, w.streams))
}
