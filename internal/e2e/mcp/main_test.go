package mcp_test

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/mcp"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/ids"
	"bulkhead/internal/tools/mcp"
)

// program is the stdio server. TestMain sets it once.
var program string

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait for timeouts; a flag that is given still wins
	dir, err := os.MkdirTemp("", "bulkhead-mcp-")
	if err == nil {
		defer os.RemoveAll(dir)
		program, err = fake.Build(dir)
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return e2e.Run(m)
}

// each runs all the cases at once on one server, since they mostly wait.
func each(t *testing.T, s *e2e.Server, cases map[string]func(*testing.T, *e2e.Server)) {
	done := make(chan struct{})
	for name, test := range cases {
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(name, func(t *testing.T) { test(t, s) })
		}()
	}
	for range cases {
		<-done
	}
}

// profile is a profile with a model of its own, which obeys.
type profile struct {
	*e2e.Client
	t     *testing.T
	name  string
	model *model.Server
}

func newProfile(t *testing.T, s *e2e.Server, settings string) *profile {
	t.Helper()
	p := &profile{Client: e2e.NewClient(t, s.URL, s.Token), t: t, name: "p" + ids.New(), model: model.Start(t, e2e.Obey)}
	p.put(settings)
	return p
}

func (p *profile) put(settings string) {
	p.t.Helper()
	p.PutProfile(p.name, e2e.ModelAt(p.model)+"toolsets: []\n"+settings)
}

// crmAt is the settings of one HTTP server named crm, with any further keys.
func crmAt(url string, keys ...string) string {
	return "mcp_servers: {crm: {" + strings.Join(append(keys, `url: "`+url+`"`), ", ") + "}}\n"
}

// On a busy machine any start can outlast a turn's patience. The helpers then ask again, as a person would.
const stillStarting = "still starting"

// use calls a tool of the server crm in a new session.
func (p *profile) use(tool string, args e2e.Args) (result string) {
	p.t.Helper()
	e2e.Eventually(p.t, "the start is over", func() bool {
		session := ids.New()
		result = p.Ask(p.name, session, e2e.Order(e2e.Call("mcp__crm__"+tool, args))+session)
		return !strings.Contains(result+p.requestWith(session).System, stillStarting)
	})
	return result
}

func (p *profile) requestWith(text string) model.Request {
	return p.model.Await(p.t, func(r model.Request) bool { return strings.Contains(r.LastUser(), text) })
}

// chat has a turn that calls nothing, and returns its request to the model.
func (p *profile) chat() (request model.Request) {
	p.t.Helper()
	e2e.Eventually(p.t, "the start is over", func() bool {
		request = p.chatOnce()
		return !strings.Contains(request.System, stillStarting)
	})
	return request
}

func (p *profile) chatOnce() model.Request {
	p.t.Helper()
	text := ids.New()
	e2e.Has(p.t, p.Ask(p.name, text, text), "echo: "+text)
	return p.requestWith(text)
}

func (p *profile) offers(tool string) bool { return slices.Contains(p.chat().Tools, "mcp__crm__"+tool) }

func (p *profile) servers() map[string]mcp.Status {
	p.t.Helper()
	return e2e.Decode[struct {
		Servers map[string]mcp.Status `json:"mcp_servers"`
	}](p.Do(http.MethodGet, e2e.ProfilePath(p.name, "status"), nil).Want(http.StatusOK)).Servers
}

func (p *profile) awaitState(state string) mcp.Status {
	p.t.Helper()
	var status mcp.Status
	e2e.Eventually(p.t, "crm is "+state, func() bool {
		status = p.servers()["crm"]
		return status.State == state
	})
	return status
}

// instance names the session or process that answers now.
func (p *profile) instance() string {
	p.t.Helper()
	id := p.use("instance", nil)
	e2e.Has(p.t, id, "instance-")
	return id
}

// awaitInstance is instance for a server whose start, on a busy machine, may take several tries.
func (p *profile) awaitInstance() (id string) {
	p.t.Helper()
	e2e.Eventually(p.t, "the server answers", func() bool {
		id = p.use("instance", nil)
		return strings.HasPrefix(id, "instance-")
	})
	return id
}

// on intercepts the requests of one method.
func on(method string, answer func(http.ResponseWriter, fake.Request)) func(http.ResponseWriter, fake.Request) bool {
	return func(w http.ResponseWriter, r fake.Request) bool {
		if r.Method == method {
			answer(w, r)
		}
		return r.Method == method
	}
}

func hang(_ http.ResponseWriter, r fake.Request) { <-r.HTTP.Context().Done() }

const (
	token        = "crm-token-0123456789"
	shortTimeout = "timeout: 3s"
	timedOut     = "within its timeout of 3s"
	unknown      = "may or may not have taken effect"
)
