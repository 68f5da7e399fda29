// Package health tests what the real server says of its bots, of unanswered messages and of deliveries.
package health

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner, member, stranger = 1, 2, 9
	group                   = -100
	private                 = "confidential" // in every message, and never shown to a viewer
)

// world is one server with a fake Telegram and a fake model. Each case has a profile of its own.
type world struct {
	*e2e.Server
	t        *testing.T
	viewer   *e2e.Client
	telegram *telegram.Server
	model    *model.Server
	bots     int
}

func start(t *testing.T, s *e2e.Server) *world {
	w := &world{Server: s, t: t, telegram: telegram.Start(t), model: model.Start(t, respond)}
	t.Cleanup(s.Kill)
	s.Start()
	w.viewer, _ = s.Issue("viewer", "")
	return w
}

func respond(r model.Request) model.Answer {
	switch verb, _, _ := strings.Cut(r.LastUser(), " "); verb {
	case "fail":
		return model.Answer{Status: http.StatusBadRequest, Body: `{"error":{"message":"flagged: ` + private + `"}}`}
	case "hang":
		<-r.Context.Done()
	case "long":
		return model.Answer{Text: strings.Repeat("a", 4000) + "\n\n" + strings.Repeat("b", 4000) + "\n\n" + strings.Repeat("c", 4000)}
	}
	return e2e.Obey(r)
}

func (w *world) put(profile, settings string, more ...string) {
	w.t.Helper()
	w.PutProfile(profile, fmt.Sprintf("model: {provider: openai-compatible, name: small, base_url: %q, api_key_secret: MODEL_KEY}\n"+
		"channels: {telegram: {api_url: %q, pace: false, streaming: false, owners: [1], members: [2], %s}}\n%s", w.model.URL, w.telegram.URL, settings, strings.Join(more, "\n")))
}

func (w *world) add(profile, settings string, more ...string) *telegram.Bot {
	w.t.Helper()
	w.put(profile, settings, more...)
	w.SetSecret(profile, "MODEL_KEY", "key-of-"+profile)
	return w.newBot(profile)
}

func tokenOf(bot int) string { return fmt.Sprintf("%d:the-token-of-the-bot", 100+bot) }

func (w *world) newBot(profile string) *telegram.Bot {
	w.t.Helper()
	w.bots++
	bot := w.telegram.AddBot(tokenOf(w.bots))
	w.SetSecret(profile, "TELEGRAM_BOT_TOKEN", tokenOf(w.bots))
	bot.AwaitPolling(true)
	return bot
}

func whyPath(profile, chat string) string {
	return e2e.ProfilePath(profile, "why") + "?chat=" + url.QueryEscape(chat)
}

type report struct {
	State, Cause, Fix string
	Delivery          struct{ Seq int64 }
	LastTaken         struct{ State string } `json:"last_taken"`
}

// why waits until a viewer is told the state, with each of the texts in its cause or fix.
func (w *world) why(profile string, chat any, state string, texts ...string) (got report) {
	w.t.Helper()
	var last string
	defer func() {
		if w.t.Failed() {
			w.t.Log(last)
		}
	}()
	e2e.Eventually(w.t, fmt.Sprintf("%s says %s %q of chat %v", profile, state, texts, chat), func() bool {
		answer := w.viewer.Do(http.MethodGet, whyPath(profile, fmt.Sprint(chat)), nil).Want(http.StatusOK)
		if last = answer.Body; strings.Contains(last, private) {
			w.t.Fatal("a viewer was shown a message's text")
		}
		got = e2e.Decode[report](answer)
		for _, text := range texts {
			if !strings.Contains(got.Cause+got.Fix, text) {
				return false
			}
		}
		return got.State == state
	})
	return got
}

func (w *world) cli(status int, args string, texts ...string) {
	w.t.Helper()
	got := w.CLI("", strings.Fields(args)...)
	for _, text := range texts {
		if got.Status != status || !strings.Contains(got.Stdout+got.Stderr, text) {
			w.t.Fatalf("bulkhead %s: want status %d and %q, got %+v", args, status, text, got)
		}
	}
}

// refuse gives the fault to each sendMessage whose text starts so.
func refuse(bot *telegram.Bot, prefix string, fault *telegram.Fault) {
	bot.Intercept(func(call telegram.Call) *telegram.Fault {
		if call.Method == "sendMessage" && strings.HasPrefix(call.Params["text"], prefix) {
			return fault
		}
		return nil
	})
}
