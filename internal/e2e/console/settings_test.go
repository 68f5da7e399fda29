package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func settings(t *testing.T, w *world) {
	for name, test := range map[string]func(*testing.T, *world){
		"the form writes only what was edited":        settingsForm,
		"a viewer and a managed profile only read":    settingsReadOnly,
		"a secret's value never comes back":           secretsPage,
		"a token is shown once and can be revoked":    tokensAndAudit,
		"a stranger is paired and a reply is retried": peopleAndDeliveries,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func documentOf(w *world, profile string) string {
	return string(e2e.Decode[struct{ Document json.RawMessage }](w.Do(http.MethodGet, e2e.ProfilePath(profile, "document"), nil).Want(http.StatusOK)).Document)
}

// faultAt waits until the field with that label has the focus, and an error with that text.
func (b *tab) faultAt(label, text string) {
	b.t.Helper()
	b.until("an error at "+label, fmt.Sprintf(`((e) => e.ariaInvalid && e.labels[0].innerText === %s && document.getElementById(e.id + "-error").innerText.includes(%s))(document.activeElement)`,
		quote(label), quote(text)))
}

func settingsForm(t *testing.T, w *world) {
	w.PutProfile("form-base", "template: true\ntimezone: Europe/Berlin\nmodel: {provider: echo}\nbudget: {daily_tokens: 2000000}")
	const own = "extends: form-base\nmax_steps: 7\nchannels: {telegram: {api_url: 'http://127.0.0.1:1', owners: [9007199254740993], routes: [{chat: -9007199254740995, profile: form}]}}\n"
	w.PutProfile("form", own)
	b := w.open(t, w.Client, "p/form/settings")
	b.until("an inherited value", `document.querySelector("[name=timezone]").placeholder === "Europe/Berlin (from form-base)"`)
	b.fill("Soul", hostile)
	b.look("settings")
	b.fill("Members", "1002, someone")
	b.click("Save")
	b.faultAt("Members", "id")
	b.look("settings error")
	b.fill("Members", "1002 9007199254740997")

	b.goTo("p/form/deliveries")
	b.sees("Nothing has been sent yet")
	b.goTo("p/form/settings")
	b.sees("Unsaved changes")
	w.PutProfile("form", own+"description: theirs")
	b.click("Save")
	b.sees("Saved and in force")
	want := `{"channels":{"telegram":{"api_url":"http://127.0.0.1:1","members":["1002","9007199254740997"],"owners":["9007199254740993"],` +
		`"routes":[{"chat":"-9007199254740995","profile":"form"}]}},"description":"theirs","extends":"form-base","max_steps":7,"name":"form","soul":` + fmt.Sprintf("%q", hostile) + `}`
	if got := documentOf(w, "form"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}

	b.fill("Description", "mine")
	b.click("Browser")
	b.look("settings tools")
	w.PutProfile("form", own+"description: "+quote(hostile))
	b.click("Save")
	b.sees("Changed elsewhere meanwhile", hostile)
	b.look("settings clash")
	if strings.Contains(documentOf(w, "form"), "mine") {
		t.Error("another's change was overwritten unasked")
	}
	b.click("Save mine")
	b.sees("Saved and in force")
	if got := documentOf(w, "form"); !strings.Contains(got, `"description":"mine"`) || !strings.Contains(got, `"kanban","browser"]`) {
		t.Errorf("got %s", got)
	}

	b.fill("Provider", "anthropic")
	b.until("that provider's defaults", `document.querySelector("[name='model.api_key_secret']").placeholder === "ANTHROPIC_API_KEY (default)"`)
	b.click("Discard")
	b.click("Discard")
	b.sees("No changes")
	b.click("Reset")
	b.fill("Dollars a day", "5")
	b.click("Save")
	b.faultAt("Input price", "needs model.price")
	b.fill("Input price", "0.15")
	b.click("Save")
	b.sees("Saved and in force")
	if got := documentOf(w, "form"); strings.Contains(got, "toolsets") || !strings.Contains(got, `"model":{"price":{"input":0.15}}`) {
		t.Errorf("got %s", got)
	}

	b.click("All, as YAML")
	b.until("the document", `document.querySelector(".editor textarea").value.includes('owners: ["9007199254740993"]')`)
	b.fill("Document", "name: form\nmodel:\n  provider: echo\n  nmea: x\n")
	b.click("Save")
	b.sees("Line 4", `did you mean "name"`)
	b.until("a marked line", `document.querySelector(".faulty").innerText === "4"`)
	b.look("settings yaml")
	b.fill("Document", "model: {provider: echo}")
	w.PutProfile("form", own+"soul: newer")
	b.click("Save")
	b.sees("soul: newer")
	b.click("Replace it with mine")
	b.sees("Saved and in force")
	if got := documentOf(w, "form"); got != `{"model":{"provider":"echo"},"name":"form"}` {
		t.Errorf("got %s", got)
	}

	b.click("Common settings")
	b.click("Delete profile")
	b.fill("The profile's name", "from")
	b.click("Delete for good")
	b.faultAt("The profile's name", "Type form")
	documentOf(w, "form")
	b.fill("The profile's name", "form")
	b.click("Delete for good")
	b.until("the start page", `location.hash && !location.hash.includes("settings") && document.querySelector("h1")`)
	w.Do(http.MethodGet, e2e.ProfilePath("form"), nil).Want(http.StatusNotFound)
}

func settingsReadOnly(t *testing.T, w *world) {
	offersNothing := func(b *tab) {
		t.Helper()
		if n := eval[int](b, `document.querySelectorAll("main :is(button, input, select, textarea:not([readonly]))").length`); n > 0 {
			t.Errorf("%d controls in:\n%s", n, b.text())
		}
	}
	w.PutProfile("viewed", "model: {provider: openai-compatible, name: m, base_url: 'http://127.0.0.1:1', api_key_secret: MODEL_KEY}\nsoul: "+quote(hostile))
	w.SetSecret("viewed", "OTHER_KEY", "another-value")
	viewer, _ := w.Issue("viewer", "")
	b := w.open(t, viewer, "p/viewed/settings")
	b.sees(hostile, "UTC (default)")
	offersNothing(b)
	b.look("settings viewer")
	b.goTo("p/viewed/settings/yaml")
	b.until("the document", `document.querySelector(".editor")`)
	offersNothing(b)
	b.goTo("p/viewed/secrets?set=MODEL_KEY")
	b.sees("OTHER_KEY", "MODEL_KEY")
	offersNothing(b)

	file := filepath.Join(t.TempDir(), "profiles.yaml")
	b.must(os.WriteFile(file, []byte("name: filed\nmodel: {provider: echo}"), 0o600))
	s := e2e.New(t, "")
	s.Args = append(s.Args, "--config", file)
	b = w.open(t, s.Start().Client, "p/filed/settings")
	b.sees("file manages this profile")
	offersNothing(b)
}
