package console_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

// lacks checks the page's markup, fields, address and storage.
func (b *tab) lacks(text string) {
	b.t.Helper()
	if strings.Contains(eval[string](b, `document.documentElement.outerHTML + location.href + JSON.stringify([localStorage, sessionStorage]) +
		[...document.querySelectorAll("input, textarea")].map((e) => e.value)`), text) {
		b.t.Errorf("the page still has %q", text)
	}
}

func (b *tab) dialogsAreGone() {
	b.t.Helper()
	b.until("no dialog", `!document.querySelector("dialog")`)
}

func secretsPage(t *testing.T, w *world) {
	const token, imported = "100:typed-into-the-page", "pässword-from-a-file"
	platform := telegram.Start(t)
	bot := platform.AddBot(token)
	w.PutProfile("vault", "model: {provider: echo}\nchannels: {telegram: {api_url: '"+platform.URL+"', pace: false, owners: [1]}}")
	b := w.open(t, w.Client, "p/vault/secrets")
	b.sees("Missing", "TELEGRAM_BOT_TOKEN")
	b.look("secrets missing")
	b.goTo("p/vault/secrets?set=TELEGRAM_BOT_TOKEN")
	b.fill("Value", " "+token+"\n")
	b.look("secrets set")
	b.press(kb.Enter)
	b.dialogsAreGone()
	b.seesNoMore("Missing")
	bot.AwaitPolling(true)
	b.lacks(token)

	file, data := filepath.Join(t.TempDir(), "keys.env"), []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune("export CRM_PASSWORD=" + imported + "\r\nEMPTY=\r\n")) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	b.must(os.WriteFile(file, data, 0o600))
	b.click("Import a .env file")
	b.must(chromedp.Do(b.ctx, chromedp.SetUploadFiles("input[type=file]", []string{file})))
	b.click("Import")
	b.sees("Imported 1 secret", "CRM_PASSWORD", "Line 2")
	b.look("secrets imported")
	b.click("Close")
	b.lacks(imported)
	if reply := w.Ask("vault", "s", imported); !strings.Contains(reply, "[redacted]") {
		t.Errorf("the imported value is not the file's: %q", reply)
	}

	b.click("Add a shared secret")
	b.fill("Name", "team key")
	b.fill("Value", "shared-by-the-team")
	b.click("Save")
	b.faultAt("Name", "letters")
	b.fill("Name", "VAULT_TEAM_KEY")
	b.click("Save")
	b.dialogsAreGone()
	b.click("Add a grant")
	b.fill("Name", "CRM_PASSWORD")
	b.fill("Its name or path there", "VAULT_TEAM_KEY")
	b.click("Grant")
	b.sees("A grant wins over it", "The shared secret VAULT_TEAM_KEY")
	b.dialogsAreGone()
	b.look("secrets")
	b.lacks("shared-by-the-team")

	owner, _ := w.Issue("owner", "vault")
	b = w.open(t, owner, "p/vault/secrets")
	b.click("Delete")
	b.sees("Delete CRM_PASSWORD?")
	b.click("Delete")
	b.seesNoMore("CRM_PASSWORD")
	b.lacks("VAULT_TEAM_KEY")
}

func tokensAndAudit(t *testing.T, w *world) {
	w.PutProfile("audited", "model: {provider: echo}")
	b := w.open(t, w.Client, "tokens")
	b.click("New token")
	b.fill("Name", hostile)
	b.fill("Role", "Owner")
	b.fill("Profile", "audited")
	b.sees("Runs one profile")
	b.look("token new")
	b.click("Make token")
	b.sees("It is not shown again")
	b.look("token shown")
	owner := w.As(eval[string](b, `document.querySelector("dialog[open] input").value`))
	b.click("Done")
	b.dialogsAreGone()
	b.sees(hostile)
	b.lacks(owner.Token)
	b.look("tokens")
	for range 50 {
		owner.SetSecret("audited", "ROTATED", "another-value")
	}

	own := w.open(t, owner, "audit")
	own.sees("secret.set", hostile)
	own.lacks("token.create")
	own.click("Show more")
	own.sees("token.create")

	eval[bool](b, `([...document.querySelectorAll("tr")].find((row) => row.innerText.includes("audited")).querySelector("button").click(), true)`)
	b.click("Revoke")
	b.dialogsAreGone()
	owner.Do(http.MethodGet, "/api/v1/server", nil).Want(http.StatusUnauthorized)

	b.goTo("audit")
	b.sees("Audit log", "Outcome")
	b.look("audit")
	b.fill("Profile", "never-was")
	b.press(kb.Enter)
	b.sees("No entries")
	b.fill("Profile", "audited")
	b.click("Show")
	b.until("only that profile's entries", `((cells) => cells.length === 50 && cells.every((cell) => cell.innerText === "audited"))([...document.querySelectorAll("[data-label=Profile]")])`)
}

func peopleAndDeliveries(t *testing.T, w *world) {
	const token = "200:key-of-the-door"
	platform := telegram.Start(t)
	bot := platform.AddBot(token)
	w.PutProfile("door", e2e.ModelAt(model.Start(t, e2e.Obey))+"\nchannels: {telegram: {api_url: '"+platform.URL+"', pace: false, streaming: false}}")
	w.SetSecret("door", "TELEGRAM_BOT_TOKEN", token)
	owner, _ := w.Issue("owner", "door")
	b := w.open(t, owner, "p/door/people")
	b.sees("Nobody is waiting")
	knock := func(user int64, name string) {
		message := telegram.Private(user, "hello")
		message.Fields = telegram.Object{"from": telegram.Object{"id": user, "is_bot": false, "first_name": name}}
		bot.Queue(message)
	}
	knock(7001, hostile[:50])
	bot.AwaitSent(1)
	knock(7002, "Ada")
	w.Send("door", "s", "m1", e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -r old # " + hostile})))
	b.sees(hostile[:50], "Ada", "rm -r old")
	b.look("people asking")
	b.click("As member")
	b.sees("Member")
	b.click("Deny")
	b.sees("Lift denial")
	b.click("Always")
	b.sees("In every chat")
	b.look("people")
	w.Do(http.MethodGet, e2e.ProfilePath("door", "pairings"), nil).Want(http.StatusOK, `"role":"member"`, `"state":"denied"`)
	b.click("Ask again")
	b.seesNoMore("rm -r old")

	bot.AwaitSent(3) // two codes and a welcome
	bot.FailNext("sendMessage", telegram.Refusal(http.StatusForbidden, "Forbidden: "+hostile))
	bot.Queue(telegram.Private(7001, "are you there?"))
	b.goTo("p/door/deliveries")
	b.sees("Not delivered", hostile)
	b.look("deliveries")
	b.click("Why?")
	b.sees("Undelivered")
	b.look("deliveries why")
	b.click("Close")
	b.click("Retry")
	b.sees("No delivery has failed")
	if sent := bot.AwaitSent(4)[3]; sent.Chat != 7001 {
		t.Errorf("the retry went to %d", sent.Chat)
	}

	b.goTo("p/door/people")
	b.click("Revoke")
	b.click("Revoke")
	b.seesNoMore("Member")
	if pairings := w.Do(http.MethodGet, e2e.ProfilePath("door", "pairings"), nil).Body; strings.Contains(pairings, "7001") {
		t.Errorf("still paired: %s", pairings)
	}
}
