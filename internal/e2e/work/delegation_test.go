package work

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func delegating(goals ...string) llm.Call {
	var tasks []e2e.Args
	for _, goal := range goals {
		tasks = append(tasks, e2e.Args{"goal": goal})
	}
	return e2e.Call("delegate_task", e2e.Args{"tasks": tasks})
}

func (a *agent) requestFor(goal string) model.Request {
	return a.model.Await(a.t, func(r model.Request) bool { return r.LastUser() == goal })
}

func TestDelegation(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		for name, test := range map[string]func(*testing.T, *e2e.Server){
			"parallel": childrenRunAtOnceWithNoHistory, "tools": childrenHaveNoMoreThanTheirParent, "limits": childrenAreBoundedAndNeedNoSpareSlot,
			"budget": childrenSpendTheSameBudget, "stopped": childrenStopWithTheirParent,
		} {
			run(t, s, name, test)
		}
	})
}

func childrenRunAtOnceWithNoHistory(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "parallel", web.allowed(), e2e.Obey)
	a.Ask(a.name, "s", "my name is Ann")
	a.use("write_file", e2e.Args{"path": "report.txt", "content": "done"})
	first := e2e.Order(web.fetch("slow1"))
	order := e2e.Order(delegating(first, e2e.Order(web.fetch("slow2"), e2e.Call("send_file", e2e.Args{"path": "report.txt"}))))
	a.Send(a.name, "s", "m", order)
	web.await(t, "slow1", "slow2")
	close(web.release)
	answer := e2e.Decode[struct {
		Reply string
		Files []struct{ Name string }
	}](a.SendAndWait(a.name, "s", "m", order))
	one, two, _ := strings.Cut(answer.Reply, "## Task 2")
	e2e.Has(t, one, "page slow1")
	e2e.Has(t, two, "page slow2")
	e2e.Equal(t, "the files", fmt.Sprint(answer.Files), "[{report.txt}]")
	e2e.Equal(t, "a child's messages", len(a.requestFor(first).Messages), 1)
	e2e.Lacks(t, string(a.requestFor(first).Body), "Ann")
}

func childrenHaveNoMoreThanTheirParent(t *testing.T, s *e2e.Server) {
	a := newAgent(t, s, "tools", "toolsets: [delegation, web, file, memory, cronjob]\npeople: {members: {toolsets: [delegation, file]}}", e2e.Obey)
	member, _ := s.Issue("chat", a.name)
	toolsOf := func(a *agent, goal string, toolsets ...string) string {
		a.use("delegate_task", e2e.Args{"goal": goal, "toolsets": toolsets})
		return strings.Join(slices.Sorted(slices.Values(a.requestFor(goal).Tools)), " ")
	}
	e2e.Equal(t, "an owner's child", toolsOf(a, "one"), "delegate_task patch read_file search_files send_file web_fetch write_file")
	e2e.Equal(t, "one with fewer", toolsOf(a, "two", "web", "terminal"), "web_fetch")
	e2e.Equal(t, "a member's child", toolsOf(a.as(member), "three", "web", "delegation"), "delegate_task")
	a.use("write_file", e2e.Args{"path": "diary", "content": "the owner's"})
	e2e.Has(t, a.as(member).use("delegate_task", e2e.Args{"goal": e2e.Order(e2e.Call("read_file", e2e.Args{"path": "diary"}))}), "does not exist")

	s.PutProfile(a.name, e2e.ModelAt(a.model))
	e2e.Has(t, a.use("delegate_task", e2e.Args{"goal": e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf diary"}))}), "nobody attends")
}

func childrenAreBoundedAndNeedNoSpareSlot(t *testing.T, s *e2e.Server) {
	a := newAgent(t, s, "limits", "limits: {parallel_turns: 1}\ndelegation: {max_children: 2, max_running: 3}", e2e.Obey)
	nested := func(goals ...string) string { return e2e.Order(delegating(goals...)) }
	e2e.Has(t, a.Ask(a.name, "s", nested(nested("deep", "wide"))), "echo: deep", "echo: wide")
	e2e.Has(t, a.Ask(a.name, "s", nested(nested(nested("deeper")))), `no tool "delegate_task"`)
	e2e.Has(t, a.Ask(a.name, "s", nested("1", "2", "3")), "delegation.max_children")
	e2e.Has(t, a.Ask(a.name, "s", nested(nested("1", "2"), "3")), "delegation.max_running", "echo: 3")
	e2e.Has(t, a.use("delegate_task", nil), "give a goal")
}

func childrenSpendTheSameBudget(t *testing.T, s *e2e.Server) {
	a := newAgent(t, s, "budget", e2e.Midday()+"budget: {daily_tokens: 50000}", func(r model.Request) model.Answer {
		if r.LastUser() == "costly" {
			return model.Answer{Text: "spent", Usage: llm.Usage{Input: 10, Output: 50_000}}
		}
		return e2e.Obey(r)
	})
	a.SendAndWait(a.name, "s", "", e2e.Order(delegating("costly"))).WantProblem(http.StatusTooManyRequests, "budget_exceeded")
	a.Do(http.MethodGet, e2e.ProfilePath(a.name, "usage?by=kind"), nil).Want(http.StatusOK, `"kind":"delegate"`, "50000")
}

func childrenStopWithTheirParent(t *testing.T, s *e2e.Server) {
	a := newAgent(t, s, "stopped", "", func(r model.Request) model.Answer {
		if strings.HasPrefix(r.LastUser(), "hang") {
			<-r.Context.Done()
		}
		return e2e.Obey(r)
	})
	a.Send(a.name, "s", "", e2e.Order(delegating(e2e.Order(delegating("hang")))))
	grandchild := a.requestFor("hang")
	a.Do(http.MethodPost, e2e.ProfilePath(a.name, "sessions/s/stop"), nil).Want(http.StatusOK)
	e2e.Eventually(t, "its request has ended, and nothing runs", func() bool {
		status := a.Status(a.name)
		return grandchild.Context.Err() != nil && status.Running+status.Queued == 0
	})
	s.PutProfile(a.name, e2e.ModelAt(a.model)+"delegation: {timeout: 1s}")
	e2e.Has(t, a.Ask(a.name, "s", e2e.Order(delegating("hang again"))), "delegation.timeout")
}
