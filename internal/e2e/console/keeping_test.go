package console_test

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func toppingUp(t *testing.T, w *world) {
	fake := model.Start(t, func(model.Request) model.Answer {
		return model.Answer{Text: "ok", Usage: llm.Usage{Input: 900, Output: 100}}
	})
	w.PutProfile("pocket", e2e.Midday()+"toolsets: []\nmodel: {provider: openai-compatible, name: m, base_url: "+quote(fake.URL)+"}\n"+
		"budget: {daily_tokens: 10000, owner_top_up_percent: 20}\npeople: {members: {daily_tokens: 1100}}")
	parent, _ := w.Issue("owner", "pocket")
	child, _ := w.Issue("chat", "pocket")
	child.Ask("pocket", "s", "one")
	child.SendAndWait("pocket", "s", "", "two").WantProblem(http.StatusTooManyRequests, "budget_exceeded")

	b := w.open(t, parent, "p/pocket/health")
	b.click("Add for today")
	b.fill("Tokens", "5000")
	b.click("Add")
	b.sees("Added 5000 tokens")
	child.Ask("pocket", "s", "two")

	b.click("Add tokens for today")
	b.fill("Tokens", "2001")
	b.click("Add")
	b.seesAt("Tokens", "2000 tokens is left")
	b.look("top up dialog")
	b.fill("Tokens", "2000")
	b.click("Add")
	b.sees("added for today")
	b.seesNoMore("Add tokens for today")
	b.look("topped up")
}

func backingUp(t *testing.T, w *world) {
	w.PutProfile("kept", "model: {provider: echo}")
	w.Ask("kept", "s", "remember this")
	b := w.open(t, w.Client, "backups")
	b.fill("Profile to export", "kept")
	for copyName, ending := range map[string]string{"kept-whole": ".backup", "kept-alone": ".export"} {
		eval[bool](b, `(window.chosen = false, fetch(document.querySelector('a[download$="`+ending+`"]').href).then((answer) => answer.blob()).then((blob) => {
			const files = new DataTransfer();
			files.items.add(new File([blob], "saved"));
			document.querySelector("input[type=file]").files = files.files;
			window.chosen = true;
		}), true)`)
		b.until("the download", "window.chosen")
		b.fill("Profile in the file", "kept")
		b.fill("Name of the copy", copyName)
		b.click("Restore")
		b.sees("Open " + copyName)
		if state := w.Status(copyName).State; state != "paused" {
			t.Errorf("%s is %s", copyName, state)
		}
		w.Do(http.MethodGet, e2e.ProfilePath(copyName, "sessions", "s", "messages"), nil).Want(http.StatusOK, "remember this")
	}
	b.look("backups")
}
