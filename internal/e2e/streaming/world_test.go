// Package streaming tests how the real server shows an answer while it is being written.
package streaming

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
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	owner = 1    // and their private chat, which takes drafts
	forum = -200 // where frames are real messages
	topic = 36
)

// scene is one profile with a bot and a model of its own.
type scene struct {
	*e2e.Client
	t       *testing.T
	name    string
	bot     *telegram.Bot
	model   *model.Server
	apiURL  string
	token   string
	answers chan model.Answer
}

func newScene(t *testing.T, s *e2e.Server, n int) *scene {
	fake := telegram.Start(t)
	c := &scene{
		Client: e2e.NewClient(t, s.URL, e2e.AdminToken), t: t, name: fmt.Sprint("p", n),
		apiURL: fake.URL, token: fmt.Sprintf("%d:the-token-of-the-bot", 100+n), answers: make(chan model.Answer, 8),
	}
	c.model = model.Start(t, func(r model.Request) model.Answer {
		select {
		case answer := <-c.answers:
			return answer
		case <-r.Context.Done():
			return model.Answer{}
		}
	})
	c.bot = fake.AddBot(c.token)
	c.configure("")
	c.SetSecret(c.name, "TELEGRAM_BOT_TOKEN", c.token)
	t.Cleanup(func() { // before the fakes give up their ports
		_, _ = c.Try(http.MethodDelete, e2e.ProfilePath(c.name), nil) // the server may be gone
	})
	return c
}

// configure takes settings of channels.telegram, each followed by a comma.
func (c *scene) configure(settings string) {
	c.PutProfile(c.name, e2e.ModelAt(c.model)+fmt.Sprintf("channels: {telegram: {%s api_url: %q, pace: false, require_mention: false, owners: [1]}}", settings, c.apiURL))
}

// play runs the cases at once, since they mostly wait.
func play(t *testing.T, s *e2e.Server, cases map[string]func(c *scene)) {
	s.Start()
	var all sync.WaitGroup
	var scenes atomic.Int64
	for title, test := range cases {
		all.Go(func() { t.Run(title, func(t *testing.T) { test(newScene(t, s, int(scenes.Add(1)))) }) })
	}
	all.Wait()
}

// slowly queues a model answer that waits after each chunk. Next lets one chunk follow, and finish all.
func (c *scene) slowly(answer model.Answer) (next, finish func()) {
	pause := make(chan struct{}, len(answer.Chunks))
	answer.Pause = pause
	c.answers <- answer
	return func() { pause <- struct{}{} }, func() { close(pause) }
}

func chunks(texts ...string) model.Answer { return model.Answer{Chunks: texts} }

func (c *scene) write(text string) telegram.Update {
	return c.bot.Queue(telegram.Topic(forum, topic, owner, text))
}

// begin has the forum show the first frame of "One two.".
func (c *scene) begin() (frame telegram.Sent, next, finish func()) {
	c.t.Helper()
	next, finish = c.slowly(chunks("One", " two."))
	c.write("count")
	return c.shows("One …")[0], next, finish
}

func texts(sent []telegram.Sent) (all []string) {
	for _, s := range sent {
		all = append(all, s.Text)
	}
	return all
}

// shows waits until the forum's messages end with these texts.
func (c *scene) shows(endings ...string) (messages []telegram.Sent) {
	c.t.Helper()
	c.bot.Await(fmt.Sprintf("the chat to show %.200q", endings), func() bool {
		messages = c.bot.Messages(forum)
		return slices.EqualFunc(texts(messages), endings, strings.HasSuffix)
	})
	return messages
}

type delivery struct {
	State        string
	MayDuplicate bool   `json:"may_duplicate"`
	NotBefore    string `json:"not_before"`
}

func (c *scene) deliveries() []delivery {
	return e2e.Items[delivery](c.Do(http.MethodGet, e2e.ProfilePath(c.name, "deliveries"), nil))
}

// endsWith waits until nothing is left to answer or send, and wants each of the chat's messages to start with its text.
func (c *scene) endsWith(chat int64, starts ...string) []telegram.Sent {
	c.t.Helper()
	c.bot.AwaitConfirmed()
	e2e.Eventually(c.t, "the profile is idle", func() bool {
		status := c.Status(c.name)
		return status.Queued+status.Running == 0 && !slices.ContainsFunc(c.deliveries(), func(d delivery) bool { return d.State != "sent" })
	})
	messages := c.bot.Messages(chat)
	if !slices.EqualFunc(texts(messages), starts, strings.HasPrefix) {
		c.t.Fatalf("the chat ends with %.300q, want %.300q", texts(messages), starts)
	}
	return messages
}

// callsTo returns the calls of any kind that a chat has got.
func (c *scene) callsTo(chat int64) []telegram.Call {
	return slices.DeleteFunc(c.bot.Calls(""), func(call telegram.Call) bool { return call.Params["chat_id"] != fmt.Sprint(chat) })
}

func (c *scene) wantPosted(n int) {
	c.t.Helper()
	if sent := c.bot.Sent(); len(sent) != n {
		c.t.Errorf("the bot posted %.200q, want %d messages", texts(sent), n)
	}
}
