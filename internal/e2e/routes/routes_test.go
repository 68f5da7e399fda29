package routes

import (
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const open = people + ", require_mention: false"

func mostSpecificRouteWins(w *world) {
	w.profile("house", "trip", "kid")
	bot := w.botWithoutKey("front", open+`, routes: [{chat: -200, profile: ~house}, {chat: -200, thread: 7, profile: ~trip}, {user: 3, profile: ~kid},
		{chat: -100, profile: ~house, role: guest}]`)
	w.expect(bot, telegram.Topic(forum, 5, owner, "milk"), "house echo")
	if got := w.expect(bot, telegram.Topic(forum, 7, owner, "tickets"), "trip echo"); got.Thread != 7 {
		w.t.Errorf("the answer went to the topic %d", got.Thread)
	}
	w.expect(bot, telegram.Topic(forum, 7, child, "homework"), "kid echo")
	w.expect(bot, telegram.Private(child, "more"), "kid echo")
	w.expect(bot, telegram.Group(group, owner, "lowered"), "house echo")
	if calls := w.calls("house"); len(calls[0].Tools) == 0 || len(calls[1].Tools) > 0 {
		w.t.Errorf("an owner was offered %q, and under a guest's ceiling %q", calls[0].Tools, calls[1].Tools)
	}
	w.silence(bot, func() { bot.Queue(telegram.Topic(forum, 5, stranger, "let me in")) }, "house", "front")
	w.expect(bot, telegram.Private(owner, "unrouted"), "my set-up is not finished")
	if body := w.Do(http.MethodGet, w.path("trip", "deliveries"), nil).Want(http.StatusOK).Body; strings.Contains(body, "-200") {
		w.t.Errorf("the target has an outbox row: %s", body)
	}
}

func twoBotsNeverMix(w *world) {
	own := w.bot("shared", people)
	a, b := w.bot("a", people+", routes: [{profile: ~shared}]"), w.bot("b", people+", routes: [{profile: ~shared}]")
	for _, bot := range []*telegram.Bot{a, b, own} {
		w.expect(bot, telegram.Private(owner, "hello"), "shared echo")
	}
	w.Do(http.MethodDelete, w.path("a"), nil).Want(http.StatusNoContent)
	w.expect(w.bot("a", people+", routes: [{profile: ~shared}]"), telegram.Private(owner, "from a namesake"), "shared echo")
	w.wantCalls("shared", 4)
	for _, call := range w.calls("shared") {
		if len(call.Messages) != 1 {
			w.t.Errorf("a first message came with a history: %+v", call.Messages)
		}
	}
}

func noFallback(w *world) {
	w.profile("paused")
	w.Do(http.MethodPost, w.path("paused", "pause"), nil)
	w.PutProfile(w.name("base"), w.document("template: true"))
	bot := w.bot("front", open+", routes: [{chat: -1, profile: ~missing}, {chat: -2, profile: ~paused}, {chat: -3, profile: ~base}]")
	for chat, cause := range map[int64]string{-1: "does not exist", -2: "is paused", -3: "is a template"} {
		w.expect(bot, telegram.Group(chat, owner, "hello"), cause)
	}
	w.expect(bot, telegram.Private(owner, "hello"), "front echo")
	w.wantCalls("front", 1)
	w.Do(http.MethodPost, w.path("paused", "resume"), nil)
	w.expect(bot, telegram.Group(-2, owner, "again"), "paused echo: again")
	w.wantCalls("paused", 1)
	w.Do(http.MethodGet, w.path("front", "status"), nil).Want(http.StatusOK, "missing, which does not exist", "base, which is a template")
}

func redeliveryAcrossRoutes(w *world) {
	w.profile("a", "b")
	bot := w.bot("front", people)
	var updates []telegram.Update
	for _, target := range []string{"front", "a", "b", "front"} {
		w.configure("front", people+", routes: [{user: 1, profile: ~"+target+"}]")
		w.silence(bot, func() { bot.OfferAgain(updates...) }, "a", "b", "front")
		w.next(bot, owner, target+" echo", func() { updates = append(updates, bot.Queue(telegram.Private(owner, "hello"))) })
	}
	w.wantCalls("front", 2)
	w.wantCalls("a", 1)
	w.wantCalls("b", 1)
}

func laterWorkGoesBack(w *world) {
	w.profile("kid")
	bot := w.bot("front", people+", routes: [{user: 3, profile: ~kid}, {chat: -100, profile: ~kid}]")
	w.expect(bot, telegram.Private(owner, "hello"), "front echo")
	w.expect(bot, telegram.Private(child, "read this").With(telegram.File{Kind: "document", Name: "task.txt", Type: "text/plain", Data: []byte("add")}), "kid echo")
	w.expect(bot, telegram.Private(child, e2e.Order(e2e.Call("write_file", e2e.Args{"path": "sums.txt", "content": "2+2"}))), "kid ")
	w.expect(bot, telegram.Private(child, e2e.Order(e2e.Call("send_file", e2e.Args{"path": "sums.txt"}))), "kid ")
	w.settle(bot, "kid", "front")
	if sent := bot.Sent(); sent[len(sent)-1].File == nil || string(sent[len(sent)-1].File.Data) != "2+2" {
		w.t.Errorf("the file did not arrive: %+v", sent)
	}
	job := w.remind(bot, "kid", telegram.Private(child, ""))
	w.next(bot, child, "water the plants", func() { w.Do(http.MethodPost, job+"/run", nil) })
	w.settle(bot, "kid", "front")
	bot.FailNext("sendMessage", telegram.Refusal(http.StatusForbidden, "Forbidden: bot was blocked by the user"))
	e2e.Eventually(w.t, "the job runs again", func() bool { return w.Do(http.MethodPost, job+"/run", nil).Status < http.StatusBadRequest })
	e2e.Eventually(w.t, "the run's record shows the failed delivery", func() bool {
		return strings.Contains(w.Do(http.MethodGet, job+"/runs", nil).Body, `"delivery":"failed"`)
	})

	// A session's name shows the id of the bot's profile, so the target can know it.
	var via string
	for _, session := range e2e.Items[struct{ Name string }](w.Do(http.MethodGet, w.path("kid", "sessions"), nil)) {
		if _, id, routed := strings.Cut(session.Name, ":via:"); routed {
			via = id
		}
	}
	deliver := func(to string) e2e.Response {
		return w.Do(http.MethodPost, w.path("kid", "jobs"), map[string]string{"name": to, "schedule": "every 24h", "prompt": "news", "deliver": to})
	}
	deliver("telegram:1").WantProblem(http.StatusUnprocessableEntity, "no_such_channel")
	deliver("telegram:-100:77").WantProblem(http.StatusUnprocessableEntity, "no_such_channel")
	deliver("telegram:1:via:"+via).WantProblem(http.StatusUnprocessableEntity, "chat_not_routed")
	deliver("telegram:3:via:" + via).Want(http.StatusCreated)
	bot.AddChat(group)
	news := e2e.Decode[struct{ ID string }](deliver("telegram:-100").Want(http.StatusCreated))
	w.next(bot, group, "news", func() { w.Do(http.MethodPost, w.path("kid", "jobs", news.ID, "run"), nil) })

	w.configure("front", people)
	w.silence(bot, func() {
		w.wantJobRefused("kid", job)
		deliver("telegram:3:via:"+via).WantProblem(http.StatusUnprocessableEntity, "chat_not_routed")
	}, "kid", "front")
}

func approvalsFindTheirWay(w *world) {
	w.profile("client")
	w.PutProfile(w.name("client"), w.document("sandbox: none\npeople: {members: {toolsets: [terminal]}}"))
	bot := w.bot("front", open+", routes: [{chat: -100, profile: ~client}]")
	w.expect(bot, telegram.Group(group, member, "/sethome"), "only an owner")
	w.expect(bot, telegram.Group(group, owner, "/sethome"), "home chat")
	notice := map[string]string{"text": "closing early"}
	w.next(bot, group, "closing early", func() { w.Do(http.MethodPost, w.path("client", "notices"), notice).Want(http.StatusAccepted) })
	w.Do(http.MethodPost, w.path("front", "notices"), notice).WantProblem(http.StatusConflict, "no_home_chat")

	risky := telegram.Group(group, member, e2e.Order(e2e.Call("terminal", e2e.Args{"command": "mkdir scratch && rm -rf scratch && echo ran$((40+2))"})))
	request := w.expect(bot, risky, "May I run")
	w.next(bot, group, "ran42", func() { bot.Press(request, owner, "Approve") })
	w.expect(bot, risky, "May I run")
	w.expect(bot, telegram.Group(group, owner, "/approve"), "ran42")

	w.configure("front", open+", routes: [{chat: -100, profile: ~client, role: member}]")
	w.Do(http.MethodPost, w.path("client", "notices"), notice).WantProblem(http.StatusConflict, "no_home_chat")

	// With no home chat, only an owner whose direct chat is routed to the profile can be asked.
	w.expect(bot, risky, "no chat in which to reach an owner")
	w.configure("front", open+", routes: [{profile: ~client, chat: -100, role: member}, {user: 1, chat: 1, profile: ~client}]")
	bot.AddChat(owner)
	request = w.next(bot, owner, "May I run", func() { bot.Queue(risky) })
	w.settle(bot, "front") // until then, the id that the reply names may not be stored
	w.next(bot, group, "ran42", func() { bot.Queue(telegram.Reply(request, owner, "/approve")) })
}

func waitingMessages(w *world) {
	w.PutProfile(w.name("late"), w.document(""))
	routes := people + ", routes: [{user: 1, profile: ~late}"
	bot, doomed := w.bot("front", routes+", {user: 2, profile: ~late}]"), w.bot("doomed", routes+"]")
	w.expect(bot, telegram.Private(owner, "kept"), "Your message is saved")
	w.expect(bot, telegram.Private(member, "moved"), "Your message is saved")
	w.expect(doomed, telegram.Private(owner, "orphaned"), "Your message is saved")
	w.configure("front", routes+"]")
	w.Do(http.MethodDelete, w.path("doomed"), nil).Want(http.StatusNoContent)
	namesake := w.bot("doomed", routes+"]")
	w.next(bot, member, "send it again", func() { w.profile("late") })
	bot.AwaitText("late echo: kept")
	w.settle(namesake, "late", "doomed")
	if w.wantCalls("late", 1); len(namesake.Sent()) > 0 {
		w.t.Errorf("a namesake sent %+v", namesake.Sent())
	}
}

func movedGroupKeepsItsRoute(w *world) {
	const supergroup = -1000000000100
	w.profile("kid")
	bot := w.bot("front", open+", routes: [{chat: -100, profile: ~kid}]")
	job := w.remind(bot, "kid", telegram.Group(group, member, ""))
	bot.Migrate(group, supergroup)
	bot.QueueUpdates(bot.ComposeMigration(group, supergroup, owner)...)
	w.expect(bot, telegram.Group(supergroup, member, "hello"), "kid echo")
	w.next(bot, supergroup, "water the plants", func() { w.Do(http.MethodPost, job+"/run", nil) })
	w.wantCalls("front", 0)
}

func boardsAskInTheRoutedChat(w *world) {
	w.profile("lead", "other")
	bot := w.bot("front", open+", routes: [{chat: -100, profile: ~lead}, {user: 2, profile: ~other}]")
	w.Do(http.MethodPut, "/api/v1/boards/"+w.name("board"), map[string]any{"members": []string{w.name("lead")}})
	task := e2e.Call("kanban_create", e2e.Args{"title": "Report", "assignee": w.name("lead"), "body": "ask which year"})
	question := w.expect(bot, telegram.Group(group, owner, e2e.Order(task)), "Which year?")
	w.AwaitDelivered(w.name("front"))
	w.expect(bot, telegram.Reply(question, member, "not mine"), "other echo")
	w.expect(bot, telegram.Reply(question, owner, "the year is 2025"), "Counted 2025")
	w.wantCalls("front", 0)
}

func routedAnswerStreams(w *world) {
	w.profile("kid")
	bot := w.botWithoutKey("front", open+", streaming: true, routes: [{chat: -100, profile: ~kid}]")
	w.expect(bot, telegram.Group(group, member, "stream"), "So far")
	w.expect(bot, telegram.Group(group, member, "/stop"), "Stopped.")
	w.settle(bot, "kid", "front")
}
