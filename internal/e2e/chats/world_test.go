// Package chats tests the real server's Telegram bots against a fake Bot API.
package chats

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// People and chats, as the allow-list in everyRole has them.
const (
	owner       = 1
	member      = 2
	otherMember = 3
	guest       = 4
	stranger    = 9
	group       = -100
	forum       = -200

	everyRole = "owners: [1], members: [2, 3], guests: [4]"
)

// world is a running server with a fake Telegram and a fake model.
type world struct {
	*e2e.Server
	t        *testing.T
	telegram *telegram.Server
	model    *model.Server
	released chan struct{}
	release  func() // lets the model answer the messages that have "slow" in them
}

func each(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) { test(t, start(t, s)) })
}

func start(t *testing.T, s *e2e.Server) *world {
	w := &world{Server: s, t: t, telegram: telegram.Start(t), released: make(chan struct{})}
	w.release = sync.OnceFunc(func() { close(w.released) })
	w.model = model.Start(t, w.respond)
	t.Cleanup(s.Kill) // before the fakes give up their ports, which another test may get
	s.Start()
	return w
}

// respond answers "re: TEXT", unless the text tells it to do something else.
func (w *world) respond(r model.Request) model.Answer {
	text := r.LastUser()
	verb, rest, _ := strings.Cut(text, " ")
	switch {
	case r.LastMessage().Role == llm.Tool:
		return model.Answer{Text: "tool: " + r.LastMessage().Text}
	case verb == "say":
		return model.Answer{Text: rest}
	case verb == "fail":
		return model.Answer{Status: http.StatusBadRequest, Body: `{"error":{"message":"the account is closed"}}`}
	case verb == "note":
		target, content, _ := strings.Cut(rest, " ")
		return model.Answer{Calls: []llm.Call{{Name: "memory", Arguments: fmt.Sprintf(`{"action":"add","target":%q,"content":%q}`, target, content)}}}
	case strings.Contains(text, "slow"):
		select {
		case <-w.released:
		case <-r.Context.Done():
		}
	}
	return model.Answer{Text: "re: " + text}
}

func keyOf(profile string) string { return "model-key-of-" + profile }

func tokenOf(bot int64) string { return fmt.Sprintf("%d:first-token-of-the-bot", bot) }

// document has settings inside channels.telegram, and more lines at the top level.
func (w *world) document(settings string, more ...string) string {
	if !strings.Contains(settings, "pace:") {
		settings = "pace: false, " + settings
	}
	return fmt.Sprintf("%s\nchannels: {telegram: {api_url: %q, strangers: ignore, %s}}\n%s", w.documentWithoutBot(), w.telegram.URL, settings, strings.Join(more, "\n"))
}

func (w *world) documentWithoutBot() string {
	return fmt.Sprintf("model: {provider: openai-compatible, name: small, base_url: %q, api_key_secret: MODEL_KEY}", w.model.URL)
}

// addWithoutToken makes a profile that lacks only its bot's token.
func (w *world) addWithoutToken(profile, settings string, more ...string) {
	w.t.Helper()
	w.PutProfile(profile, w.document(settings, more...))
	w.SetSecret(profile, "MODEL_KEY", keyOf(profile))
}

// add makes a profile with a key and a bot of its own.
func (w *world) add(profile string, botID int64, settings string, more ...string) *telegram.Bot {
	w.t.Helper()
	w.addWithoutToken(profile, settings, more...)
	return w.giveToken(profile, tokenOf(botID))
}

func (w *world) giveToken(profile, token string) *telegram.Bot {
	w.t.Helper()
	bot := w.telegram.AddBot(token)
	w.SetSecret(profile, "TELEGRAM_BOT_TOKEN", token)
	return bot
}

// exchange writes to a bot that owes nothing, and returns its next message.
func exchange(bot *telegram.Bot, m telegram.Message) telegram.Sent {
	before := len(bot.Sent())
	bot.Queue(m)
	return bot.AwaitSent(before + 1)[before]
}

// expect is an exchange whose answer must hold each of the parts.
func (w *world) expect(bot *telegram.Bot, m telegram.Message, parts ...string) telegram.Sent {
	w.t.Helper()
	answer := exchange(bot, m)
	for _, part := range parts {
		if !strings.Contains(answer.Text, part) {
			w.t.Fatalf("the answer to %q lacks %q: %q", m.Text, part, answer.Text)
		}
	}
	return answer
}

// settle waits until the profile has taken all that its bot has for it, and has nothing left to answer or send.
func (w *world) settle(profile string, bot *telegram.Bot) {
	w.t.Helper()
	bot.AwaitConfirmed()
	w.AwaitSettled(profile)
}

// awaitState waits for a state of the profile's channel, and returns the reason for it.
func (w *world) awaitState(profile, state string) (reason string) {
	w.t.Helper()
	e2e.Eventually(w.t, "the bot of "+profile+" is "+state, func() bool {
		channel := w.Status(profile).Channels["telegram"]
		reason = channel.Reason
		return channel.State == state
	})
	return reason
}

// request waits for the first model call that answers a text.
func (w *world) request(text string) model.Request {
	w.t.Helper()
	return w.model.Await(w.t, func(r model.Request) bool { return strings.HasSuffix(r.LastUser(), text) })
}

func (w *world) wantModelCalls(want int) {
	w.t.Helper()
	if got := len(w.model.Requests()); got != want {
		w.t.Fatalf("the model was called %d times, want %d", got, want)
	}
}

func (w *world) wantSent(bot *telegram.Bot, want ...string) {
	w.t.Helper()
	if got := texts(bot.Sent()); !slices.Equal(got, want) {
		w.t.Fatalf("bot %d sent %q, want %q", bot.ID, got, want)
	}
}

func texts(sent []telegram.Sent) (all []string) {
	for _, s := range sent {
		all = append(all, s.Text)
	}
	return all
}

func mentions(r model.Request, text string) bool { return strings.Contains(string(r.Body), text) }

type delivery struct {
	State, Error string
	MayDuplicate bool   `json:"may_duplicate"`
	NotBefore    string `json:"not_before"`
}

// deliveries lists a profile's outgoing texts, newest first.
func (w *world) deliveries(profile string) []delivery {
	w.t.Helper()
	return e2e.Items[delivery](w.Do(http.MethodGet, e2e.ProfilePath(profile, "deliveries"), nil))
}

// awaitRetry waits until the newest delivery has been told to wait.
func (w *world) awaitRetry(profile string) {
	w.t.Helper()
	e2e.Eventually(w.t, "a delivery waits for its retry", func() bool {
		all := w.deliveries(profile)
		return len(all) > 0 && all[0].State == "pending" && all[0].NotBefore != ""
	})
}

// failAll gives every call of a method the fault.
func failAll(bot *telegram.Bot, method string, fault *telegram.Fault) {
	bot.Intercept(func(call telegram.Call) *telegram.Fault {
		if call.Method == method {
			return fault
		}
		return nil
	})
}
