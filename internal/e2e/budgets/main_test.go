// Package budgets tests the real server's caps, limits and usage reports.
package budgets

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
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// world is a running server with a fake Telegram.
type world struct {
	*e2e.Server
	t        *testing.T
	telegram *telegram.Server
	bots     *atomic.Int64
}

// each runs the cases one after another on one server of each kind.
func each(t *testing.T, cases map[string]func(w *world)) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		fake, bots := telegram.Start(t), new(atomic.Int64)
		t.Cleanup(s.Kill) // before the fake gives up its port
		s.Start()
		for name, test := range cases {
			t.Log(name)
			test(&world{Server: s, t: t, telegram: fake, bots: bots})
		}
	})
}

// add makes a profile whose every call reports 900 tokens in and 100 out, at $0.0042. One that is told to hang never ends.
func (w *world) add(profile, settings string) *model.Server {
	fake := model.Start(w.t, func(r model.Request) model.Answer {
		if r.LastUser() == "hang" {
			<-r.Context.Done()
		}
		return model.Answer{Text: "re: " + r.LastUser(), Usage: llm.Usage{Input: 900, Output: 100}}
	})
	w.put(profile, fake, settings)
	return fake
}

func (w *world) put(profile string, fake *model.Server, settings string) {
	w.t.Helper()
	w.PutProfile(profile, fmt.Sprintf("toolsets: []\nmodel: {provider: openai-compatible, name: small, base_url: %q, price: {input: 3, output: 15}}\n%s", fake.URL, settings))
}

func (w *world) channel(audience string) string {
	return fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, %s}}\n", w.telegram.URL, audience)
}

// bot starts a profile's bot. Telegram lets it write to the owners only once they have opened it.
func (w *world) bot(profile string, owners ...int64) *telegram.Bot {
	token := fmt.Sprintf("%d:the-token-of-this-bot", 100+w.bots.Add(1))
	bot := w.telegram.AddBot(token)
	w.SetSecret(profile, "TELEGRAM_BOT_TOKEN", token)
	for _, owner := range owners {
		w.write(profile, bot, telegram.Private(owner, "/start"))
	}
	return bot
}

// write sends messages to a bot, and returns all that it then sends, as "CHAT: TEXT" in the order of the chats.
func (w *world) write(profile string, bot *telegram.Bot, messages ...telegram.Message) (sent []string) {
	w.t.Helper()
	before := len(bot.Sent())
	for _, m := range messages {
		bot.Queue(m)
	}
	bot.AwaitConfirmed()
	w.AwaitSettled(profile)
	for _, s := range bot.Sent()[before:] {
		sent = append(sent, fmt.Sprintf("%d: %s", s.Chat, s.Text))
	}
	slices.Sort(sent)
	return sent
}

// wantEach wants as many texts as patterns, each holding its pattern's parts, which have | between them.
func (w *world) wantEach(got []string, patterns ...string) {
	w.t.Helper()
	if len(got) != len(patterns) {
		w.t.Fatalf("got %q, want %q", got, patterns)
	}
	for i, pattern := range patterns {
		for part := range strings.SplitSeq(pattern, "|") {
			if !strings.Contains(got[i], part) {
				w.t.Fatalf("%q lacks %q", got[i], part)
			}
		}
	}
}

type row struct {
	Day, Profile, Model, Kind, Person string
	Calls                             int
	Input                             int     `json:"input_tokens"`
	Output                            int     `json:"output_tokens"`
	Cached                            int     `json:"cached_tokens"`
	Cost                              float64 `json:"cost_usd"`
}

func (w *world) usage(profile, by string) []row {
	w.t.Helper()
	return e2e.Items[row](w.Do(http.MethodGet, e2e.ProfilePath(profile, "usage?by="+by), nil))
}

func equal[T comparable](w *world, what string, got, want T) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}
