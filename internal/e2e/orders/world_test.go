// Package orders tests chat commands, and messages that arrive during a turn, against the real server.
package orders

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner       = 1
	member      = 2
	otherMember = 3
	guest       = 4
	forum       = -200

	modelKey = "the-key-of-the-model"
	summary  = "They talked."
)

type world struct {
	*e2e.Server
	telegram *telegram.Server
	profiles atomic.Int64
}

func start(t *testing.T, s *e2e.Server) *world {
	w := &world{Server: s, telegram: telegram.Start(t)}
	t.Cleanup(s.Kill)
	s.Start()
	return w
}

// chat is a profile with a bot and a model of its own.
type chat struct {
	*e2e.Client
	world    *world
	t        *testing.T
	name     string
	bot      *telegram.Bot
	model    *model.Server
	released chan struct{}
	release  func() // lets the model answer what has "slow" in it
}

func (w *world) add(t *testing.T, busy string, more ...string) *chat {
	n := w.profiles.Add(1)
	c := &chat{Client: e2e.NewClient(t, w.URL, e2e.AdminToken), world: w, t: t, name: fmt.Sprint("p", n), released: make(chan struct{})}
	c.release = sync.OnceFunc(func() { close(c.released) })
	c.model = model.Start(t, c.respond)
	c.configure(busy, more...)
	token := fmt.Sprint(100+n, ":token-of-the-bot")
	c.bot = w.telegram.AddBot(token)
	c.SetSecret(c.name, "MODEL_KEY", modelKey)
	c.SetSecret(c.name, "TELEGRAM_BOT_TOKEN", token)
	return c
}

func (c *chat) configure(busy string, more ...string) {
	c.PutProfile(c.name, e2e.Midday()+fmt.Sprintf(`model: {provider: openai-compatible, name: small, base_url: %[1]q, api_key_secret: MODEL_KEY}
fallbacks: [{provider: openai-compatible, name: large, base_url: %[1]q, price: {input: 1000000}}]
channels: {telegram: {api_url: %q, pace: false, streaming: false, require_mention: false, busy: %s, owners: [1], members: [2, 3], guests: [4]}}
%s`, c.model.URL, c.world.telegram.URL, busy, strings.Join(more, "\n")))
}

func isSummarising(r model.Request) bool { return strings.HasPrefix(r.System, "You write a summary") }

// respond is e2e.Obey that also summarises, and that waits first if the last message is "slow".
func (c *chat) respond(r model.Request) model.Answer {
	if last := r.LastMessage(); last.Role == llm.User && strings.Contains(last.Text, "slow") {
		select {
		case <-c.released:
		case <-r.Context.Done():
		}
	}
	answer := e2e.Obey(r)
	if isSummarising(r) {
		answer = model.Answer{Text: summary}
	}
	answer.Usage = llm.Usage{Input: 7, Output: 3}
	return answer
}

func private(user int64, text string) telegram.Message { return telegram.Private(user, text) }
func thread(user int64, text string) telegram.Message  { return telegram.Topic(forum, 7, user, text) }

// say returns the bot's next message that has the wanted text.
func (c *chat) say(m telegram.Message, want string) (found telegram.Sent) {
	c.t.Helper()
	before := len(c.bot.Sent())
	c.bot.Queue(m)
	e2e.Eventually(c.t, fmt.Sprintf("%.40q is answered with %q", m.Text, want), func() bool {
		fresh := c.bot.Sent()[before:]
		i := slices.IndexFunc(fresh, func(s telegram.Sent) bool { return strings.Contains(s.Text, want) })
		if i >= 0 {
			found = fresh[i]
		}
		return i >= 0
	})
	return found
}

// ask sends a message for the model, and returns the request that answered it.
func (c *chat) ask(m telegram.Message) model.Request {
	c.t.Helper()
	c.say(m, "echo: ")
	c.settle()
	return c.lastRequest()
}

func (c *chat) lastRequest() model.Request {
	all := c.model.Requests()
	return all[len(all)-1]
}

// hold sends a message and waits until the model has it.
func (c *chat) hold(m telegram.Message) model.Request {
	c.t.Helper()
	c.bot.Queue(m)
	return c.model.Await(c.t, func(r model.Request) bool { return strings.HasSuffix(r.LastUser(), m.Text) })
}

func (c *chat) queue(messages ...telegram.Message) {
	for _, m := range messages {
		c.bot.Queue(m)
	}
	c.bot.AwaitConfirmed()
}

func (c *chat) settle() {
	c.t.Helper()
	c.bot.AwaitConfirmed()
	c.AwaitSettled(c.name)
}

func (c *chat) wantHistory(r model.Request, want ...string) {
	c.t.Helper()
	matches := func(m llm.Message, end string) bool { return strings.HasSuffix(m.Text, end) }
	if !slices.EqualFunc(r.Messages, want, matches) {
		c.t.Fatalf("the model was shown %+v, want texts that end with %q", r.Messages, want)
	}
}

func (c *chat) wantSent(want ...string) {
	c.t.Helper()
	c.settle()
	matches := func(s telegram.Sent, part string) bool { return strings.Contains(s.Text, part) }
	if got := c.bot.Sent(); !slices.EqualFunc(got, want, matches) {
		c.t.Fatalf("the bot sent %+v, want %q", got, want)
	}
}

type item struct {
	Role, Text string
	Undone     bool
}

// transcript is that of the profile's only session.
func (c *chat) transcript() []item {
	c.t.Helper()
	id := e2e.Items[struct{ ID string }](c.Do(http.MethodGet, e2e.ProfilePath(c.name, "sessions"), nil))[0].ID
	return e2e.Items[item](c.Do(http.MethodGet, e2e.ProfilePath(c.name, "transcripts", id), nil))
}

func mentions(r model.Request, text string) bool { return strings.Contains(string(r.Body), text) }

// slowCall is a message whose first step waits, and then calls a tool.
func slowCall() string { return "slow " + e2e.Order(e2e.Call("skills_list", nil)) }

func long(word string) string { return word + strings.Repeat(" and so on", 100) + " " + word }

func TestCommands(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		w := start(t, s)
		for name, test := range map[string]func(*testing.T){
			"undo takes turns back, with their calls":        w.undo,
			"undo reaches behind a summary":                  w.undoAfterSummary,
			"retry answers again":                            w.retry,
			"a thread's turns are their authors'":            w.sharedTurns,
			"a model is chosen for one conversation":         w.chooseModel,
			"usage is one's own":                             w.usage,
			"a skill is used by name":                        w.skills,
			"a quotation is bounded, marked and scrubbed":    w.quotes,
			"an interrupted message stays in the history":    w.interrupt,
			"an owner does not interrupt another's turn":     w.interruptOnlyOwn,
			"a steering message joins the turn once":         w.steer,
			"a late steering message gets its own turn":      w.steerLate,
			"only the author or an owner steers":             w.steerRights,
			"a demoted author does not steer":                w.steerDemoted,
			"commands that call the model count as messages": w.rate,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
}
