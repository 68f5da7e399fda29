package discord

import (
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/discord"
)

func TestDiscordBots(t *testing.T) {
	t.Parallel()
	shared := start(t, e2e.New(t, ""))
	for profile, test := range map[string]func(w *world, profile string){
		"commands-come-by-both-ways": commandsComeByBothWays,
		"intent-is-turned-on":        aFailedBotIsTriedAgain,
		"status-tells-of-the-socket": statusTellsOfTheSocket,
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

func commandsComeByBothWays(w *world, profile string) {
	bot, hook := w.add(profile, fake.Token("103", "key"), "strangers: ignore"), w.URL+"/hooks/"+profile+"/discord"
	bySocket := bot.Slash(fake.InChannel(room, owner, "/whoami"))
	e2e.Equal(w.t, "it answers", bot.AwaitText(room, "owner").ReplyTo, bySocket.ID)

	byHook := bot.ComposeSlash(fake.Direct(member, "/whoami"))
	for range 2 {
		e2e.Equal(w.t, "the status", bot.Post(hook, byHook), http.StatusOK)
	}
	e2e.Equal(w.t, "the first response", bot.AwaitAnswer(byHook).Type, 5)
	bot.AwaitText(fake.DM(member), "member")

	refused := bot.ComposeSlash(fake.InChannel(room, stranger, "/whoami"))
	bot.Post(hook, refused)
	e2e.Equal(w.t, "a stranger is told privately", bot.AwaitAnswer(refused).Ephemeral, true)

	ping := []byte(`{"type":1}`)
	status, answer := bot.PostRaw(hook, bot.Sign(ping, time.Now()), ping)
	e2e.Equal(w.t, "the pong", strconv.Itoa(status)+string(answer), `200{"type":1}`)
	for _, header := range []http.Header{bot.Sign(ping, time.Now().Add(-time.Hour)), bot.Sign([]byte("{}"), time.Now())} {
		status, _ = bot.PostRaw(hook, header, ping)
		e2e.Equal(w.t, "the status of a bad call", status, http.StatusUnauthorized)
	}
	w.settle(profile)
	e2e.Equal(w.t, "replies", len(bot.Messages("")), 2)
	bot.Await("the menu", func() bool {
		return slices.ContainsFunc(bot.Menu(), func(c fake.Command) bool { return c.Name == "model" && len(c.Options) == 1 })
	})
}

func statusTellsOfTheSocket(w *world, profile string) {
	bot := w.add(profile, "an-opaque-token", "streaming: false")
	w.awaitState(profile, "connected", "")
	bot.SetGateway(fake.Gateway{CloseResume: fake.NoCode, CloseIdentify: fake.NoCode})
	bot.Disconnect(fake.NoCode)
	w.awaitState(profile, "degraded", "socket")
	bot.SetGateway(fake.Gateway{CloseResume: fake.NoCode})
	bot.Await("a new session", func() bool { return bot.Identifies() >= 2 })
	w.awaitState(profile, "connected", "")
}

func aFailedBotIsTriedAgain(w *world, profile string) {
	token := fake.Token("107", "key")
	bot := w.discord.AddBot(token)
	bot.SetGateway(fake.Gateway{CloseIdentify: 4014})
	w.add(profile, token, "streaming: false")
	w.awaitState(profile, "failed", "set the secret DISCORD_BOT_TOKEN again")
	bot.SetGateway(fake.Gateway{})
	w.SetSecret(profile, "DISCORD_BOT_TOKEN", token)
	bot.Write(fake.Direct(owner, "back again"))
	bot.AwaitText("", "back again")
	e2e.Equal(w.t, "identifies", bot.Identifies(), 2)
}
