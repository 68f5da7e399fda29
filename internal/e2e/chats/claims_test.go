package chats

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const (
	tokenTaken = "another profile already uses this bot token"
	sharedBot  = "secret_sources: {TELEGRAM_BOT_TOKEN: {shared: TEAM_BOT}}"
)

func (w *world) setShared(name, value string) {
	w.t.Helper()
	w.Do(http.MethodPut, "/api/v1/secrets/"+name, map[string]string{"value": value}).Want(http.StatusNoContent)
}

// wantServedBy writes to the bot, and checks whose key the answer was made with.
func (w *world) wantServedBy(bot *telegram.Bot, profile, text string) {
	w.t.Helper()
	bot.Queue(telegram.Private(owner, text))
	if got := w.request(text).Key; got != keyOf(profile) {
		w.t.Fatalf("the bot was answered with %q, want the key of %s", got, profile)
	}
	w.settle(profile, bot)
}

func TestATokenInUseIsRefusedBySecretDocumentAndGrant(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.add("holder", 100, everyRole)

		w.addWithoutToken("by-secret", everyRole)
		w.Do(http.MethodPut, e2e.ProfilePath("by-secret", "secrets", "TELEGRAM_BOT_TOKEN"), map[string]string{"value": tokenOf(100) + "\n"}).
			WantProblem(http.StatusConflict, "bot_token_in_use")
		w.Do(http.MethodPost, e2e.ProfilePath("by-secret", "secrets"), "TELEGRAM_BOT_TOKEN="+tokenOf(100)).
			WantProblem(http.StatusConflict, "bot_token_in_use")

		w.PutProfile("by-document", w.documentWithoutBot())
		w.SetSecret("by-document", "TELEGRAM_BOT_TOKEN", tokenOf(100))
		w.Do(http.MethodPut, e2e.ProfilePath("by-document"), w.document(everyRole)).Want(http.StatusUnprocessableEntity, tokenTaken)

		w.setShared("TEAM_BOT", tokenOf(100))
		w.Do(http.MethodPut, e2e.ProfilePath("by-grant"), w.document(everyRole, sharedBot)).Want(http.StatusUnprocessableEntity, tokenTaken)

		w.wantServedBy(bot, "holder", "hello")
		w.wantOneConnection(bot)
	})
}

func TestTheHolderKeepsItsBotOverARestartAndTheOtherGetsItOnceFree(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		// The rival is older and first by name, so only the stored claim speaks for the holder.
		w.addWithoutToken("a-rival", everyRole, sharedBot)
		bot := w.add("holder", 100, everyRole)
		w.setShared("TEAM_BOT", tokenOf(100))
		if reason := w.awaitState("a-rival", "failed"); !strings.Contains(reason, tokenTaken) || strings.Contains(reason, "holder") {
			t.Errorf("the reason is %q", reason)
		}
		w.Kill()
		w.Start()
		w.wantServedBy(bot, "holder", "after the restart")
		w.awaitState("a-rival", "failed")

		w.Do(http.MethodDelete, e2e.ProfilePath("holder", "secrets", "TELEGRAM_BOT_TOKEN"), nil).Want(http.StatusNoContent)
		w.awaitState("a-rival", "connected")
		w.wantServedBy(bot, "a-rival", "after the release")
	})
}

func TestDeletingAProfileFreesItsBot(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.addWithoutToken("rival", everyRole, sharedBot)
		bot := w.add("holder", 100, everyRole)
		w.setShared("TEAM_BOT", tokenOf(100))
		w.awaitState("rival", "failed")
		bot.AwaitPolling(true)
		w.Do(http.MethodDelete, e2e.ProfilePath("holder"), nil).Want(http.StatusNoContent)
		w.awaitState("rival", "connected")
		w.wantServedBy(bot, "rival", "hello")
	})
}

func TestTheClaimFollowsATokenRotatedInAGrantedFile(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const second = "100:second-token-of-the-bot"
		path := filepath.Join(t.TempDir(), "token")
		write := func(token string) *telegram.Bot {
			bot := w.telegram.AddBot(token)
			if err := os.WriteFile(path+".new", []byte(token+"\n"), 0o600); err != nil {
				t.Fatal(err)
			}
			if err := os.Rename(path+".new", path); err != nil {
				t.Fatal(err)
			}
			return bot
		}
		bot := write(tokenOf(100))
		w.addWithoutToken("holder", everyRole, "secret_sources: {TELEGRAM_BOT_TOKEN: {file: "+path+"}}")
		bot.AwaitPolling(true)
		write(second)
		w.telegram.Revoke(tokenOf(100))
		w.wantServedBy(bot, "holder", "hello")

		w.PutProfile("rival", w.documentWithoutBot())
		w.SetSecret("rival", "TELEGRAM_BOT_TOKEN", second)
		e2e.Eventually(t, "the new token is refused to another profile", func() bool {
			return strings.Contains(w.Do(http.MethodPost, "/api/v1/apply?dry_run=true", "name: rival\n"+w.document(everyRole)).Body, tokenTaken)
		})
	})
}
