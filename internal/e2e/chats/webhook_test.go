package chats

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const byWebhook = everyRole + ", mode: webhook, webhook_secret: HOOK_SECRET"

func (w *world) addByWebhook(profile string, botID int64) *telegram.Bot {
	w.t.Helper()
	bot := w.add(profile, botID, byWebhook)
	w.SetSecret(profile, "HOOK_SECRET", w.hook(profile).Secret)
	w.awaitState(profile, "connected")
	return bot
}

func (w *world) hook(profile string) telegram.Webhook {
	return telegram.Webhook{URL: w.URL + "/hooks/" + profile + "/telegram", Secret: "hook-secret-of-" + profile}
}

func (w *world) post(bot *telegram.Bot, to telegram.Webhook, u telegram.Update, want int) {
	w.t.Helper()
	if got := bot.Post(to, u); got != want {
		w.t.Fatalf("%+v answered %d, want %d", to, got, want)
	}
}

func TestAWebhookStoresBeforeItAnswersAndIgnoresRedelivery(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.addByWebhook("a", 100)
		update := bot.Compose(telegram.Private(owner, "slow"))
		w.post(bot, w.hook("a"), update, http.StatusOK)
		w.Kill()
		w.Start()
		w.release()
		bot.AwaitText("re: slow")
		calls := len(w.model.Requests())
		w.post(bot, w.hook("a"), update, http.StatusOK)
		w.post(bot, w.hook("a"), bot.Compose(telegram.Private(stranger, "hello")), http.StatusOK)
		w.settle("a", bot)
		w.wantSent(bot, "re: slow")
		w.wantModelCalls(calls)
		if calls := append(bot.Calls("getUpdates"), bot.Calls("setWebhook")...); len(calls) > 0 {
			t.Errorf("without a public URL the bot called %+v", calls)
		}
	})
}

func TestWithAPublicURLTheWebhookIsRegisteredUntilPollingTakesOver(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--public-url", "https://bots.invalid/"}
		w := start(t, s)
		bot := w.addByWebhook("a", 100)
		if got, want := bot.AwaitWebhook(), (telegram.Webhook{URL: "https://bots.invalid/hooks/a/telegram", Secret: w.hook("a").Secret}); got != want {
			t.Fatalf("registered %+v, want %+v", got, want)
		}

		w.SetSecret("a", "HOOK_SECRET", "second-hook-secret")
		bot.Await("the new secret to be registered", func() bool { return bot.Webhook().Secret == "second-hook-secret" })
		update := bot.Compose(telegram.Private(owner, "hooked"))
		w.post(bot, w.hook("a"), update, http.StatusUnauthorized)
		rotated := telegram.Webhook{URL: w.hook("a").URL, Secret: "second-hook-secret"}
		w.post(bot, rotated, update, http.StatusOK)
		w.post(bot, rotated, update, http.StatusOK)
		w.settle("a", bot)

		w.PutProfile("a", w.document(everyRole))
		bot.OfferAgain(update)
		bot.Queue(telegram.Private(owner, "polled"))
		w.settle("a", bot)
		w.wantSent(bot, "re: hooked", "re: polled")
		w.post(bot, rotated, update, http.StatusNotFound)
	})
}

func TestAWebhookTakesOnlyItsOwnProfilesSecret(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		a, b := w.addByWebhook("a", 100), w.addByWebhook("b", 200)
		update := b.Compose(telegram.Private(owner, "hello"))
		for _, secret := range []string{"", "wrong", w.hook("a").Secret} {
			w.post(b, telegram.Webhook{URL: w.hook("b").URL, Secret: secret}, update, http.StatusUnauthorized)
		}
		w.post(b, w.hook("nobody"), update, http.StatusNotFound)
		w.settle("b", b)
		w.wantModelCalls(0)

		w.post(b, w.hook("b"), update, http.StatusOK)
		b.AwaitText("re: hello")
		w.wantSent(a)
	})
}

func TestAPausedProfilesWebhookLeavesTheMessageWithTelegram(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		bot := w.addByWebhook("a", 100)
		update := bot.Compose(telegram.Private(owner, "hello"))
		w.Do(http.MethodPost, e2e.ProfilePath("a", "pause"), nil).Want(http.StatusOK)
		w.post(bot, w.hook("a"), update, http.StatusServiceUnavailable)
		w.Do(http.MethodPost, e2e.ProfilePath("a", "resume"), nil).Want(http.StatusOK)
		w.post(bot, w.hook("a"), update, http.StatusOK)
		bot.AwaitText("re: hello")
	})
}
