package nodes_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestANewNodeGetsItsShareOfTheQuietProfiles(t *testing.T) {
	f := newFleet(t, longLease)
	a := f.start("a")
	var bots []*telegram.Bot
	for i := range 6 {
		bots = append(bots, f.addBot(a, fmt.Sprint("p", i), 100+i))
	}
	release := f.stall("busy")
	bots[0].Queue(telegram.Private(owner, "busy"))
	f.awaitAsked("busy")
	b := f.start("b")
	e2e.Eventually(t, "an even spread", func() bool { return b.Metric("bulkhead_profiles_held") == 3 })
	if holder, _ := roles(t, "p0", a, b); holder.name != "a" {
		t.Error("the busy profile was moved")
	}
	release()
	for _, bot := range bots {
		bot.Queue(telegram.Private(owner, "hello"))
		bot.AwaitText("re: hello")
		e2e.Equal(t, "polls that overlapped", bot.Conflicts(), 0)
	}
}

// midTurn has a bot's turn and a socket's turn under way on the holder, and a message waiting behind the first.
func midTurn(t *testing.T, lease string) (f *fleet, holder, other node, finished func()) {
	f = newFleet(t, lease)
	a, b := f.start("a"), f.start("b")
	bot := f.addBot(a, "acme", 100)
	holder, other = roles(t, "acme", a, b)
	f.stall("one")
	f.stall("by socket")
	bot.Queue(telegram.Private(owner, "one"))
	bot.Queue(telegram.Private(owner, "two"))
	bot.AwaitConfirmed()
	f.awaitAsked("one")
	socket := other.Socket("acme")
	socket.Write(e2e.Frame{Type: "send", ID: "1", Session: "s", Text: "by socket"})
	socket.ReadUntil("delta")
	return f, holder, other, func() {
		t.Helper()
		shown := "re: "
		for _, frame := range socket.ReadUntil("reply") {
			switch frame.Type {
			case "restart":
				shown = ""
			case "delta":
				shown += frame.Text
			}
		}
		e2e.Equal(t, "what the socket's deltas add up to", shown, "re: by socket")
		bot.Queue(telegram.Private(owner, "three"))
		bot.AwaitText("re: three")
		e2e.Equal(t, "the chat", strings.Join(texts(bot), ", "), "re: one, re: two, re: three")
	}
}

func TestTheTurnsOfADeadNodeGoOnElsewhere(t *testing.T) {
	_, holder, other, finished := midTurn(t, shortLease)
	holder.Kill()
	// A request that needs the holder waits for the next one.
	other.Do(http.MethodPost, e2e.ProfilePath("acme", "jobs"), map[string]string{"name": "j", "schedule": "in 1h", "prompt": "later"}).Want(http.StatusCreated)
	finished()
}

func TestSIGTERMHandsOverWithoutWaitingForTheLease(t *testing.T) {
	_, holder, other, finished := midTurn(t, longLease)
	holder.Stop()
	finished()
	e2e.Equal(t, "nodes", len(other.list()), 1)
}

func TestANodeThatWasFrozenChangesNothingAndComesBack(t *testing.T) {
	f := newFleet(t, shortLease)
	a, b := f.start("a"), f.start("b")
	bot := f.addBot(a, "acme", 100)
	holder, other := roles(t, "acme", a, b)
	release := f.stall("one")
	bot.Queue(telegram.Private(owner, "one"))
	f.awaitAsked("one")
	holder.Signal(syscall.SIGSTOP)
	release() // the frozen node finds the whole answer when it wakes
	bot.AwaitText("re: one")
	holder.Signal(syscall.SIGCONT)
	holder.AwaitLog(0, "has its lease again")
	bot.Queue(telegram.Private(owner, "two"))
	bot.AwaitText("re: two")
	e2e.Equal(t, "the chat", strings.Join(texts(bot), ", "), "re: one, re: two")
	e2e.Eventually(t, "the end of its poller", func() bool { return holder.Metric(`bulkhead_goroutines{name="gateway.receiver"`) == 0 })
	e2e.Equal(t, "a reply through the node that woke", holder.Ask("acme", "s", "hello"), "re: hello")
	if !slices.ContainsFunc(other.list(), func(n listed) bool { return n.Name == holder.name }) {
		t.Error("it has not joined again")
	}
}

func TestWorkResumesByItselfAfterAnOutageLongerThanTheLease(t *testing.T) {
	f, holder, other, finished := midTurn(t, shortLease)
	back := f.cutOff()
	for _, n := range []node{holder, other} {
		n.Do(http.MethodGet, "/readyz", nil).Want(http.StatusServiceUnavailable)
		n.Send("acme", "lost", "1", "never stored").Want(http.StatusServiceUnavailable)
		n.AwaitLog(0, "lease has run out")
	}
	back()
	finished()
}
