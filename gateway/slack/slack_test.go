package slack

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"go.uber.org/goleak"

	"bulkhead/internal/channel"
	"bulkhead/internal/egress"
	fake "bulkhead/internal/fake/slack"
	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ interface {
	channel.Webhook
	channel.Editor
	channel.Downloader
	channel.Uploader
} = (*bot)(nil)

// rig is a bot on a fake Slack, and its inbox.
type rig struct {
	*bot
	t      *testing.T
	server *fake.Server
	app    *fake.App

	mu       sync.Mutex
	secrets  map[string]string
	accepted []channel.Inbound
	refusals int // how many more offers fail
	reports  chan error
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	server, client := fake.Start(t), egress.NewClient()
	t.Cleanup(client.CloseIdleConnections)
	app := server.AddApp()
	r := &rig{t: t, server: server, app: app, reports: make(chan error, 1000), secrets: map[string]string{"BOT": app.Token, "APP": app.AppToken, "SIGN": app.SigningSecret}}
	settings := &profiles.Settings{}
	settings.Channels.Slack = &profiles.Slack{TokenSecret: "BOT", AppTokenSecret: "APP", SigningSecret: "SIGN", APIURL: server.URL, Audience: profiles.Audience{RequireMention: true}}
	opened, err := New().Open(t.Context(), channel.Link{Settings: settings, HTTP: client, Log: slog.New(slog.DiscardHandler), Secret: func(_ context.Context, name string) (string, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		return r.secrets[name], nil
	}})
	if err != nil {
		t.Fatal(err)
	}
	r.bot = opened.(*bot)
	return r
}

func (r *rig) Accept(_ context.Context, messages []channel.Inbound) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusals > 0 {
		r.refusals--
		return errors.New("the disk is full")
	}
	r.accepted = append(r.accepted, messages...)
	return nil
}

func (r *rig) Admits(context.Context, string) (bool, error) { return true, nil }

func (r *rig) Moved(context.Context, string, string) error { return errors.ErrUnsupported }

func (r *rig) Report(_ context.Context, trouble error) {
	select {
	case r.reports <- trouble:
	default:
	}
}

// taken returns what was offered since the last call.
func (r *rig) taken() (all []channel.Inbound) {
	r.mu.Lock()
	defer r.mu.Unlock()
	all, r.accepted = r.accepted, nil
	return all
}

// hook delivers events as the Events API does, and returns what they gave.
func (r *rig) hook(events ...fake.Event) []channel.Inbound {
	r.t.Helper()
	for _, e := range events {
		header, body := e.Signed(r.app.SigningSecret, time.Now())
		if _, err := r.Hook(r.t.Context(), header, body, r); err != nil {
			r.t.Fatal(err)
		}
	}
	return r.taken()
}

func (r *rig) receive() <-chan error {
	group, ended := spawn.NewGroup(r.t.Context(), nil), make(chan error, 1)
	r.t.Cleanup(func() { group.Stop(nil) })
	if err := spawn.Go(group.Attach(r.t.Context()), "receiver", func(ctx context.Context) { ended <- r.Receive(ctx, r) }); err != nil {
		r.t.Fatal(err)
	}
	return ended
}

func (r *rig) awaitTrouble(text string) {
	r.t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case trouble := <-r.reports:
			if trouble != nil && strings.Contains(trouble.Error(), text) {
				return
			}
		case <-deadline:
			r.t.Fatalf("%q was never reported", text)
		}
	}
}

func TestSwappedTokensAreNamed(t *testing.T) {
	r := newRig(t)
	for secret, wrong := range map[string]string{"BOT": r.app.AppToken, "APP": r.app.Token} {
		right := r.secrets[secret]
		r.secrets[secret] = wrong
		if _, err := New().Open(t.Context(), r.link); err == nil || !strings.Contains(err.Error(), "secret "+secret) || strings.Contains(err.Error(), wrong) {
			t.Errorf("with the other token in %s: %v", secret, err)
		}
		r.secrets[secret] = right
	}
}

func TestManifestListsWhatTheAdapterNeeds(t *testing.T) {
	data, err := os.ReadFile("../../examples/slack-manifest.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var manifest struct {
		Features struct {
			Commands []struct{ Command, Description string } `yaml:"slash_commands"`
		}
		OAuth    struct{ Scopes struct{ Bot []string } } `yaml:"oauth_config"`
		Settings struct {
			Interactivity struct {
				Enabled bool `yaml:"is_enabled"`
			}
			Events struct {
				Bot []string `yaml:"bot_events"`
			} `yaml:"event_subscriptions"`
		}
	}
	if err := yaml.Unmarshal(data, &manifest); err != nil {
		t.Fatal(err)
	}
	listed := slices.Concat(manifest.OAuth.Scopes.Bot, manifest.Settings.Events.Bot)
	for _, c := range manifest.Features.Commands {
		if listed = append(listed, c.Command); c.Description == "" || c.Command == "/status" {
			t.Errorf("Slack would refuse %+v", c)
		}
	}
	needed := strings.Fields(`chat:write commands files:read files:write im:write users:read app_mentions:read app_mention
		channels:history message.channels groups:history message.groups im:history message.im mpim:history message.mpim ` + umbrella)
	for _, name := range bangCommands() {
		if name != "status" && name != "pair" {
			needed = append(needed, "/"+name)
		}
	}
	for _, need := range needed {
		if !slices.Contains(listed, need) {
			t.Errorf("the manifest lacks %s", need)
		}
	}
	if !manifest.Settings.Interactivity.Enabled {
		t.Error("buttons need interactivity")
	}
}
