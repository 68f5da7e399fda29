//go:build linux

package installs

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/github"
	"bulkhead/internal/install"
)

func TestAnInstallSendsItsOwnProfilesToken(t *testing.T) {
	h := newHost(t)
	h.Env = append(h.Env, "HUB_TOKEN=token-of-the-server", "GITHUB_TOKEN=token-of-the-server")
	h.Start()
	hub := github.Start(t, release("a", "tool", says("for a"), "token-of-a"), release("b", "tool", says("for b"), "token-of-b"), release("c", "tool", says("for c")))
	open, agents := hold(hub), map[string]*agent{}
	for _, tag := range []string{"a", "b", "c"} {
		a := h.agent(t, "none", listing(hub, "tool", tag))
		if agents[tag] = a; tag != "c" {
			a.SetSecret(a.name, "HUB_TOKEN", "token-of-"+tag)
		}
	}
	for _, a := range agents {
		a.Ask(a.name, "s", "hello")
	}
	e2e.Eventually(t, "all three downloads wait, after their turns have ended", func() bool { return len(hub.Requests()) == len(agents) })
	open()
	for tag, a := range agents {
		a.await(install.Installed)
		a.run("tool", "for "+tag)
	}
	sent := map[string]int{}
	for _, request := range hub.Requests() {
		want := ""
		for _, tag := range []string{"a", "b"} {
			if !request.Storage && strings.Contains(request.Path+"/", "/"+tag+"/") {
				want = "token-of-" + tag
			}
		}
		if sent[request.Token]++; request.Token != want {
			t.Errorf("%s came with the token %q, want %q", request.Path, request.Token, want)
		}
	}
	if sent["token-of-a"] != 3 || sent["token-of-b"] != 3 {
		t.Errorf("the release, its checksums and its file should each be asked for once with each token: %v", sent)
	}
}

func TestInstalls(t *testing.T) {
	h := newHost(t)
	h.Start()
	for _, kind := range []string{"bubblewrap", "landlock", "none"} {
		t.Run("a program is on its own profile's PATH under "+kind, func(t *testing.T) {
			hub := github.Start(t, release("v1", "uname", says("mine")))
			a, other := h.agent(t, kind, "approvals: never\n"+listing(hub, "uname", "v1")), h.agent(t, kind, "")
			a.Ask(a.name, "s", "hello")
			a.await(install.Installed)
			a.run(`uname; stat -c %A "$INSTALLS_DIR"/*`, "mine\n-r-xr-xr-x\n[exit code 0]")
			other.run("uname", "Linux")
			if kind != "none" {
				a.run(`cd "$INSTALLS_DIR"; chmod 700 uname; echo 'echo changed' >> uname; rm -f uname; touch new; chmod 0 uname`)
				a.run(`uname; ls "$INSTALLS_DIR"`, "mine\nuname\n[exit code 0]")
			}
		})
	}
	t.Run("a command learns why a program is missing, and a new secret retries", func(t *testing.T) {
		hub := github.Start(t, release("v1", "tool", says("here"), "the-right-token"))
		open := hold(hub)
		a := h.agent(t, "auto", listing(hub, "tool", "v1"))
		a.run("tool | cat", "not found", "[tool is still being installed]")
		open()
		e2e.Has(t, a.await(install.Failed).Reason, "404", "bulkhead secret set "+a.name+" HUB_TOKEN")
		a.run("tool", "[tool could not be installed: ", "404")
		if result := a.run("echo toolbox"); strings.Contains(result, "installed") || len(hub.Requests()) != 1 {
			t.Errorf("after %d requests, another command gets: %s", len(hub.Requests()), result)
		}
		e2e.Has(t, h.CLI("", "profile", "show", a.name).Stdout, "tool: failed", "404", "retry_at")
		a.SetSecret(a.name, "HUB_TOKEN", "the-right-token")
		a.await(install.Installed)
		a.run("tool", "here\n[exit code 0]")
	})
	t.Run("a changed entry is installed anew, and a removed one goes", func(t *testing.T) {
		hub := github.Start(t, release("v1", "versioned", says("one")), release("v2", "versioned", says("two")))
		a := h.agent(t, "auto", listing(hub, "versioned", "v1"))
		a.Do(http.MethodPost, e2e.ProfilePath(a.name, "installs"), nil).Want(http.StatusAccepted, `"installing"`)
		a.await(install.Installed)
		a.set(listing(hub, "versioned", "v2"))
		a.await(install.Installed)
		a.run("versioned", "two")
		a.set("")
		if left, _ := filepath.Glob(h.Data + "/workspaces/*/kept/installs/*/versioned"); left != nil {
			t.Errorf("left behind: %q", left)
		}
		a.run("versioned", "not found")
		a.Do(http.MethodPost, e2e.ProfilePath(a.name, "installs"), e2e.Args{"name": "versioned"}).WantProblem(http.StatusNotFound, "install_not_found")
	})
	t.Run("a turn without the terminal starts nothing", func(t *testing.T) {
		a := h.agent(t, "none", "toolsets: [file]\n"+listing(github.Start(t), "tool", "v1"))
		if a.Ask(a.name, "s", "hello"); a.program().State != install.Waiting {
			t.Errorf("the install is %+v", a.program())
		}
	})
	t.Run("an MCP server has the programs too", func(t *testing.T) {
		hub := github.Start(t, release("v1", "server", says("the installed server ran >&2")))
		a := h.agent(t, "auto", listing(hub, "server", "v1")+"mcp_servers: {local: {command: server}}")
		a.Do(http.MethodPost, e2e.ProfilePath(a.name, "installs"), nil).Want(http.StatusAccepted)
		a.await(install.Installed)
		a.Ask(a.name, "s", "hello")
		e2e.Eventually(t, "the server's last words are in the status", func() bool {
			return strings.Contains(a.Do(http.MethodGet, e2e.ProfilePath(a.name, "status"), nil).Body, "the installed server ran")
		})
	})
}

func TestAnInstallOutlastsTheServerAndItsLeftoversDoNot(t *testing.T) {
	h := newHost(t)
	h.Start()
	hub := github.Start(t, release("v1", "tool", says("one")))
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, request github.Request) bool {
		if !request.Storage || !strings.HasSuffix(request.Path, ".gz") {
			return false
		}
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "a part")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		return true
	})
	a := h.agent(t, "none", listing(hub, "tool", "latest"))
	a.Ask(a.name, "s", "hello")
	e2e.Eventually(t, "a part has come", func() bool { p := a.program(); return p.Received == 6 && p.Size == 100 })
	h.Kill()
	files := func() string {
		found, _ := filepath.Glob(h.Data + "/workspaces/*/kept/installs/[bd]*/*")
		return strings.Join(found, " ")
	}
	if !strings.Contains(files(), "/drafts/") || strings.Contains(files(), "/bin/") {
		t.Fatalf("the crash left %q", files())
	}

	hub.Intercept(nil)
	cli := func(status int, args ...string) e2e.Result {
		t.Helper()
		result := h.CLI("", append([]string{"install", a.name}, args...)...)
		if result.Status != status || strings.ContainsAny(result.Stderr, "\r\x1b") {
			t.Fatalf("got %+v", result)
		}
		return result
	}
	first := cli(0)
	e2e.Has(t, first.Stdout, "tool: installed (v1 sha256:")
	if strings.Contains(files(), "/drafts/") {
		t.Errorf("the crash's leftovers stay: %q", files())
	}

	hub.Publish(release("v2", "tool", says("two")))
	before := len(hub.Requests())
	a.Client = h.Start().Client
	if a.run("tool", "one"); len(hub.Requests()) != before {
		t.Errorf("a restart made the requests %v", hub.Requests()[before:])
	}
	e2e.Has(t, cli(0, "tool", "--force", "--json").Stdout, `"release": "v2"`)

	tampered := release("v3", "tool", says("three"))
	tampered.Files["tool.tar.gz"] = says("tampered")
	hub.Publish(tampered)
	failed := cli(1, "--force")
	e2e.Has(t, failed.Stderr, github.Sum(says("tampered")), "checksums.txt says", "still in use")
	a.run("tool", "two")
	if said := fmt.Sprint(h.Log(), first, failed); strings.Contains(said, hub.Signature) {
		t.Errorf("a signed address is in %s", said)
	}
}
