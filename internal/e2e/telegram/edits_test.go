package telegram

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	fake "bulkhead/internal/fake/telegram"
)

func anEditReplacesOnlyAWaitingMessage(t *testing.T, w *world) func() {
	p := w.add(t, "edits", "", "")
	command := p.Queue(fake.Private(owner, "/help"))
	p.AwaitSent(1)
	running := p.Queue(fake.Private(owner, "slowly"))
	p.model.Await(t, func(model.Request) bool { return true })
	waiting, unchanged := p.Queue(fake.Private(owner, "the cot")), p.Queue(fake.Private(owner, "as it was"))
	first := p.Edit(waiting, "the cta")
	p.Edit(waiting, "the cat")
	p.AwaitConfirmed()
	p.OfferAgain(first)
	p.Edit(unchanged, "as it was")
	p.Edit(unchanged, "/new")
	p.Edit(running, "too late")
	p.Edit(command, "/status")
	p.AwaitConfirmed()
	close(p.released)
	p.AwaitText("echo: as it was")
	p.Edit(waiting, "the dog")
	p.exchange(fake.Private(owner, "last"), "echo: last")
	p.wantMessages("slowly", "the cat", "as it was", "last")
	e2e.Equal(t, "the answers", len(p.Sent()), 5)
	return nil
}

func anEditInItsMessagesOwnPollAlwaysCounts(t *testing.T, w *world) func() {
	p := w.add(t, "backlog", "", "")
	backlog := []fake.Update{p.Compose(fake.Private(owner, "the cot"))}
	for range 40 {
		backlog = append(backlog, p.Compose(fake.Private(owner, "/status")))
	}
	p.QueueUpdates(append(backlog, p.ComposeEdit(backlog[0], "the cat"))...)
	e2e.Equal(t, "the answer", p.AwaitText("echo: the c").Text, "echo: the cat")
	return nil
}

func anEarlierBotsWebhookCallIsRefused(t *testing.T, w *world) func() {
	p := w.add(t, "replaced", byWebhook, "")
	earlier, hook := p.Bot, p.hook()
	e2e.Equal(t, "the registered secret", hook.Secret, hookSecret)
	p.changeBot()
	p.post(p.Compose(fake.Private(owner, "to the new bot")))
	e2e.Equal(t, "the answer to the earlier bot", earlier.Post(hook, earlier.Compose(fake.Private(owner, "to the old bot"))), http.StatusUnauthorized)
	p.AwaitText("echo: to the new bot")
	p.wantMessages("to the new bot")
	return nil
}
