package console_test

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
)

// slips checks that a wrong address, a stray key or quick typing costs nothing, and that signing out leaves nothing.
func slips(t *testing.T, w *world) {
	w.PutProfile("slips", "model: {provider: echo}")
	b := w.open(t, w.Client, "p/nope/health")
	b.sees("Go to the start")
	if eval[bool](b, `localStorage.profile === "nope" || document.querySelector("nav").innerText.includes("nope")`) {
		t.Error("a profile that does not exist is remembered")
	}
	const local = `import("/console/js/lib/format.js").then(({sentence}) => window.said = sentence("it is backing off until 2031-05-15T12:00:00Z").join(""))`
	eval[bool](b, local+", true")
	b.until("a time for people", `/^It is backing off until 1\d May 2031/.test(window.said)`)

	b.goTo("p/slips/jobs")
	b.click("New job")
	b.fill("Name", "Half written")
	for range 2 {
		b.press(kb.Escape)
		b.sees("Discard what you have entered?")
		b.press(kb.Escape)
		b.until("the form as it was", `document.querySelectorAll("dialog").length === 1 && document.activeElement.value === "Half written"`)
	}
	b.click("Close")
	b.click("Discard")
	b.until("no dialog", `!document.querySelector("dialog")`)

	b.goTo("p/slips/settings")
	b.fill("Soul", "Be brief.")
	eval[bool](b, `(window.realFetch = fetch, window.fetch = async (url, how) => {
		if (how.method === "PUT") await new Promise((resolve) => window.release = resolve);
		return realFetch(url, how);
	}, true)`)
	b.click("Save")
	b.until("a save under way", `window.release`)
	b.fill("Soul", "Be brief. And kind.")
	eval[bool](b, `(window.fetch = realFetch, release(), true)`)
	b.until("the later text in a new form", `!found.isConnected && document.activeElement.value === "Be brief. And kind."`)
	b.sees("Unsaved changes")
	b.click("Save")
	b.sees("Saved and in force")
	if document := documentOf(w, "slips"); !strings.Contains(document, "And kind.") {
		t.Errorf("the document is %s", document)
	}

	b.goTo("p/slips/chat")
	b.fill("Message", "A private draft")
	b.until("a kept draft", `JSON.stringify(localStorage).includes("A private draft")`)
	b.click("Switch between light and dark")
	b.click("Sign out")
	b.sees("Sign in")
	if kept := eval[string](b, `Object.keys(localStorage).join()`); kept != "theme" {
		t.Errorf("after signing out the browser keeps %s", kept)
	}
}
