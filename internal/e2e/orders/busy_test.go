package orders

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func (w *world) interrupt(t *testing.T) {
	c := w.add(t, "interrupt")
	call := c.hold(thread(member, "slow")).Context
	c.queue(thread(otherMember, "bystander"))
	c.say(thread(member, "/status"), "answering, with 1 more")
	if call.Err() != nil {
		t.Fatal("a bystander or a command interrupted the turn")
	}
	c.queue(thread(member, "instead"))
	c.wantSent("answering", "bystander", "instead")
	c.wantHistory(c.lastRequest(), "slow", "stopped.)", "bystander", "bystander", "instead")
}

func (w *world) steer(t *testing.T) {
	c := w.add(t, "steer")
	c.hold(private(member, slowCall()))
	steer := c.bot.Queue(private(member, "in French"))
	c.queue(private(member, "briefly"))
	c.release()
	c.wantSent("briefly")
	c.bot.OfferAgain(steer)
	c.wantSent("briefly")
	c.wantHistory(c.ask(private(member, "next")), slowCall(), "", "no skills.", "in French\n\nbriefly", "echo: in French\n\nbriefly", "next")
}

func (w *world) steerLate(t *testing.T) {
	c := w.add(t, "steer")
	c.hold(private(member, "slow"))
	c.queue(private(member, "late"))
	c.release()
	c.wantSent("echo: slow", "echo: late")
}

func (w *world) steerRights(t *testing.T) {
	c := w.add(t, "steer")
	first := c.hold(thread(member, slowCall()))
	c.queue(thread(otherMember, "bystander"), thread(owner, "from the owner"))
	c.release()
	c.wantSent("from the owner", "bystander")
	steered := c.model.Requests()[1]
	c.wantHistory(steered, slowCall(), "", "no skills.", "from the owner")
	if !slices.Equal(steered.Tools, first.Tools) {
		t.Errorf("steering changed the tools to %q", steered.Tools)
	}
}

func (w *world) steerDemoted(t *testing.T) {
	c := w.add(t, "steer")
	c.hold(private(owner, slowCall()))
	c.queue(private(owner, "with less right"))
	c.PutProfile(c.name, e2e.ModelAt(c.model)+fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, streaming: false, busy: steer, guests: [1]}}", w.telegram.URL))
	c.release()
	c.settle()
	if r := c.model.Await(t, func(r model.Request) bool { return mentions(r, "with less right") }); len(r.Tools) > 0 {
		t.Errorf("a guest's text was read with the tools %q", r.Tools)
	}
}

func TestCommandsAndSteeringOutlastACrash(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		waiting, steered, retried := w.add(t, "queue"), w.add(t, "steer"), w.add(t, "queue")
		steered.bot.FailNext("setMyCommands", &telegram.Fault{Status: http.StatusBadGateway})

		waiting.ask(private(owner, "one"))
		waiting.say(private(owner, "/model 2"), "now uses")
		waiting.hold(private(owner, "slow"))
		waiting.queue(private(owner, "/undo"), private(owner, "next"))

		steered.hold(private(owner, slowCall()))
		steered.queue(private(owner, "slow, in French"))
		steered.released <- struct{}{}
		steered.model.Await(t, func(r model.Request) bool { return mentions(r, "in French") })
		steered.queue(private(owner, "briefly"))

		retried.ask(private(owner, "one"))
		retried.hold(private(owner, "slow"))
		retried.say(private(owner, "/stop"), "Stopped")
		retried.settle()
		retried.queue(private(owner, "/retry"))
		e2e.Eventually(t, "the retry has begun", func() bool { return len(retried.model.Requests()) == 3 })

		all := []*chat{waiting, steered, retried}
		for _, c := range all {
			e2e.Eventually(t, "the menu is registered", func() bool { return len(c.bot.Menu()) > 10 })
		}
		w.Kill()
		for _, c := range all {
			c.release()
		}
		w.Start()
		for _, c := range all {
			c.Client = e2e.NewClient(t, w.URL, e2e.AdminToken)
			c.settle()
		}
		waiting.wantHistory(waiting.lastRequest(), "one", "echo: one", "next")
		waiting.wantModel(private(owner, "last"), "large")
		steered.wantHistory(steered.lastRequest(), slowCall(), "", "no skills.", "slow, in French\n\nbriefly")
		steered.wantSent("echo: slow, in French\n\nbriefly")
		retried.wantHistory(retried.lastRequest(), "one", "echo: one", "slow")
	})
}

func TestAMenuIsRegisteredOnceForEachBot(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, ""))
	c := w.add(t, "queue")
	c.bot.AwaitCalls("setMyCommands", 1)
	menu := fmt.Sprint(c.bot.Menu())
	for name := range strings.FieldsSeq("new stop status help model usage retry undo compress approve deny whoami skill sethome cron") {
		if !strings.Contains(menu, "{"+name+" ") {
			t.Errorf("the menu lacks %s: %s", name, menu)
		}
	}
	c.ask(private(owner, "one"))
	w.Stop()
	w.Start()
	// A bot that starts later, and whose first attempt fails, shows that the first has had its time.
	later := w.add(t, "queue")
	later.bot.FailNext("setMyCommands", &telegram.Fault{Status: http.StatusBadGateway})
	e2e.Eventually(t, "the later bot has a menu", func() bool { return len(later.bot.Menu()) > 0 })
	if calls := len(c.bot.Calls("setMyCommands")); calls != 1 {
		t.Errorf("the menu was registered %d times", calls)
	}
}
