package routes

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/slack"
)

// slackApp gives the profile "front" an app that calls its webhook.
func (w *world) slackApp(settings string) *slack.App {
	fake := slack.Start(w.t)
	app := fake.AddApp()
	w.profile("front")
	w.PutProfile(w.name("front"), w.document(fmt.Sprintf("sandbox: none\npeople: {members: {toolsets: [terminal]}}\n"+
		"channels: {slack: {api_url: %q, pace: false, streaming: false, owners: [U1], members: [U2], %s}}", fake.URL, settings)))
	w.t.Cleanup(func() { _, _ = w.Try(http.MethodDelete, w.path("front"), nil) }) // before the fake gives up its port
	w.SetSecret(w.name("front"), "SLACK_BOT_TOKEN", app.Token)
	w.SetSecret(w.name("front"), "SLACK_SIGNING_SECRET", app.SigningSecret)
	app.HookTo(w.slackHook())
	e2e.Eventually(w.t, "the app is connected", func() bool { return w.Status(w.name("front")).Channels["slack"].State == "connected" })
	return app
}

func (w *world) slackHook() string { return w.URL + "/hooks/" + w.name("front") + "/slack" }

func slackCommandsInAChannel(w *world) {
	w.profile("kid")
	app := w.slackApp("routes: [{chat: C2, profile: " + w.name("kid") + "}]")
	for _, command := range []string{"new", "retry", "undo", "compress", "model"} {
		app.Command("U1", "C1", "/"+command)
		app.AwaitText("C1", "`!"+command+"` in the thread")
	}
	app.Command("U1", "", "/new")
	app.AwaitText(slack.DirectChat("U1"), "Started a new conversation")

	hang := func(user, channel, profile string) <-chan struct{} {
		before := len(w.calls(profile))
		app.Write(slack.Message{User: user, Channel: channel, Mention: true, Text: "hang"})
		e2e.Eventually(w.t, "the turn runs", func() bool { return len(w.calls(profile)) > before })
		return w.calls(profile)[before].Context.Done()
	}
	own, _, _ := hang("U1", "C2", "kid"), hang("U2", "C2", "kid"), hang("U1", "C1", "front")
	app.Command("U1", "C2", "/stop")
	app.AwaitText("C2", "Stopped.")
	<-own
	e2e.Eventually(w.t, "only that turn has ended", func() bool { return w.Status(w.name("kid")).Running == 1 })
	app.Command("U1", "C2", "/stop")
	app.AwaitText("C2", "nothing of yours")
	if w.calls("kid")[1].Context.Err() != nil || w.calls("front")[0].Context.Err() != nil {
		w.t.Error("/stop ended someone else's turn, or one in another channel")
	}
}

// risky is a message whose command needs an approval, and then prints "ran" and the number.
func risky(number int) string {
	return e2e.Order(e2e.Call("terminal", e2e.Args{"command": fmt.Sprintf("rm -rf scratch; echo ran$((%d+0)) /new", number)}))
}

func slackDecisionsInThreads(w *world) {
	app, direct := w.slackApp(""), slack.DirectChat("U1")
	app.Write(slack.Message{User: "U1", Text: "hello"})
	root := app.AwaitText(direct, "echo: hello").TS
	app.Write(slack.Message{User: "U1", Thread: root, Text: risky(1)})
	app.AwaitText(direct, "May I run")
	app.Write(slack.Message{User: "U1", Thread: root, Text: "!approve"})
	app.AwaitText(direct, "ran1")

	// In a home channel the request itself begins the thread, and a later one can come under it.
	app.Command("U1", "C9", "/sethome")
	app.AwaitText("C9", "home chat")
	app.Write(slack.Message{User: "U2", Text: risky(2)})
	root = app.AwaitText("C9", "May I run").TS
	w.AwaitDelivered(w.name("front")) // until then, the id of the thread may not be stored
	app.Write(slack.Message{User: "U1", Channel: "C9", Thread: root, Text: "!approve"})
	app.AwaitText(slack.DirectChat("U2"), "ran2")
	app.Write(slack.Message{User: "U1", Channel: "C9", Thread: root, Text: risky(3)})
	app.AwaitText("C9", "$((3+0))")
	app.Write(slack.Message{User: "U1", Channel: "C9", Thread: root, Text: "!approve"})
	app.AwaitText("C9", "ran3")
}

func slackSpelling(w *world) {
	app, direct := w.slackApp("strangers: pair"), slack.DirectChat("U1")
	for _, step := range []struct {
		from, text string
		want       []string
	}{
		{"U1", "!help", []string{"!new: ", "!kanban: "}},
		{"U1", "!cron help", []string{"`!cron add"}},
		{"U1", "!model none", []string{"!model lists them"}},
		{"U1", "see /new and `/cron add`", []string{"echo: see /new and `/cron add`"}},
		{"U9", "hello", []string{"`!pair deny "}},
		{"U1", risky(1), []string{"Answer !approve or !deny", "+0)) /new"}},
	} {
		app.Write(slack.Message{User: step.from, Text: step.text})
		for _, want := range step.want {
			app.AwaitText(direct, want)
		}
	}
}

func refusedSignatures(w *world) {
	app := w.slackApp("")
	named := func() (inStatus, inWhy bool) {
		status := w.Status(w.name("front"))
		if state := status.Channels["slack"].State; state != "connected" {
			w.t.Errorf("the bot is %s", state)
		}
		names := func(text string) bool { return strings.Contains(text, "SLACK_SIGNING_SECRET") }
		return slices.ContainsFunc(status.Warnings, names), names(w.Do(http.MethodGet, w.path("front", "why")+"?chat=slack:"+slack.DirectChat("U1"), nil).Body)
	}
	for _, text := range []string{"first", "second"} { // with nothing on record, and after an answered message
		app.Post(w.slackHook(), app.Compose(slack.Message{User: "U1", Text: "lost"}).Events[0], "another secret", time.Now())
		if inStatus, inWhy := named(); !inStatus || !inWhy {
			w.t.Errorf("after a refused call, the secret is named in the status: %t, and by why: %t", inStatus, inWhy)
		}
		app.Write(slack.Message{User: "U1", Text: text})
		app.AwaitText(slack.DirectChat("U1"), "echo: "+text)
		app.AwaitAcknowledged()
		if inStatus, inWhy := named(); inStatus || inWhy {
			w.t.Error("the secret is still doubted after a good call")
		}
	}
}

func slackAnswersInThreads(w *world) {
	app := w.slackApp("")
	w.Do(http.MethodPut, "/api/v1/boards/"+w.name("board"), map[string]any{"members": []string{w.name("front")}})
	// The task waits to be let go, so that its question is the thread's last message.
	task := e2e.Call("kanban_create", e2e.Args{"title": "Report", "assignee": w.name("front"), "body": "ask which year", "initial_status": "blocked"})
	app.Write(slack.Message{User: "U1", Channel: "C1", Mention: true, Text: e2e.Order(task)})
	made := app.AwaitText("C1", "task_id")
	thread, id := made.Thread, regexp.MustCompile(`"task_id":"(\w+)"`).FindStringSubmatch(made.Text)
	if id == nil {
		w.t.Fatalf("no task was made: %s", made.Text)
	}
	w.Do(http.MethodPost, "/api/v1/boards/"+w.name("board")+"/tasks/"+id[1]+"/unblock", "{}").Want(http.StatusOK)
	app.AwaitText("C1", "Which year?")
	app.AwaitText("C1", "mention me")
	w.AwaitDelivered(w.name("front"))
	app.Write(slack.Message{User: "U1", Channel: "C1", Thread: thread, Text: "Does anyone know?"})
	app.Write(slack.Message{User: "U1", Channel: "C1", Mention: true, Text: "elsewhere"})
	app.AwaitText("C1", "elsewhere")
	app.Write(slack.Message{User: "U1", Channel: "C1", Thread: thread, Mention: true, Text: "the year is 2025"})
	app.AwaitText("C1", "Counted 2025")
	app.Write(slack.Message{User: "U1", Channel: "C1", Thread: thread, Mention: true, Text: "thank you"})
	app.AwaitText("C1", "thank you")
}
