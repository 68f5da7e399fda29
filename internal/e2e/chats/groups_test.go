package chats

import (
	"slices"
	"testing"

	"bulkhead/internal/fake/telegram"
)

func TestInAGroupTheBotAnswersOnlyWhenAddressed(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		for _, chatter := range []string{"chatter", "@another_bot hello", "/help@another_bot", bot.Mention() + "x hello"} {
			bot.Queue(telegram.Group(group, member, chatter))
		}
		asked := bot.Queue(telegram.Group(group, member, bot.Mention()+" mentioned"))
		answer := bot.AwaitSent(1)[0]
		if answer.ReplyTo != asked.MessageID {
			t.Errorf("the answer replies to %d, want %d", answer.ReplyTo, asked.MessageID)
		}
		exchange(bot, telegram.Reply(answer, member, "replied"))
		exchange(bot, telegram.Group(group, member, "/stop"+bot.Mention()))
		w.PutProfile("a", w.document(everyRole+", require_mention: false"))
		exchange(bot, telegram.Group(group, member, "unprompted"))
		w.settle("a", bot)
		got := texts(bot.Sent())
		if len(got) != 4 || !slices.Equal([]string{got[0], got[1], got[3]}, []string{"re: mentioned", "re: replied", "re: unprompted"}) {
			t.Errorf("the bot sent %q", got)
		}
		if mentions(w.request("unprompted"), "chatter") {
			t.Error("what was not said to the bot reached the model")
		}
	})
}

func TestEachPersonInAGroupHasTheirOwnHistory(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole+", require_mention: false")
		exchange(bot, telegram.Private(member, "in-private"))
		exchange(bot, telegram.Group(group, otherMember, "from-another"))
		exchange(bot, telegram.Group(group, member, "own-words"))
		exchange(bot, telegram.Group(group, member, "question"))
		if r := w.request("question"); !mentions(r, "own-words") || mentions(r, "in-private") || mentions(r, "from-another") {
			t.Errorf("the history is %+v", r.Messages)
		}
	})
}

func TestTopicsKeepTheirOwnSendsTypingAndHistory(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole)
		topics := map[int64]string{36: "slow apples", 854: "slow pears"}
		for topic, text := range topics {
			bot.Queue(telegram.Topic(forum, topic, member, bot.Mention()+" "+text))
		}
		for _, topic := range []string{"36", "854"} {
			bot.Await("typing in topic "+topic, func() bool {
				return slices.ContainsFunc(bot.Calls("sendChatAction"), func(c telegram.Call) bool {
					return c.Params["chat_id"] == "-200" && c.Params["message_thread_id"] == topic && c.Params["action"] == "typing"
				})
			})
		}
		w.release()
		for topic, text := range topics {
			if got := bot.AwaitText(text).Thread; got != topic {
				t.Errorf("the answer for topic %d went to %d", topic, got)
			}
		}
		bot.Queue(telegram.Topic(forum, 36, member, "chatter"))
		if got := w.expect(bot, telegram.Topic(forum, 36, otherMember, bot.Mention()+" question"), "User3", "question"); got.Thread != 36 {
			t.Errorf("the answer went to topic %d", got.Thread)
		}
		if r := w.request("question"); !mentions(r, "apples") || mentions(r, "pears") || mentions(r, "chatter") {
			t.Errorf("the history of topic 36 is %+v", r.Messages)
		}
	})
}
