package discord

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"bulkhead/internal/channel"
	fake "bulkhead/internal/fake/discord"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ interface {
	channel.Editor
	channel.Typist
	channel.Deduplicator
	channel.Registrar
	channel.Webhook
	channel.Uploader
	channel.Downloader
} = (*bot)(nil)

const (
	ann      = "11"
	stranger = "99"
	room     = "500"
)

// rig is a fake Discord, and stands in for the gateway: it is a bot's inbox and its state.
type rig struct {
	*fake.Bot
	t    *testing.T
	link channel.Link

	mu       sync.Mutex
	token    string
	saved    []byte
	offered  []channel.Inbound
	failing  bool // Accept fails
	refusals int
	troubles []string
	healthy  bool
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, token: fake.Token("100", "key")}
	r.Bot = fake.Start(t).AddBot(r.token)
	r.AddChannel(room, "501")
	client := &http.Client{Transport: &http.Transport{}}
	t.Cleanup(client.CloseIdleConnections)
	settings := &profiles.Settings{}
	settings.Channels.Discord = &profiles.Discord{TokenSecret: "THE_TOKEN", APIURL: r.URL, PublicKey: r.PublicKey}
	r.link = channel.Link{Settings: settings, HTTP: client, Log: slog.New(slog.DiscardHandler), State: r,
		Secret: func(context.Context, string) (token string, _ error) {
			r.with(func() { token = r.token })
			return token, nil
		}}
	return r
}

func (r *rig) with(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

func (r *rig) Load(context.Context) (saved []byte, _ error) {
	r.with(func() { saved = r.saved })
	return saved, nil
}

func (r *rig) Save(_ context.Context, state []byte) error {
	r.with(func() { r.saved = state })
	return nil
}

func (r *rig) Accept(_ context.Context, messages []channel.Inbound) (err error) {
	r.with(func() {
		if r.failing {
			r.refusals, err = r.refusals+1, errors.New("the database is away")
		} else {
			r.offered = append(r.offered, messages...)
		}
	})
	return err
}

func (r *rig) Admits(_ context.Context, user string) (bool, error) { return user != stranger, nil }

func (r *rig) Moved(context.Context, string, string) error { return errors.ErrUnsupported }

func (r *rig) Report(_ context.Context, trouble error) {
	r.with(func() {
		if r.healthy = trouble == nil; trouble != nil {
			r.troubles = append(r.troubles, trouble.Error())
		}
	})
}

func (r *rig) open() *bot {
	r.t.Helper()
	b, err := New().Open(r.t.Context(), r.link)
	if err != nil {
		r.t.Fatal(err)
	}
	return b.(*bot)
}

// receive runs a bot until stop is called or the test ends.
func (r *rig) receive(b *bot) (stop func(), ended <-chan error) {
	group, result := spawn.NewGroup(r.t.Context(), nil), make(chan error, 1)
	if err := spawn.Go(group.Attach(r.t.Context()), "test", func(ctx context.Context) { result <- b.Receive(ctx, r) }); err != nil {
		r.t.Fatal(err)
	}
	stop = func() { group.Stop(nil) }
	r.t.Cleanup(stop)
	return stop, result
}

// until polls what holds under the rig's lock.
func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		var done bool
		if r.with(func() { done = holds() }); done {
			return
		}
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) awaitOffered(n int) (all []channel.Inbound) {
	r.t.Helper()
	r.until("messages", func() bool {
		all = slices.Clone(r.offered)
		return len(all) >= n
	})
	return all
}

func (r *rig) awaitTrouble(part string) {
	r.t.Helper()
	r.until("a report of "+part, func() bool { return strings.Contains(strings.Join(r.troubles, "\n"), part) })
}

func (r *rig) awaitHealthy() {
	r.t.Helper()
	r.until("a good report", func() bool { return r.healthy })
}

func (r *rig) send(b *bot, to channel.Address, text string) string {
	r.t.Helper()
	id, err := b.Send(r.t.Context(), to, channel.Part{Formatted: text, Plain: text})
	must(r.t, err)
	return id
}

func (r *rig) shown(in string) string {
	var texts []string
	for _, m := range r.Messages(in) {
		texts = append(texts, m.Text)
	}
	return strings.Join(texts, "|")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func failure(t *testing.T, err error, verdict channel.Verdict, says string) channel.SendError {
	t.Helper()
	found, ok := errors.AsType[*channel.SendError](err)
	if !ok || found.Verdict != verdict || !strings.Contains(found.Reason, says) {
		t.Fatalf("got %#v, want verdict %d and %q", err, verdict, says)
	}
	return *found
}

func TestIDOutlastsAChangeOfToken(t *testing.T) {
	r := newRig(t)
	for token, want := range map[string]string{
		fake.Token("100", "new"): "100", "Bot " + fake.Token("1234567890123456789", "k") + "\n": "1234567890123456789",
		"opaque": unnamedBot, "an.other.one": unnamedBot,
	} {
		r.token = token
		equal(t, token, r.open().ID(), want)
	}
	r.token = "two words"
	if _, err := New().Open(t.Context(), r.link); err == nil || !strings.Contains(err.Error(), "THE_TOKEN") {
		t.Fatalf("a token with a space: %v", err)
	}
}

func TestAnotherBotsTokenSendsNothing(t *testing.T) {
	r := newRig(t)
	b := r.open()
	r.token = fake.Token("200", "key")
	other := r.AddBot(r.token)
	_, err := b.Send(t.Context(), channel.Address{Chat: room}, channel.Part{Formatted: "private"})
	failure(t, err, channel.BadToken, "another bot")
	equal(t, "calls", len(other.Calls("")), 0)
}
