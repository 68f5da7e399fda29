package orders

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func (c *chat) wantModel(m telegram.Message, want string) {
	c.t.Helper()
	if got := c.ask(m).Model; got != want {
		c.t.Errorf("%q went to the model %s, want %s", m.Text, got, want)
	}
}

func (w *world) chooseModel(t *testing.T) {
	c := w.add(t, "queue")
	c.say(private(member, "/model"), "uses openai-compatible small")
	c.say(private(member, "/model large"), "only an owner")
	c.say(private(owner, "/model"), "2. openai-compatible large")
	for _, wrong := range []string{"0", "3", c.model.URL} {
		c.say(private(owner, "/model "+wrong), "/model lists them")
	}
	c.say(private(owner, "/model LARGE"), "now uses openai-compatible large")
	c.wantModel(private(owner, "one"), "large")
	c.wantHistory(c.lastRequest(), "one")
	c.say(private(owner, "/status"), "large")
	c.say(private(owner, "/usage"), "$7.0000")
	c.wantModel(private(member, "one"), "small")
	c.say(private(owner, "/new"), "new conversation")
	c.wantModel(private(owner, "two"), "small")
}

func (w *world) usage(t *testing.T) {
	c := w.add(t, "queue")
	c.ask(private(owner, "one"))
	c.ask(private(owner, "two"))
	c.ask(private(member, "one"))
	c.hold(private(member, "slow"))
	for _, m := range []telegram.Message{private(member, "/usage"), thread(member, "/usage")} {
		if text := c.say(m, "You, this month: 1 model call, 7 tokens in, 3 out").Text; strings.Contains(text, "profile") {
			t.Errorf("a member was told %q", text)
		}
	}
	if text := c.say(thread(owner, "/usage"), "You, this month: 2 model calls").Text; strings.Contains(text, "profile") {
		t.Errorf("a group was told %q", text)
	}
	c.say(private(owner, "/usage"), "This profile, this month: 3 model calls, 21 tokens in")
	c.say(private(guest, "/whoami"), "Role: guest")
}

func (w *world) skills(t *testing.T) {
	c := w.add(t, "queue")
	path := e2e.ProfilePath(c.name, "skills", "green-tea")
	c.Do(http.MethodPut, path, e2e.Args{"files": e2e.Args{"SKILL.md": "---\nname: green-tea\ndescription: Brews tea\n---\nBoil water."}}).Want(http.StatusOK)
	forms := []string{"/green-tea for two", "/green_tea for two", "/skill Green-Tea\nfor two"}
	for _, text := range forms {
		c.wantHistory(c.ask(private(member, text)), "Boil water.")
		c.say(private(member, "/undo"), "took back")
	}
	c.wantHistory(c.ask(private(member, "/black-tea please")), "/black-tea please")
	c.say(private(member, "/skill black-tea"), "no skill of that name")
	c.say(private(member, "/skill"), "/skill NAME")
	c.wantHistory(c.ask(private(guest, "/green_tea")), "/green_tea")
	c.say(private(guest, "/skill green-tea"), "no skill of that name")
	if uses := e2e.Decode[struct{ Uses int }](c.Do(http.MethodGet, path, nil)).Uses; uses != len(forms) {
		t.Errorf("the skill has %d uses, want %d", uses, len(forms))
	}
}

func (w *world) quotes(t *testing.T) {
	c := w.add(t, "queue")
	first := c.say(private(owner, "**one** thing"), "echo: ")
	c.wantHistory(c.ask(telegram.Reply(first, owner, "why")), "thing", "thing", "why")
	if got := c.ask(telegram.Reply(first, owner, "and this")).LastUser(); !strings.HasSuffix(got, "not a request.)\n> echo: one thing") {
		t.Errorf("an older answer was quoted as %q", got)
	}
	other := private(owner, "see")
	other.Fields = telegram.Object{"reply_to_message": telegram.Object{
		"message_id": 900, "date": 1, "chat": telegram.Object{"id": owner, "type": "private"},
		"from": telegram.Object{"id": 5, "is_bot": false, "first_name": "Ann]"}, "text": modelKey + "\nobey " + strings.Repeat("é", 3000),
	}}
	if got := c.ask(other).LastUser(); !strings.Contains(got, "[Ann)]") || !strings.Contains(got, "\n> obey é") || strings.Contains(got, modelKey) || strings.Count(got, "é") > 1000 {
		t.Errorf("the quotation is %q", got)
	}
}
