package mcp_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/mcp"
)

func respond(status int, kind, body string) func(http.ResponseWriter, fake.Request) {
	return func(w http.ResponseWriter, r fake.Request) {
		w.Header().Set("Content-Type", kind)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.NewReplacer("TOKEN", r.Token, "ID", string(r.ID)).Replace(body))
	}
}

func cutOff(http.ResponseWriter, fake.Request) { panic(http.ErrAbortHandler) }

type failure struct {
	method string
	answer func(http.ResponseWriter, fake.Request)
	want   string
}

func TestAServerThatCannotStartIsReportedAndRecovers(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *e2e.Server){
		"a missing secret": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			p := newProfile(t, s, crmAt(crm.URL, "bearer_secret: CRM_TOKEN"))
			e2e.Has(t, p.chat().System, "crm is unavailable", "bulkhead secret set "+p.name+" CRM_TOKEN")
			e2e.Equal(t, "what is missing", fmt.Sprint(p.awaitState("waiting").Missing, p.Status(p.name).Missing), "[CRM_TOKEN] [CRM_TOKEN]")
			e2e.Equal(t, "requests", len(crm.Requests()), 0)
			p.SetSecret(p.name, "CRM_TOKEN", token)
			e2e.Equal(t, "the account", p.use("whoami", nil), fake.Account(token))
		},
		"a redirect to another origin": func(t *testing.T, s *e2e.Server) {
			crm, other := fake.Start(t, fake.Options{}), fake.Start(t, fake.Options{})
			crm.Intercept(on("initialize", func(w http.ResponseWriter, r fake.Request) {
				http.Redirect(w, r.HTTP, other.URL, http.StatusTemporaryRedirect)
			}))
			p := newProfile(t, s, crmAt(crm.URL, "bearer_secret: T"))
			p.SetSecret(p.name, "T", token)
			e2e.Has(t, p.chat().System, "307", "set url to")
			e2e.Equal(t, "requests to the other origin", len(other.Requests()), 0)
		},
		"starts that fail grow further apart": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("initialize", respond(503, "text/plain", "")))
			p, began := newProfile(t, s, crmAt(crm.URL)), time.Now()
			e2e.Eventually(t, "the third try", func() bool { return !p.offers("whoami") && crm.Count("initialize") >= 3 })
			e2e.Equal(t, "pauses of 1 s and 2 s have passed", time.Since(began) >= 3*time.Second, true)
		},
		"after a slow failure no turn waits for the next try": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(func(w http.ResponseWriter, r fake.Request) bool {
				if r.Method == "initialize" {
					time.Sleep(2 * time.Second)
				}
				return crm.Count("initialize") == 1 && on("initialize", respond(503, "text/plain", ""))(w, r)
			})
			p := newProfile(t, s, crmAt(crm.URL))
			e2e.Has(t, p.chat().System, "503")
			p.SetSecret(p.name, "ANY_CHANGE", token) // ends the pause
			e2e.Has(t, p.chat().System, "503")
			p.awaitState("connected")
		},
		"turns wait for a slow start only once, and for all servers together": func(t *testing.T, s *e2e.Server) {
			slow, good := fake.Start(t, fake.Options{}), fake.Start(t, fake.Options{})
			release := holdRequests(slow)
			p := newProfile(t, s, fmt.Sprintf("mcp_servers: {crm: {url: %q, timeout: 1h}, wiki: {url: %q}}", slow.URL, good.URL))
			first := p.chatOnce()
			e2e.Has(t, first.System, "crm is unavailable", stillStarting)
			e2e.Equal(t, "the later server was started meanwhile", good.Count("initialize"), 1)
			for range 10 { // at 10 s each, these would use up the patience
				p.Send(p.name, "later", "", "hello").Want(http.StatusAccepted)
			}
			e2e.Eventually(t, "the later turns are over", func() bool { return len(p.model.Requests()) == 11 })
			e2e.Eventually(t, "the other server is offered", func() bool { return slices.Contains(p.chatOnce().Tools, "mcp__wiki__whoami") })
			release()
			p.awaitState("connected")
			e2e.Equal(t, "the slow server is offered", p.offers("whoami"), true)
			e2e.Equal(t, "sessions", slow.Count("initialize"), 1)
		},
	}
	for name, f := range map[string]failure{
		"a hang at the start": {"initialize", hang, timedOut},
		"a hang at the list":  {"tools/list", hang, timedOut},
		"a refused token":     {"initialize", respond(401, "text/plain", "bad token TOKEN"), "401 Unauthorized; check the secret T (it said: bad token [redacted])"},
		"a wrong path":        {"initialize", respond(404, "text/plain", ""), "often ends in /mcp"},
		"a web page":          {"initialize", respond(200, "text/html", "<p>Welcome"), "a web page"},
		"garbage":             {"initialize", respond(200, "application/json", "\x00\xff{{"), "not valid MCP"},
		"a dropped request":   {"initialize", cutOff, "the request to it failed"},
		"an error at the list": {"tools/list", respond(200, "application/json", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32603,"message":"no database for TOKEN"}}`),
			"it answered with an error: no database for [redacted]"},
	} {
		cases[name] = func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on(f.method, f.answer))
			timeout := "timeout: 1m"
			if f.want == timedOut {
				timeout = shortTimeout
			}
			p := newProfile(t, s, crmAt(crm.URL, "bearer_secret: T", timeout))
			p.SetSecret(p.name, "T", token)
			request := p.chat()
			e2e.Has(t, request.System, "crm is unavailable", f.want)
			e2e.Equal(t, "tools", len(request.Tools), 0)
			e2e.Has(t, p.awaitState("failed").Reason, f.want)
			crm.Intercept(nil)
			e2e.Eventually(t, "the tools are back", func() bool { return p.offers("whoami") })
			e2e.Lacks(t, p.chat().System, "unavailable")
		}
	}
	s := e2e.New(t, "").Start()
	each(t, s, cases)
	e2e.Lacks(t, s.Log(), token)
}

func TestAFailedCallIsExplainedAndRepeatedOnlyIfItNeverRan(t *testing.T) {
	t.Parallel()
	cases := map[string]func(*testing.T, *e2e.Server){
		"a timeout cancels the call": func(t *testing.T, s *e2e.Server) {
			timeoutCancels(t, newProfile(t, s, crmAt(fake.Start(t, fake.Options{}).URL, shortTimeout)))
		},
		"a lost session is made again": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			p := newProfile(t, s, crmAt(crm.URL))
			first := p.instance()
			crm.Forget()
			e2e.Lacks(t, p.instance(), first)
		},
		"calls at once each learn that the session is lost": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			p, order := newProfile(t, s, crmAt(crm.URL)), e2e.Order(e2e.Call("mcp__crm__echo", e2e.Args{"text": "slow"}))
			p.chat()
			release := holdRequests(crm)
			p.Send(p.name, "s", "m", order).Want(http.StatusAccepted)
			e2e.Eventually(t, "the first call is on its way", func() bool { return crm.Count("tools/call") == 1 })
			crm.Intercept(nil)
			crm.Forget()
			p.instance()
			release()
			p.SendAndWait(p.name, "s", "m", order).Want(http.StatusOK, `"slow"`)
		},
		"a session that is always lost is tried twice": func(t *testing.T, s *e2e.Server) {
			for _, status := range []int{404, 400} {
				crm := fake.Start(t, fake.Options{})
				crm.Intercept(on("tools/call", respond(status, "text/plain", "no such session")))
				e2e.Has(t, newProfile(t, s, crmAt(crm.URL)).use("whoami", nil), "not run", "no such session")
				e2e.Equal(t, "calls", crm.Count("tools/call"), 2)
				e2e.Equal(t, "sessions", crm.Count("initialize"), 2)
			}
		},
		"a change of settings ends a call": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("tools/call", hang))
			p, order := newProfile(t, s, crmAt(crm.URL)), e2e.Order(e2e.Call("mcp__crm__whoami", nil))
			p.chat()
			p.Send(p.name, "s", "m", order).Want(http.StatusAccepted)
			e2e.Eventually(t, "the call has begun", func() bool { return crm.Count("tools/call") == 1 })
			p.put(crmAt(crm.URL, "timeout: 2m"))
			p.SendAndWait(p.name, "s", "m", order).Want(http.StatusOK, unknown, "settings or secrets changed")
			e2e.Equal(t, "calls", crm.Count("tools/call"), 1)
		},
	}
	huge := strings.Repeat("x", 17<<20)
	var pings strings.Builder
	for i := range 500 {
		fmt.Fprintf(&pings, "data: {\"jsonrpc\":\"2.0\",\"id\":%d,\"method\":\"ping\"}\n\n", i)
	}
	for name, f := range map[string]struct {
		answer func(http.ResponseWriter, fake.Request)
		want   []string
	}{
		"a dropped request":   {cutOff, []string{unknown, "the request to it failed"}},
		"a server error":      {respond(500, "text/plain", "out of disk"), []string{unknown, "500", "out of disk"}},
		"garbage":             {respond(200, "application/json", "{{{"), []string{unknown, "not valid MCP"}},
		"garbage in a stream": {respond(200, "text/event-stream", "data: {{{\n\n"), []string{unknown, "not valid MCP"}},
		"an empty stream":     {respond(200, "text/event-stream", ""), []string{unknown, "without response"}},
		"a huge body":         {respond(200, "application/json", huge), []string{unknown, "16 MiB"}},
		"a huge event":        {respond(200, "text/event-stream", "data: "+huge), []string{unknown, "16 MiB"}},
		"a flood of requests": {respond(200, "text/event-stream", pings.String()), []string{unknown, "requests of its own"}},
		"a revoked token":     {respond(401, "text/plain", ""), []string{"not run", "401", "set bearer_secret"}},
		"a rate limit":        {respond(429, "text/plain", "slow down"), []string{"not run", "429", "slow down"}},
		"an error": {respond(200, "application/json", `{"jsonrpc":"2.0","id":ID,"error":{"code":-32602,"message":"no such customer"}}`),
			[]string{"answered with an error: no such customer"}},
	} {
		cases[name] = func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			crm.Intercept(on("tools/call", f.answer))
			p := newProfile(t, s, crmAt(crm.URL))
			p.chat()
			e2e.Has(t, p.Use(p.name, "s", "mcp__crm__echo", e2e.Args{"text": "first"}), f.want...)
			e2e.Equal(t, "calls", crm.Count("tools/call"), 1)
			crm.Intercept(nil)
			p.awaitInstance()
			e2e.Equal(t, "the next call", p.Use(p.name, "s", "mcp__crm__echo", e2e.Args{"text": "second"}), "second")
		}
	}
	each(t, e2e.New(t, "").Start(), cases)
}

func timeoutCancels(t *testing.T, p *profile) {
	t.Helper()
	first := p.awaitInstance()
	e2e.Has(t, p.use("hang", nil), unknown, timedOut)
	e2e.Eventually(t, "the one call is cancelled", func() bool { return p.use("counts", nil) == "1 1" })
	e2e.Equal(t, "the connection", p.instance(), first)
}
