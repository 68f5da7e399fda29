package commands

import (
	"fmt"
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

const rightKey = "the-right-model-key"

func needsRightKey(r model.Request) model.Answer {
	if r.Key != rightKey {
		return model.Answer{Status: http.StatusUnauthorized}
	}
	return model.Answer{Text: "re: " + r.LastUser()}
}

func TestInitEndsInAWorkingChatAndBot(t *testing.T) {
	everyWay(t, func(t *testing.T, f folder) {
		fake, api := model.Start(t, needsRightKey), telegram.Start(t)
		bot, offline := api.AddBot(botToken), f.Client == nil
		answers := fmt.Sprintf("\n7\n%s\nm\nwrong-model-key\n", fake.URL) + "a\n\n\n\n" + rightKey + "\n" +
			"200:wrong-bot-token\n\n" + botToken + "\n1001\nhello\n"
		out := f.run(0, answers, "init", "--telegram-api-url", api.URL).is("re: hello\n").notes("It failed", bot.Username).omits("model-key").omits("bot-token")
		if offline {
			out.notes("serve --data " + f.Data)
			f.Start()
		} else {
			out.omits("serve --data")
		}
		bot.Queue(telegram.Private(1001, "from the owner"))
		bot.AwaitText("re: from the owner")
	})
}

func TestInitTellsHowToFindTheOwnersID(t *testing.T) {
	f := served(t)
	api := telegram.Start(t)
	bot := api.AddBot(botToken)
	f.run(0, botToken+"\n\n", "init", "--name", "acme", "--provider", "echo", "--telegram-api-url", api.URL).notes("pairing approve acme CODE --role owner")
	bot.Queue(telegram.Private(4242, "who am I"))
	bot.AwaitConfirmed()
	f.ok("profile show acme").prints("last_refused_user: 4242")
}

func TestInitKeepsAFailedAnswerIfAsked(t *testing.T) {
	f := idle(t)
	fake := model.Start(t, needsRightKey)
	out := f.run(0, "not-valid-yet\nk\n\n", "init", "--json", "--name", "acme", "--provider", "anthropic", "--model", "m", "--base-url", fake.URL)
	if got := decode[struct{ Name string }](out.prints(`"ok": false`)); got.Name != "acme" {
		t.Errorf("got %+v", got)
	}
	f.ok("secret list acme").prints("ANTHROPIC_API_KEY")
}

func TestInitSendsNoKeyToAnotherProvider(t *testing.T) {
	f := idle(t)
	first, second := model.Start(t, needsRightKey), model.Start(t, answerOK)
	f.run(0, "first-providers-key\na\nopenai-compatible\n"+second.URL+"\nm\n\n\n", "init", "--name", "acme", "--provider", "openai", "--model", "m", "--base-url", first.URL)
	if got := second.Requests(); len(got) != 1 || got[0].Key != "" {
		t.Errorf("got %+v", got)
	}
	f.ok("secret list acme").is("")
}

func TestInitLeavesAnExistingProfileAlone(t *testing.T) {
	f := idle(t)
	f.apply("name: assistant\nsoul: precious\nmodel: {provider: echo}")
	f.run(1, "\necho\n\n", "init", "--json").problem("profile_exists")
	f.run(1, "echo\n\n", "init", "--name", "assistant").notes("already exists")
	f.ok("profile get assistant").prints("precious")
}

func TestInitLeftHalfWayLeavesNoProfile(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		f := folder{s, t}
		f.run(1, "acme\necho\n", "init").notes("It works", "input ended", "no profile was made")
		f.ok("profile list").is("")

		fake := model.Start(t, func(r model.Request) model.Answer {
			<-r.Context.Done()
			return model.Answer{}
		})
		checking := f.launch("init", "--name", "acme", "--provider", "ollama", "--model", "m", "--base-url", fake.URL)
		fake.Await(t, func(model.Request) bool { return true })
		checking.interrupt()
		checking.exits(1).notes("interrupted; no profile was made")
		f.ok("profile list").is("")
	})
}
