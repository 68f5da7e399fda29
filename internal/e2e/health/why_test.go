package health

import (
	"net/http"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestWhyNamesWhatBecameOfAMessage(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		bot := w.add("acme", "strangers: ignore", "limits: {queued_per_session: 2}")
		w.why("acme", group, "never_received", "privacy mode")

		bot.Queue(telegram.Group(group, member, bot.Mention()+" "+private))
		w.why("acme", "telegram:-100", "delivered")
		w.why("acme", -10, "never_received")
		bot.Queue(telegram.Group(group, member, private))
		if got := w.why("acme", group, "passed_over", "require_mention to false"); got.LastTaken.State != "delivered" {
			t.Errorf("the chatter hides the message before it: %+v", got)
		}
		bot.Queue(telegram.Topic(-200, 36, member, private))
		w.why("acme", "-200:36", "passed_over")
		w.why("acme", "-200:37", "never_received")

		bot.Queue(telegram.Private(owner, "fail "+private))
		w.why("acme", owner, "failed", "model_rejected")
		w.Do(http.MethodGet, whyPath("acme", "1"), nil).Want(http.StatusOK, "flagged")
		bot.Queue(telegram.Private(owner, "hang "+private))
		w.why("acme", owner, "running")
		bot.Queue(telegram.Private(owner, private))
		w.why("acme", owner, "waiting", "behind")
		bot.Queue(telegram.Private(owner, private))
		w.why("acme", owner, "refused", "queue_full", "queued_per_session")

		bot.Queue(telegram.Private(member, "hang "+private))
		w.why("acme", member, "running")
		bot.Queue(telegram.Private(member, "/stop"))
		e2e.Eventually(t, "the turn is stopped", func() bool { return w.why("acme", member, "delivered").LastTaken.State == "stopped" })

		refuse(bot, "echo", telegram.TooManyRequests(600))
		bot.Queue(telegram.Private(member, private))
		w.why("acme", member, "undelivered", "waits until", "Too Many Requests")

		careful := w.add("careful", "", "sandbox: none")
		careful.Queue(telegram.Private(owner, e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf " + private}))))
		w.why("careful", owner, "needs_approval", "/approve")

		w.put("keyless", "")
		w.newBot("keyless").Queue(telegram.Private(owner, private))
		w.why("keyless", owner, "needs_secret", "bulkhead secret set keyless MODEL_KEY")
		w.why("keyless", group, "never_received")
		w.why("keyless", "slack:C1", "never_received", "no bot on slack")

		for _, chat := range []string{"telegram:", "telegarm:1", "general"} {
			w.Do(http.MethodGet, whyPath("acme", chat), nil).WantProblem(http.StatusUnprocessableEntity, "invalid_chat", "PLATFORM:CHAT")
		}
	})
}

func TestWhyOutlastsARestart(t *testing.T) {
	w := start(t, e2e.New(t, ""))
	w.add("acme", "strangers: ignore").Queue(telegram.Private(stranger, private))
	w.why("acme", stranger, "passed_over", "allow-list")
	w.cli(0, "why acme telegram:9", "passed_over", "fix:", "channels.telegram", "connected")
	w.Stop()
	w.cli(0, "why acme 9", "passed_over", "no server is running")
}

func TestABotShowsItsStateCauseAndLastContact(t *testing.T) {
	w := start(t, e2e.New(t, ""))
	began := time.Now().Unix()
	bot := w.add("acme", "")
	bot.Queue(telegram.Private(owner, private))
	w.why("acme", owner, "delivered")
	w.telegram.Revoke(tokenOf(w.bots))
	w.why("acme", group, "never_received", "the bot is failed", "token")
	w.cli(0, "status", "acme/telegram", "failed", "LAST CONTACT", "token")
	if got := w.Metric(`bulkhead_channel_last_contact_timestamp_seconds{platform="telegram",profile="acme"}`); got < float64(began) {
		t.Errorf("the last contact is %.0f, before the start at %d", got, began)
	}
	if got := w.Metric(`bulkhead_channel_state{platform="telegram",profile="acme",state="failed"}`); got != 1 {
		t.Errorf("the failed state is %v", got)
	}
}

func TestOfARoutedMessageOnlyTheProfileIsNamed(t *testing.T) {
	w := start(t, e2e.New(t, ""))
	w.PutProfile("shop", e2e.ModelAt(w.model))
	w.add("front", `routes: [{chat: "2", profile: shop}]`).Queue(telegram.Private(member, "fail "+private))
	w.why("shop", "telegram:2", "failed", "model_rejected")
	if got := w.why("front", member, "routed", "shop"); got.LastTaken.State != "" {
		t.Errorf("the bot's profile sees the other's turn: %+v", got)
	}
}
