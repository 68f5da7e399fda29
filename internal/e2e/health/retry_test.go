package health

import (
	"fmt"
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func initials(bot *telegram.Bot) (all string) {
	for _, sent := range bot.Sent() {
		if sent.Chat == member {
			all += sent.Text[:1]
		}
	}
	return all
}

func TestARetryGoesOnFromThePartThatDidNotArrive(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		blocked := telegram.Refusal(http.StatusForbidden, "Forbidden: bot was blocked by the user")
		bot, unsure := w.add("acme", ""), w.add("unsure", "")
		refuse(unsure, "c", telegram.AcceptThenDrop())
		unsure.Queue(telegram.Private(member, "long"))

		refuse(bot, "b", blocked)
		bot.Queue(telegram.Private(member, "long"))
		seq := w.why("acme", member, "undelivered", "blocked", "--retry").Delivery.Seq
		retry := e2e.ProfilePath("acme", "deliveries", fmt.Sprint(seq), "retry")
		w.viewer.Do(http.MethodPost, retry, nil).Want(http.StatusForbidden)
		w.Do(http.MethodPost, e2e.ProfilePath("unsure", "deliveries", fmt.Sprint(seq), "retry"), nil).WantProblem(http.StatusNotFound, "delivery_not_found")
		bot.Intercept(nil)
		acmes, _ := w.Issue("owner", "acme")
		acmes.Do(http.MethodPost, retry, nil).Want(http.StatusAccepted, `"queued":1`)
		w.why("acme", member, "delivered")
		if got := initials(bot); got != "abc" {
			t.Errorf("the parts came as %q", got)
		}
		w.Do(http.MethodPost, retry, nil).WantProblem(http.StatusConflict, "not_retryable", "sent")
		w.Do(http.MethodGet, "/api/v1/audit", nil).Want(http.StatusOK, `"delivery.retry"`)

		refuse(bot, "echo", blocked)
		bot.Queue(telegram.Private(member, private))
		seq = w.why("acme", member, "undelivered", "blocked").Delivery.Seq
		successor := w.newBot("acme")
		successor.AddChat(member)
		w.cli(1, fmt.Sprint("deliveries acme --retry ", seq), "--new-bot")
		w.cli(2, "deliveries acme --retry sent", "failed, unknown, all")
		w.cli(0, "deliveries acme --retry failed", "again: 0", "earlier bot")
		w.cli(0, "deliveries acme --retry all --new-bot", "queued again")
		successor.AwaitText("echo: " + private)

		w.why("unsure", member, "undelivered", "may not have arrived")
		unsure.Intercept(nil)
		w.cli(0, "deliveries unsure --retry unknown", "again: 1")
		w.why("unsure", member, "delivered")
		if got := initials(unsure); got != "abccc" {
			t.Errorf("the parts came as %q", got)
		}
	})
}
