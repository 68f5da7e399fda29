package routes

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/telegram"
)

func retryKeepsABotABot(w *world) {
	bot := w.bot("front", `owners: ["*"], require_mention: false, allow_bots: true`)
	w.expect(bot, telegram.Topic(forum, 7, otherBot, "hello").AsBot(), "hello")
	w.expect(bot, telegram.Topic(forum, 7, owner, "/retry"), "hello")
	w.wantCalls("front", 2)
	if calls := w.calls("front"); !slices.Equal(calls[0].Tools, calls[1].Tools) {
		w.t.Errorf("the bot's text had the tools %q, and on a retry %q", calls[0].Tools, calls[1].Tools)
	}
}

func botsSecretsStayBehind(w *world) {
	const secret = "only-the-front-knows"
	w.profile("kid")
	bot := w.bot("front", open+", routes: [{profile: ~kid}]")
	w.SetSecret(w.name("front"), "PRIVATE", secret)
	wide := []byte{0xFF, 0xFE}
	for _, letter := range []byte("wide " + secret) {
		wide = append(wide, letter, 0)
	}
	w.expect(bot, telegram.Private(owner, "said "+secret), "kid echo")
	for _, data := range [][]byte{[]byte("narrow " + secret), wide} {
		w.expect(bot, telegram.Private(owner, "read").With(telegram.File{Kind: "document", Name: secret + ".txt", Type: "text/plain", Data: data}), "kid echo")
	}
	seen := string(w.calls("kid")[2].Body)
	for _, want := range []string{"said [redacted]", "narrow [redacted]", "wide [redacted]"} {
		if !strings.Contains(seen, want) {
			w.t.Errorf("the model was not shown %q", want)
		}
	}
	session := e2e.Items[struct{ ID string }](w.Do(http.MethodGet, w.path("kid", "sessions"), nil))[0].ID
	if strings.Contains(seen+w.Do(http.MethodGet, w.path("kid", "transcripts", session), nil).Want(http.StatusOK).Body, secret) {
		w.t.Error("the secret of the bot's profile reached the target")
	}
}

func deletedTarget(w *world) {
	w.profile("kid")
	bot := w.bot("front", people+", streaming: true, routes: [{profile: ~kid}]")
	w.expect(bot, telegram.Private(member, "hello"), "kid echo")
	w.hang(bot, "kid", telegram.Private(owner, ""))
	bot.Queue(telegram.Private(owner, "waiting"))
	bot.AwaitConfirmed()
	w.Do(http.MethodDelete, w.path("kid"), nil).Want(http.StatusNoContent)
	w.settle(bot, "front")
	told := slices.DeleteFunc(bot.Sent(), func(s telegram.Sent) bool { return !strings.Contains(s.Text, "could not answer") })
	if len(told) != 2 || told[0].Chat != owner || told[1].Chat != owner {
		w.t.Errorf("want a word for each of the owner's two messages, got %+v", told)
	}
	for range 2 { // the second time, a namesake has taken its place
		w.Do(http.MethodGet, w.path("front", "why")+"?chat=telegram:1", nil).Want(http.StatusOK, "has been deleted")
		w.profile("kid")
	}
}

func unplacedThread(w *world) {
	const room, thread = "500", "501"
	token := discord.Token(fmt.Sprint(100+w.bots.Add(1)), "key")
	bot := discord.Start(w.t).AddBot(token)
	bot.AddChannel(room, thread)
	configure := func(routes string) {
		w.PutProfile(w.name("front"), w.document(fmt.Sprintf("channels: {discord: {api_url: %q, pace: false, streaming: false, require_mention: false, owners: [11], routes: [%s]}}", bot.URL, routes)))
	}
	ask := func(text, want string) {
		w.t.Helper()
		bot.Write(discord.InThread(room, thread, "11", text))
		bot.AwaitText(thread, want)
	}
	w.profile("front", "kid")
	configure("")
	w.t.Cleanup(func() { _, _ = w.Try(http.MethodDelete, w.path("front"), nil) }) // before the fake gives up its port
	w.SetSecret(w.name("front"), "DISCORD_BOT_TOKEN", token)
	bot.AwaitConnected(true)
	bot.FailNext(discord.GetChannel, discord.Refusal(http.StatusNotFound, 10003, "Unknown Channel"), discord.Refusal(http.StatusForbidden, 50001, "Missing Access"))
	ask("without routes", "front echo")
	configure(fmt.Sprintf("{chat: %s, profile: %s, role: guest}", room, w.name("kid")))
	ask("in doubt", "cannot tell which profile")
	ask("placed", "kid echo")
	w.wantCalls("front", 1)
}

func statusWarnings(w *world) {
	bot := w.bot("front", "strangers: pair")
	warns := func(text string) bool {
		return strings.Contains(strings.Join(w.Status(w.name("front")).Warnings, "\n"), text)
	}
	if w.code(bot, stranger+1); !warns("lists nobody") {
		w.t.Error("no warning, though nobody is let in")
	}
	if w.pair(bot, "front", stranger, "owner"); warns("lists nobody") {
		w.t.Error("a warning, though someone is paired")
	}
	w.PutProfile(w.name("front"), w.document(fmt.Sprintf("transcription: {base_url: %q, model: ears, api_key_secret: EARS_KEY}", w.model.URL)))
	if status := w.Status(w.name("front")); !slices.Contains(status.Missing, "EARS_KEY") || !warns("EARS_KEY") || status.State != "ready" {
		w.t.Errorf("without the transcription key: %+v", status)
	}
	if w.SetSecret(w.name("front"), "EARS_KEY", "the-key-of-the-ears"); warns("EARS_KEY") {
		w.t.Error("a warning, though the key is set")
	}
}
