//go:build linux

package installs

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/github"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/install"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// host is a server whose profiles obey orders to call tools.
type host struct {
	*e2e.Server
	model *model.Server
}

func newHost(t *testing.T) *host {
	t.Parallel()
	return &host{Server: e2e.New(t, ""), model: model.Start(t, e2e.Obey)}
}

// agent is a profile, as an admin talks to it.
type agent struct {
	*e2e.Client
	t          *testing.T
	name, base string
}

// agent makes a profile, or skips the test if its kind of sandbox does not work here.
func (h *host) agent(t *testing.T, kind, settings string) *agent {
	t.Helper()
	a := &agent{Client: e2e.NewClient(t, h.URL, h.Token), t: t, name: strings.ToLower(rand.Text()), base: e2e.ModelAt(h.model) + "sandbox: " + kind + "\n"}
	a.set(settings)
	if status := a.Status(a.name).Sandbox; status.Kind == "off" {
		if strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), kind) {
			t.Fatal(status.Reason)
		}
		t.Skip(status.Reason)
	}
	return a
}

func (a *agent) set(settings string) { a.PutProfile(a.name, a.base+settings) }

// call has nobody to ask, so a call that needs approval comes back with the reasons.
func (a *agent) call(tool string, args e2e.Args) string {
	a.t.Helper()
	return e2e.Decode[struct{ Reply string }](a.Do(http.MethodPost, e2e.ProfilePath(a.name, "sessions", rand.Text(), "messages?wait=true"),
		e2e.Args{"text": e2e.Order(e2e.Call(tool, args)), "unattended": true}).Want(http.StatusOK)).Reply
}

func (a *agent) run(command string, want ...string) string {
	a.t.Helper()
	return e2e.Has(a.t, a.call("terminal", e2e.Args{"command": command}), want...)
}

func (a *agent) program() install.Program {
	return e2e.Decode[struct{ Installs []install.Program }](a.Do(http.MethodGet, e2e.ProfilePath(a.name, "status"), nil).Want(http.StatusOK)).Installs[0]
}

// await waits for the end of the profile's first install.
func (a *agent) await(state string) (p install.Program) {
	a.t.Helper()
	e2e.Eventually(a.t, "the install has ended", func() bool { p = a.program(); return p.State == install.Installed || p.State == install.Failed })
	if p.State != state {
		a.t.Fatalf("the install is %+v, want %s", p, state)
	}
	return p
}

// release has a program as tool.tar.gz, under the given name, and a checksum file.
func release(tag, name, program string, readers ...string) github.Release {
	archive := github.Gzip(github.Tar(github.Entry{Name: name, Content: program, Mode: 0o755}, github.Entry{Name: "man/page", Content: "manual"}))
	return github.Release{Repository: "acme/tools", Tag: tag, Readers: readers, Files: map[string]string{"tool.tar.gz": archive, "checksums.txt": github.Sum(archive) + "  tool.tar.gz\n"}}
}

func says(words string) string { return "#!/bin/sh\necho " + words + "\n" }

func listing(hub *github.Server, name, tag string) string {
	return fmt.Sprintf("installs: [{name: %s, github: acme/tools@%s, asset: tool.tar.gz, api_url: %q, token_secret: HUB_TOKEN}]\n", name, tag, hub.URL)
}

// hold keeps every request waiting until open is called.
func hold(hub *github.Server) (open func()) {
	gate := make(chan struct{})
	hub.Intercept(func(_ http.ResponseWriter, r *http.Request, _ github.Request) bool {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
		return false
	})
	return func() { close(gate) }
}
