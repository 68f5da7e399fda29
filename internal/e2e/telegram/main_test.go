// Package telegram tests albums, edits, moved groups and voice notes through the real server.
package telegram

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	fake "bulkhead/internal/fake/telegram"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner      = 1
	member     = 2
	stranger   = 9
	group      = -200
	supergroup = -1000200

	hookSecret = "proof-of-telegram"
	byWebhook  = "mode: webhook, webhook_secret: HOOK,"
)

func TestTelegram(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := &world{server: s, telegram: fake.Start(t)}
		t.Cleanup(s.Kill) // before the fake gives up its port
		s.Args = []string{"--public-url", "https://bots.invalid"}
		s.Start()

		// Each case begins, and returns what is left to do. So the albums wait together, and the second lot shares one kill.
		var rest []func()
		for _, begin := range []func(*testing.T, *world) func(){
			anAlbumIsOneTurnAcrossPolls, anAlbumIsOneTurnByWebhook, aGroupsAlbumIsAddressedByAnyPart, anAlbumThatIsTooLargeIsSplit,
			anEditReplacesOnlyAWaitingMessage, aVoiceNoteThatCannotBeTranscribedGetsAReason, anEarlierBotsWebhookCallIsRefused,
			aRoutedVoiceNoteUsesTheBotsTokenAndTheTargetsKey, anEditInItsMessagesOwnPollAlwaysCounts,
		} {
			rest = append(rest, begin(t, w))
		}
		for _, finish := range slices.DeleteFunc(rest, func(f func()) bool { return f == nil }) {
			finish()
		}
		rest = nil
		for _, begin := range []func(*testing.T, *world) func(){
			aMovedGroupKeepsItsConversationAndNotices, aMoveIsLearntFromARefusedSend, aTranscriptIsPaidForOnce, anAlbumSurvivesAKill,
		} {
			rest = append(rest, begin(t, w))
		}
		s.Kill()
		s.Start()
		for _, finish := range rest {
			finish()
		}
	})
}

type world struct {
	server   *e2e.Server
	telegram *fake.Server
	bots     int
}

// profile has a bot and a model of its own. The model echoes, but holds a message with "slowly" until it is released.
type profile struct {
	*fake.Bot
	t        *testing.T
	world    *world
	name     string
	model    *model.Server
	released chan struct{}
}

func (w *world) add(t *testing.T, name, channel, settings string) *profile {
	t.Helper()
	p := w.addWithoutBot(t, name, fmt.Sprintf("channels: {telegram: {%s api_url: %q, pace: false, streaming: false, strangers: ignore, owners: [1], members: [2]}}\n%s",
		channel, w.telegram.URL, settings))
	if strings.Contains(channel, byWebhook) {
		w.server.SetSecret(name, "HOOK", hookSecret)
	}
	p.changeBot()
	return p
}

func (w *world) addWithoutBot(t *testing.T, name, settings string) *profile {
	t.Helper()
	p := &profile{t: t, world: w, name: name, released: make(chan struct{})}
	p.model = model.Start(t, func(r model.Request) model.Answer {
		if strings.Contains(r.LastUser(), "slowly") {
			select {
			case <-p.released:
			case <-r.Context.Done():
			}
		}
		return e2e.Obey(r)
	})
	w.server.PutProfile(name, e2e.ModelAt(p.model)+settings)
	return p
}

func (p *profile) changeBot() {
	p.world.bots++
	token := fmt.Sprintf("%d:key-of-the-bot", 100+p.world.bots)
	p.Bot = p.world.telegram.AddBot(token)
	p.world.server.SetSecret(p.name, "TELEGRAM_BOT_TOKEN", token)
}

// hook is the bot's registration, at the address where the server really listens.
func (p *profile) hook() fake.Webhook {
	p.t.Helper()
	hook := p.AwaitWebhook()
	e2e.Equal(p.t, "the registered address", hook.URL, "https://bots.invalid/hooks/"+p.name+"/telegram")
	hook.URL = p.world.server.URL + "/hooks/" + p.name + "/telegram"
	return hook
}

func (p *profile) post(updates ...fake.Update) {
	p.t.Helper()
	for _, u := range updates {
		e2e.Equal(p.t, "the webhook's answer", p.Post(p.hook(), u), http.StatusOK)
	}
}

// exchange writes to a bot that owes nothing, and wants each of the parts in its next message.
func (p *profile) exchange(m fake.Message, parts ...string) fake.Sent {
	p.t.Helper()
	before := len(p.Sent())
	p.Queue(m)
	answer := p.AwaitSent(before + 1)[before]
	for _, part := range parts {
		if !strings.Contains(answer.Text, part) {
			p.t.Fatalf("%s: the answer to %q lacks %q: %q", p.name, m.Text, part, answer.Text)
		}
	}
	return answer
}

// holdDownloads keeps an album's turn from going on, however slowly its parts arrive.
func (p *profile) holdDownloads() (release func()) {
	released := make(chan struct{})
	var done atomic.Bool
	p.Intercept(func(call fake.Call) *fake.Fault {
		if call.Method == fake.Download && !done.Load() {
			return fake.BlockUntil(released)
		}
		return nil
	})
	return func() {
		done.Store(true)
		close(released)
	}
}

// wantMessages compares what the profile's sessions were told, each as its text and the names of its files.
func (p *profile) wantMessages(want ...string) {
	p.t.Helper()
	type item struct {
		Role, Text string
		Files      []struct{ Name string }
	}
	var got []string
	s := p.world.server
	for _, session := range e2e.Items[struct{ ID string }](s.Do(http.MethodGet, e2e.ProfilePath(p.name, "sessions"), nil)) {
		for _, item := range e2e.Items[item](s.Do(http.MethodGet, e2e.ProfilePath(p.name, "transcripts", session.ID), nil)) {
			for _, file := range item.Files {
				item.Text += " +" + file.Name
			}
			if item.Role == "user" {
				got = append(got, item.Text)
			}
		}
	}
	if !slices.Equal(got, want) {
		p.t.Fatalf("%s was told %q, want %q", p.name, got, want)
	}
}
