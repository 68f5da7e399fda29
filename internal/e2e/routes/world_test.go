// Package routes tests routes, pairing and talk between bots, on the real server with a fake Telegram.
package routes

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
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

const (
	owner    = 1
	member   = 2
	child    = 3
	stranger = 9
	group    = -100
	forum    = -200

	people = "owners: [1], members: [2, 3]"
)

// world is one case's view of a server that all cases share. Its profiles' names start with its own prefix.
type world struct {
	*e2e.Client
	t        *testing.T
	server   *e2e.Server
	telegram *telegram.Server
	model    *model.Server
	prefix   string
	bots     *atomic.Int64
}

func TestChats(t *testing.T) {
	cases := []struct {
		name string
		run  func(*world)
	}{
		{"the most specific route answers, with its own key", mostSpecificRouteWins},
		{"two bots routed to one profile share no session", twoBotsNeverMix},
		{"a route to a profile that cannot answer never falls back", noFallback},
		{"a redelivery runs once though the routes have changed", redeliveryAcrossRoutes},
		{"files and jobs go back only to chats that are still routed", laterWorkGoesBack},
		{"approvals and notices find a routed home chat", approvalsFindTheirWay},
		{"a board asks in the routed chat, and takes the reply", boardsAskInTheRoutedChat},
		{"a routed answer streams through the bot, and stops", routedAnswerStreams},
		{"a waiting message follows the bot's settings", waitingMessages},
		{"a group that moves keeps its route", movedGroupKeepsItsRoute},
		{"a stranger pairs, and is revoked at once", pairingFromAPhone},
		{"pairing is limited, and works by API and CLI", pairingLimits},
		{"a pairing keeps nobody in whom the list has dropped", listWinsOverPairing},
		{"a person's stop ends an exchange with a bot", stopEndsBots},
		{"a retry lends a bot no rights", retryKeepsABotABot},
		{"the bot's secrets stay out of a routed message", botsSecretsStayBehind},
		{"the bot speaks for a target that is deleted", deletedTarget},
		{"a Discord thread that cannot be placed keeps out of other routes", unplacedThread},
		{"a Slack command in a channel says where it belongs", slackCommandsInAChannel},
		{"a bare Slack decision finds its request", slackDecisionsInThreads},
		{"a mention in a Slack thread answers the question there", slackAnswersInThreads},
		{"Slack is told of commands that can be typed there", slackSpelling},
		{"refused signatures are reported, and fail no bot", refusedSignatures},
		{"the status knows of pairings and of the transcription key", statusWarnings},
		{"hops, pairings and routed turns outlast a crash", acrossARestart},
	}
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fake, answers, bots := telegram.Start(t), model.Start(t, respond), new(atomic.Int64)
		t.Cleanup(s.Kill)
		s.Start()
		for i, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				c.run(&world{Client: e2e.NewClient(t, s.URL, s.Token), t: t, server: s, telegram: fake, model: answers, prefix: fmt.Sprintf("c%d-", i), bots: bots})
			})
		}
	})
}

// respond signs each answer with the key that paid for it. It never answers "hang", never finishes "stream", and as a worker it asks one question.
func respond(r model.Request) model.Answer {
	if strings.HasSuffix(r.LastUser(), "hang") {
		<-r.Context.Done()
	}
	if r.LastUser() == "stream" {
		return model.Answer{Text: "So far, ", Chunks: []string{"never"}, Pause: r.Context.Done()}
	}
	if slices.Contains(r.Tools, "kanban_block") && strings.Contains(r.LastUser(), "ask which year") && !strings.Contains(r.LastUser(), "call [") && r.LastMessage().Role == llm.User {
		if strings.Contains(string(r.Body), "the year is 2025") {
			return model.Answer{Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "Counted 2025"})}}
		}
		return model.Answer{Calls: []llm.Call{e2e.Call("kanban_block", e2e.Args{"reason": "Which year?"})}}
	}
	answer := e2e.Obey(r)
	if answer.Text != "" {
		_, profile, _ := strings.Cut(strings.TrimSuffix(r.Key, "-model-key"), "-")
		answer.Text = profile + " " + answer.Text
	}
	return answer
}

func (w *world) name(profile string) string { return w.prefix + profile }

func (w *world) path(profile string, rest ...string) string {
	return e2e.ProfilePath(w.name(profile), rest...)
}

func (w *world) document(more string) string {
	return fmt.Sprintf("model: {provider: openai-compatible, name: small, base_url: %q, api_key_secret: MODEL_KEY}\n%s", w.model.URL, more)
}

// profile makes one that has a key and no bot.
func (w *world) profile(names ...string) {
	for _, name := range names {
		w.PutProfile(w.name(name), w.document(""))
		w.SetSecret(w.name(name), "MODEL_KEY", w.name(name)+"-model-key")
	}
}

// configure sets a profile's channel. In the settings, ~ stands for the case's prefix.
func (w *world) configure(name, settings string) {
	if !strings.Contains(settings, "streaming:") {
		settings += ", streaming: false"
	}
	w.PutProfile(w.name(name), w.document(fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, %s}}", w.telegram.URL, strings.ReplaceAll(settings, "~", w.prefix))))
}

func (w *world) botWithoutKey(name, settings string) *telegram.Bot {
	w.configure(name, settings)
	token := fmt.Sprintf("%d:token-of-the-bot", 100+w.bots.Add(1))
	bot := w.telegram.AddBot(token)
	w.SetSecret(w.name(name), "TELEGRAM_BOT_TOKEN", token)
	return bot
}

func (w *world) bot(name, settings string) *telegram.Bot {
	w.profile(name)
	return w.botWithoutKey(name, settings)
}

// next waits for a message to the chat that holds the text, among those that act leads to.
func (w *world) next(bot *telegram.Bot, chat int64, text string, act func()) (found telegram.Sent) {
	w.t.Helper()
	before := len(bot.Sent())
	act()
	defer func() {
		if found.ID == 0 {
			w.t.Logf("the bot sent %+v", bot.Sent()[before:])
		}
	}()
	e2e.Eventually(w.t, fmt.Sprintf("chat %d gets %q", chat, text), func() bool {
		sent := bot.Sent()[before:]
		i := slices.IndexFunc(sent, func(s telegram.Sent) bool { return s.Chat == chat && strings.Contains(s.Text, text) })
		if i >= 0 {
			found = sent[i]
		}
		return i >= 0
	})
	return found
}

func (w *world) expect(bot *telegram.Bot, m telegram.Message, text string) telegram.Sent {
	w.t.Helper()
	return w.next(bot, m.Chat, text, func() { bot.Queue(m) })
}

// settle waits until the bot has no more to offer, and the profiles nothing to answer or send.
func (w *world) settle(bot *telegram.Bot, profiles ...string) {
	w.t.Helper()
	bot.AwaitConfirmed()
	for _, name := range profiles {
		w.AwaitSettled(w.name(name))
	}
}

// silence checks that what act does leads to no message. Name the bot's own profile last.
func (w *world) silence(bot *telegram.Bot, act func(), profiles ...string) {
	w.t.Helper()
	w.settle(bot, profiles...)
	before := len(bot.Sent())
	act()
	w.settle(bot, profiles...)
	if sent := bot.Sent()[before:]; len(sent) > 0 {
		w.t.Fatalf("want silence, got %+v", sent)
	}
}

func (w *world) calls(profile string) []model.Request {
	return slices.DeleteFunc(w.model.Requests(), func(r model.Request) bool { return r.Key != w.name(profile)+"-model-key" })
}

func (w *world) wantCalls(profile string, want int) {
	w.t.Helper()
	if got := len(w.calls(profile)); got != want {
		w.t.Fatalf("the model of %s was called %d times, want %d", profile, got, want)
	}
}

// hang starts a turn that only a stop can end.
func (w *world) hang(bot *telegram.Bot, profile string, m telegram.Message) {
	w.t.Helper()
	before := len(w.calls(profile))
	m.Text = "hang"
	bot.Queue(m)
	e2e.Eventually(w.t, "the turn runs", func() bool { return len(w.calls(profile)) > before })
}

func (w *world) code(bot *telegram.Bot, user int64) string {
	w.t.Helper()
	return regexp.MustCompile(`[A-HJ-NP-Z2-9]{8}`).FindString(w.expect(bot, telegram.Private(user, "hello"), "pairing code").Text)
}

func (w *world) pair(bot *telegram.Bot, profile string, user int64, role string) {
	w.t.Helper()
	code := w.code(bot, user)
	w.next(bot, user, "You are let in", func() {
		w.Do(http.MethodPost, w.path(profile, "pairings", "approve"), map[string]string{"code": code, "role": role}).Want(http.StatusOK)
	})
}

// remind has a person make a job in their chat, and returns the path of the job.
func (w *world) remind(bot *telegram.Bot, profile string, m telegram.Message) string {
	w.t.Helper()
	m.Text = e2e.Order(e2e.Call("cronjob", e2e.Args{"action": "create", "schedule": "every 24h", "prompt": "water the plants"}))
	w.expect(bot, m, profile+" ")
	jobs := e2e.Items[struct{ ID string }](w.Do(http.MethodGet, w.path(profile, "jobs"), nil))
	if len(jobs) != 1 {
		w.t.Fatalf("got %d jobs, want 1, after %+v", len(jobs), bot.Sent())
	}
	return w.path(profile, "jobs", jobs[0].ID)
}

// wantJobRefused runs a job, which must end without a model call because its person is not let in.
func (w *world) wantJobRefused(profile, job string) {
	w.t.Helper()
	before := len(w.calls(profile))
	started := w.Do(http.MethodPost, job+"/run", nil)
	e2e.Eventually(w.t, "the job is refused", func() bool {
		return strings.Contains(started.Body+w.Do(http.MethodGet, job+"/runs", nil).Body, "no longer allowed")
	})
	w.wantCalls(profile, before)
}
