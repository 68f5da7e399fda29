package workers

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
	"bulkhead/kanban"
)

func TestWorkerRegressions(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		together(t, s, map[string]func(*team){
			"a worker starts in a fresh session under the assignee's scope":    startsFresh,
			"a worker always has the lifecycle tools and the protocol":         hasLifecycleTools,
			"a worker's cron job and child cannot close its task":              lendsNoClaim,
			"a worker's child cannot close its task from the shell":            lendsNoClaimToShells,
			"a worker's heartbeat outlasts the TTL while its jobs run or fail": beatsThroughJobs,
		})
	})
}

func lifecycleTools() []string {
	return []string{"kanban_complete", "kanban_block", "kanban_heartbeat", "kanban_request_review"}
}

func startsFresh(m *team) {
	m.think(func(r model.Request) model.Answer {
		if isWorker(r) && !asks(r, "the blue one") {
			return call("kanban_block", e2e.Args{"reason": "Which one?"})
		}
		return play(r)
	})
	desk, doer := m.hire("desk", "soul: Soul of the desk."), m.hire("doer", "soul: Soul of the doer.")
	m.open(nil)
	m.Ask(desk, "chat", "a private remark")
	m.Use(desk, "chat", "memory", e2e.Args{"action": "add", "target": "memory", "content": "a note of the desk"})
	id := madeIn(m.Use(desk, "chat", "kanban_create", e2e.Args{"title": "Paint it", "body": "Two coats.", "assignee": doer}))
	m.settled(id, "blocked")
	m.change(id, "unblock", e2e.Args{"answer": "the blue one"})
	m.settled(id, "blocked", "completed")

	requests := slices.DeleteFunc(m.model.Requests(), func(r model.Request) bool { return !isWorker(r) })
	if len(requests) != 2 {
		m.t.Fatalf("the two runs made %d model calls", len(requests))
	}
	for _, r := range requests {
		if len(r.Messages) != 1 || r.Key != keyOf(doer) {
			m.t.Errorf("a run began with %d messages and the key %q", len(r.Messages), r.Key)
		}
		m.has(r.System, "Soul of the doer.")
		m.has(r.Messages[0].Text, "Paint it", "Two coats.")
		m.lacks(string(r.Body), "a private remark", "a note of the desk", "Soul of the desk.")
	}
	m.has(requests[1].LastUser(), "blocked: Which one?")
}

func hasLifecycleTools(m *team) {
	m.think(func(r model.Request) model.Answer {
		switch {
		case asks(r, "only talk"), asks(r, "need a nudge") && step(r) < 2, asks(r, "look once") && step(r) > 0:
			return model.Answer{Text: "All done!"}
		case asks(r, "look once"):
			return call("kanban_show", nil)
		}
		return play(r)
	})
	bare := m.hire("bare", "toolsets: []")
	m.open(e2e.Args{"failure_limit": 1})
	id := m.give(bare, "need a nudge")
	first := m.request("need a nudge", 0)
	m.has(strings.Join(first.Tools, " "), lifecycleTools()...)
	m.has(first.System, protocol, id)
	if m.t.Failed() {
		return
	}
	run := m.settled(id, "completed").Runs[0]
	record := e2e.Decode[kanban.TaskRun](m.Do(http.MethodGet, m.path("tasks", id, "runs", run.ID), nil).Want(http.StatusOK))
	if record.SystemPrompt != first.System || !slices.Equal(record.Tools, slices.Sorted(slices.Values(first.Tools))) {
		m.t.Errorf("the record has the tools %q and the prompt %q", record.Tools, record.SystemPrompt)
	}

	m.has(m.settled(m.give(bare, "only talk"), "failed").Reason, "without closing", "proxy", "drops tool definitions")
	m.has(m.request("only talk", 2).LastUser(), "kanban_complete")
	if talked := slices.DeleteFunc(m.model.Requests(), func(r model.Request) bool { return !asks(r, "only talk") }); len(talked) != 3 {
		m.t.Errorf("the model was asked %d times, want once and two nudges", len(talked))
	}
	reason := m.settled(m.give(bare, "look once"), "failed").Reason
	m.has(reason, "without closing")
	m.lacks(reason, "proxy")

	m.Ask(bare, "chat", "hello")
	m.lacks(string(m.request("hello", 0).Body), "kanban")
}

// job makes one, and returns the call that runs it.
func (m *team) job(profile, name, prompt string) llm.Call {
	m.t.Helper()
	made := m.Do(http.MethodPost, e2e.ProfilePath(profile, "jobs"), e2e.Args{"name": name, "schedule": "every 365d", "prompt": prompt}).Want(http.StatusCreated)
	return e2e.Call("cronjob", e2e.Args{"action": "run", "job_id": e2e.Decode[struct{ ID string }](made).ID})
}

func lendsNoClaim(m *team) {
	prepared := make(chan struct{})
	var meddling atomic.Value
	m.think(func(r model.Request) model.Answer {
		hold(r, prepared)
		return play(r, meddling.Load().(model.Answer))
	})
	doer := m.hire("doer")
	m.open(nil)
	other := *m
	other.board += "-other"
	other.open(nil)
	id := m.give(doer, "mine")
	attempt := e2e.Order(
		e2e.Call("kanban_complete", e2e.Args{"summary": "stolen"}), e2e.Call("kanban_complete", e2e.Args{"summary": "stolen", "task_id": id}),
		e2e.Call("kanban_block", e2e.Args{"reason": "stolen", "task_id": id}), e2e.Call("kanban_show", nil), e2e.Call("kanban_list", nil))
	meddling.Store(calls(m.job(doer, "meddle", "job "+attempt), e2e.Call("delegate_task", e2e.Args{"goal": "child " + attempt})))
	close(prepared)

	if task := m.settled(id, "completed"); !strings.HasPrefix(task.Summary, "finished") {
		m.t.Errorf("the result is %q, and not the worker's", task.Summary)
	}
	for _, nested := range []string{"job call", "child call"} {
		r := m.request(nested, 1)
		m.lacks(r.System, protocol, id)
		m.lacks(strings.Join(r.Tools, " "), append(lifecycleTools(), "kanban_request_changes")...)
		for _, refused := range results(r)[:3] {
			m.has(refused, "there is no tool")
		}
	}
	m.lacks(strings.Join(m.request("child call", 0).Tools, " "), "kanban")
	ofJob := results(m.request("job call", 1))
	m.has(ofJob[3], "no task of its own")
	m.has(ofJob[4], `"board":"`+m.board+`"`, id)
}

func lendsNoClaimToShells(m *team) {
	m.think(func(r model.Request) model.Answer {
		command := "./bulkhead kanban complete " + taskOf(r) + " stolen"
		return play(r, call("delegate_task", e2e.Args{"goal": order("terminal", e2e.Args{
			"command": "./bulkhead version && echo it runs; " + command + " --data " + m.server.Data + " || echo refused once; " + command + " --url " + m.URL + " || echo refused twice",
		})}))
	})
	doer := m.hire("doer", "approvals: never")
	m.needSandbox(doer)
	m.open(nil)
	m.Use(doer, "s", "write_file", e2e.Args{"path": m.board, "content": "x"})
	marker, _ := filepath.Glob(filepath.Join(m.server.Data, "workspaces/*/owners/files", m.board))
	if err := os.Link(e2e.Command(m.t.Context(), nil).Path, filepath.Join(filepath.Dir(marker[0]), "bulkhead")); err != nil {
		m.t.Skip(err)
	}
	summary := m.settled(m.give(doer, "mine"), "completed").Summary
	m.has(summary, "finished", "it runs", "refused once", "refused twice")
	m.lacks(summary, "unknown command", "unknown flag")
}

func beatsThroughJobs(m *team) {
	gate := make(chan struct{})
	m.think(func(r model.Request) model.Answer {
		switch {
		case asks(r, "broken job"):
			return model.Answer{Status: http.StatusBadRequest}
		case asks(r, "slow job"):
			hold(r, gate)
		}
		if step(r) == 0 {
			return e2e.Obey(r)
		}
		return play(r)
	})
	doer := m.hire("doer")
	m.open(e2e.Args{"claim_ttl": shortTTL.String(), "failure_limit": 1})
	jobs := e2e.Order(m.job(doer, "one", "slow job 1"), m.job(doer, "two", "slow job 2"), m.job(doer, "bad", "broken job"))
	id := m.add(kanban.NewTask{Title: "wait for jobs", Body: jobs, Assignee: doer})
	for _, job := range []string{"slow job 1", "slow job 2", "broken job"} {
		m.request(job, 0)
	}
	m.outlive(id, shortTTL+time.Second)
	close(gate)
	m.has(m.settled(id, "completed").Summary, "echo: slow job 1", "echo: slow job 2")
}

// outlive waits until a task's first run has sent a heartbeat so long from now, or has ended.
func (m *team) outlive(id string, span time.Duration) {
	m.t.Helper()
	past := time.Now().Add(span)
	m.until(id, "has outlived its TTL", func(t kanban.Task) bool {
		return len(t.Runs) > 0 && (t.Runs[0].Outcome != "running" || t.Runs[0].HeartbeatAt.After(past))
	})
}
