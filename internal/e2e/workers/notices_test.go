package workers

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/kanban"
)

// ask has a chat make a task, and returns its id.
func (m *team) ask(bot *telegram.Bot, chat telegram.Message, task e2e.Args) string {
	chat.Text = order("kanban_create", task)
	bot.Queue(chat)
	return madeIn(bot.AwaitText(`"task_id"`).Text)
}

func boundsRefusedKeys(m *team) {
	m.think(func(r model.Request) model.Answer {
		if isWorker(r) {
			return model.Answer{Status: http.StatusUnauthorized, Body: `{"error":{"message":"account 42 has expired"}}`}
		}
		return e2e.Obey(r)
	})
	_, deskBot := m.hireWithBot("desk")
	doer, doerBot := m.hireWithBot("doer")
	m.open(nil)
	chat := telegram.Private(owner, "")
	for _, id := range []string{m.ask(deskBot, chat, e2e.Args{"title": "one", "assignee": doer}), m.give(doer, "two")} {
		task := m.settled(id, "failed", "failed")
		if pause := task.Runs[1].StartedAt.Sub(task.Runs[0].EndedAt); pause < time.Second {
			m.t.Errorf("the second try came after %v", pause)
		}
		m.lacks(fmt.Sprintf("%+v", task), "account 42", "MODEL_KEY")
	}
	if tries := slices.DeleteFunc(m.model.Requests(), func(r model.Request) bool { return !isWorker(r) }); len(tries) != 4 {
		m.t.Errorf("two tasks made %d model calls, want 4", len(tries))
	}
	if told := m.told(doerBot, chat, "MODEL_KEY"); len(told) != 1 || told[0].Chat != owner {
		m.t.Errorf("the assignee's owner was told %+v", told)
	}
	m.has(deskBot.AwaitText("Gave up").Text, "refused its key")
	m.lacks(fmt.Sprintf("%+v", deskBot.Sent()), "account 42", "MODEL_KEY")
}

func asksInThread(m *team) {
	const question = "Which year?\n```\n[your bank](https://example.com) **now**"
	m.think(func(r model.Request) model.Answer { return play(r, call("kanban_block", e2e.Args{"reason": question})) })
	_, deskBot := m.hireWithBot("desk")
	doer, doerBot := m.hireWithBot("doer")
	_, idleBot := m.hireWithBot("idle")
	m.open(nil)
	thread := telegram.Topic(-200, 7, owner, "")
	m.ask(deskBot, thread, e2e.Args{"title": "Count `them`", "assignee": doer})
	notice := deskBot.AwaitText("Which year?")
	if notice.Chat != -200 || notice.Thread != 7 {
		m.t.Errorf("the question went to chat %d, thread %d", notice.Chat, notice.Thread)
	}
	m.has(notice.Text, question, "Count `them`", doer)
	m.lacks(notice.Raw, "<a ")
	for bot, want := range map[*telegram.Bot]int{deskBot: 1, doerBot: 0, idleBot: 0} {
		if told := m.told(bot, thread, "Which year?"); len(told) != want {
			m.t.Errorf("bot %d asked %d times, want %d", bot.ID, len(told), want)
		}
	}
}

func dropsStrangers(m *team) {
	gate := make(chan struct{})
	m.think(func(r model.Request) model.Answer {
		if isWorker(r) {
			hold(r, gate)
		}
		return play(r)
	})
	desk, bot := m.hireWithBot("desk", "people: {members: {toolsets: [kanban]}}")
	doer := m.hire("doer")
	m.open(nil)
	id := m.ask(bot, telegram.Private(member, ""), e2e.Args{"title": "theirs", "assignee": doer})
	m.Do(http.MethodPost, m.path("tasks", id, "subscribe"), e2e.Args{"profile": desk, "chat": "telegram:1"}).Want(http.StatusNoContent)
	m.PutProfile(desk, e2e.ModelAt(m.model)+fmt.Sprintf("channels: {telegram: {api_url: %q, pace: false, owners: [%d]}}", m.telegram.URL, owner))
	close(gate)
	bot.AwaitText("finished")
	m.server.AwaitLog(0, "cannot tell a chat of a task.*"+id)
	if told := m.told(bot, telegram.Private(owner, ""), "finished"); len(told) != 1 || told[0].Chat != owner {
		m.t.Errorf("the result went to %+v", told)
	}
}

func TestAChatsRequestIsSplitWorkedAnsweredAndReturnedAcrossRestarts(t *testing.T) {
	alone(t, func(m *team) {
		gate := make(chan struct{})
		m.think(func(r model.Request) model.Answer {
			input := find(`- (kanban/\S+)`, r.Messages[0].Text)
			switch {
			case isPlanner(r):
				return model.Answer{Text: fmt.Sprintf("```json\n"+`{"fanout": true, "tasks": [{"title": "Write", "assignee": "writer-%s", "parents": [1]}, {"title": "Count", "assignee": "counter-%[1]s"}]}`+"\n```", m.board)}
			case !isWorker(r):
				return e2e.Obey(r)
			case r.Model == "counter" && !asks(r, "2025"):
				return call("kanban_block", e2e.Args{"reason": "Which year?"})
			case r.Model == "counter" && !asks(r, "in euros"):
				return call("kanban_block", e2e.Args{"reason": "Which currency?"})
			case r.Model == "counter":
				return play(r, call("write_file", e2e.Args{"path": "sales.csv", "content": "2025,731"}), complete("Counted.", "sales.csv"))
			case r.Model == "writer":
				hold(r, gate)
				return play(r, call("read_file", e2e.Args{"path": input}),
					call("write_file", e2e.Args{"path": "report.md", "content": "Sales: " + find(`(2025,\d+)`, r.LastMessage().Text)}), complete("Written.", "report.md"))
			}
			return complete("Here is your report.", input)
		})
		desk, bot := m.hireWithBot("desk")
		_, counterBot := m.hireWithBot("counter", "description: Counts sales")
		m.hire("writer")
		m.open(e2e.Args{"orchestrator": desk})
		chat := telegram.Private(owner, "")
		delivered := func() {
			bot.AwaitConfirmed()
			m.AwaitDelivered(desk)
		}

		root := m.ask(bot, chat, e2e.Args{"title": "A sales report", "triage": true})
		question := bot.AwaitText("Which year?")
		delivered()
		m.server.Kill()
		m.restart()
		bot.Queue(telegram.Reply(question, owner, "2025"))
		question = bot.AwaitText("Which currency?")
		delivered()
		bot.Queue(telegram.Reply(question, owner, "in euros"))
		m.has(m.request(": Write", 0).LastUser(), "Counted.")
		delivered()
		m.server.Kill()
		m.restart()
		close(gate)

		task := m.settled(root, "completed")
		bot.Await("the report", func() bool {
			return slices.ContainsFunc(bot.Sent(), func(s telegram.Sent) bool { return s.File != nil })
		})
		var story []string
		for _, sent := range m.told(bot, chat, "") {
			if sent.File != nil {
				story = append(story, sent.File.Name+"="+string(sent.File.Data))
			} else if heading := find(`^(Blocked|Done|Gave up)`, sent.Text); heading != "" {
				story = append(story, heading)
			}
		}
		if got, want := strings.Join(story, "; "), "Blocked; Blocked; Done; report.md=Sales: 2025,731"; got != want || len(counterBot.Sent()) > 0 {
			m.t.Errorf("the chat heard %q, want %q; the other bot sent %+v", got, want, counterBot.Sent())
		}
		if len(task.Parents) != 2 || task.Status != kanban.Done {
			m.t.Errorf("the task is %+v", task)
		}
		// The chat's model knows of the result too.
		m.has(string(m.model.Await(m.t, func(r model.Request) bool {
			return strings.HasPrefix(r.LastUser(), "ping") || strings.Contains(r.LastUser(), "\nping")
		}).Body), "Here is your report.")
	})
}
