package work

import (
	"fmt"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestSharedTopicKeepsAnOwnersResultsFromMembers(t *testing.T) {
	t.Parallel()
	const owner, member, token, pay = 1, 2, "100:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA", "Ann earns 9000"
	chat := telegram.Start(t)
	bot := chat.AddBot(token)
	s := e2e.New(t, "").Start()
	a := newAgent(t, s, "acme", "", func(r model.Request) model.Answer {
		switch last := r.LastMessage(); {
		case asksForSummary(r):
			return model.Answer{Text: fmt.Sprint("In short: ", map[bool]string{true: pay}[strings.Contains(r.LastUser(), pay)])}
		case last.Role == llm.Tool:
			return model.Answer{Text: "done"}
		}
		return e2e.Obey(r)
	})
	a.use("write_file", e2e.Args{"path": "pay", "content": pay})
	s.PutProfile(a.name, strings.Replace(e2e.ModelAt(a.model), "}", ", context_window: 4000}", 1)+
		fmt.Sprintf("toolsets: [file]\nchannels: {telegram: {api_url: %q, pace: false, require_mention: false, owners: [%d], members: [%d]}}", chat.URL, owner, member))
	s.SetSecret(a.name, "TELEGRAM_BOT_TOKEN", token)
	say := func(user int64, text string) string {
		sent := len(bot.Sent())
		bot.Queue(telegram.Topic(-200, 7, user, text))
		bot.AwaitSent(sent + 1)
		return string(a.lastRequest().Body)
	}
	say(owner, e2e.Order(e2e.Call("read_file", e2e.Args{"path": "pay"})))
	seen := say(member, "what was in it?")
	e2e.Has(t, seen, "done")
	e2e.Lacks(t, seen, pay)
	e2e.Has(t, say(owner, "and again?"), pay)
	for !strings.Contains(say(owner, ofTokens("more", 300)), "In short") {
		if len(bot.Sent()) > 20 {
			t.Fatal("no summary was made")
		}
	}
	seen = say(member, "and now?")
	e2e.Has(t, seen, "In short")
	e2e.Lacks(t, seen, pay)
}
