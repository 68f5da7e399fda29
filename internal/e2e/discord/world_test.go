// Package discord tests the real server's Discord bots against a fake Discord.
package discord

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	fake "bulkhead/internal/fake/discord"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner    = "1"
	member   = "2"
	stranger = "9"
	room     = "500"
)

// world is a running server with a fake Discord and a fake model.
type world struct {
	*e2e.Client
	t       *testing.T
	discord *fake.Server
	model   *model.Server
}

func start(t *testing.T, s *e2e.Server) *world {
	w := &world{t: t, discord: fake.Start(t), model: model.Start(t, e2e.Obey)}
	t.Cleanup(s.Kill) // before the fakes give up their ports, which another test may get
	w.Client = s.Start().Client
	return w
}

// add makes a profile with a bot of its own. The settings go inside channels.discord.
func (w *world) add(profile, token, settings string) *fake.Bot {
	w.t.Helper()
	bot := w.discord.AddBot(token)
	w.PutProfile(profile, fmt.Sprintf("%s\nsandbox: none\nchannels: {discord: {api_url: %q, public_key: %q, pace: false, owners: [1], members: [2], %s}}",
		e2e.ModelAt(w.model), w.discord.URL, bot.PublicKey, settings))
	w.SetSecret(profile, "DISCORD_BOT_TOKEN", token)
	return bot
}

func (w *world) awaitState(profile, state, reason string) {
	w.t.Helper()
	e2e.Eventually(w.t, "the channel to be "+state+" "+reason, func() bool {
		status := w.Status(profile).Channels["discord"]
		return status.State == state && strings.Contains(status.Reason, reason)
	})
}

// settle waits until the profile has nothing left to answer or send.
func (w *world) settle(profile string) {
	w.t.Helper()
	w.AwaitSettled(profile)
}

func texts(messages []fake.Sent) string {
	var all []string
	for _, m := range messages {
		all = append(all, m.Text)
	}
	return strings.Join(all, "|")
}
