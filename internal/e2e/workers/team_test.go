// Package workers tests the real server's board watchers, workers and kanban tools.
package workers

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
	"bulkhead/kanban"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	protocol     = "You are a kanban worker"
	serverCanary = "server-environment-canary"
	owner        = 1
	member       = 2
)

// shortTTL is a claim's that a test outlasts. A heartbeat may be two thirds of it late, as on a busy machine.
const shortTTL = 4 * time.Second

// team is one test's board, with profiles and a model of its own, on a server that other tests may share.
type team struct {
	*e2e.Client
	t        testing.TB
	server   *e2e.Server
	board    string
	members  []string
	model    *model.Server
	telegram *telegram.Server
}

// together runs scenarios at once on one server.
func together(t *testing.T, s *e2e.Server, scenarios map[string]func(*team)) {
	s.Env = append(s.Env, "ZED_THING="+serverCanary)
	s.Start()
	for name, scenario := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, s)
			scenario(m)
			for _, profile := range m.members { // before its fakes give up their ports
				m.Do(http.MethodDelete, e2e.ProfilePath(profile), nil)
			}
		})
	}
}

// alone runs a scenario on each database, with a server that it may restart.
func alone(t *testing.T, scenario func(*team)) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		m := newTeam(t, s.Start())
		defer s.Kill()
		scenario(m)
	})
}

func newTeam(t testing.TB, s *e2e.Server) *team {
	return &team{Client: e2e.NewClient(t, s.URL, s.Token), t: t, server: s, board: fmt.Sprint("b", rand.Uint32()), telegram: telegram.Start(t)}
}

func (m *team) restart() { m.Client = m.server.Start().Client }

func (m *team) think(respond func(model.Request) model.Answer) { m.model = model.Start(m.t, respond) }

func keyOf(profile string) string { return "model-key-of-" + profile }

// hire makes a profile for the board, and returns its name.
func (m *team) hire(role string, settings ...string) string {
	m.t.Helper()
	name := role + "-" + m.board
	m.PutProfile(name, fmt.Sprintf("model: {provider: openai-compatible, name: %s, base_url: %q, api_key_secret: MODEL_KEY}\n%s", role, m.model.URL, strings.Join(settings, "\n")))
	m.SetSecret(name, "MODEL_KEY", keyOf(name))
	m.members = append(m.members, name)
	return name
}

func (m *team) hireWithBot(role string, settings ...string) (string, *telegram.Bot) {
	m.t.Helper()
	token := fmt.Sprintf("%d:token-of-the-bot", 1000+rand.Int32())
	bot := m.telegram.AddBot(token)
	name := m.hire(role, append(settings, fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, require_mention: false, owners: [%d], members: [%d]}}", m.telegram.URL, owner, member))...)
	m.SetSecret(name, "TELEGRAM_BOT_TOKEN", token)
	bot.Compose(telegram.Private(owner, "a bot may write only to those who have written to it"))
	return name, bot
}

func (m *team) path(rest ...string) string {
	return strings.Join(append([]string{"/api/v1/boards", m.board}, rest...), "/")
}

// open puts the board in place, by default with all who were hired.
func (m *team) open(settings e2e.Args) {
	m.t.Helper()
	body := e2e.Args{"members": m.members}
	for key, value := range settings {
		body[key] = value
	}
	m.Do(http.MethodPut, m.path(), body).Want(http.StatusOK)
}

func (m *team) add(task kanban.NewTask) string {
	m.t.Helper()
	return e2e.Decode[kanban.Task](m.Do(http.MethodPost, m.path("tasks"), task).Want(http.StatusCreated)).ID
}

func (m *team) give(assignee, title string, parents ...string) string {
	m.t.Helper()
	return m.add(kanban.NewTask{Title: title, Assignee: assignee, Parents: parents})
}

func (m *team) change(id, action string, body e2e.Args) {
	m.t.Helper()
	m.Do(http.MethodPost, m.path("tasks", id, action), body).Want(http.StatusOK)
}

func (m *team) task(id string) kanban.Task {
	m.t.Helper()
	return e2e.Decode[kanban.Task](m.Do(http.MethodGet, m.path("tasks", id), nil).Want(http.StatusOK))
}

func (m *team) until(id, what string, holds func(kanban.Task) bool) (task kanban.Task) {
	m.t.Helper()
	e2e.Eventually(m.t, "task "+id+" "+what, func() bool {
		task = m.task(id)
		return holds(task)
	})
	return task
}

// settled waits until a task is done or blocked, and checks how its runs ended.
func (m *team) settled(id string, outcomes ...string) kanban.Task {
	m.t.Helper()
	task := m.until(id, "has settled", func(t kanban.Task) bool { return t.Status == kanban.Done || t.Status == kanban.Blocked })
	var got []string
	for _, run := range task.Runs {
		got = append(got, run.Outcome)
	}
	if !slices.Equal(got, outcomes) {
		m.t.Fatalf("the runs ended as %q, want %q: %+v", got, outcomes, task)
	}
	return task
}

// request waits for the first model call whose first message has a text, and that follows so many answers.
func (m *team) request(text string, answers int) model.Request {
	m.t.Helper()
	return m.model.Await(m.t, func(r model.Request) bool { return asks(r, text) && step(r) == answers })
}

func (m *team) has(text string, parts ...string) {
	m.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			m.t.Errorf("%q is missing from:\n%.4000s", part, text)
		}
	}
}

func (m *team) lacks(text string, parts ...string) {
	m.t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			m.t.Errorf("%q is in:\n%.4000s", part, text)
		}
	}
}

// told returns what a bot has sent with a text in it, once a later exchange shows that nothing more is on its way.
func (m *team) told(bot *telegram.Bot, chat telegram.Message, text string) []telegram.Sent {
	chat.Text = fmt.Sprint("ping", rand.Uint32())
	bot.Queue(chat)
	bot.AwaitText(chat.Text)
	return slices.DeleteFunc(bot.Sent(), func(s telegram.Sent) bool {
		return !strings.Contains(s.Text, text) || strings.HasPrefix(s.Text, "echo:")
	})
}

func (m *team) needSandbox(profile string) {
	if sandbox := m.Status(profile).Sandbox; sandbox.Kind == "off" {
		m.t.Skip(sandbox.Reason)
	}
}

func isWorker(r model.Request) bool { return strings.Contains(r.System, protocol) }

func asks(r model.Request, text string) bool { return strings.Contains(r.Messages[0].Text, text) }

func find(pattern, text string) string {
	if match := regexp.MustCompile(pattern).FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func taskOf(r model.Request) string { return find(`^# Task (\w+)`, r.Messages[0].Text) }

func madeIn(result string) string { return find(`"task_id":"(\w+)"`, result) }

// step is how many answers the model has given in the conversation.
func step(r model.Request) (answers int) {
	for _, message := range r.Messages {
		if message.Role == llm.Assistant {
			answers++
		}
	}
	return answers
}

// results are those of the calls that the request follows.
func results(r model.Request) (texts []string) {
	for i := len(r.Messages) - 1; r.Messages[i].Role == llm.Tool; i-- {
		texts = slices.Insert(texts, 0, r.Messages[i].Text)
	}
	return texts
}

func calls(all ...llm.Call) model.Answer { return model.Answer{Calls: all} }

func call(tool string, args e2e.Args) model.Answer { return calls(e2e.Call(tool, args)) }

func complete(summary string, artifacts ...string) model.Answer {
	return call("kanban_complete", e2e.Args{"summary": summary, "artifacts": artifacts})
}

// play gives a worker these answers in turn, and then completes its task with the last results. Other runs obey orders.
func play(r model.Request, answers ...model.Answer) model.Answer {
	switch {
	case !isWorker(r):
		return e2e.Obey(r)
	case step(r) < len(answers):
		return answers[step(r)]
	}
	return complete("finished\n" + strings.Join(results(r), e2e.Between))
}

// hold keeps a model call open until a gate is closed or its caller has gone.
func hold(r model.Request, gate <-chan struct{}) {
	select {
	case <-gate:
	case <-r.Context.Done():
	}
}

func order(tool string, args e2e.Args) string { return e2e.Order(e2e.Call(tool, args)) }
