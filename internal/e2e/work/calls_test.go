package work

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// site answers a page whose name starts with "slow" only once it is released.
type site struct {
	*httptest.Server
	release chan struct{}

	mu   sync.Mutex
	hits map[string]int
}

func startSite(t *testing.T) *site {
	s := &site{release: make(chan struct{}), hits: map[string]int{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page := r.URL.Path[1:]
		s.mu.Lock()
		s.hits[page]++
		s.mu.Unlock()
		if strings.HasPrefix(page, "slow") {
			select {
			case <-s.release:
			case <-r.Context().Done():
			}
		}
		fmt.Fprintln(w, "page", page)
		if strings.HasPrefix(page, "long") {
			for i := range 4000 {
				fmt.Fprintln(w, "line", i, "of", page, "....")
			}
		}
	}))
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s
}

func (s *site) allowed() string {
	return `network: {allow_private: ["` + s.Listener.Addr().String() + `"]}` + "\n"
}

func (s *site) fetch(page string) llm.Call {
	return e2e.Call("web_fetch", e2e.Args{"url": s.URL + "/" + page})
}

func (s *site) count(page string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hits[page]
}

func (s *site) await(t *testing.T, pages ...string) {
	t.Helper()
	e2e.Eventually(t, fmt.Sprint(pages, " are asked for"), func() bool {
		return !slices.ContainsFunc(pages, func(page string) bool { return s.count(page) == 0 })
	})
}

func (a *agent) audited() (calls []string) {
	a.t.Helper()
	for _, e := range e2e.Items[struct{ Action, Target, Outcome, Code string }](a.Do(http.MethodGet, e2e.ProfilePath(a.name, "audit"), nil)) {
		if e.Action == "tool.call" {
			calls = append(calls, strings.TrimSpace(e.Target+" "+e.Outcome+" "+e.Code))
		}
	}
	slices.Sort(calls)
	return calls
}

func TestCalls(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		for name, test := range map[string]func(*testing.T, *e2e.Server){
			"parallel": independentCallsRunAtOnce, "stopped": stoppedCallsLeaveAValidSession, "long": longResultsGoToAFile,
			"repeated": repeatedCallsAreRefusedAndThenEndTheTurn, "roles": eachRoleGetsOnlyItsTools,
		} {
			run(t, s, name, test)
		}
		run(t, s, "killed", onlyCallsThatHadNotBegunRunAfterACrash)
	})
}

func independentCallsRunAtOnce(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "parallel", web.allowed(), e2e.Obey)
	order := e2e.Order(web.fetch("slow1"), web.fetch("slow2"), web.fetch("quick"), e2e.Call("teleport", nil), e2e.Call("read_file", e2e.Args{"path": "absent"}))
	a.Send(a.name, "s", "m", order)
	web.await(t, "slow1", "slow2", "quick")
	close(web.release)
	results := strings.Split(e2e.Decode[struct{ Reply string }](a.SendAndWait(a.name, "s", "m", order)).Reply, e2e.Between)
	for i, want := range []string{"page slow1", "page slow2", "page quick", "no tool", "does not exist"} {
		e2e.Has(t, results[i], want)
	}
	e2e.Equal(t, "the audit log", strings.Join(a.audited(), ", "), "read_file failed tool_error, teleport refused tool_not_given, web_fetch done, web_fetch done, web_fetch done")
}

func stoppedCallsLeaveAValidSession(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "stopped", web.allowed(), e2e.Obey)
	a.Send(a.name, "s", "", e2e.Order(web.fetch("slow"), web.fetch("quick")))
	web.await(t, "slow")
	e2e.Eventually(t, "the quick result is stored", func() bool { return len(a.Messages(a.name, "s")) == 3 })
	a.Send(a.name, "s", "", "a follow-up")
	a.Do(http.MethodPost, e2e.ProfilePath(a.name, "sessions/s/stop"), nil).Want(http.StatusOK)
	e2e.Equal(t, "the next reply", a.Ask(a.name, "s", "hello"), "echo: hello")
	e2e.Has(t, a.lastRequest().Messages[2].Text, "outcome is unknown")
	e2e.Has(t, a.lastRequest().Messages[3].Text, "page quick")
	e2e.Equal(t, "the fetches", web.count("slow"), 1)
}

func onlyCallsThatHadNotBegunRunAfterACrash(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "killed", web.allowed(), e2e.Obey)
	order := e2e.Order(web.fetch("slow"), e2e.Call("write_file", e2e.Args{"path": "f", "content": "one"}), e2e.Call("patch", e2e.Args{"path": "f", "old_string": "one", "new_string": "two"}))
	a.Send(a.name, "s", "m", order)
	web.await(t, "slow")
	e2e.Eventually(t, "the write's result is stored", func() bool { return len(a.Messages(a.name, "s")) == 3 })
	s.Kill()
	a.Client = s.Start().Client
	results := strings.Split(e2e.Decode[struct{ Reply string }](a.SendAndWait(a.name, "s", "m", order)).Reply, e2e.Between)
	for i, want := range []string{"outcome is unknown", "Wrote", "Changed"} {
		e2e.Has(t, results[i], want)
	}
	e2e.Equal(t, "the fetches", web.count("slow"), 1)
	e2e.Equal(t, "the audit log", strings.Join(a.audited(), ", "), "patch done, web_fetch failed interrupted, write_file done")
}

func longResultsGoToAFile(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "long", "", func(r model.Request) model.Answer {
		if len(r.Body) > 4*8000 {
			t.Errorf("a request of %d bytes for a window of 8000 tokens", len(r.Body))
		}
		return e2e.Obey(r)
	})
	settings := strings.Replace(e2e.ModelAt(a.model), "}", ", context_window: 8000}", 1) + web.allowed()
	s.PutProfile(a.name, settings)
	a.Ask(a.name, "steps", "my name is Ann")
	for i, result := range a.step(web.fetch("long0"), web.fetch("long1"), web.fetch("long2"), web.fetch("long3")) {
		pointer := regexp.MustCompile(`workspace file (\S+)`).FindStringSubmatch(result)
		if pointer == nil {
			t.Fatalf("no pointer in %q", result)
		}
		if i == 0 {
			e2e.Has(t, string(a.lastRequest().Body), "my name is Ann")
		}
		e2e.Has(t, a.use("search_files", e2e.Args{"path": pointer[1], "pattern": "line 2000 "}), fmt.Sprint("line 2000 of long", i))
	}
	s.PutProfile(a.name, settings+"toolsets: [web]")
	result := a.use("web_fetch", e2e.Args{"url": web.URL + "/long"})
	e2e.Has(t, result, "line 0 of long")
	e2e.Lacks(t, result, "workspace file", "line 2000 ")
}

func repeatedCallsAreRefusedAndThenEndTheTurn(t *testing.T, s *e2e.Server) {
	web := startSite(t)
	a := newAgent(t, s, "repeated", web.allowed()+"max_repeats: 3", func(r model.Request) model.Answer {
		if r.LastUser() != "loop" {
			return e2e.Obey(r)
		}
		return model.Answer{Calls: []llm.Call{web.fetch("same")}}
	})
	a.SendAndWait(a.name, "s", "", "loop").WantProblem(http.StatusBadGateway, "repeated_calls", "max_repeats")
	e2e.Has(t, a.lastRequest().LastMessage().Text, "same call 4 times")
	e2e.Equal(t, "the fetches and model calls", fmt.Sprint(web.count("same"), len(a.model.Requests())), "3 6")
	e2e.Has(t, a.Use(a.name, "s", "web_fetch", e2e.Args{"url": web.URL + "/same"}), "page same")
}

func eachRoleGetsOnlyItsTools(t *testing.T, s *e2e.Server) {
	a := newAgent(t, s, "roles", "", e2e.Obey)
	member, id := s.Issue("chat", a.name)
	toolsOf := func(settings string) string {
		s.PutProfile(a.name, e2e.ModelAt(a.model)+settings)
		member.Ask(a.name, "s", "hi")
		return strings.Join(slices.Sorted(slices.Values(a.lastRequest().Tools)), " ")
	}
	e2e.Equal(t, "a member's tools", toolsOf(""), "cronjob memory patch read_file search_files send_file session_search skill_view skills_list web_fetch write_file")
	for _, tool := range []string{"terminal", "skill_manage"} {
		e2e.Has(t, a.as(member).use(tool, e2e.Args{"command": "echo ran"}), "there is no tool")
	}
	e2e.Has(t, a.as(member).use("memory", e2e.Args{"action": "add", "target": "memory", "content": "x"}), "Error: ")
	e2e.Equal(t, "within the profile's", toolsOf("toolsets: [web, terminal]"), "web_fetch")
	e2e.Equal(t, "a role's own list", toolsOf("people: {members: {toolsets: [memory], profile_memory: true}}"), "memory")
	e2e.Has(t, a.as(member).use("memory", e2e.Args{"action": "add", "target": "memory", "content": "x"}), "Saved")
	e2e.Equal(t, "a person's own list", toolsOf(`people: {members: {toolsets: [memory]}, named: {"token:`+id+`": {toolsets: []}}}`), "")
	a.Do(http.MethodPut, e2e.ProfilePath(a.name), e2e.ModelAt(a.model)+"people: {guests: {mcp_servers: [crm]}, named: {ann: {}}}").Want(http.StatusUnprocessableEntity, "PLATFORM:USER_ID")

	// What is taken away in the middle of a turn is refused, though the model was offered it.
	a = newAgent(t, s, "revoked", "", func(r model.Request) model.Answer {
		if r.LastMessage().Role == llm.User {
			_, _ = s.Try(http.MethodPut, e2e.ProfilePath("revoked"), e2e.ModelAt(a.model)+"toolsets: [memory]")
		}
		return e2e.Obey(r)
	})
	e2e.Has(t, a.use("write_file", e2e.Args{"path": "f", "content": ""}), "taken away")
}
