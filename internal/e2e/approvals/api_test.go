package approvals

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
)

func TestDecisions(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s, "--max-turns", "1")
		w.cases(t, map[string]func(*testing.T, string){
			"once is never reused, and a denied command does not run": w.onceAndDeny,
			"session holds for that command until a reset":            w.session,
			"always holds for owners until it is revoked":             w.always,
			"only an owner of that profile decides, and only once":    w.whoDecides,
			"a timeout denies":                        w.timeout,
			"stop closes the approval":                w.stop,
			"a waiting turn holds no slot":            w.slot,
			"with nobody to ask it is denied at once": w.nobody,
			"each call of a step asks for itself":     w.twoCalls,
			"a secret is not shown":                   w.secret,
		})
	})
}

func (w *world) onceAndDeny(t *testing.T, name string) {
	p := w.add(t, name)
	denied := p.Metric(`bulkhead_approvals_total{decision="deny"}`)
	first := p.settle("s", "1", "once", "run 1.")
	if first.Tool != "terminal" || first.Subject != risky || len(first.Reasons) != 1 {
		t.Errorf("the request was %+v", first)
	}
	p.wantRoles("s", "user", "assistant", "approval", "decision", "tool", "assistant")
	second := p.settle("s", "2", "deny", "an owner denied it")
	p.settle("s", "3", "once", "run 2.")
	p.wantAudit("approval.request "+first.ID, "approval.once "+first.ID, "approval.deny "+second.ID)
	if got := p.Metric(`bulkhead_approvals_total{decision="deny"}`) - denied; got != 1 {
		t.Errorf("%v denials were counted", got)
	}
	e2e.Has(t, p.Use(name, "s", "terminal", e2e.Args{"command": `echo "rm -rf is only a word"`}), "only a word")
}

func (w *world) session(t *testing.T, name string) {
	p := w.add(t, name)
	p.settle("s", "1", "session", "run 1.")
	p.wantUnasked("s", "run 2.")
	p.wantAudit("approval.standing")
	p.decide(p.request("s", "similar", risky+" ").ID, "deny").Want(http.StatusOK)
	p.settle("other", "1", "session", "run 3.")

	socket := p.Socket(name)
	socket.Write(e2e.Frame{Type: "reset", Session: "s"})
	socket.ReadUntil("reset")
	p.settle("s", "2", "deny", "denied")
	p.wantUnasked("other", "run 4.")
	p.Do(http.MethodDelete, p.path("sessions", "other"), nil).Want(http.StatusNoContent)
	p.settle("other", "1", "deny", "denied")
}

func (w *world) always(t *testing.T, name string) {
	p, neighbour := w.add(t, name, membersRuns), w.add(t, name+"-neighbour")
	p.settle("s", "1", "always", "run 1.")
	owner, _ := p.Issue("owner", name)
	e2e.Has(t, owner.Ask(name, "other", order(risky)), "run 2.")
	member, _ := p.Issue("chat", name)
	e2e.Has(t, member.Ask(name, "s", order(risky)), "not run")
	neighbour.settle("s", "1", "deny", "denied")

	standing := e2e.Items[approval](p.Do(http.MethodGet, p.path("standing-approvals"), nil))
	if len(standing) != 1 || standing[0].Subject != risky {
		t.Fatalf("standing: %+v", standing)
	}
	p.Do(http.MethodDelete, neighbour.path("standing-approvals", standing[0].ID), nil).WantProblem(http.StatusNotFound, "approval_not_found")
	owner.Do(http.MethodDelete, p.path("standing-approvals", standing[0].ID), nil).Want(http.StatusNoContent)
	p.settle("s", "2", "deny", "denied")
}

func (w *world) whoDecides(t *testing.T, name string) {
	p, neighbour := w.add(t, name), w.add(t, name+"-neighbour")
	socket := p.Socket(name)
	socket.Write(e2e.Frame{Type: "send", ID: "1", Session: "s", Text: order(risky)})
	id := last(socket.ReadUntil("approval")).Approval
	once := map[string]string{"decision": "once"}

	member, _ := p.Issue("chat", name)
	member.Do(http.MethodPost, p.path("approvals", id), once).Want(http.StatusForbidden)
	member.Do(http.MethodGet, p.path("approvals"), nil).Want(http.StatusForbidden)
	stranger, _ := p.Issue("owner", neighbour.name)
	stranger.Do(http.MethodPost, p.path("approvals", id), once).Want(http.StatusNotFound)
	neighbour.decide(id, "once").WantProblem(http.StatusNotFound, "approval_not_found")
	p.decide(id, "timeout").Want(http.StatusUnprocessableEntity)
	for code, from := range map[string]*e2e.Socket{"owners_only": member.Socket(name), "approval_not_found": stranger.Socket(neighbour.name)} {
		from.Write(e2e.Frame{Type: "approve", Approval: id, Decision: "once"})
		if refusal := from.Read(); refusal.Code != code || refusal.Approval != id {
			t.Errorf("got %+v, want %s", refusal, code)
		}
	}
	socket.Write(e2e.Frame{Type: "approve", Approval: id, Decision: "timeout"})
	e2e.Has(t, socket.Read().Text, "once, session, always or deny")
	p.wantAudit("approval.decide "+id+" forbidden", "approval.decide  owners_only")

	socket.Write(e2e.Frame{Type: "approve", Approval: id, Decision: "once"})
	if decided := last(socket.ReadUntil("decision")); decided.Decision != "once" || decided.Approval != id {
		t.Errorf("got %+v", decided)
	}
	e2e.Has(t, last(socket.ReadUntil("reply")).Text, "run 1.")

	id = p.request("s", "2", risky).ID
	statuses := make(chan int)
	decisions := []string{"once", "deny", "once", "deny"}
	for _, decision := range decisions {
		go func() {
			response, _ := p.Try(http.MethodPost, p.path("approvals", id), map[string]string{"decision": decision})
			statuses <- response.Status
		}()
	}
	var got []int
	for range decisions {
		got = append(got, <-statuses)
	}
	if slices.Sort(got); !slices.Equal(got, []int{200, 409, 409, 409}) {
		t.Errorf("decisions at once got %v", got)
	}
	p.wantAudit("approval.decide " + id + " approval_closed")
}

func (w *world) timeout(t *testing.T, name string) {
	p, began := w.add(t, name, "approval_timeout: 1s"), time.Now()
	socket := p.Socket(name)
	socket.Write(e2e.Frame{Type: "send", Session: "s", Text: order(risky)})
	decided := last(socket.ReadUntil("decision"))
	if decided.Decision != "timeout" || time.Since(began) < time.Second {
		t.Errorf("%+v after %v", decided, time.Since(began))
	}
	e2e.Has(t, last(socket.ReadUntil("reply")).Text, "not run", "in time")
	p.decide(decided.Approval, "once").WantProblem(http.StatusConflict, "approval_closed", "in time")
	p.wantAudit("approval.timeout " + decided.Approval)
}

func (w *world) stop(t *testing.T, name string) {
	p := w.add(t, name)
	id := p.request("s", "1", risky).ID
	p.Do(http.MethodPost, p.path("sessions", "s", "stop"), nil).Want(http.StatusOK, "true")
	p.SendAndWait(name, "s", "1", "again").WantProblem(http.StatusBadGateway, "stopped")
	p.decide(id, "always").WantProblem(http.StatusConflict, "approval_closed")
	p.Do(http.MethodGet, p.path("approvals", id), nil).Want(http.StatusOK, `"decision":"cancelled"`)
	p.settle("s", "2", "once", "run 1.")
}

func (w *world) slot(t *testing.T, name string) {
	p := w.add(t, name)
	id := p.request("s", "1", risky).ID
	p.Send(name, "s", "2", "behind").Want(http.StatusAccepted)
	e2e.Has(t, p.Ask(name, "other", "meanwhile"), "meanwhile")
	p.wantRoles("s", "user", "assistant", "approval")
	p.decide(id, "once").Want(http.StatusOK)
	p.wantReply("s", "2", "behind")
	p.wantReply("s", "1", "run 1.")
}

func (w *world) nobody(t *testing.T, name string) {
	p := w.add(t, name, membersRuns)
	p.Do(http.MethodPost, p.path("sessions", "s", "messages?wait=true"), map[string]any{"text": order(risky), "unattended": true}).Want(http.StatusOK, "not run", "unattended")
	member, _ := p.Issue("chat", name)
	e2e.Has(t, member.Ask(name, "s", order(risky)), "not run", "no chat in which to reach an owner")
	e2e.Has(t, p.Ask(name, "s", order(risky+" # "+strings.Repeat("a", 33<<10))), "not run", "too long")

	w.add(t, name, "approvals: never").wantUnasked("new", "run 1.")
	p.wantAudit("approval.unattended", "approval.unasked")
}

func (w *world) twoCalls(t *testing.T, name string) {
	p := w.add(t, name)
	socket, call := p.Socket(name), e2e.Call("terminal", e2e.Args{"command": risky})
	socket.Write(e2e.Frame{Type: "send", Session: "s", Text: e2e.Order(call, call)})
	for _, decision := range []string{"once", "deny"} {
		socket.Write(e2e.Frame{Type: "approve", Approval: last(socket.ReadUntil("approval")).Approval, Decision: decision})
	}
	e2e.Has(t, last(socket.ReadUntil("reply")).Text, "run 1.", "denied")
}

func (w *world) secret(t *testing.T, name string) {
	p := w.add(t, name)
	p.SetSecret(name, "PASSWORD", "hunter2-hunter2")
	// The message is scrubbed as it is stored, so the model gets the value in a form that only it reads.
	p.Send(name, "s", "1", strings.Replace(order(risky+" # hunter2-hunter2"), "hunter2-", `\u0068unter2-`, 1)).Want(http.StatusAccepted)
	if asked := p.awaitPending(1)[0]; strings.Contains(asked.Subject, "hunter2") {
		t.Errorf("the subject is %q", asked.Subject)
	}
}
