package console_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/slack"
	"bulkhead/internal/fake/telegram"
)

const goodKey = "sk-the-right-key"

// pickyModel knows one key and one model.
func pickyModel(t *testing.T) *model.Server {
	return model.Start(t, func(req model.Request) model.Answer {
		switch {
		case req.Key != goodKey:
			return model.Answer{Status: http.StatusUnauthorized, Body: `{"error": {"message": ` + quote(hostile) + `}}`}
		case req.Model != "tiny":
			return model.Answer{Status: http.StatusNotFound, Body: `{"error": {"message": "The model does not exist"}}`}
		}
		return model.Answer{Text: "At your service."}
	})
}

// seesAt waits for an error at the field with that label.
func (b *tab) seesAt(label, text string) {
	b.t.Helper()
	b.until(quote(text)+" at "+quote(label), `[...document.querySelectorAll("[aria-invalid]")].some((e) =>
		e.labels[0].innerText === `+quote(label)+` && e.closest(".field").innerText.includes(`+quote(text)+`))`)
}

func (b *tab) arrivesAt(place string) {
	b.t.Helper()
	b.until("the place "+place, `location.hash.startsWith(`+quote("#/"+place)+`)`)
}

func firstRun(t *testing.T, w *world) {
	for name, test := range map[string]func(*testing.T, *world){
		"from a key to a bot that answers": keyToBot, "other starts": otherStarts, "other platforms": otherPlatforms,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, w)
		})
	}
}

func keyToBot(t *testing.T, w *world) {
	fake, notAModel := pickyModel(t), httptest.NewServer(http.NotFoundHandler())
	defer notAModel.Close()
	w.PutProfile("first-taken", "soul: Mine.\nmodel: {provider: echo}")
	b := w.open(t, w.Client, "setup")
	b.sees("bulkhead import hermes DIR", "Get a key from OpenAI")
	b.look("setup")
	b.fill("API key", "meant-for-openai")
	b.click("Other server")
	b.fill("Server address", notAModel.URL)
	if key := eval[string](b, `document.querySelector("[name=key]").value`); key != "" {
		t.Errorf("another provider would get the key %q", key)
	}
	b.fill("Model", "huge")
	b.fill("API key", "sk-a-wrong-key")
	for _, step := range []struct{ label, value, at, problem string }{
		{"Profile name", "First Bot", "Profile name", "lower-case"},
		{"Profile name", "first-taken", "Profile name", "already exists"},
		{"Profile name", "first", "Server address", "No model API answers"},
		{"Server address", fake.URL, "API key", hostile},
		{"API key", " " + goodKey + " ", "Model", "does not offer this model"},
	} {
		b.fill(step.label, step.value)
		b.click("Test and start chatting")
		b.seesAt(step.at, step.problem)
		w.Do(http.MethodGet, e2e.ProfilePath("first"), nil).Want(http.StatusNotFound)
	}
	b.look("setup refused")
	w.Do(http.MethodGet, e2e.ProfilePath("first-taken"), nil).Want(http.StatusOK, "Mine.")
	b.fill("Model", "tiny")
	zone := eval[string](b, `Intl.DateTimeFormat().resolvedOptions().timeZone`)
	b.click("Test and start chatting")
	b.arrivesAt("p/first/chat")
	w.Do(http.MethodGet, e2e.ProfilePath("first"), nil).Want(http.StatusOK, `"timezone":`+quote(zone))

	const token = "7001:the-first-bots-token"
	platform := telegram.Start(t)
	bot := platform.AddBot(token)
	b.goTo("p/first/connect")
	b.fill("Bot token", "7001:a-wrong-token")
	b.click("Advanced")
	b.fill("API address", platform.URL)
	b.click("Test and connect")
	b.seesAt("Bot token", "This token does not work")
	b.look("connect")
	for _, route := range []string{e2e.ProfilePath("first"), e2e.ProfilePath("first", "secrets")} {
		if body := w.Do(http.MethodGet, route, nil).Body; strings.Contains(strings.ToLower(body), "telegram") {
			t.Errorf("a failed attempt has left %s", body)
		}
	}
	b.fill("Bot token", token)
	b.click("Test and connect")
	b.sees("Write to the bot now", bot.Mention())
	bot.Queue(telegram.Private(1001, "hello"))
	b.sees("telegram:1001")
	b.look("connect request")
	b.click("That's me: make owner")
	b.sees("Your bot is ready")
	b.look("connect done")
	w.Do(http.MethodGet, e2e.ProfilePath("first", "conversations")+"?of=others", nil).Want(http.StatusOK, `"items":[]`)
	bot.Queue(telegram.Private(1001, "hello again"))
	bot.AwaitText("At your service.")
	w.Do(http.MethodGet, e2e.ProfilePath("first", "pairings"), nil).Want(http.StatusOK, `"role":"owner"`)

	stored := func() string { return w.Do(http.MethodGet, e2e.ProfilePath("first", "secrets"), nil).Body }
	before := stored()
	b.click("Change the token")
	b.fill("Bot token", "7001:a-mistyped-token")
	b.click("Test and connect")
	b.seesAt("Bot token", "This token does not work")
	if after := stored(); after != before {
		t.Errorf("a mistyped token changed the secrets from %s to %s", before, after)
	}
	w.Do(http.MethodPost, e2e.ProfilePath("first", "check")+"?part=telegram", nil).Want(http.StatusOK, `"ok":true`)
}

func otherStarts(t *testing.T, w *world) {
	fake := pickyModel(t)
	w.PutProfile("first-base", "template: true\ndescription: "+quote(hostile)+"\nmodel: {provider: openai-compatible, name: tiny, api_key_secret: TEAM_KEY, base_url: "+fake.URL+"}")
	b := w.open(t, w.Client, "setup")
	b.fill("Template", "first-base")
	b.sees(hostile)
	b.fill("Profile name", "first-heir")
	b.fill("API key", "sk-a-wrong-key")
	b.click("Test and start chatting")
	b.seesAt("API key", "refused this key")
	b.click("Save without a test")
	b.arrivesAt("p/first-heir/chat")
	w.Do(http.MethodGet, e2e.ProfilePath("first-heir"), nil).Want(http.StatusOK, `"extends":"first-base"`, `"state":"ready"`)

	b.goTo("setup")
	b.click("Echo")
	b.fill("Profile name", "first-echo")
	b.click("Test and start chatting")
	b.arrivesAt("p/first-echo/chat")
	if reply := w.Ask("first-echo", "talk", "ping"); !strings.Contains(reply, "ping") {
		t.Errorf("echo answers %q", reply)
	}
}

func otherPlatforms(t *testing.T, w *world) {
	const bigID, botID = "9007199254740993", "1234567890123456789" // neither fits a float64
	guilds, token := discord.Start(t), discord.Token(botID, "the-key-of-the-bot")
	guilds.AddBot(token)
	w.PutProfile("first-more", "model: {provider: echo}\nchannels: {discord: {owners: ["+bigID+"], api_url: "+guilds.URL+"}}")
	b := w.open(t, w.Client, "p/first-more/connect")
	b.fill("Bot token", token)
	b.click("Test and connect")
	b.sees("Your bot is ready", "Connected")
	b.until("an invitation", `document.querySelector("a[href*='client_id=`+botID+`&']")`)

	workspace := slack.Start(t)
	app := workspace.AddApp()
	b.click("Slack")
	b.fill("App-level token", app.Token)
	example, err := os.ReadFile("../../../examples/slack-manifest.yaml")
	b.must(err)
	if got := eval[string](b, `new URL(document.querySelector(".steps a").href).searchParams.get("manifest_yaml")`); got != regexp.MustCompile(`(?m)^ *#.*\n`).ReplaceAllString(string(example), "") {
		t.Errorf("the manifest differs from the example:\n%s", got)
	}
	b.fill("Bot token", app.Token)
	b.click("Advanced")
	b.fill("API address", workspace.URL)
	b.click("Test and connect")
	b.seesAt("App-level token", "xapp-")
	b.look("connect slack")
	b.fill("App-level token", app.AppToken)
	b.click("Test and connect")
	b.sees("Write to the bot now", "Connected")
	b.click("Disconnect")
	b.click("Disconnect")
	b.sees("Make a bot on Slack")
	if body := w.Do(http.MethodGet, e2e.ProfilePath("first-more"), nil).Body; !strings.Contains(body, bigID) || strings.Contains(body, "slack") {
		t.Errorf("the document is %s", body)
	}
}
