package telegram

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/telegram"
	"bulkhead/profiles"
)

const (
	testToken = "100:hidden-key"
	person    = 1001
	group     = -200
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is a bot on a fake Telegram, and the gateway's side of it.
type rig struct {
	t      testing.TB
	server *fake.Server
	remote *fake.Bot
	bot    *bot

	mu       sync.Mutex
	secrets  map[string]string
	stored   []channel.Inbound
	reports  []error
	storeErr error
	state    []byte
	moves    []string
}

func newRig(t testing.TB, server *fake.Server) *rig {
	t.Helper()
	r := &rig{t: t, server: server, remote: server.AddBot(testToken), secrets: map[string]string{"TOKEN": testToken, "HOOK": "proof"}}
	r.remote.AddChat(person)
	r.remote.AddChat(group, 36, 854)
	r.bot = r.open(profiles.Telegram{Mode: "poll"}, "")
	return r
}

// simulate runs a test on a virtual clock.
func simulate(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, fake.StartInMemory(t))) })
}

func (r *rig) link(s profiles.Telegram, hookURL string) channel.Link {
	s.TokenSecret, s.WebhookSecret, s.APIURL = "TOKEN", "HOOK", r.server.URL+"/"
	return channel.Link{
		Settings: &profiles.Settings{Channels: profiles.Channels{Telegram: &s}},
		HTTP:     r.server.Client, Log: slog.New(slog.DiscardHandler), HookURL: hookURL, State: r,
		Secret: func(_ context.Context, name string) (string, error) {
			r.mu.Lock()
			defer r.mu.Unlock()
			return r.secrets[name], nil
		},
	}
}

func (r *rig) open(s profiles.Telegram, hookURL string) *bot {
	r.t.Helper()
	opened, err := New().Open(r.t.Context(), r.link(s, hookURL))
	b, ok := opened.(*bot)
	if !ok {
		r.t.Fatal(err)
	}
	return b
}

func (r *rig) locked(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

func (r *rig) setSecret(name, value string) { r.locked(func() { r.secrets[name] = value }) }

// receive runs Receive until the test ends.
func (r *rig) receive() <-chan error {
	result := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() { result <- r.bot.Receive(r.t.Context(), r) })
	r.t.Cleanup(running.Wait)
	return result
}

func (r *rig) Accept(_ context.Context, messages []channel.Inbound) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.storeErr == nil {
		r.stored = append(r.stored, messages...)
	}
	return r.storeErr
}

func (r *rig) Admits(context.Context, string) (bool, error) { return true, nil }

func (r *rig) Moved(_ context.Context, from, to string) error {
	r.locked(func() { r.moves = append(r.moves, from+" to "+to) })
	return nil
}

func (r *rig) Load(context.Context) (state []byte, _ error) {
	r.locked(func() { state = r.state })
	return state, nil
}

func (r *rig) Save(_ context.Context, state []byte) error {
	r.locked(func() { r.state = state })
	return nil
}

func (r *rig) Report(_ context.Context, trouble error) {
	r.locked(func() { r.reports = append(r.reports, trouble) })
}

func (r *rig) wantTexts(want ...string) {
	r.t.Helper()
	var got []string
	r.locked(func() {
		for _, in := range r.stored {
			got = append(got, in.Text)
		}
	})
	if !slices.Equal(got, want) {
		r.t.Fatalf("stored %.300q, want %.300q", got, want)
	}
}

// health returns the changes of state so far, such as "up down up".
func (r *rig) health() string {
	var states []string
	r.locked(func() {
		for _, trouble := range r.reports {
			states = append(states, map[bool]string{true: "up", false: "down"}[trouble == nil])
		}
	})
	return strings.Join(slices.Compact(states), " ")
}

func (r *rig) wantHealth(want string) {
	r.t.Helper()
	if got := r.health(); got != want {
		r.t.Fatalf("health went %q, want %q", got, want)
	}
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hidden") {
		t.Fatalf("got %v, want an error with %q and no token", err, phrase)
	}
}

func TestOpenChecksTheTokensForm(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		for _, token := range []string{"", "hidden", "100:", ":hidden", "bot100:hidden", "100:hidden/../x", "100:hidden key", "100:hidden?"} {
			r.setSecret("TOKEN", token)
			_, err := New().Open(t.Context(), r.link(profiles.Telegram{}, ""))
			wantError(t, err, "the secret TOKEN is not a Telegram bot token")
		}
		r.setSecret("TOKEN", " 7:a\r\n")
		if id := r.open(profiles.Telegram{}, "").ID(); id != "7" || len(r.remote.Calls("")) != 0 {
			t.Errorf("id %q after %d calls", id, len(r.remote.Calls("")))
		}
		link, unset := r.link(profiles.Telegram{}, ""), errors.New("not set")
		link.Secret = func(context.Context, string) (string, error) { return "", unset }
		if _, err := New().Open(t.Context(), link); !errors.Is(err, unset) {
			t.Errorf("got %v, want the reader's error", err)
		}
	})
}

func TestConfig(t *testing.T) {
	if _, ok := New().Config(&profiles.Settings{}); ok {
		t.Error("a profile without Telegram has a channel")
	}
	config := func(s profiles.Telegram) channel.Config {
		c, _ := New().Config(&profiles.Settings{Channels: profiles.Channels{Telegram: &s}})
		return c
	}
	base := config(profiles.Telegram{}).Connection
	if config(profiles.Telegram{Audience: profiles.Audience{Owners: []string{"1"}}}).Connection != base {
		t.Error("a new owner needs a new bot")
	}
	for _, s := range []profiles.Telegram{{TokenSecret: "A"}, {Mode: "webhook"}, {WebhookSecret: "A"}, {APIURL: "A"}, {Pace: true}} {
		if config(s).Connection == base {
			t.Errorf("%+v keeps the old bot", s)
		}
	}
	if got := config(profiles.Telegram{Mode: "webhook", WebhookSecret: "HOOK"}).OtherSecrets; !slices.Equal(got, []string{"HOOK"}) {
		t.Errorf("a webhook needs %q", got)
	}
}

// BenchmarkTurn is the adapter's share of a turn, and the fake's: receive, type, render, send.
func BenchmarkTurn(b *testing.B) {
	r := newRig(b, fake.Start(b))
	platform, p, to := New(), &poller{bot: r.bot, inbox: r}, channel.Address{Chat: "1001"}
	b.ReportAllocs()
	for b.Loop() {
		r.remote.Queue(fake.Private(person, "ping"))
		if err := p.poll(b.Context()); err != nil {
			b.Fatal(err)
		}
		r.bot.Type(b.Context(), to)
		if _, err := r.bot.Send(b.Context(), to, platform.Render("**pong**")[0]); err != nil {
			b.Fatal(err)
		}
	}
}
