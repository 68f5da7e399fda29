package chats

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestNobodyIsLetInByDefault(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, "")
		bot.Queue(telegram.Private(owner, "hello"))
		bot.Queue(telegram.Private(owner, "/start"))
		bot.Queue(telegram.Group(group, stranger, bot.Mention()+" hello"))
		w.settle("a", bot)
		w.wantSent(bot)
		w.wantModelCalls(0)
		w.Do(http.MethodGet, e2e.ProfilePath("a", "status"), nil).Want(http.StatusOK, "lists nobody", `"last_refused_user":"9"`)
	})
}

func TestEachBotHasItsOwnAllowList(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.add("a", 100, `members: ["*"]`), w.add("b", 200, "owners: [1]")
		b.Queue(telegram.Private(stranger, "hello"))
		w.expect(a, telegram.Private(stranger, "hello"), "re: hello")
		w.settle("b", b)
		w.wantSent(b)
		w.wantModelCalls(1)
		w.AwaitLog(0, `"refused".*"telegram:9".*"not_allowed".*"profile":"b"`)
		w.Do(http.MethodGet, e2e.ProfilePath("b", "audit"), nil).Want(http.StatusOK, "telegram:9", "not_allowed")
	})
}

func TestMessagesFollowUpsAndCommandsGetOneVerdict(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		write := func(text string) {
			for _, user := range []int64{stranger, member} {
				bot.Queue(telegram.Private(user, text))
				bot.Queue(telegram.Group(group, user, bot.Mention()+" "+text))
			}
		}
		write("slow")
		e2e.Eventually(t, "both turns run", func() bool { return len(w.model.Requests()) >= 2 })
		write("follow-up")
		write("/status")
		bot.AwaitSent(2)
		w.release()
		w.settle("a", bot)
		w.wantModelCalls(4)
		perChat := map[int64]int{}
		for _, sent := range bot.Sent() {
			perChat[sent.Chat]++
		}
		if len(perChat) != 2 || perChat[member] != 3 || perChat[group] != 3 {
			t.Errorf("got %v messages by chat, want three answers to the member in each of two", perChat)
		}
		if got := w.Metric(`bulkhead_refusals_total{code="not_allowed"`); got != 6 {
			t.Errorf("%v of the stranger's 6 messages were refused", got)
		}
	})
}

func TestRemovalFromTheAllowListAlsoDropsAWaitingMessage(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(member, "slow"))
		bot.Queue(telegram.Private(member, "waiting"))
		bot.AwaitConfirmed()
		w.request("slow")
		w.PutProfile("a", w.document("owners: [1]"))
		bot.Queue(telegram.Private(member, "later"))
		bot.Queue(telegram.Private(member, "/status"))
		w.release()
		w.settle("a", bot)
		w.wantSent(bot, "re: slow")
		w.wantModelCalls(1)
	})
}

func TestAWaitingMessageRunsWithItsSendersNewRole(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		bot.Queue(telegram.Private(owner, "slow"))
		bot.Queue(telegram.Private(owner, "waiting"))
		bot.AwaitConfirmed()
		w.request("slow")
		w.PutProfile("a", w.document("guests: [1]"))
		w.release()
		if tools := w.request("waiting").Tools; len(tools) > 0 {
			t.Errorf("a former owner was offered %q", tools)
		}
	})
}

func TestNotesReachOnlyThoseTheyBelongTo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.add("a", 100, everyRole), w.add("b", 200, everyRole)
		w.expect(a, telegram.Private(owner, "note user owners-fact"), "Saved")
		w.expect(a, telegram.Private(owner, "note memory profiles-fact"), "Saved")
		w.expect(a, telegram.Private(member, "note user members-fact"), "Saved")
		w.expect(a, telegram.Private(member, "note memory forbidden-fact"), "Error")
		w.expect(a, telegram.Private(guest, "note user forbidden-fact"), "Error")
		w.expect(a, telegram.Group(group, owner, a.Mention()+" note user forbidden-fact"), "Error")

		for i, c := range []struct {
			bot        *telegram.Bot
			chat, user int64
			want       []string
		}{
			{a, owner, owner, []string{"owners-fact", "profiles-fact"}},
			{a, member, member, []string{"members-fact"}},
			{a, otherMember, otherMember, nil},
			{a, guest, guest, nil},
			{a, group, member, nil},
			{a, group, owner, []string{"profiles-fact"}},
			{b, owner, owner, nil},
			{b, member, member, nil},
		} {
			question := fmt.Sprint("question ", i)
			w.expect(c.bot, telegram.Message{Chat: c.chat, From: c.user, Text: "/new"}, "new conversation")
			w.expect(c.bot, telegram.Message{Chat: c.chat, From: c.user, Text: c.bot.Mention() + " " + question}, question)
			request := w.request(question)
			got := slices.DeleteFunc([]string{"owners-fact", "members-fact", "profiles-fact", "forbidden-fact"}, func(fact string) bool { return !mentions(request, fact) })
			if !slices.Equal(got, c.want) {
				t.Errorf("user %d in chat %d of bot %d: the model saw %q, want %q", c.user, c.chat, c.bot.ID, got, c.want)
			}
			if c.user == guest && len(request.Tools) > 0 {
				t.Errorf("a guest was offered %q", request.Tools)
			}
		}
	})
}

func TestAProfilesRecordsHoldNothingOfAnother(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const userOfA, strangerToA, wordsToA = 7310000001, 7310000002, "words-to-a"
		a, b := w.add("a", 100, fmt.Sprintf("owners: [%d]", userOfA)), w.add("b", 200, everyRole)
		for bot, users := range map[*telegram.Bot][2]int64{a: {userOfA, strangerToA}, b: {owner, stranger}} {
			bot.FailNext("sendMessage", telegram.BadGateway()) // so that the chat is logged
			bot.Queue(telegram.Private(users[0], "/sethome"))
			bot.Queue(telegram.Private(users[1], "hello"))
		}
		a.Queue(telegram.Private(userOfA, wordsToA))
		b.Queue(telegram.Private(owner, "words-to-b"))
		w.settle("a", a)
		w.settle("b", b)

		records := func(profile string) (text string) {
			client, _ := w.Issue("owner", profile)
			for _, route := range []string{"audit", "deliveries", "status", "sessions"} {
				text += client.Do(http.MethodGet, e2e.ProfilePath(profile, route), nil).Want(http.StatusOK).Body
			}
			for _, session := range e2e.Items[struct{ ID string }](client.Do(http.MethodGet, e2e.ProfilePath(profile, "sessions"), nil)) {
				text += client.Do(http.MethodGet, e2e.ProfilePath(profile, "transcripts", session.ID), nil).Want(http.StatusOK).Body
			}
			return text
		}
		ofA, ofB := records("a"), records("b")
		w.AwaitLog(0, fmt.Sprintf(`"chat":"%d".*"profile":"a"`, userOfA))
		for _, sign := range []string{fmt.Sprint(userOfA), fmt.Sprint(strangerToA), wordsToA} {
			if !strings.Contains(ofA, sign) || strings.Contains(ofB, sign) {
				t.Errorf("%s must be in a's records alone:\na: %s\nb: %s", sign, ofA, ofB)
			}
			for line := range strings.Lines(w.Log()) {
				if strings.Contains(line, sign) && !strings.Contains(line, `"profile":"a"`) {
					t.Errorf("a line about a does not name it: %s", line)
				}
			}
		}
	})
}
