package chats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestTwoProfilesConverseAtOnceAndKillsLoseNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const chats, turns = 3, 8
		bots := map[string]*telegram.Bot{"a": w.add("a", 100, `members: ["*"]`), "b": w.add("b", 200, `members: ["*"]`)}
		text := func(profile string, chat int64, turn int) string {
			return fmt.Sprintf("%s slow %d.%d", profile, chat, turn)
		}
		for turn := range turns {
			for profile, bot := range bots {
				for chat := range int64(chats) {
					bot.Queue(telegram.Private(chat+1, text(profile, chat+1, turn)))
				}
			}
		}
		for profile := range bots {
			for chat := range int64(chats) {
				w.request(text(profile, chat+1, 0)) // none is answered yet, so all six run at once
			}
		}
		w.Kill()
		w.release()
		w.Start()
		bots["a"].AwaitSent(turns)
		w.Kill() // wherever each conversation happens to be
		w.Start()

		for profile, bot := range bots {
			w.settle(profile, bot)
			for chat := int64(1); chat <= chats; chat++ {
				var want []string
				for turn := range turns {
					want = append(want, "re: "+text(profile, chat, turn))
				}
				got := texts(slices.DeleteFunc(bot.Sent(), func(s telegram.Sent) bool { return s.Chat != chat }))
				if !slices.Equal(slices.Compact(slices.Clone(got)), want) {
					t.Errorf("chat %d of %s got %q, want %q", chat, profile, got, want)
				}
			}
			marked := slices.DeleteFunc(w.deliveries(profile), func(d delivery) bool { return !d.MayDuplicate })
			if repeats := len(bot.Sent()) - chats*turns; repeats > len(marked) || len(marked) > chats {
				t.Errorf("%s repeated %d messages and marked %d; only a send that the kill cut may be either", profile, repeats, len(marked))
			}
		}
		for _, r := range w.model.Requests() {
			if profile, _, _ := strings.Cut(r.LastUser(), " "); r.Key != keyOf(profile) {
				t.Errorf("%q went out with the key %q", r.LastUser(), r.Key)
			}
		}
	})
}

func TestMessagesFromTheDowntimeAreAnsweredInOrder(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.AwaitPolling(true)
		w.Stop()
		var want []string
		for i := range 6 {
			bot.Queue(telegram.Private(owner, fmt.Sprint("message ", i)))
			want = append(want, fmt.Sprint("re: message ", i))
		}
		w.Start()
		w.settle("a", bot)
		w.wantSent(bot, want...)
	})
}

func TestUpdatesOfferedAgainAfterARestartRunNothing(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		updates := []telegram.Update{bot.Queue(telegram.Private(owner, "/help")), bot.Queue(telegram.Private(owner, "/new"))}
		for i := range 10 {
			updates = append(updates, bot.Queue(telegram.Private(owner, fmt.Sprint("message ", i))))
		}
		w.settle("a", bot)
		before := texts(bot.AwaitSent(len(updates)))
		w.Kill()
		bot.OfferAgain(updates...)
		w.Start()
		w.settle("a", bot)
		w.wantSent(bot, before...)
		w.wantModelCalls(10)
	})
}

func TestAResumedTurnGoesBeforeWaitingAndNewMessages(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(owner, "slow"))
		bot.Queue(telegram.Private(owner, "confirmed"))
		bot.AwaitConfirmed() // Telegram has forgotten both
		w.request("slow")
		w.Kill()
		bot.Queue(telegram.Private(owner, "new"))
		w.Start()
		bot.AwaitConfirmed()
		e2e.Eventually(t, "the turn is resumed", func() bool { return len(w.model.Requests()) >= 2 })
		if status := w.Status("a"); status.Running != 1 || status.Queued != 2 {
			t.Fatalf("got %+v, want one turn running and two waiting", status)
		}
		w.release()
		w.settle("a", bot)
		w.wantSent(bot, "re: slow", "re: confirmed", "re: new")
		var history []string
		for _, m := range w.request("new").Messages {
			history = append(history, m.Text)
		}
		if want := []string{"slow", "re: slow", "confirmed", "re: confirmed", "new"}; !slices.Equal(history, want) {
			t.Errorf("the history is %q, want %q", history, want)
		}
	})
}

func TestAReplyRecoveredBeforeItsSendKeepsItsBotTopicAndTarget(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		other, bot := w.add("a", 100, everyRole), w.add("b", 200, everyRole)
		other.AddChat(forum, 36)
		failAll(bot, "sendMessage", telegram.BadGateway())
		asked := bot.Queue(telegram.Topic(forum, 36, member, bot.Mention()+" hello"))
		w.awaitRetry("b")
		w.Kill()
		bot.Intercept(nil)
		w.Start()
		w.settle("b", bot)
		if sent := bot.Sent(); len(sent) != 1 || sent[0].Chat != forum || sent[0].Thread != 36 || sent[0].ReplyTo != asked.MessageID {
			t.Errorf("got %+v, want one reply to message %d in topic 36", sent, asked.MessageID)
		}
		w.wantSent(other)
		w.wantModelCalls(1)
	})
}

func TestAKillDuringASendRepeatsItOnceAndSaysSo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		arrived, lost := w.add("arrived", 100, everyRole), w.add("lost", 200, everyRole)
		arrived.FailNext("sendMessage", telegram.AcceptThenHang())
		lost.FailNext("sendMessage", telegram.BlockUntil(make(chan struct{})))
		exchange(arrived, telegram.Private(owner, "hello"))
		lost.Queue(telegram.Private(owner, "hello"))
		lost.AwaitCalls("sendMessage", 1)
		w.Kill()
		w.Start()
		for profile, bot := range map[string]*telegram.Bot{"arrived": arrived, "lost": lost} {
			w.settle(profile, bot)
			if got := w.deliveries(profile); len(got) != 1 || got[0].State != "sent" || !got[0].MayDuplicate {
				t.Errorf("%s: got %+v, want one that is sent and may be a duplicate", profile, got)
			}
		}
		w.wantSent(arrived, "re: hello", "re: hello")
		w.wantSent(lost, "re: hello")
		w.wantModelCalls(2)
	})
}

func TestATurnThatDiesThreeTimesFailsWithANotice(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(owner, "slow"))
		for death := 1; death <= 3; death++ {
			e2e.Eventually(t, "the turn runs", func() bool { return len(w.model.Requests()) == death })
			w.Kill()
			w.Start()
		}
		bot.AwaitText("died 3 times")
		w.wantModelCalls(3)
		w.release()
		w.expect(bot, telegram.Private(owner, "next"), "re: ", "next")
	})
}
