package chats

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

func TestALongRateLimitSurvivesARestartAndHoldsOnlyItsChat(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.add("a", 100, everyRole), w.add("b", 200, everyRole)
		a.FailNext("sendMessage", telegram.TooManyRequests(1000))
		a.Queue(telegram.Private(owner, "held"))
		w.awaitRetry("a")
		held := w.deliveries("a")[0]
		w.Kill()
		w.Start()
		before := len(a.Calls(""))

		a.Queue(telegram.Private(owner, "/status"))
		a.Queue(telegram.Private(owner, "slow"))
		w.request("slow")
		a.Queue(telegram.Private(member, "slow too"))
		a.Await("typing in the other chat, which is due after the held chat's", func() bool {
			return slices.ContainsFunc(a.Calls("sendChatAction"), func(c telegram.Call) bool { return c.Params["chat_id"] == "2" })
		})
		w.release()
		a.AwaitText("re: slow too")
		w.expect(b, telegram.Private(owner, "hello"), "re: hello")

		for _, call := range a.Calls("")[before:] {
			if call.Params["chat_id"] == "1" {
				t.Errorf("the held chat got %s", call.Method)
			}
		}
		if all := w.deliveries("a"); all[len(all)-1] != held {
			t.Errorf("the delivery changed from %+v to %+v", held, all[len(all)-1])
		}
	})
}

func TestASendWithNoAnswerIsRepeatedOnceAndMarked(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.FailNext("sendMessage", telegram.AcceptThenDrop())
		bot.Queue(telegram.Private(owner, "once"))
		w.settle("a", bot)
		failAll(bot, "sendMessage", telegram.AcceptThenDrop())
		bot.Queue(telegram.Private(owner, "always"))
		w.settle("a", bot)
		bot.Intercept(nil)
		bot.Queue(telegram.Private(owner, "never"))
		w.settle("a", bot)

		w.wantSent(bot, "re: once", "re: once", "re: always", "re: always", "re: never")
		var got []string
		for _, d := range slices.Backward(w.deliveries("a")) {
			got = append(got, fmt.Sprint(d.State, " ", d.MayDuplicate))
		}
		if want := []string{"sent true", "unknown true", "sent false"}; !slices.Equal(got, want) {
			t.Errorf("the deliveries are %q, want %q", got, want)
		}
	})
}

func TestARefusedSendFailsAloneAndIsReportedHome(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole+", home_chat: 1")
		bot.AddChat(owner)
		bot.FailNext("sendMessage", telegram.Refusal(http.StatusForbidden, "Forbidden: bot was blocked by the user"))
		if notice := w.expect(bot, telegram.Private(member, "hello"), "chat 2", "blocked by the user"); notice.Chat != owner {
			t.Errorf("the notice went to chat %d", notice.Chat)
		}
		if got := w.deliveries("a")[1]; got.State != "failed" || !strings.Contains(got.Error, "blocked") {
			t.Errorf("got %+v, want a failure with its cause", got)
		}
		w.expect(bot, telegram.Private(member, "again"), "re: again")
	})
}

func TestSendsToAChatArePaced(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole+", pace: true")
		began := time.Now()
		bot.Queue(telegram.Private(owner, "one"))
		bot.Queue(telegram.Private(owner, "two"))
		if took := bot.AwaitSent(2)[1].At.Sub(began); took < time.Second {
			t.Errorf("two messages reached one chat within %v", took)
		}
	})
}

// The fake refuses a part that is too long or does not parse, as Telegram does.
func TestLongTextsArriveWholeAndInOrder(t *testing.T) {
	var code strings.Builder
	for i := range 400 {
		fmt.Fprintf(&code, "if a < %d && b > c { run(%d) }\n", i, i)
	}
	emoji, marks := strings.Repeat("😀", 5000), "a *b "+strings.Repeat("<&.,", 1024)
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole+", home_chat: 1")
		for _, c := range []struct{ name, markdown, seen string }{
			{"code", "**Look:**\n\n```go\n" + code.String() + "```\n\nDone.", "Look:" + code.String() + "Done."},
			{"emoji", emoji, emoji},
			{"punctuation", marks, marks},
		} {
			for path, send := range map[string]func(){
				"reply": func() { bot.Queue(telegram.Private(owner, "say "+c.markdown)) },
				"notice": func() {
					bot.AddChat(owner)
					w.notify("a", c.markdown).Want(http.StatusAccepted)
				},
			} {
				before := len(bot.Sent())
				send()
				w.settle("a", bot)
				parts := texts(bot.Sent()[before:])
				if got := squeeze(strings.Join(parts, "")); len(parts) < 2 || got != squeeze(c.seen) {
					t.Errorf("%s as a %s: %d parts hold %d of %d bytes", c.name, path, len(parts), len(got), len(squeeze(c.seen)))
				}
			}
		}
		if calls, sent := len(bot.Calls("sendMessage")), len(bot.Sent()); calls != sent {
			t.Errorf("%d of %d sends were refused", calls-sent, calls)
		}
	})
}

func TestMarkdownIsSentAsHTMLAndAsPlainTextIfThatIsRefused(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		question := telegram.Private(owner, "say **bold** and `a<b` & more")
		if got := exchange(bot, question); got.ParseMode != "HTML" || got.Raw != "<b>bold</b> and <code>a&lt;b</code> &amp; more" {
			t.Errorf("got %+v", got)
		}
		bot.FailNext("sendMessage", telegram.Refusal(http.StatusBadRequest, "Bad Request: can't parse entities"))
		if got := w.expect(bot, question, "bold", "a<b", "& more"); got.ParseMode != "" {
			t.Errorf("got %+v, want plain text", got)
		}
	})
}

func TestNULInAMessageAndItsReplyIsReplaced(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		w.expect(bot, telegram.Private(owner, "a\x00b"), "re: a\uFFFDb")
		named := telegram.Topic(forum, 36, member, bot.Mention()+" hello")
		named.Fields = telegram.Object{"from": telegram.Object{"id": member, "is_bot": false, "first_name": "A\x00B"}}
		w.expect(bot, named, "hello")

		bot.FailNext("sendMessage", telegram.Refusal(http.StatusForbidden, "Forbidden: a\x00b"))
		bot.Queue(telegram.Private(owner, "refused"))
		e2e.Eventually(t, "a refusal with NUL in it is stored", func() bool { return w.deliveries("a")[0].State == "failed" })
	})
}

func TestTheOneRepeatWaitsUntilTelegramAnswersAgain(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		w.awaitState("a", "connected")
		identified := len(bot.Calls("getMe"))
		bot.Intercept(func(call telegram.Call) *telegram.Fault {
			return map[string]*telegram.Fault{"sendMessage": telegram.AcceptThenDrop(), "getMe": telegram.BadGateway()}[call.Method]
		})
		bot.Queue(telegram.Private(owner, "hello"))
		bot.AwaitCalls("getMe", identified+2)
		if sends := len(bot.Calls("sendMessage")); sends != 1 {
			t.Errorf("%d sends were made during the outage", sends)
		}
		bot.Intercept(nil)
		w.settle("a", bot)
		w.wantSent(bot, "re: hello", "re: hello")
	})
}

func TestADrainRepeatsNoReplyOfABacklog(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Intercept(func(call telegram.Call) *telegram.Fault {
			if call.Method != "sendMessage" {
				return nil
			}
			slowly := make(chan struct{})
			time.AfterFunc(400*time.Millisecond, func() { close(slowly) })
			return telegram.BlockUntil(slowly)
		})
		var want []string
		for i := range 12 {
			bot.Queue(telegram.Private(owner, fmt.Sprint(i)))
			want = append(want, fmt.Sprint("re: ", i))
		}
		w.request("11")
		w.Stop()
		bot.Intercept(nil)
		w.Start()
		w.settle("a", bot)
		w.wantSent(bot, want...)
		if slices.ContainsFunc(w.deliveries("a"), func(d delivery) bool { return d.MayDuplicate }) {
			t.Error("a send was cut off by the exit")
		}
	})
}

func TestARowWhoseCommitWasNeverReportedDoesNotLeaveItsChatBehind(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, storetest.Postgres(t)))
	bot := w.add("a", 100, everyRole)
	w.expect(bot, telegram.Private(owner, "one"), "re: one")
	w.settle("a", bot)
	conn, err := pgx.Connect(t.Context(), w.Database)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close(t.Context()) }()
	if _, err := conn.Exec(t.Context(), `UPDATE outbox SET state = 'pending', next_part = 0, parts = '[{"formatted":"unreported","plain":"unreported"}]'`); err != nil {
		t.Fatal(err)
	}
	bot.Queue(telegram.Private(owner, "two"))
	bot.AwaitText("re: two")
	w.wantSent(bot, "re: one", "unreported", "re: two")
}
