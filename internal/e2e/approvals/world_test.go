// Package approvals tests that the real server asks before a dangerous command runs.
package approvals

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// risky needs approval, removes only the folder that it makes, and prints how often it has run.
const (
	risky       = `mkdir scratch && rm -rf scratch && echo >> runs && echo "run $(wc -l < runs | tr -d ' ')."`
	membersRuns = "people: {members: {toolsets: [terminal]}}"
)

func order(command string) string {
	return e2e.Order(e2e.Call("terminal", e2e.Args{"command": command}))
}

// world is a running server whose model obeys orders.
type world struct {
	*e2e.Server
	model    *model.Server
	telegram *telegram.Server
}

func start(t *testing.T, s *e2e.Server, args ...string) *world {
	w := &world{Server: s, telegram: telegram.Start(t)}
	w.model = model.Start(t, func(r model.Request) model.Answer {
		answer := e2e.Obey(r)
		for i := range answer.Calls {
			answer.Calls[i].ID = fmt.Sprint("call_", i) // as some providers do in every step
		}
		return answer
	})
	t.Cleanup(s.Kill)
	s.Args = args
	s.Start()
	return w
}

// profile is one profile of a world, for one test.
type profile struct {
	*world
	*e2e.Client
	t    *testing.T
	name string
}

func (w *world) add(t *testing.T, name string, settings ...string) *profile {
	t.Helper()
	p := &profile{world: w, t: t, name: name}
	p.reconnect()
	p.PutProfile(name, e2e.ModelAt(w.model)+strings.Join(settings, "\n"))
	if p.Status(name).Sandbox.Kind == "off" {
		t.Skip("this system has no sandbox")
	}
	return p
}

func (p *profile) reconnect() { p.Client = e2e.NewClient(p.t, p.Server.URL, e2e.AdminToken) }

// cases runs each test on a profile of its own.
func (w *world) cases(t *testing.T, tests map[string]func(t *testing.T, name string)) {
	n := 0
	for title, test := range tests {
		n++
		t.Run(title, func(t *testing.T) { test(t, fmt.Sprint("p", n)) })
	}
}

type approval struct {
	ID, Person, Tool, Subject, Decision string
	Reasons                             []string
	ExpiresAt                           time.Time `json:"expires_at"`
}

func (p *profile) path(rest ...string) string { return e2e.ProfilePath(p.name, rest...) }

func (p *profile) pending() []approval {
	p.t.Helper()
	return e2e.Items[approval](p.Do(http.MethodGet, p.path("approvals"), nil))
}

func (p *profile) awaitPending(n int) (found []approval) {
	p.t.Helper()
	e2e.Eventually(p.t, fmt.Sprint(n, " approvals are pending"), func() bool {
		found = p.pending()
		return len(found) == n
	})
	return found
}

// request orders a command and returns the approval that it waits for.
func (p *profile) request(session, id, command string) approval {
	p.t.Helper()
	p.Send(p.name, session, id, order(command)).Want(http.StatusAccepted)
	return p.awaitPending(1)[0]
}

func (p *profile) decide(id, decision string) e2e.Response {
	p.t.Helper()
	return p.Do(http.MethodPost, p.path("approvals", id), map[string]string{"decision": decision})
}

// wantReply waits for the outcome of a message that has been sent.
func (p *profile) wantReply(session, id, part string) {
	p.t.Helper()
	p.SendAndWait(p.name, session, id, "again").Want(http.StatusOK, part)
}

// settle runs the risky command, which must ask.
func (p *profile) settle(session, id, decision, want string) approval {
	p.t.Helper()
	asked := p.request(session, id, risky)
	p.decide(asked.ID, decision).Want(http.StatusOK, `"decision":"`+decision+`"`)
	p.wantReply(session, id, want)
	return asked
}

func (p *profile) wantUnasked(session, want string) {
	p.t.Helper()
	p.SendAndWait(p.name, session, "", order(risky)).Want(http.StatusOK, want)
}

func (p *profile) wantRoles(session string, want ...string) {
	p.t.Helper()
	var got []string
	for _, m := range p.Messages(p.name, session) {
		got = append(got, m.Role)
	}
	if !slices.Equal(got, want) {
		p.t.Errorf("the transcript is %q, want %q", got, want)
	}
}

// wantAudit waits for entries, each written as "ACTION TARGET CODE" or a start of that.
func (p *profile) wantAudit(wanted ...string) {
	p.t.Helper()
	for _, want := range wanted {
		e2e.Eventually(p.t, "the audit log has "+want, func() bool {
			log := p.Do(http.MethodGet, p.path("audit"), nil)
			if strings.Contains(log.Body, "scratch") {
				p.t.Fatalf("the audit log holds a command: %s", log.Body)
			}
			return slices.ContainsFunc(e2e.Items[struct{ Action, Target, Code string }](log), func(e struct{ Action, Target, Code string }) bool {
				return strings.HasPrefix(e.Action+" "+e.Target+" "+e.Code, want)
			})
		})
	}
}

func last(frames []e2e.Frame) e2e.Frame { return frames[len(frames)-1] }
