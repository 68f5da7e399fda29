package keeping

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
)

const day = 24 * time.Hour

// age makes all that is stored so far older.
func (db database) age(by time.Duration) {
	for _, dated := range []string{"events.created_at", "sessions.created_at", "sessions.updated_at", "inbox.received_at", "outbox.created_at", "job_runs.ended_at", "task_events.at"} {
		table, column, _ := strings.Cut(dated, ".")
		db.exec(`UPDATE `+table+` SET `+column+` = `+column+` - $1`, by.Microseconds())
	}
}

// awaitCount waits, since retention takes one kind of row after another.
func (db database) awaitCount(what, profile, table, condition string, want int) {
	db.t.Helper()
	e2e.Becomes(db.t, what, func() int { return db.count(profile, table, condition) }, want)
}

func (db database) awaitNone(profile, table, condition string) {
	db.t.Helper()
	db.awaitCount(table+" where "+condition, profile, table, condition, 0)
}

func TestLongConversationLosesOnlyItsOldTurns(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models, db := model.Start(t, e2e.Obey), open(t, s)
		s.Start().PutProfile("base", "template: true")
		s.PutProfile("acme", e2e.ModelAt(models)+"extends: base")
		s.PutProfile("other", echo)
		upload := func(id, text string) {
			s.Do("POST", e2e.ProfilePath("acme", "sessions", "long", "messages?wait=true"),
				map[string]any{"id": id, "text": text, "files": []map[string]string{{"name": id + ".txt", "data": "aGVsbG8="}}}).Want(200)
		}
		for i := range 5 { // more files than one batch takes
			upload(fmt.Sprint("old", i), "an ancient word")
		}
		s.Use("acme", "long", "session_search", e2e.Args{"query": "ancient"})
		s.Ask("acme", "quiet", "ancient too")
		s.Use("acme", "quiet", "session_search", e2e.Args{"query": "ancient"})
		s.Ask("other", "s", "ancient but kept")
		db.age(2 * day)
		// A turn that began before the limit and ended after it.
		s.Use("acme", "long", "skills_list", nil)
		db.exec(`UPDATE events SET created_at = created_at - $1 WHERE kind IN ('message', 'step')`, (2 * day).Microseconds())
		upload("new", "a recent word")
		all := s.Messages("acme", "long")
		if db.count("acme", "search_entries", "TRUE") == 0 {
			t.Fatal("nothing was indexed")
		}

		s.PutProfile("base", "template: true\nretention: {transcripts: 1d}")
		db.awaitNone("acme", "sessions", "pruned_seq < 14 AND name = 'long' OR name = 'quiet' AND pruned_seq < last_seq")
		left := s.Messages("acme", "long")
		e2e.Equal(t, "what is left", fmt.Sprint(left), fmt.Sprint(all[len(all)-6:]))
		db.awaitCount("files", "acme", "files", "TRUE", 1)
		db.awaitCount("their weight is given back", "acme", "file_totals", "weight = 1024", 1)
		db.awaitCount("search entries", "acme", "search_entries", "TRUE", 0)
		e2e.Equal(t, "the other profile's messages", len(s.Messages("other", "s")), 2)
		e2e.Eventually(t, "the events are counted", func() bool { return s.Metric(`bulkhead_pruned_rows_total{kind="transcript_events"}`) == 20 })

		s.SendAndWait("acme", "long", "old0", "an ancient word").WantProblem(404, "reply_expired")
		socket := s.Socket("acme")
		socket.Write(e2e.Frame{Type: "subscribe", Session: "long", After: 1})
		e2e.Equal(t, "the replay's start", socket.ReadUntil("message")[0].Seq, left[0].Seq)
		emptied := s.Socket("acme")
		emptied.Write(e2e.Frame{Type: "subscribe", Session: "quiet"})
		emptied.Write(e2e.Frame{Type: "send", ID: "back", Session: "quiet", Text: "back"})
		frames := emptied.ReadUntil("reply")
		e2e.Equal(t, "the numbers go on", frames[len(frames)-1].Seq, 8)

		e2e.Equal(t, "the reply", s.Ask("acme", "long", "more"), "echo: more")
		seen := models.Await(t, func(req model.Request) bool { return req.LastUser() == "more" })
		e2e.Equal(t, "messages that the model sees", len(seen.Messages), 7)
		if found := s.Use("acme", "search", "session_search", e2e.Args{"query": "word"}); strings.Contains(found, "ancient") || !strings.Contains(found, "recent") {
			t.Errorf("the search found %s", found)
		}
	})
}

func TestBookkeepingExpiresButNothingThatIsNeeded(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		platform, db := telegram.Start(t), open(t, s)
		bot := platform.AddBot(botToken)
		s.Start().PutProfile("acme", echo+withBot(platform))
		s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", botToken)
		bot.FailNext("sendMessage", telegram.Refusal(403, "Forbidden: bot was blocked by the user"))
		bot.Queue(telegram.Private(2, "undeliverable"))
		e2e.Eventually(t, "a delivery has failed", func() bool { return db.count("acme", "outbox", "state = 'failed'") == 1 })
		bot.Queue(telegram.Private(1, "hello"))
		bot.AwaitText("hello")
		job := e2e.Decode[struct{ ID string }](s.Do("POST", e2e.ProfilePath("acme", "jobs"), map[string]string{"name": "j", "schedule": "every 24h", "prompt": "tick", "deliver": "telegram:1"})).ID
		for i := range 2 {
			s.Do("POST", e2e.ProfilePath("acme", "jobs", job, "run"), nil)
			e2e.Eventually(t, "the run is delivered", func() bool { return db.count("acme", "outbox", "state = 'sent'") == 2+i })
		}
		db.awaitNone("acme", "inbox", "state = 'open'")
		s.Stop()
		db.age(31 * day)

		s.Start()
		db.awaitNone("acme", "outbox", "state = 'sent'")
		db.awaitCount("receipts", "acme", "inbox", "TRUE", 0)
		db.awaitCount("conversations and runs, by default", "acme", "sessions", "pruned_seq = 0", 4)
		e2e.Becomes(t, "runs that still show their delivery", func() int {
			return strings.Count(s.Do("GET", e2e.ProfilePath("acme", "jobs", job, "runs"), nil).Body, `"delivery":"sent"`)
		}, 2)

		recent := bot.Queue(telegram.Private(1, "recent"))
		bot.AwaitText("recent")
		s.PutProfile("acme", echo+withBot(platform)+"retention: {transcripts: 1s, events: 1s}")
		db.awaitNone("acme", "events", "TRUE")
		db.awaitNone("acme", "outbox", "state = 'sent'")
		db.awaitNone("acme", "job_runs", "seq = 1")
		db.awaitCount("the job's last run", "acme", "job_runs", "session_id = ''", 1)
		db.awaitCount("sessions, of which one has a recent id", "acme", "sessions", "TRUE", 1)
		db.awaitCount("the count of sessions", "acme", "session_counts", "sessions = 1", 1)
		db.awaitCount("failed deliveries", "acme", "outbox", "state = 'failed'", 1)

		bot.OfferAgain(recent)
		bot.Queue(telegram.Private(1, "last"))
		bot.AwaitText("last")
		e2e.Equal(t, "answers to a redelivered message", strings.Count(fmt.Sprint(bot.Messages(1)), "recent"), strings.Count(fmt.Sprint(bot.AwaitText("recent")), "recent"))
	})
}

func TestShortRetentionSparesWhatRuns(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		release, db := make(chan struct{}), open(t, s)
		models := model.Start(t, func(req model.Request) model.Answer {
			switch {
			case strings.Contains(req.LastUser(), "slow"):
				return model.Answer{Text: "at last", Pause: release}
			case len(req.Messages) == 1 && strings.Contains(req.LastUser(), "quick task"):
				return model.Answer{Calls: []llm.Call{e2e.Call("kanban_complete", e2e.Args{"summary": "finished"})}}
			}
			return model.Answer{Text: "done"}
		})
		s.Args = []string{"--audit-retention", "1s"}
		s.Start().PutProfile("acme", e2e.ModelAt(models)+"retention: {transcripts: 1s, events: 1s}")
		s.Do("PUT", "/api/v1/boards/b", map[string]any{"members": []string{"acme"}})
		task := func(title string) string {
			return e2e.Decode[struct{ ID string }](s.Do("POST", "/api/v1/boards/b/tasks", map[string]string{"title": title, "assignee": "acme"})).ID
		}
		slow := task("slow task")
		s.Send("acme", "busy", "1", "slow question")
		s.Send("acme", "busy", "2", "next question")
		for _, text := range []string{"slow task", "slow question"} {
			models.Await(t, func(req model.Request) bool { return strings.Contains(req.LastUser(), text) })
		}
		quick := task("quick task")
		e2e.Eventually(t, "the finished task's run and events are gone", func() bool {
			return s.Metric(`bulkhead_pruned_rows_total{kind="runs"}`) > 0 && db.text(`SELECT count(*) FROM task_events WHERE task_id = $1`, quick) == "0"
		})
		s.Do("GET", "/api/v1/boards/b/tasks/"+quick, nil).Want(200, `"status":"done"`, "finished")
		db.awaitCount("the running task's session", "acme", "sessions", "realm = 'run:worker'", 1)
		e2e.Equal(t, "the running task has its events", db.text(`SELECT count(*) FROM task_events WHERE task_id = $1 AND kind = 'created'`, slow), "1")
		e2e.Equal(t, "the running turn's message", len(s.Messages("acme", "busy")), 1)
		db.awaitNone("acme", "audit", "action = 'profile.put'")
		e2e.Eventually(t, "audit entries are counted", func() bool { return s.Metric(`bulkhead_pruned_rows_total{kind="audit"}`) > 0 })
		socket := s.Socket("acme")
		socket.Write(e2e.Frame{Type: "subscribe", Session: "busy"})
		socket.ReadUntil("message")
		close(release)
		for _, want := range []string{"at last", "done"} {
			frames := socket.ReadUntil("reply")
			e2e.Equal(t, "a reply", frames[len(frames)-1].Text, want)
		}
	})
}
