package workers

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/store/storetest"
	"bulkhead/kanban"
)

func TestWatchersAndTools(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		together(t, s, map[string]func(*team){
			"a claim outlasts a long model call and the wait for a slot":    outlastsWaits,
			"tasks start by priority once their profile is ready":           startsByPriority,
			"a late worker is refused and its processes end":                endsLateWorkers,
			"a person's change stops the worker at once":                    stopsForPeople,
			"a rate limit is no failure":                                    waitsOutLimits,
			"a refused key is tried a few times and named once, to owners":  boundsRefusedKeys,
			"a question arrives in its thread, as text and from one bot":    asksInThread,
			"someone taken off the allow-list is told no more":              dropsStrangers,
			"a plan lands on its own board while another board's is slow":   plansPerBoard,
			"a bad plan stays in triage until someone writes to the task":   keepsBadPlans,
			"artifacts reach the next task, but never with a secret":        handsOnArtifacts,
			"a worker has no one else's variables and no one's approval":    isWalledIn,
			"a member's task has a member's tools and a folder of its own":  keepsRoles,
			"a reviewer sends a result back, and then approves":             reviews,
			"a worker waits for the task that it made, and closes no other": makesSubtasks,
			"a chat runs its boards, but cannot end a running task":         orchestrates,
		})
	})
}

func outlastsWaits(m *team) {
	gate := make(chan struct{})
	m.think(func(r model.Request) model.Answer {
		hold(r, gate)
		return play(r)
	})
	doer := m.hire("doer", "limits: {parallel_turns: 1}")
	m.open(e2e.Args{"claim_ttl": shortTTL.String(), "failure_limit": 1})
	slow, queued := m.give(doer, "slow"), m.give(doer, "queued")
	m.outlive(slow, shortTTL+time.Second)
	m.outlive(queued, 0)
	close(gate)
	m.settled(slow, "completed")
	m.settled(queued, "completed")
}

func startsByPriority(m *team) {
	m.think(func(r model.Request) model.Answer { return play(r) })
	doer := m.hire("doer")
	m.Do(http.MethodDelete, e2e.ProfilePath(doer, "secrets", "MODEL_KEY"), nil).Want(http.StatusNoContent)
	m.open(e2e.Args{"max_running": 1})
	low, high := m.give(doer, "low"), m.add(kanban.NewTask{Title: "high", Assignee: doer, Priority: 5})
	m.has(m.task(low).Waiting, "MODEL_KEY")
	m.SetSecret(doer, "MODEL_KEY", keyOf(doer))
	if second, first := m.settled(low, "completed").Runs[0], m.settled(high, "completed").Runs[0]; second.StartedAt.Before(first.EndedAt) {
		m.t.Errorf("the low task started at %v, before the high one ended at %v", second.StartedAt, first.EndedAt)
	}
}

func stopsForPeople(m *team) {
	m.think(func(r model.Request) model.Answer {
		if r.Model == "first" {
			hold(r, nil)
		}
		return play(r)
	})
	first, second := m.hire("first"), m.hire("second")
	m.open(e2e.Args{"claim_ttl": "1h"})
	moved, left := m.give(first, "moved"), m.give(first, "left")
	stalled := []model.Request{m.request("moved", 0), m.request("left", 0)}
	m.change(moved, "edit", e2e.Args{"assignee": second})
	m.settled(moved, "cancelled", "completed")
	m.awaitDropped(stalled[0])
	m.open(e2e.Args{"members": []string{second}})
	m.awaitDropped(stalled[1])
	m.has(m.task(left).Waiting, "not a member")
}

func (m *team) awaitDropped(r model.Request) {
	m.t.Helper()
	e2e.Eventually(m.t, "the model call is dropped", func() bool { return r.Context.Err() != nil })
}

func waitsOutLimits(m *team) {
	m.think(func(model.Request) model.Answer {
		return model.Answer{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"3600"}}, Body: `{"error":{"message":"slow down, account 42"}}`}
	})
	doer := m.hire("doer")
	m.open(e2e.Args{"failure_limit": 1})
	task := m.until(m.give(doer, "wait"), "has run", func(t kanban.Task) bool { return len(t.Runs) > 0 && t.Runs[0].Outcome != "running" })
	if task.Runs[0].Outcome != "released" || task.Failures != 0 || task.Status == kanban.Blocked {
		m.t.Errorf("the task is %+v", task)
	}
	m.lacks(task.Reason, "account 42")
}

func TestAWorkerRetakesItsClaimUnderAnotherNodeName(t *testing.T) {
	alone(t, func(m *team) {
		gate := make(chan struct{})
		m.think(func(r model.Request) model.Answer {
			if step(r) == 1 {
				hold(r, gate)
			}
			return play(r, call("kanban_comment", e2e.Args{"body": "begun"}))
		})
		doer := m.hire("doer")
		m.open(e2e.Args{"claim_ttl": "1h", "failure_limit": 1})
		id := m.give(doer, "long")
		m.server.Args = []string{"--drain-timeout", "0s"}
		for i, end := range []func(){m.server.Kill, m.server.Stop} {
			e2e.Eventually(m.t, "the worker is in its second call", func() bool { return len(m.model.Requests()) == 2+i })
			end()
			m.server.Args = append(m.server.Args, "--node", "renamed"+strings.Repeat("-again", i))
			m.restart()
		}
		close(gate)
		if task := m.settled(id, "completed"); len(task.Comments) != 1 || len(m.model.Requests()) != 4 {
			m.t.Errorf("it made %d comments in %d model calls, want 1 in 4", len(task.Comments), len(m.model.Requests()))
		}
		e2e.Eventually(m.t, "an idle board has no goroutine", func() bool {
			return m.Metric(`bulkhead_goroutines{name="watchers.`)+m.Metric(`bulkhead_goroutines{name="kanban.`) == m.Metric(`bulkhead_goroutines{name="watchers.janitor`)
		})
	})
}

func TestAWorkerAndItsWatchersRideOutADatabaseOutage(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, storetest.Postgres(t)).Start()
	defer s.Kill()
	m, gate := newTeam(t, s), make(chan struct{})
	m.think(func(r model.Request) model.Answer {
		hold(r, gate)
		return play(r)
	})
	doer := m.hire("doer")
	m.open(e2e.Args{"claim_ttl": shortTTL.String(), "failure_limit": 1})
	first := m.give(doer, "first")
	second := m.give(doer, "second", first)
	m.request("first", 0)

	address, err := url.Parse(s.Database)
	if err != nil {
		t.Fatal(err)
	}
	name := strings.TrimPrefix(address.Path, "/")
	storetest.Administer(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS false")
	storetest.Administer(t, "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '"+name+"'")
	lapsed := time.After(shortTTL)
	s.AwaitLog(0, `(?s)(a board watcher failed.*){3}`)
	<-lapsed
	close(gate)
	storetest.Administer(t, "ALTER DATABASE "+name+" ALLOW_CONNECTIONS true")
	e2e.Eventually(t, "the database is back", func() bool {
		return slices.ContainsFunc(m.model.Requests(), func(r model.Request) bool { return taskOf(r) == second })
	})
	m.settled(first, "completed")
	m.settled(second, "completed")
}

// BenchmarkDispatch measures from the request that makes a task to its worker's first model call.
func BenchmarkDispatch(b *testing.B) {
	for _, database := range []string{"sqlite", "postgres"} {
		b.Run(database, func(b *testing.B) {
			address := ""
			if database == "postgres" {
				address = storetest.Postgres(b)
			}
			m, arrived := newTeam(b, e2e.New(b, address).Start()), make(chan time.Time, 1)
			m.think(func(r model.Request) model.Answer {
				arrived <- time.Now()
				return play(r)
			})
			doer := m.hire("doer")
			m.open(nil)
			var waits []time.Duration
			for b.Loop() {
				asked := time.Now()
				id := m.give(doer, "go")
				waits = append(waits, (<-arrived).Sub(asked))
				m.settled(id, "completed")
			}
			slices.Sort(waits)
			b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
		})
	}
}
