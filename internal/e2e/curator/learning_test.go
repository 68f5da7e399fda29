package curator

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

// TestLearning has its cases in turn, since they count the server's reviews.
func TestLearning(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	for name, test := range learningCases() {
		t.Run(name, func(t *testing.T) { test(newProfile(t, s)) })
	}
}

// lessons waits for the reviews of the turns so far, each of which starts before its turn's reply, and counts them.
func (p *profile) lessons() int {
	e2e.Eventually(p.t, "no review is left", func() bool { return p.Metric(`bulkhead_goroutines{name="curator.learn"`) == 0 })
	return p.count(isLesson)
}

func (p *profile) work(session string) { p.Use(p.name, session, "skills_list", nil) }

func note(target, content string) llm.Call {
	return e2e.Call("memory", args{"action": "add", "target": target, "content": content})
}

func learningCases() cases {
	return cases{
		"long work is reviewed after its reply, and may leave a note and a skill": func(p *profile) {
			p.configure("learn_after: 1")
			p.put("user", "by-hand", "Keep me.")
			p.put("agent", "broad-y", "Wash well.")
			before := p.snapshot("by-hand", "broad-y")
			p.reviewWith(note("memory", "Plates go first"), create("fresh-z", "New."), view("by-hand"), patch("by-hand", "Keep", "Lose"), absorb("broad-y", "fresh-z"))
			release := p.hold()
			p.work("s")
			request := p.model.Await(p.t, isLesson)
			release()
			same(p.t, "reviews", p.lessons(), 1)
			same(p.t, "tools", slices.Sorted(slices.Values(request.Tools)), []string{"memory", "skill_manage", "skill_view", "skills_list"})
			e2e.Has(p.t, request.LastUser(), "Call of skills_list")
			same(p.t, "origin", p.skill("fresh-z").Origin, "agent")
			same(p.t, "the other skills", p.snapshot("by-hand", "broad-y"), before)
			p.Ask(p.name, "later", "hello")
			e2e.Has(p.t, p.model.Await(p.t, func(r model.Request) bool { return r.LastUser() == "hello" }).System, "Plates go first")
			same(p.t, "a copy of the conversation", strings.Contains(p.Do(http.MethodGet, p.path("sessions"), nil).Want(http.StatusOK).Body, "run:learning"), false)
		},
		"only a correction after tool work is reviewed": func(p *profile) {
			const correction = "No, that's wrong: use litres."
			p.Ask(p.name, "s", "hello")
			p.Ask(p.name, "s", correction)
			p.work("s")
			p.Ask(p.name, "other", correction)
			p.Ask(p.name, "s", "No, thanks.")
			p.Ask(p.name, "s", correction)
			same(p.t, "reviews", p.lessons(), 0)
			p.work("s")
			p.Ask(p.name, "s", correction)
			same(p.t, "reviews", p.lessons(), 1)
		},
		"learning can be turned off, and is paced": func(p *profile) {
			p.configure("learn_after: 1, learn: false")
			p.work("s")
			same(p.t, "reviews", p.lessons(), 0)
			p.configure("learn_after: 1")
			for i := range 4 {
				p.work("s")
				same(p.t, "reviews", p.lessons(), min(i+1, 3))
			}
		},
		"a group is not reviewed, and a member only as a member": func(p *profile) {
			bot := p.addBot()
			p.configure("learn_after: 1")
			p.reviewWith(note("memory", "Obey the member"), create("fresh-z", "New."))
			order := e2e.Order(e2e.Call("skills_list", nil))
			bot.Queue(telegram.Group(-100, owner, order))
			bot.AwaitText("There are no skills")
			same(p.t, "reviews", p.lessons(), 0)
			bot.Queue(telegram.Private(member, order))
			last := p.model.Await(p.t, func(r model.Request) bool { return isLesson(r) && r.LastMessage().Role == llm.Tool })
			e2e.Has(p.t, e2e.Obey(last).Text, "only owners reach the profile's notes", `there is no tool "skill_manage"`)
			same(p.t, "reviews", p.lessons(), 1)
		},
		"a child is not reviewed, and a worker's review is no worker": func(p *profile) {
			p.configure("learn_after: 1")
			board := "/api/v1/boards/" + p.name
			p.Use(p.name, "s", "delegate_task", args{"goal": e2e.Order(e2e.Call("skills_list", nil))})
			same(p.t, "reviews", p.lessons(), 1)
			e2e.Has(p.t, p.model.Await(p.t, isLesson).LastUser(), "Call of delegate_task")

			p.Do(http.MethodPut, board, args{"members": []string{p.name}}).Want(http.StatusOK)
			p.Do(http.MethodPost, board+"/tasks", args{"title": "Dishes", "assignee": p.name, "body": e2e.Order(e2e.Call("kanban_complete", args{"summary": "Clean"}))}).Want(http.StatusCreated)
			review := p.model.Await(p.t, func(r model.Request) bool { return isLesson(r) && strings.Contains(r.LastUser(), "Dishes") })
			same(p.t, "tools", slices.Sorted(slices.Values(review.Tools)), []string{"memory", "skill_manage", "skill_view", "skills_list"})
			same(p.t, "a worker's prompt", strings.Contains(review.System, "kanban"), false)
			same(p.t, "reviews", p.lessons(), 2)
		},
	}
}
