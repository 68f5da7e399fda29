package chaos_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

// killsPerRound is how many kills one installation takes. It bounds the histories, which the fakes keep.
const killsPerRound = 50

func TestNothingIsLostRepeatedOrCrossedThroughKills(t *testing.T) {
	whole := readPlan(t)
	for _, database := range []string{"sqlite", "postgres"} {
		t.Run(database, func(t *testing.T) {
			t.Parallel()
			counts, began := newTally(), time.Now()
			for done := 0; done < whole.kills && !t.Failed(); done += killsPerRound {
				round := whole
				round.seed, round.kills = whole.seed+uint64(done), min(killsPerRound, whole.kills-done)
				t.Run(fmt.Sprint("seed=", round.seed), func(t *testing.T) {
					url := ""
					if database == "postgres" {
						url = storetest.Postgres(t)
					}
					newWorld(t, round, load{profiles: 4, pause: 200 * time.Millisecond, haste: 15, backlog: 3}, counts).runKills(url)
				})
			}
			// A notice is no answer, so a run with many would prove little. In a few kills, a share means nothing.
			if died, all := counts.counted(givenUp), counts.counted(messages); whole.kills >= killsPerRound && died*50 > all {
				t.Errorf("%d turns were given up, which is over 2%% of %d messages", died, all)
			}
			counts.timed("the length of the run", began)
			counts.report(t)
		})
	}
}

func (w *world) runKills(database string) {
	n, random := w.addNode("a", database), w.random()
	w.liveUntil(n, point{aim: aim{name: "the first start", after: launch, early: true}, nth: 1, delay: time.Duration(random.Int64N(int64(300 * time.Millisecond)))})
	n.start()
	w.addTenants()
	n.url.Store("")
	n.Stop()
	w.startLoad()
	var startUp time.Duration
	for _, next := range deal(random, w.kills-1) {
		if next.after == launch {
			next.delay = time.Duration(next.share * float64(startUp))
		}
		began := time.Now()
		if took := w.liveUntil(n, next); took > 0 {
			startUp = took
		}
		if w.countInFlight(n, began); w.t.Failed() {
			break
		}
	}
	n.start()
	w.stopLoad()
	w.audit()
	n.Stop()
	w.auditDatabase(n)
}

// event is something that the clients or the fakes see a server do.
type event string

const (
	launch      event = "launch"
	acceptance  event = "acceptance"
	modelCall   event = "model call"
	toolCall    event = "tool call"
	sendBegun   event = "send"
	sendEnded   event = "answer to a send"
	streamFrame event = "frame"
	jobStep     event = "step of a job"
	taskStep    event = "step of a task"
)

// aim is a kind of point: within a time after one of a life's events, from the least to the most in number.
type aim struct {
	name        string
	after       event
	least, most int
	within      time.Duration
	early       bool // its events count from the launch, and not from the end of recovery
}

func aims() []aim {
	const ms = time.Millisecond
	return []aim{
		{"start-up", launch, 1, 1, 0, true},
		{"recovery", modelCall, 1, 5, 5 * ms, true},
		{"an acceptance", acceptance, 1, 6, 2 * ms, false},
		{"a model call", modelCall, 1, 12, 30 * ms, false},
		{"a tool call", toolCall, 1, 4, 15 * ms, false},
		{"the start of a send", sendBegun, 1, 6, 10 * ms, false},
		{"the end of a send", sendEnded, 1, 6, 3 * ms, false},
		{"a streamed frame", streamFrame, 1, 1, 20 * ms, false},
		{"a job's run", jobStep, 1, 4, 40 * ms, false},
		{"a task's run", taskStep, 1, 2, 30 * ms, false},
	}
}

type point struct {
	aim
	nth   int
	share float64 // of the aim's time, or of the last start-up's
	delay time.Duration
}

// deal takes each aim once before any again. Few turns should die three times, so two early points come together in only one hand of five.
func deal(random *rand.Rand, count int) (points []point) {
	for len(points) < count {
		hand := aims()
		for together, fits := len(points)/len(hand)%5 == 2, false; !fits; {
			random.Shuffle(len(hand), func(i, j int) { hand[i], hand[j] = hand[j], hand[i] })
			first := slices.IndexFunc(hand, func(a aim) bool { return a.early })
			fits = first > 0 && hand[first+1].early == together
		}
		for _, a := range hand {
			share := random.Float64()
			delay := time.Duration(share * share * float64(a.within)) // the narrow gaps are close to the event
			points = append(points, point{a, a.least + random.IntN(a.most-a.least+1), share, delay})
		}
	}
	return points[:count]
}

type trigger struct {
	after event
	left  atomic.Int64
	fired chan struct{}
}

func (w *world) awaits(e event) bool {
	next := w.trigger.Load()
	return next != nil && next.after == e
}

func (w *world) happened(e event) {
	if next := w.trigger.Load(); next != nil && next.after == e && next.left.Add(-1) == 0 {
		close(next.fired)
	}
}

var listening = regexp.MustCompile(`listening on (http://[^,]+),`)

// liveUntil runs a node's process from its launch to a kill. It returns how long it took to listen, or 0 if it never did.
func (w *world) liveUntil(n *node, at point) (startUp time.Duration) {
	next := &trigger{after: at.after, fired: make(chan struct{})}
	next.left.Store(int64(at.nth))
	cmd := e2e.Command(w.t.Context(), n.Env, append([]string{"serve", "--data", n.Data, "--listen", "127.0.0.1:0"}, n.Args...)...)
	output, err := cmd.StdoutPipe()
	w.must(err)
	cmd.Stderr = cmd.Stdout
	w.must(cmd.Start())
	began, ended := time.Now(), make(chan struct{})
	var log strings.Builder
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if found := listening.FindStringSubmatch(lines.Text()); found != nil {
				startUp = time.Since(began)
				n.url.Store(found[1])
			}
			log.WriteString(lines.Text() + "\n")
		}
		n.url.Store("")
	}()
	if !at.early {
		w.awaitResumed(n, ended)
	}
	w.trigger.Store(next)
	defer w.trigger.Store(nil)
	w.happened(launch)
	select {
	case <-next.fired:
		time.Sleep(at.delay)
	case <-ended:
	case <-time.After(e2e.Patience + w.lease):
		w.t.Errorf("stuck: the server never came to %s %d", at.after, at.nth)
	}
	_ = cmd.Process.Kill() // how it ended is checked below
	<-ended
	_ = cmd.Wait()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGKILL {
		w.t.Errorf("the server ended by itself: %s", cmd.ProcessState)
	}
	w.count("kills", 1)
	if w.count("kills aimed at "+at.name, 1); startUp == 0 {
		w.count("kills before the server listened", 1)
	}
	w.auditLife(log.String())
	return startUp
}

func (w *world) auditLife(log string) {
	w.crossed("the log", "a killed server", log)
	for _, sign := range []string{"DATA RACE", "panic", "a bug in Bulkhead"} {
		if strings.Contains(log, sign) {
			w.t.Errorf("the server logged %q", sign)
		}
	}
	if w.t.Failed() {
		w.t.Logf("the output of the last server that was killed:\n%.20000s", log)
	}
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}
