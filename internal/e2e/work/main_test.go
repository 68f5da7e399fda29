// Package work tests the agent's loop and the file tools through the real binary.
package work

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// agent is a profile with a fake model of its own.
type agent struct {
	*e2e.Client
	t     *testing.T
	name  string
	model *model.Server
}

func newAgent(t *testing.T, s *e2e.Server, name, settings string, respond func(model.Request) model.Answer) *agent {
	a := &agent{Client: s.Client, t: t, name: name, model: model.Start(t, respond)}
	s.PutProfile(name, e2e.ModelAt(a.model)+settings)
	return a
}

func (a *agent) as(client *e2e.Client) *agent {
	return &agent{Client: client, t: a.t, name: a.name, model: a.model}
}

func (a *agent) use(tool string, args e2e.Args) string {
	a.t.Helper()
	defer a.Do(http.MethodDelete, e2e.ProfilePath(a.name, "sessions", "s"), nil)
	return a.Use(a.name, "s", tool, args)
}

func (a *agent) step(calls ...llm.Call) []string {
	a.t.Helper()
	return strings.Split(a.Ask(a.name, "steps", e2e.Order(calls...)), e2e.Between)
}

func (a *agent) lastRequest() model.Request {
	requests := a.model.Requests()
	return requests[len(requests)-1]
}

// workspace returns the owners' folder on the server's disk.
func (a *agent) workspace(s *e2e.Server) string {
	a.t.Helper()
	a.use("write_file", e2e.Args{"path": "." + a.name, "content": ""})
	found, err := filepath.Glob(filepath.Join(s.Data, "workspaces/*/owners/files/."+a.name))
	if err != nil || len(found) != 1 {
		a.t.Fatalf("found %q: %v", found, err)
	}
	e2e.Must(a.t, os.Remove(found[0]))
	return filepath.Dir(found[0])
}

// run is a subtest on a server that others use before and after it.
func run(t *testing.T, s *e2e.Server, name string, test func(*testing.T, *e2e.Server)) {
	t.Run(name, func(t *testing.T) {
		s.Client = e2e.NewClient(t, s.URL, e2e.AdminToken)
		test(t, s)
	})
}
