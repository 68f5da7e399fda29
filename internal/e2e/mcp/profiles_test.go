package mcp_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
)

func TestConnectionsBelongToOneProfile(t *testing.T) {
	t.Parallel()
	each(t, e2e.New(t, "").Start(), map[string]func(*testing.T, *e2e.Server){
		"servers of one name keep their own accounts": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			a, b := newProfile(t, s, crmAt(crm.URL, "bearer_secret: T")), newProfile(t, s, crmAt(crm.URL, "bearer_secret: T"))
			keepOwnAccounts(t, a, b)
			e2e.Eventually(t, "the old session is ended", func() bool { return crm.Count("DELETE") == 1 })
			for _, r := range crm.Requests() {
				if r.Method == "DELETE" {
					e2e.Equal(t, "the token that ends a session", r.Token, token+a.name)
				}
			}
		},
		"a change closes only the server that it touches": func(t *testing.T, s *e2e.Server) {
			crm, wiki := fake.Start(t, fake.Options{}), fake.Start(t, fake.Options{})
			both := func(timeout string) string {
				return fmt.Sprintf("mcp_servers: {crm: {url: %q}, wiki: {url: %q, timeout: %s}}\n", crm.URL, wiki.URL, timeout)
			}
			p := newProfile(t, s, both("1m"))
			first := p.instance()
			p.put(both("2m") + "soul: changed")
			p.SetSecret(p.name, "UNRELATED", token)
			e2e.Eventually(t, "wiki is closed", func() bool { return wiki.Count("DELETE") == 1 })
			e2e.Equal(t, "crm's session", p.instance(), first)
			p.put(crmAt(crm.URL))
			e2e.Eventually(t, "wiki is closed again", func() bool { return wiki.Count("DELETE") == 2 })
			e2e.Equal(t, "servers in the status", len(p.servers()), 1)
			e2e.Equal(t, "crm's session", p.instance(), first)
		},
		"a granted file is read at each use": func(t *testing.T, s *e2e.Server) {
			crm, file := fake.Start(t, fake.Options{}), filepath.Join(t.TempDir(), "token")
			p := newProfile(t, s, crmAt(crm.URL, "bearer_secret: T")+"secret_sources: {T: {file: "+file+"}}")
			for _, value := range []string{token, token + "-next"} {
				write(t, file, value+"\n")
				e2e.Equal(t, "the account", p.use("whoami", nil), fake.Account(value))
			}
		},
		"many first turns make one connection": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			release := holdRequests(crm)
			p := newProfile(t, s, crmAt(crm.URL))
			e2e.Equal(t, "the state before any turn", p.servers()["crm"].State, "idle")
			e2e.Equal(t, "requests before any turn", len(crm.Requests()), 0)
			order := e2e.Order(e2e.Call("mcp__crm__echo", e2e.Args{"text": "hello"}))
			const turns = 12
			for i := range turns {
				p.Send(p.name, fmt.Sprint("s", i), "m", order).Want(http.StatusAccepted)
			}
			e2e.Eventually(t, "all turns have begun", func() bool { return p.Status(p.name).Queued == 0 })
			release()
			for i := range turns {
				p.SendAndWait(p.name, fmt.Sprint("s", i), "m", order).Want(http.StatusOK)
			}
			p.instance()
			e2e.Equal(t, "sessions", crm.Count("initialize"), 1)
		},
		"a start outlives the turn that asked for it": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			release := holdRequests(crm)
			p := newProfile(t, s, crmAt(crm.URL))
			p.Send(p.name, "first", "", "hello").Want(http.StatusAccepted)
			p.awaitState("starting")
			p.stop("first")
			release()
			p.awaitState("connected")
			p.instance()
			e2e.Equal(t, "sessions", crm.Count("initialize"), 1)
		},
		"a stop cancels one call and keeps the connection": func(t *testing.T, s *e2e.Server) {
			stopCancels(t, newProfile(t, s, crmAt(fake.Start(t, fake.Options{}).URL)))
		},
		"an idle connection closes and its tools stay": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			p := newProfile(t, s, crmAt(crm.URL, "idle_timeout: 1s"))
			p.chat()
			e2e.Equal(t, "tools when idle", p.awaitState("idle").Tools, 9)
			e2e.Eventually(t, "the session is ended", func() bool { return crm.Count("DELETE") == 1 })
			e2e.Equal(t, "a tool is offered", p.offers("whoami"), true)
			e2e.Equal(t, "sessions after a chat", crm.Count("initialize"), 1)
			p.instance()
			e2e.Equal(t, "sessions after a call", crm.Count("initialize"), 2)
		},
		"a long call is not idle": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmAt(fake.Start(t, fake.Options{}).URL, "idle_timeout: 1s", shortTimeout))
			p.awaitInstance()
			e2e.Has(t, p.use("hang", nil), unknown, timedOut)
		},
		"deleting the profile closes its connection": func(t *testing.T, s *e2e.Server) {
			crm := fake.Start(t, fake.Options{})
			p := newProfile(t, s, crmAt(crm.URL))
			p.instance()
			p.Do(http.MethodDelete, e2e.ProfilePath(p.name), nil).Want(http.StatusNoContent)
			e2e.Eventually(t, "the session is ended", func() bool { return crm.Count("DELETE") == 1 })
		},
		"a member has only the servers granted": func(t *testing.T, s *e2e.Server) {
			crm, wiki := fake.Start(t, fake.Options{}), fake.Start(t, fake.Options{})
			servers := fmt.Sprintf("mcp_servers: {crm: {url: %q}, wiki: {url: %q}}\n", crm.URL, wiki.URL)
			owner := newProfile(t, s, servers)
			member := *owner
			member.Client, _ = owner.Issue("chat", owner.name)
			e2e.Equal(t, "a member's tools", len(member.chat().Tools), 0)
			e2e.Has(t, member.use("whoami", nil), "Error")
			e2e.Equal(t, "requests to crm", len(crm.Requests()), 0)

			owner.put(servers + "people: {members: {mcp_servers: [crm]}}")
			e2e.Equal(t, "the account", member.use("whoami", nil), fake.Account(""))
			e2e.Equal(t, "requests to wiki", len(wiki.Requests()), 0)
			e2e.Has(t, strings.Join(owner.chat().Tools, " "), "mcp__wiki__whoami")
			e2e.Lacks(t, strings.Join(member.chat().Tools, " "), "wiki")
			e2e.Has(t, member.Use(member.name, "s", "mcp__wiki__whoami", nil), "Error")
			e2e.Equal(t, "calls to wiki", wiki.Count("tools/call"), 0)
		},
	})
}

func keepOwnAccounts(t *testing.T, a, b *profile) {
	t.Helper()
	for _, p := range []*profile{a, b} {
		p.SetSecret(p.name, "T", token+p.name)
	}
	for _, p := range []*profile{a, b, b, a} {
		e2e.Equal(t, "the account", p.use("whoami", nil), fake.Account(token+p.name))
	}
	ofA, ofB := a.instance(), b.instance()
	a.SetSecret(a.name, "T", token+"-rotated")
	e2e.Equal(t, "the account after a rotation", a.use("whoami", nil), fake.Account(token+"-rotated"))
	e2e.Lacks(t, a.instance(), ofA, ofB)
	e2e.Equal(t, "the neighbour's connection", b.instance(), ofB)
	e2e.Equal(t, "the neighbour's account", b.use("whoami", nil), fake.Account(token+b.name))
}

func stopCancels(t *testing.T, p *profile) {
	t.Helper()
	p.chat()
	p.Send(p.name, "stuck", "", e2e.Order(e2e.Call("mcp__crm__hang", nil))).Want(http.StatusAccepted)
	e2e.Eventually(t, "the call has begun", func() bool { return p.use("counts", nil) == "1 0" })
	first := p.instance()
	p.stop("stuck")
	e2e.Eventually(t, "the server is told", func() bool { return p.use("counts", nil) == "1 1" })
	e2e.Equal(t, "the connection", p.instance(), first)
}

func (p *profile) stop(session string) {
	p.t.Helper()
	p.Do(http.MethodPost, e2e.ProfilePath(p.name, "sessions", session, "stop"), nil).Want(http.StatusOK)
	e2e.Eventually(p.t, "the turn has ended", func() bool { return p.Status(p.name).Running == 0 })
}

func holdRequests(crm *fake.Server) (release func()) {
	released := make(chan struct{})
	crm.Intercept(func(_ http.ResponseWriter, r fake.Request) bool {
		select {
		case <-released:
			return false
		case <-r.HTTP.Context().Done():
			return true
		}
	})
	return func() { close(released) }
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestFiveProfilesWithOneBlockHaveItsToolsAcrossReloads(t *testing.T) {
	t.Parallel()
	crm, models := fake.Start(t, fake.Options{}), model.Start(t, e2e.Obey)
	names, path := []string{"a", "b", "c", "d", "e"}, filepath.Join(t.TempDir(), "profiles.yaml")
	configure := func(timeout string) {
		var documents []string
		for _, name := range names {
			documents = append(documents, "name: "+name+"\n"+e2e.ModelAt(models)+crmAt(crm.URL, "timeout: "+timeout))
		}
		write(t, path, strings.Join(documents, "---\n"))
	}
	s := e2e.New(t, "")
	sessions := func() (found []string) {
		for _, name := range names {
			found = append(found, (&profile{Client: s.Client, t: t, name: name, model: models}).instance())
		}
		return found
	}
	reload := func(timeout string) {
		configure(timeout)
		from := len(s.Log())
		s.Signal(syscall.SIGHUP)
		s.AwaitLog(from, "applied the config file")
	}
	configure("1m")
	s.Args = []string{"--config", path}
	s.Start()
	before := sessions()
	reload("1m")
	e2e.Equal(t, "sessions are kept by a reload that changes nothing", slices.Equal(sessions(), before), true)
	reload("2m")
	all := slices.Concat(before, sessions())
	slices.Sort(all)
	e2e.Equal(t, "distinct sessions", len(slices.Compact(all)), 10)
	s.Stop()
	e2e.Equal(t, "sessions ended", crm.Count("DELETE"), 10)
}
