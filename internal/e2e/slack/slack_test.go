// Package slack tests the real server's Slack apps against a fake Slack.
package slack

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/slack"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner    = "U1"
	member   = "U2"
	stranger = "U9"
	room     = "C1"

	byHook   = "signing_secret"
	bySocket = "app_token_secret"
)

// bot is a profile with an app and a model of its own.
type bot struct {
	*slack.App
	t          *testing.T
	server     *e2e.Server
	model      *model.Server
	name, mode string
}

func add(t *testing.T, s *e2e.Server, name, mode string) *bot {
	t.Helper()
	fake := slack.Start(t)
	b := &bot{App: fake.AddApp(), t: t, server: s, model: model.Start(t, e2e.Obey), name: name + "-" + mode, mode: mode}
	s.PutProfile(b.name, e2e.ModelAt(b.model)+fmt.Sprintf("channels: {slack: {api_url: %q, %s: SECOND, pace: false, owners: [U1], members: [U2]}}\n", fake.URL, mode))
	t.Cleanup(func() { _, _ = s.Try(http.MethodDelete, e2e.ProfilePath(b.name), nil) }) // before the fakes give up their ports
	s.SetSecret(b.name, "SLACK_BOT_TOKEN", b.Token)
	s.SetSecret(b.name, "SECOND", map[string]string{byHook: b.SigningSecret, bySocket: b.AppToken}[mode])
	b.follow()
	b.awaitState("connected")
	return b
}

func (b *bot) hookURL() string { return b.server.URL + "/hooks/" + b.name + "/slack" }

// follow points the app at the server's present port.
func (b *bot) follow() {
	if b.mode == byHook {
		b.HookTo(b.hookURL())
	}
}

func (b *bot) awaitState(state string) (reason string) {
	b.t.Helper()
	e2e.Eventually(b.t, b.name+" is "+state, func() bool {
		channel := b.server.Status(b.name).Channels["slack"]
		reason = channel.Reason
		return channel.State == state
	})
	return reason
}

// settled returns the bot's messages once it has nothing left to take, answer or send.
func (b *bot) settled(modelCalls int) []slack.Sent {
	b.t.Helper()
	e2e.Eventually(b.t, b.name+" is idle", func() bool {
		b.AwaitAcknowledged()
		status := b.server.Status(b.name)
		return status.Queued+status.Running+status.Channels["slack"].Undelivered+b.Unacknowledged() == 0
	})
	if got := len(b.model.Requests()); got != modelCalls {
		b.t.Errorf("the model was called %d times, want %d", got, modelCalls)
	}
	return b.Messages("")
}

func (b *bot) sawBefore(text, earlier string) bool {
	return strings.Contains(string(b.model.Await(b.t, func(r model.Request) bool { return strings.Contains(r.LastUser(), text) }).Body), earlier)
}

func TestADoubledAndRetriedMentionGetsOneReplyInItsThread(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		bots := []*bot{add(t, s, "once", byHook), add(t, s, "once", bySocket)}
		posted := map[*bot][]slack.Posted{}
		for _, b := range bots {
			for i := range 3 {
				p := b.Compose(slack.Message{User: owner, Channel: room, Mention: true, Text: fmt.Sprint("question ", i)})
				if i > 0 {
					slices.Reverse(p.Events)
				}
				if i > 1 { // only the app_mention shows the mention
					p.Events[0].Payload["event"].(slack.Object)["text"] = "question 2"
				}
				b.Deliver(p.Events...)
				b.Redeliver(p)
				posted[b] = append(posted[b], p)
			}
			b.settled(3)
		}
		s.Kill()
		s.Start()
		for _, b := range bots {
			b.follow()
			for _, p := range posted[b] {
				b.Redeliver(p)
			}
			if all := b.settled(3); len(all) != 3 {
				t.Errorf("%s: %+v", b.mode, all)
			}
			for i, p := range posted[b] {
				if reply := b.AwaitText(room, fmt.Sprint("question ", i)); reply.Thread != p.TS {
					t.Errorf("%s: the reply to %s is %+v", b.mode, p.TS, reply)
				}
			}
		}
	})
}

func TestSlack(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	both := []string{byHook, bySocket}
	for i, c := range []struct {
		name  string
		modes []string
		run   func(*testing.T, *bot)
	}{
		{"a thread is one shared session and so is a direct chat", both, sessions},
		{"commands work typed and as slash commands", both, commands},
		{"a missing scope for files is named", both[:1], deniedFiles},
		{"only a fresh signature gets in", both[:1], signatures},
		{"an old thread is answered after a refresh", both[1:], refresh},
	} {
		for _, mode := range c.modes {
			t.Run(c.name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				c.run(t, add(t, s, fmt.Sprint("p", i), mode))
			})
		}
	}
}

func sessions(t *testing.T, b *bot) {
	first := b.Write(slack.Message{User: owner, Channel: room, Mention: true, Text: "apples"})
	b.settled(1)
	for _, m := range []slack.Message{
		{User: member, Channel: room, Thread: first.TS, Mention: true, Text: "pears"},
		{User: member, Channel: room, Thread: first.TS, Text: "chatter"},
		{User: stranger, Channel: room, Thread: first.TS, Mention: true, Text: "let me in"},
		{User: "UBOT9", Channel: room, Mention: true, Text: "beep"},
		{User: owner, Channel: room, Mention: true, Text: "plums"},
		{User: owner, Text: "figs"},
	} {
		b.Write(m)
	}
	dates := b.Write(slack.Message{User: owner, Text: "dates"})
	b.settled(5)
	b.Write(slack.Message{User: owner, Thread: dates.TS, Text: "limes"})
	b.settled(6)
	if !b.sawBefore("pears", "apples") || b.sawBefore("plums", "apples") || !b.sawBefore("dates", "figs") || b.sawBefore("limes", "figs") {
		t.Error("the sessions are not one for each thread and one for the direct chat")
	}
	if b.AwaitText(room, "pears").Thread != first.TS || b.AwaitText(dates.Channel, "figs").Thread != "" || b.AwaitText(dates.Channel, "limes").Thread != dates.TS {
		t.Errorf("%+v", b.Messages(""))
	}
}

func commands(t *testing.T, b *bot) {
	b.Redeliver(b.Command(owner, room, "/bulkhead status"))
	b.Write(slack.Message{User: owner, Channel: "C2", Mention: true, Text: "/status"})
	b.Write(slack.Message{User: owner, Text: "!status"})
	b.Leave("C3")
	b.Command(owner, "C3", "/bulkhead status")
	all := b.settled(0)
	for _, m := range all {
		if !strings.Contains(m.Text, b.name) || m.Ephemeral != (m.Channel == "C3") {
			t.Errorf("%+v", m)
		}
	}
	if len(all) != 4 {
		t.Errorf("%+v", all)
	}
}

func deniedFiles(t *testing.T, b *bot) {
	note := []slack.File{{Name: "note.txt", Type: "text/plain", Data: []byte("the code is 7731")}}
	b.DenyFiles()
	b.AwaitText(b.Write(slack.Message{User: owner, Files: note}).Channel, "files:read")
}

func signatures(t *testing.T, b *bot) {
	challenge := slack.Event{Payload: slack.Object{"type": "url_verification", "challenge": "abc"}}
	if status, answer := b.Post(b.hookURL(), challenge, b.SigningSecret, time.Now()); status != http.StatusOK || answer != `{"challenge":"abc"}` {
		t.Errorf("the challenge got %d %s", status, answer)
	}
	e := b.Compose(slack.Message{User: owner, Text: "hi"}).Events[0]
	for secret, at := range map[string]time.Time{"another secret": time.Now(), b.SigningSecret: time.Now().Add(-6 * time.Minute)} {
		if status, answer := b.Post(b.hookURL(), e, secret, at); status != http.StatusUnauthorized {
			t.Errorf("got %d %s", status, answer)
		}
	}
	b.Deliver(b.Event(slack.Object{"type": "reaction_added", "user": owner}))
	if all := b.settled(0); len(all) > 0 {
		t.Errorf("%+v", all)
	}
}

func refresh(t *testing.T, b *bot) {
	old := b.Write(slack.Message{User: owner, Channel: room, Mention: true, Text: "earlier"})
	b.settled(1)
	b.Disconnect("refresh_requested")
	b.AwaitSockets(2)
	b.Write(slack.Message{User: owner, Channel: room, Thread: old.TS, Mention: true, Text: "later"})
	if all := b.settled(2); len(all) != 2 || all[1].Thread != old.TS || !b.sawBefore("later", "earlier") {
		t.Errorf("%+v", all)
	}
	if status, _ := b.Post(b.hookURL(), old.Events[0], "", time.Now()); status != http.StatusNotFound {
		t.Errorf("without a signing secret the webhook answers %d", status)
	}
}
