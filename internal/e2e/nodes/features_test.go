package nodes_test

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
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestApprovalsAndBudgetsHoldOnAnyNodeAndThroughAHandOver(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	a.PutProfile("acme", e2e.ModelAt(f.model)+"sandbox: none\ntoolsets: [terminal]")
	holder, other := roles(t, "acme", a, b)
	socket := other.Socket("acme")
	request := func(id string) string {
		socket.Write(e2e.Frame{Type: "send", ID: id, Session: "s", Text: e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf gone" + id + "; echo ran-$((" + id + "+1))"}))})
		frames := socket.ReadUntil("approval")
		return frames[len(frames)-1].Approval
	}
	approve := func(id, want string) {
		socket.Write(e2e.Frame{Type: "approve", Approval: id, Decision: "once"})
		frames := socket.ReadUntil("reply")
		if reply := frames[len(frames)-1].Text; !strings.Contains(reply, want) || slices.ContainsFunc(frames, func(f e2e.Frame) bool { return f.Type == "approval" }) {
			t.Errorf("want %s, and no second request: %+v", want, frames)
		}
	}
	approve(request("1"), "ran-2")
	pending := request("2")

	// Of two more profiles, the holder gets one.
	capped := []string{"capped-1", "capped-2"}
	for _, name := range capped {
		other.PutProfile(name, e2e.ModelAt(f.model)+e2e.Midday()+"toolsets: []\nbudget: {daily_tokens: 100000}")
		e2e.Equal(t, "the reply", other.Ask(name, "s", "expensive"), "re: expensive")
	}
	holder.Stop()
	approve(pending, "ran-3")
	for _, name := range capped {
		e2e.Equal(t, "the status over budget", other.SendAndWait(name, "s", "", "hello").Status, http.StatusTooManyRequests)
		other.Do(http.MethodGet, e2e.ProfilePath(name, "usage"), nil).Want(http.StatusOK, "100001")
	}
}

func TestAWebhookAtAnotherNodeStopsAndSteersATurn(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	bot := f.telegram.AddBot("100:token-of-acme")
	a.PutProfile("acme", e2e.ModelAt(f.model)+fmt.Sprintf(
		"channels: {telegram: {api_url: %q, mode: webhook, webhook_secret: HOOK, busy: steer, pace: false, streaming: false, owners: [%d]}}", f.telegram.URL, owner))
	a.SetSecret("acme", "TELEGRAM_BOT_TOKEN", "100:token-of-acme")
	a.SetSecret("acme", "HOOK", "hook-0123456789")
	_, other := roles(t, "acme", a, b)
	write := func(text string) {
		hook := telegram.Webhook{URL: other.URL + "/hooks/acme/telegram", Secret: "hook-0123456789"}
		e2e.Equal(t, "the webhook's status", bot.Post(hook, bot.Compose(telegram.Private(owner, text))), http.StatusOK)
	}
	f.stall("endless")
	write("endless")
	asked := f.model.Await(t, func(req model.Request) bool { return req.LastUser() == "endless" })
	write("/stop")
	e2e.Eventually(t, "the end of the model call", func() bool { return asked.Context.Err() != nil })
	write("next")
	bot.AwaitText("re: next")

	release, order := f.stall("call"), e2e.Order(e2e.Call("skills_list", nil))
	write(order)
	f.awaitAsked(order)
	write("also this")
	release()
	steered := f.model.Await(t, func(req model.Request) bool { return strings.Contains(string(req.Body), "also this") })
	bot.AwaitText("also this")
	e2e.Equal(t, "model calls, with one after the tool for both messages", len(f.model.Requests()), 4)
	if slices.Contains(texts(bot), "re: endless") || t.Failed() {
		t.Errorf("the chat has %q, after %+v", texts(bot), steered.Messages)
	}
}

func TestACommandWithoutAServerOfItsOwnWorksWithNodesAndWithNone(t *testing.T) {
	f := newFleet(t, longLease)
	a, desk := f.start("a"), f.prepare("desk")
	bot := f.addBot(a, "acme", 100)
	run := func(want string, args ...string) {
		t.Helper()
		if result := desk.CLI("", args...); result.Status != 0 || !strings.Contains(result.Stdout, want) {
			t.Errorf("bulkhead %v: %+v", args, result)
		}
	}
	run("re: one", "chat", "acme", "one")
	e2e.Becomes(t, "the holder's turns", func() float64 { return a.Metric("bulkhead_turns_total") }, 1)
	run("", "cron", "create", "acme", "in 1s", "from a job")
	f.awaitAsked("from a job")
	e2e.Equal(t, "nodes", len(a.list()), 1)
	e2e.Equal(t, "profiles that it has taken up", a.Metric("bulkhead_profiles_gained_total"), 1)

	a.Stop()
	polls := len(bot.Calls("getUpdates"))
	run("re: two", "chat", "acme", "two")
	run("", "cron", "create", "acme", "in 1s", "while none runs")
	e2e.Equal(t, "polls", len(bot.Calls("getUpdates")), polls)
	a.Start()
	f.awaitAsked("while none runs")
}

func TestAConfigFileOnOneNodeOrOnAll(t *testing.T) {
	f := newFleet(t, longLease)
	file := filepath.Join(t.TempDir(), "profiles.yaml")
	write := func(soul string) {
		if err := os.WriteFile(file, []byte("name: acme\nsoul: "+soul+"\n"+e2e.ModelAt(f.model)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("first soul")
	a, b := f.prepare("a"), f.prepare("b")
	a.Args, b.Args = append(a.Args, "--config", file), append(b.Args, "--config", file)
	a.Start()
	b.Start()
	plain := f.start("plain")
	plain.Do(http.MethodPut, e2e.ProfilePath("acme"), "model: {provider: echo}").WantProblem(http.StatusConflict, "profile_managed")
	write("second soul")
	b.Signal(syscall.SIGHUP)
	for _, n := range []node{a, b, plain} {
		e2e.Eventually(t, "the new soul on "+n.name, func() bool {
			return strings.Contains(n.Do(http.MethodGet, e2e.ProfilePath("acme"), nil).Body, "second soul")
		})
	}
	a.Stop()
	plain.Kill()
	plain.Start()
	e2e.Equal(t, "managed", plain.Status("acme").Managed, true)
	e2e.Equal(t, "the reply", plain.Ask("acme", "s", "hello"), "re: hello")
}

func TestAProfileWhoseHolderIsDeadCanBeDeleted(t *testing.T) {
	f := newFleet(t, shortLease)
	a, b := f.start("a"), f.start("b")
	bot := f.addBot(a, "acme", 100)
	holder, other := roles(t, "acme", a, b)
	holder.Kill()
	other.Do(http.MethodDelete, e2e.ProfilePath("acme"), nil).Want(http.StatusNoContent)
	other.Do(http.MethodGet, e2e.ProfilePath("acme"), nil).WantProblem(http.StatusNotFound, "profile_not_found")
	bot.AwaitPolling(false)
	other.PutProfile("heir", e2e.ModelAt(f.model)+fmt.Sprintf("channels: {telegram: {api_url: %q, owners: [%d]}}", f.telegram.URL, owner))
	other.SetSecret("heir", "TELEGRAM_BOT_TOKEN", "100:token-of-acme")
	bot.AwaitPolling(true)
}
