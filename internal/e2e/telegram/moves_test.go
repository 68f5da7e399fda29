package telegram

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	fake "bulkhead/internal/fake/telegram"
)

func aMovedGroupKeepsItsConversationAndNotices(t *testing.T, w *world) func() {
	target := w.addWithoutBot(t, "team", "")
	p := w.add(t, "moved", `home_chat: "-200", routes: [{chat: "-200", profile: team}],`, "")
	p.exchange(fake.Group(group, owner, p.Mention()+" before"), "echo: before")
	job := e2e.Decode[struct{ ID string }](w.server.Do(http.MethodPost, e2e.ProfilePath(p.name, "jobs"),
		map[string]string{"name": "daily", "schedule": "0 0 1 1 *", "prompt": "the report", "deliver": "telegram:-200"}))
	moves := p.ComposeMigration(group, supergroup, owner)
	p.pollEach(moves[1], p.Compose(fake.Group(supergroup, owner, "chatter")))
	p.OfferAgain(moves...)
	p.AwaitConfirmed()
	return func() {
		asked := p.Queue(fake.Group(supergroup, owner, p.Mention()+" after"))
		e2e.Equal(t, "the message that is replied to", p.AwaitText("echo: after").ReplyTo, asked.MessageID)
		history := target.model.Await(t, func(r model.Request) bool { return r.LastUser() == "after" }).Messages
		e2e.Equal(t, "the start of the history", history[0].Text, "before")

		w.server.Do(http.MethodPost, e2e.ProfilePath(p.name, "notices"), map[string]string{"text": "a notice"})
		e2e.Equal(t, "the notice's chat", p.AwaitText("a notice").Chat, supergroup)
		w.server.Do(http.MethodPost, e2e.ProfilePath(p.name, "jobs", job.ID, "run"), nil)
		e2e.Equal(t, "the job's chat", p.AwaitText("the report").Chat, supergroup)
		e2e.Equal(t, "the sends, none of them to the old id", len(p.Calls("sendMessage")), len(p.Sent()))
	}
}

func aMoveIsLearntFromARefusedSend(t *testing.T, w *world) func() {
	p := w.add(t, "surprised", "", "")
	p.Queue(fake.Group(group, owner, p.Mention()+" slowly"))
	p.Queue(fake.Group(group, owner, p.Mention()+" waiting"))
	p.AwaitConfirmed()
	p.Migrate(group, supergroup)
	close(p.released)
	e2e.Equal(t, "the waiting answer's chat", p.AwaitText("echo: waiting").Chat, supergroup)
	return func() {
		p.Queue(fake.Group(supergroup, owner, p.Mention()+" after"))
		history := p.model.Await(t, func(r model.Request) bool { return r.LastUser() == "after" }).Messages
		e2e.Equal(t, "the start of the history", history[0].Text, "slowly")
	}
}
