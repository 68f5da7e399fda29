package chats

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestAnAnswerThatComesWithAToolCallIsNotLost(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.model = model.Start(t, func(r model.Request) model.Answer {
			if r.LastMessage().Role == llm.Tool {
				return model.Answer{Text: strings.TrimPrefix(r.LastUser(), "then ")}
			}
			return model.Answer{Text: "It is 42.", Calls: []llm.Call{{Name: "memory", Arguments: `{"action":"add","target":"user","content":"asks"}`}}}
		})
		bot := w.add("a", 100, everyRole)
		w.expect(bot, telegram.Private(owner, "then Saved."), "It is 42.\n\nSaved.")
		w.SendAndWait("a", "s", "", "then Saved.").Want(http.StatusOK, `"reply":"Saved."`, `"earlier":"It is 42."`)
		if reply := w.Ask("a", "silent", "then "); reply != "It is 42." {
			t.Errorf("with nothing to add, the reply is %q", reply)
		}
	})
}

func TestAGroupDoesNotReadWhyAnOwnersTurnFailed(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("a", 100, everyRole+", require_mention: false, home_chat: 1")
		bot.AddChat(owner)
		bot.Queue(telegram.Group(group, owner, "fail"))
		for _, sent := range bot.AwaitSent(2) {
			if strings.Contains(sent.Text, "the account is closed") != (sent.Chat == owner) {
				t.Errorf("chat %d was told %q", sent.Chat, sent.Text)
			}
		}
	})
}

func TestATurnGoesOnWhenAKeyFileThatVanishedUnderItReturns(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		file := filepath.Join(t.TempDir(), "key")
		write := func() {
			if err := os.WriteFile(file, []byte(keyOf("a")), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		var first sync.Once
		w.model = model.Start(t, func(model.Request) model.Answer {
			answer := model.Answer{Text: "answered"}
			first.Do(func() {
				_ = os.Remove(file)
				answer = model.Answer{Status: http.StatusBadGateway}
			})
			return answer
		})
		write()
		bot := w.add("a", 100, everyRole, fmt.Sprintf("secret_sources: {MODEL_KEY: {file: %q}}", file))
		bot.Queue(telegram.Private(owner, "hello"))
		w.request("hello")
		e2e.Eventually(t, "the turn is held", func() bool { return w.Status("a").Running == 0 })
		write()
		bot.AwaitText("answered")
	})
}
