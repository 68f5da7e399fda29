package discord

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/model"
)

func TestDiscordBots(t *testing.T) {
	t.Parallel()
	shared := start(t, e2e.New(t, ""))
	for profile, test := range map[string]func(w *world, profile string){
		"each-place-has-its-conversation": eachPlaceHasItsConversation,
		"long-reply-outlasts-faults":      longReplyOutlastsFaults,
		"files-and-quotes-reach-model":    filesAndQuotesReachTheModel,
		"commands-come-by-both-ways":      commandsComeByBothWays,
		"command-streams-in-place":        commandStreamsInPlace,
		"button-approves":                 buttonApproves,
		"status-tells-of-the-socket":      statusTellsOfTheSocket,
	} {
		t.Run(profile, func(t *testing.T) {
			t.Parallel()
			w := *shared
			w.t, w.discord, w.Client = t, fake.Start(t), e2e.NewClient(t, shared.URL, shared.Token)
			defer w.Do("DELETE", e2e.ProfilePath(profile), nil) // before its fake gives up its port
			test(&w, profile)
		})
	}
}

func eachPlaceHasItsConversation(w *world, profile string) {
	bot := w.add(profile, "an-opaque-token", "streaming: false")
	bot.Write(fake.InChannel(room, member, "mere chatter"))
	bot.Write(fake.InChannel(room, stranger, bot.Mention()+" let me in"))
	bot.Write(fake.InChannel(room, member, bot.Mention()+" from a bot").AsBot())
	for _, m := range []fake.Message{
		fake.Direct(owner, "in private"),
		fake.InChannel(room, member, bot.Mention()+" in the channel"),
		fake.InThread(room, "501", member, bot.RoleMention()+" in one thread"),
		fake.InThread(room, "502", member, bot.Mention()+" in another thread"),
	} {
		asked := bot.Write(m)
		_, words, _ := strings.Cut(m.Text, "in ")
		reply := bot.AwaitText(asked.Body["channel_id"].(string), words)
		equal(w.t, "it answers", reply.ReplyTo, asked.ID)
		request := w.model.Await(w.t, func(r model.Request) bool { return strings.HasSuffix(r.LastUser(), words) })
		equal(w.t, "the length of its history", len(request.Messages), 1)
	}
	w.settle(profile)
	equal(w.t, "replies", len(bot.Messages("")), 4)
}

func longReplyOutlastsFaults(w *world, profile string) {
	bot := w.add(profile, fake.Token("101", "key"), "streaming: false")
	bot.FailNext(fake.CreateMessage, fake.TooManyRequests(300*time.Millisecond, false), nil, fake.AcceptThenDrop())
	bot.Write(fake.Direct(owner, "long"))
	bot.AwaitText("", "That is all.")
	w.settle(profile)
	parts, calls := bot.Messages(""), bot.Calls(fake.CreateMessage)
	equal(w.t, "lines", strings.Count(texts(parts), "a line 😀"), 200)
	equal(w.t, "calls", len(calls), len(parts)+2)
	equal(w.t, "the wait was kept", calls[1].At.Sub(calls[0].At) >= 300*time.Millisecond, true)
	for _, part := range parts {
		equal(w.t, "open code fences", strings.Count(part.Text, "```")%2, 0)
	}
}

func filesAndQuotesReachTheModel(w *world, profile string) {
	bot := w.add(profile, fake.Token("102", "key"), "streaming: false")
	bot.Write(fake.Direct(owner, "see this").With(fake.File{Name: "cat.png", Data: model.Picture(4, 4).Data}))
	request := w.model.Await(w.t, func(r model.Request) bool { return strings.Contains(r.LastUser(), "see this") })
	equal(w.t, "pictures", len(request.LastMessage().Images), 1)

	earlier := bot.Write(fake.InChannel(room, member, "the earth is flat"))
	bot.Write(fake.InChannel(room, owner, bot.Mention()+" is that so?").Quoting(earlier.ID))
	bot.AwaitText(room, "the earth is flat")

	sticker := fake.Direct(member, "")
	sticker.Fields = fake.Object{"sticker_items": []fake.Object{{"id": "1", "name": "wave"}}}
	bot.Write(sticker)
	bot.AwaitText(fake.DM(member), "sticker")
}

func commandsComeByBothWays(w *world, profile string) {
	bot, hook := w.add(profile, fake.Token("103", "key"), "strangers: ignore"), w.URL+"/hooks/"+profile+"/discord"
	bySocket := bot.Slash(fake.InChannel(room, owner, "/whoami"))
	equal(w.t, "it answers", bot.AwaitText(room, "owner").ReplyTo, bySocket.ID)

	byHook := bot.ComposeSlash(fake.Direct(member, "/whoami"))
	for range 2 {
		equal(w.t, "the status", bot.Post(hook, byHook), http.StatusOK)
	}
	equal(w.t, "the first response", bot.AwaitAnswer(byHook).Type, 5)
	bot.AwaitText(fake.DM(member), "member")

	refused := bot.ComposeSlash(fake.InChannel(room, stranger, "/whoami"))
	bot.Post(hook, refused)
	equal(w.t, "a stranger is told privately", bot.AwaitAnswer(refused).Ephemeral, true)

	ping := []byte(`{"type":1}`)
	status, answer := bot.PostRaw(hook, bot.Sign(ping, time.Now()), ping)
	equal(w.t, "the pong", strconv.Itoa(status)+string(answer), `200{"type":1}`)
	for _, header := range []http.Header{bot.Sign(ping, time.Now().Add(-time.Hour)), bot.Sign([]byte("{}"), time.Now())} {
		status, _ = bot.PostRaw(hook, header, ping)
		equal(w.t, "the status of a bad call", status, http.StatusUnauthorized)
	}
	w.settle(profile)
	equal(w.t, "replies", len(bot.Messages("")), 2)
	bot.Await("the menu", func() bool {
		return slices.ContainsFunc(bot.Menu(), func(c fake.Command) bool { return c.Name == "model" && len(c.Options) == 1 })
	})
}

func commandStreamsInPlace(w *world, profile string) {
	bot := w.add(profile, fake.Token("104", "key"), "")
	asked := bot.Slash(fake.Direct(owner, "/ask stream"))
	frame := bot.AwaitText("", "The beginning")
	equal(w.t, "the frame answers", frame.ReplyTo, asked.ID)
	close(w.goOn)
	equal(w.t, "the answer's id", bot.AwaitText("", "the end.").ID, frame.ID)
	w.settle(profile)
	equal(w.t, "the chat", texts(bot.Messages("")), "The beginning and the end.")
}

func buttonApproves(w *world, profile string) {
	bot := w.add(profile, fake.Token("105", "key"), "streaming: false")
	bot.Write(fake.Direct(owner, e2e.Order(e2e.Call("terminal", e2e.Args{"command": "mkdir scratch && rm -rf scratch && echo ran$((6*7))"}))))
	question := bot.AwaitMessages("", 1)[0]
	equal(w.t, "the first response", bot.AwaitAnswer(bot.Press(question, owner, "Approve")).Type, 6)
	bot.AwaitText("", "ran42")
}

func statusTellsOfTheSocket(w *world, profile string) {
	token := fake.Token("106", "key")
	bot := w.add(profile, token, "streaming: false")
	w.awaitState(profile, "connected", "")
	bot.SetGateway(fake.Gateway{CloseResume: fake.NoCode, CloseIdentify: fake.NoCode})
	bot.Disconnect(fake.NoCode)
	w.awaitState(profile, "degraded", "socket")
	bot.SetGateway(fake.Gateway{CloseResume: fake.NoCode})
	bot.Await("a new session", func() bool { return bot.Identifies() >= 2 })
	w.awaitState(profile, "connected", "")

	w.discord.Revoke(token)
	w.awaitState(profile, "failed", "DISCORD_BOT_TOKEN")
	token = fake.Token("106", "new")
	w.discord.AddBot(token)
	w.SetSecret(profile, "DISCORD_BOT_TOKEN", token)
	w.awaitState(profile, "connected", "")
	bot.Write(fake.Direct(owner, "back again"))
	bot.AwaitText("", "back again")
}
