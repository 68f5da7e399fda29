package chats

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

// wantOneConnection fails if the bot was ever opened again, or polled twice at once.
func (w *world) wantOneConnection(bot *telegram.Bot) {
	w.t.Helper()
	if opened := len(bot.Calls("getMe")); opened != 1 || bot.Conflicts() != 0 {
		w.t.Errorf("bot %d was opened %d times and had %d conflicts", bot.ID, opened, bot.Conflicts())
	}
}

func TestEachProfilePollsItsOwnBotOnceItsTokenArrives(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Env = append(s.Env, "TELEGRAM_BOT_TOKEN="+tokenOf(900))
		w := start(t, s)
		ambient := w.telegram.AddBot(tokenOf(900))
		w.addWithoutToken("late", everyRole)
		bots := map[string]*telegram.Bot{"a": w.add("a", 100, everyRole), "b": w.add("b", 200, everyRole), "c": w.add("c", 300, everyRole)}
		for _, bot := range bots {
			bot.AwaitPolling(true)
		}
		if status := w.Status("late"); status.Channels["telegram"].State != "waiting" || !slices.Equal(status.Missing, []string{"TELEGRAM_BOT_TOKEN"}) {
			t.Errorf("got %+v, want it to wait for its token", status)
		}
		if got := w.Metric(`bulkhead_goroutines{name="gateway.receiver"`); got != 3 {
			t.Errorf("%v pollers run, want 3", got)
		}

		bots["late"] = w.giveToken("late", tokenOf(400))
		for profile, bot := range bots {
			w.expect(bot, telegram.Private(owner, "hello "+profile), "re: hello "+profile)
			if got := w.request("hello " + profile).Key; got != keyOf(profile) {
				t.Errorf("the bot of %s was answered with %q", profile, got)
			}
			w.wantOneConnection(bot)
		}
		if calls := ambient.Calls(""); len(calls) > 0 {
			t.Errorf("the token in the server's environment was used: %+v", calls)
		}
	})
}

func TestMessagesAreHeldUntilTheModelKeyArrives(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.PutProfile("a", w.document(everyRole))
		bot := w.giveToken("a", tokenOf(100))
		w.expect(bot, telegram.Private(owner, "one"), "saved", "MODEL_KEY")
		if got := w.expect(bot, telegram.Private(member, "two"), "saved"); strings.Contains(got.Text, "MODEL_KEY") {
			t.Errorf("a member learns the secret's name: %q", got.Text)
		}
		bot.AwaitConfirmed()
		w.Stop()
		w.Start()
		w.wantModelCalls(0)
		w.SetSecret("a", "MODEL_KEY", keyOf("a"))
		bot.AwaitText("re: one")
		bot.AwaitText("re: two")
		w.wantModelCalls(2)
	})
}

func TestARotatedTokenCarriesTheRunningTurnsReply(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const second = "100:second-token-of-the-bot"
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(owner, "slow"))
		w.request("slow")
		bot.AwaitConfirmed()
		w.giveToken("a", second)
		w.release()
		if got := bot.AwaitText("re: slow").Token; got != second {
			t.Errorf("the reply went out with %q", got)
		}
		w.telegram.Revoke(tokenOf(100))
		bot.Queue(telegram.Private(owner, "next"))
		w.settle("a", bot)
		w.wantSent(bot, "re: slow", "re: next")
	})
}

func TestAReplyNeverGoesOutThroughAnotherBot(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		old := w.add("a", 100, everyRole)
		old.Queue(telegram.Private(owner, "slow"))
		w.request("slow")
		successor := w.giveToken("a", tokenOf(200))
		successor.AddChat(owner)
		w.release()
		w.settle("a", successor)
		w.wantSent(successor)
		if got := w.deliveries("a")[0]; got.State != "failed" || !strings.Contains(got.Error, "another bot") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestPauseResumeAndDeleteTouchOnlyTheirOwnPoller(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.add("a", 100, everyRole), w.add("b", 200, everyRole)
		a.AwaitPolling(true)
		w.Do(http.MethodPost, e2e.ProfilePath("a", "pause"), nil).Want(http.StatusOK)
		a.AwaitPolling(false)
		w.awaitState("a", "stopped")
		calls := len(a.Calls(""))
		a.Queue(telegram.Private(owner, "while paused"))
		w.expect(b, telegram.Private(owner, "one"), "re: one")
		if got := a.Calls("")[calls:]; len(got) > 0 {
			t.Errorf("the paused bot called %+v", got)
		}

		w.Do(http.MethodPost, e2e.ProfilePath("a", "resume"), nil).Want(http.StatusOK)
		w.settle("a", a)
		w.wantSent(a, "re: while paused")

		w.Do(http.MethodDelete, e2e.ProfilePath("a"), nil).Want(http.StatusNoContent)
		a.AwaitPolling(false)
		e2e.Eventually(t, "one poller is left", func() bool { return w.Metric(`bulkhead_goroutines{name="gateway.receiver"`) == 1 })
		w.expect(b, telegram.Private(owner, "two"), "re: two")
		w.wantOneConnection(b)
	})
}

func TestAChangeOfSoulOrAllowListKeepsTheConnectionAndTheRunningTurns(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.add("a", 100, everyRole), w.add("b", 200, everyRole)
		a.Queue(telegram.Private(owner, "slow a"))
		b.Queue(telegram.Private(owner, "slow b"))
		w.request("slow a")
		w.request("slow b")
		w.PutProfile("a", w.document("owners: [1, 9]", "soul: You are a pirate."))
		w.SetSecret("a", "UNRELATED", "some-other-value")
		w.release()
		a.AwaitSent(1)
		a.Queue(telegram.Private(stranger, "welcome"))
		w.settle("a", a)
		w.settle("b", b)
		w.wantSent(a, "re: slow a", "re: welcome")
		w.wantSent(b, "re: slow b")
		w.wantModelCalls(3)
		if got := w.request("welcome").System; !strings.Contains(got, "pirate") {
			t.Errorf("the new soul is not in %q", got)
		}
		w.wantOneConnection(a)
		w.wantOneConnection(b)
	})
}

func TestLastContactFollowsPollsAndWebhookCalls(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		polled, hooked := w.add("polled", 100, everyRole), w.addByWebhook("hooked", 200)
		w.awaitState("polled", "connected")
		connected := time.Now()
		polled.Queue(telegram.Private(owner, "hello"))
		polled.AwaitConfirmed()
		w.post(hooked, w.hook("hooked"), hooked.Compose(telegram.Private(owner, "hello")), http.StatusOK)
		for _, profile := range []string{"polled", "hooked"} {
			status := e2e.Decode[struct {
				Channels map[string]struct {
					LastContact time.Time `json:"last_contact"`
				}
			}](w.Do(http.MethodGet, e2e.ProfilePath(profile, "status"), nil))
			if got := status.Channels["telegram"].LastContact; got.Before(connected) {
				t.Errorf("%s: the last contact is at %v, though a message came after %v", profile, got, connected)
			}
		}
	})
}

// Only on SQLite: it takes the seconds of calm that end a conflict, and storage plays no part.
func TestAConflictShowsAsDegradedAndEndsByItself(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, ""))
	bot := w.telegram.AddBot(tokenOf(100))
	failAll(bot, "getUpdates", telegram.Conflict())
	w.add("a", 100, everyRole)
	bot.AwaitCalls("getUpdates", 3)
	if reason := w.awaitState("a", "degraded"); !strings.Contains(reason, "another program") {
		t.Errorf("the reason is %q", reason)
	}
	bot.Intercept(nil)
	w.expect(bot, telegram.Private(owner, "hello"), "re: hello")
	w.awaitState("a", "connected")
	w.wantOneConnection(bot)
}
