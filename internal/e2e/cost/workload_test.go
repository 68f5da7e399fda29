package cost

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

// workload gives a server each kind of turn, through Telegram.
type workload struct {
	server *e2e.Server
	model  *model.Server
	bots   []*telegram.Bot
	seats  []*seat
	serial atomic.Int64
}

// seat is one chat with one profile's bot. Each of its turns returns when the right message has arrived there.
type seat struct {
	*workload
	profile string
	bot     *telegram.Bot
	id      int64
	jobID   string
}

// workloadModel is e2e.Obey that also writes summaries and completes tasks, and passes over the notices before a message.
func workloadModel() func(model.Request) model.Answer {
	chore := regexp.MustCompile(`chore \d+ end`)
	return func(r model.Request) model.Answer {
		asked := r.LastUser()
		own := asked[strings.LastIndexByte(asked, '\n')+1:]
		switch {
		case r.LastMessage().Role == llm.Tool:
			return e2e.Obey(r)
		case strings.HasPrefix(asked, "Summarise this"):
			return model.Answer{Text: "They talked."}
		case chore.MatchString(asked) && !strings.HasPrefix(own, "turn ") && !strings.HasPrefix(own, "call "):
			own = e2e.Order(e2e.Call("kanban_complete", e2e.Args{"summary": "did " + chore.FindString(asked)}))
		}
		return e2e.Obey(model.Request{Messages: []llm.Message{{Role: llm.User, Text: own}}})
	}
}

// newWorkload makes profiles that have a stored key, a polling bot with some chats, and a place on the board "work".
func newWorkload(t testing.TB, s *e2e.Server, profiles, chats, window int) *workload {
	w, platform := &workload{server: s, model: model.Start(t, workloadModel())}, telegram.Start(t)
	var members []string
	for i := range profiles {
		name, bot := addBotProfile(s, i, platform, w.model, window)
		members, w.bots = append(members, name), append(w.bots, bot)
		for chat := range int64(chats) {
			w.seats = append(w.seats, &seat{workload: w, profile: name, bot: bot, id: 100 + chat})
		}
	}
	s.Do(http.MethodPut, "/api/v1/boards/work", map[string]any{"members": members}).Want(http.StatusOK)
	return w
}

// each has every seat do something a number of times, all seats at once. The fakes then forget it.
func (w *workload) each(t testing.TB, times int, turn func(*seat)) {
	var all sync.WaitGroup
	for _, s := range w.seats {
		all.Go(func() {
			for range times {
				turn(s)
			}
		})
	}
	if all.Wait(); t.Failed() {
		t.FailNow()
	}
	w.model.Forget()
	for _, bot := range w.bots {
		bot.Forget()
	}
}

// awaitSweep waits for the pass over expired records that follows a start.
func (w *workload) awaitSweep(t testing.TB) {
	e2e.Eventually(t, "the first sweep has ended", func() bool {
		time.Sleep(200 * time.Millisecond) // each look costs the server CPU
		return strings.Contains(w.server.Do(http.MethodGet, "/metrics", nil).Body, `bulkhead_goroutines{name="watchers.retention"} 0`)
	})
}

func (s *seat) unique(word string) string { return fmt.Sprint(word, " ", s.serial.Add(1), " end") }

// expect waits for one more message with a text than the chat had before the cause.
func (s *seat) expect(text string, cause func()) {
	count := func() (n int) {
		for _, message := range s.bot.Messages(s.id) {
			n += strings.Count(message.Text, text)
		}
		return n
	}
	before := count()
	cause()
	s.bot.Await(fmt.Sprintf("%q in chat %d", text, s.id), func() bool { return count() > before })
}

func (s *seat) say(text, reply string) {
	s.expect(reply, func() { s.bot.Queue(telegram.Private(s.id, text)) })
}

func (s *seat) chat() {
	text := s.unique("turn")
	s.say(text, "echo: "+text)
}

// newChat is a turn in a chat that has had none.
func (s *seat) newChat() {
	(&seat{workload: s.workload, bot: s.bot, id: 1_000_000 + s.serial.Add(1)}).chat()
}

func (s *seat) tool() {
	text, path := s.unique("note"), fmt.Sprint(s.id, ".txt")
	s.say(e2e.Order(e2e.Call("write_file", e2e.Args{"path": path, "content": text}), e2e.Call("read_file", e2e.Args{"path": path}), e2e.Call("skills_list", nil)), text)
}

// addJob makes a job that reports to the chat, which must have had a turn.
func (s *seat) addJob(schedule, prompt string) string {
	return e2e.Decode[struct{ ID string }](s.server.Do(http.MethodPost, e2e.ProfilePath(s.profile, "jobs"),
		map[string]string{"schedule": schedule, "prompt": prompt, "deliver": fmt.Sprint("telegram:", s.id)}).Want(http.StatusCreated)).ID
}

func (s *seat) job() {
	prompt := fmt.Sprint("errand ", s.id)
	if s.jobID == "" {
		s.jobID = s.addJob("every 30d", prompt)
	}
	s.expect("echo: "+prompt, func() {
		s.server.Do(http.MethodPost, e2e.ProfilePath(s.profile, "jobs", s.jobID, "run"), nil).Want(http.StatusAccepted)
	})
}

// task is a turn that makes a task, that task's run, and the notice of its result.
func (s *seat) task() {
	title, before := s.unique("chore"), len(s.bot.Messages(s.id))
	s.say(e2e.Order(e2e.Call("kanban_create", e2e.Args{"board": "work", "title": title, "assignee": s.profile})), "did "+title)
	s.bot.Await("the reply as well as the notice", func() bool { return len(s.bot.Messages(s.id)) >= before+2 })
}

// everyKind is one turn of each kind.
func (s *seat) everyKind() {
	s.chat()
	s.newChat()
	s.tool()
	s.job()
	s.task()
}
