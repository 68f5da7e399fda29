package jobs

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"bulkhead/internal/cron"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestTheToolAndTheChatCommand(t *testing.T) {
	each(t, cases{
		"a reminder comes back to its conversation from a fresh session": func(t *testing.T, p *profile) {
			p.use(e2e.Args{"action": "create", "name": "tea", "schedule": "in 1s", "prompt": "say tea is ready"}, "Created the job `tea`", "delivers to origin", "It is now")
			run := p.await("tea", 1)[0]
			e2e.Equal(t, "delivery", run.Delivery, "sent")
			e2e.Eventually(t, "the conversation has the reminder", func() bool {
				return slices.ContainsFunc(p.Messages(p.name, "s"), func(m e2e.Message) bool { return m.Role == "notice" && m.Text == "tea is ready" })
			})
			request := p.awaitCalls("say tea is ready", 1)
			e2e.Equal(t, "messages", len(request.Messages), 1)
			e2e.Equal(t, "has cronjob", slices.Contains(request.Tools, "cronjob"), false)
			e2e.Equal(t, "has memory", slices.Contains(request.Tools, "memory"), true)
			e2e.Equal(t, "state", p.job("tea").State, cron.Done)
			p.Do(http.MethodGet, p.path("transcripts", run.SessionID), nil).Want(http.StatusOK, "tea is ready")
		},
		"each profile's 17:00 is its own, and a change of zone moves it": func(t *testing.T, p *profile) {
			localHour := func(p *profile, id, name string) int {
				zone, _ := time.LoadLocation(name)
				return p.job(id).NextRunAt.In(zone).Hour()
			}
			for zone, p := range map[string]*profile{"America/Los_Angeles": newProfile(t, p.server), "Europe/Berlin": p} {
				p.put("timezone: " + zone)
				p.use(e2e.Args{"action": "create", "name": "call", "schedule": "daily at 17:00", "prompt": "say call"}, "in "+zone, " 17:00 ")
				e2e.Equal(t, zone, localHour(p, "call", zone), 17)
			}
			p.use(e2e.Args{"action": "create", "name": "own", "schedule": "0 17 * * *", "prompt": "say call", "timezone": "Asia/Kolkata"}, "in Asia/Kolkata")
			p.put("timezone: Asia/Tokyo")
			e2e.Equal(t, "moved", localHour(p, "call", "Asia/Tokyo"), 17)
			e2e.Equal(t, "kept", localHour(p, "own", "Asia/Kolkata"), 17)
		},
		"every action takes a name, and blank arguments change nothing": func(t *testing.T, p *profile) {
			p.use(e2e.Args{"action": "list"}, "There are no jobs")
			p.use(e2e.Args{"action": "create", "name": "Daily News", "schedule": yearly, "prompt": "say one"})
			p.use(e2e.Args{"action": "update", "job_id": "daily news", "prompt": "say two", "schedule": "", "name": ""}, "Updated the job `Daily News`", yearly)
			p.use(e2e.Args{"action": "pause", "name": "daily news"}, "paused")
			e2e.Equal(t, "result", p.use(e2e.Args{"action": "run", "job_id": "daily news"}), "two")
			e2e.Equal(t, "a second copy for the caller", p.runs(p.jobs()[0].ID)[0].Delivery, "none")
			p.use(e2e.Args{"action": "resume", "job_id": "daily news"}, "active", "Next: ")
			p.use(e2e.Args{"action": "list"}, "say two", "succeeded")
			p.use(e2e.Args{"action": "create", "name": "daily news", "schedule": "every 61 fortnights", "prompt": "x"}, "cannot use the schedule")
			twin := p.create(fields{"name": "daily news", "schedule": yearly, "prompt": "fail"})
			p.use(e2e.Args{"action": "remove", "job_id": "daily news"}, "2 jobs are named")
			p.use(e2e.Args{"action": "run", "job_id": twin.ID}, "the job failed", "the account is closed")
			p.use(e2e.Args{"action": "remove", "job_id": twin.ID}, "Removed")
			p.use(e2e.Args{"action": "run"}, "needs a job_id")
			p.use(e2e.Args{"action": "launch"}, "action must be")
			e2e.Equal(t, "jobs", len(p.jobs()), 1)
		},
		"two jobs run at once in one step, and the caller gives up its slot": func(t *testing.T, p *profile) {
			p.put("limits: {parallel_turns: 2}")
			a, b := p.create(fields{"schedule": yearly, "prompt": "slow a"}), p.create(fields{"schedule": yearly, "prompt": "slow b"})
			both := e2e.Order(e2e.Call("cronjob", e2e.Args{"action": "run", "job_id": a.ID}), e2e.Call("cronjob", e2e.Args{"action": "run", "job_id": b.ID}))
			p.Send(p.name, "s", "m", both).Want(http.StatusAccepted)
			p.awaitCalls("slow a", 1)
			p.awaitCalls("slow b", 1)
			p.act(a.ID, "run").WantProblem(http.StatusConflict, "job_running")
			p.release()
			p.SendAndWait(p.name, "s", "m", both).Want(http.StatusOK, "echo: slow a", "echo: slow b")
		},
		"a run ends with the turn that started it": func(t *testing.T, p *profile) {
			job := p.create(fields{"schedule": yearly, "prompt": "slow"})
			p.Send(p.name, "s", "", order(e2e.Args{"action": "run", "job_id": job.ID})).Want(http.StatusAccepted)
			p.awaitCalls("slow", 1)
			p.Do(http.MethodPost, p.path("sessions", "s", "stop"), nil).Want(http.StatusOK)
			e2e.Equal(t, "code", p.await(job.ID, 1)[0].Code, "interrupted")
			e2e.Equal(t, "calls", len(p.calls("slow")), 1)
		},
		"a one-shot that falls due during a run of it waits for that to end": func(t *testing.T, p *profile) {
			job := p.create(fields{"schedule": yearly, "prompt": "slow"})
			p.Send(p.name, "s", "", order(e2e.Args{"action": "run", "job_id": job.ID})).Want(http.StatusAccepted)
			p.awaitCalls("slow", 1)
			p.patch(job.ID, fields{"schedule": "in 1s"}).Want(http.StatusOK)
			p.await(p.create(fields{"schedule": "in 2s", "prompt": "say the clock has passed it"}).ID, 1)
			p.Do(http.MethodPost, p.path("sessions", "s", "stop"), nil).Want(http.StatusOK)
			p.awaitCalls("slow", 2)
			p.release()
			e2e.Equal(t, "it ran", slices.ContainsFunc(p.await(job.ID, 2), func(r cron.JobRun) bool { return r.Cause == "schedule" && r.Status == cron.Succeeded }), true)
			e2e.Equal(t, "state", p.job(job.ID).State, cron.Done)
		},
		"a parameter of Hermes Agent's is honoured or refused": func(t *testing.T, p *profile) {
			p.use(e2e.Args{"action": "create", "schedule": yearly, "prompt": "x", "repeat": 1}, "repeats")
			p.use(e2e.Args{"action": "create", "schedule": yearly, "prompt": "x", "repeat": 3}, "cannot count")
			p.use(e2e.Args{"action": "create", "schedule": yearly, "prompt": "x", "script": "check.py"}, "not supported")
			e2e.Equal(t, "jobs", len(p.jobs()), 0)
			p.use(e2e.Args{"action": "create", "name": "later", "schedule": "in 2h", "prompt": "x", "repeat": 1, "paused": true, "script": ""}, "Created")
			e2e.Equal(t, "state", p.job("later").State, cron.Paused)
			p.use(e2e.Args{"action": "resume", "job_id": "later"}, "active")
		},
		"/cron does it all without a model": func(t *testing.T, p *profile) {
			bot := p.addBot("timezone: Europe/Berlin")
			say := func(text string, parts ...string) { t.Helper(); p.tell(bot, telegram.Private(member, text), parts...) }
			say("/cron", "There are no jobs")
			say("/cron help", "/cron add")
			say("/cron next every weekday at 9am", " 09:00 CE", "Europe/Berlin")
			say("/cron add tomorrow", "put a bar between")
			say("/cron add every 1m | say spam", "more often than every 5m")
			say("/cron add every 365d | say a|b", "Created", "Next: ")
			say("/cron add “in 300 days” “say *later*”", "say *later*", "in 300 days")
			say("/cron pause SAY A|B", "paused")
			say("/cron resume say a|b", "active")
			say("/cron remove say *later*", "Removed")
			say("/cron runs say a|b", "not run yet")
			p.tell(bot, telegram.Private(guest, "/cron"), "may not have jobs")
			e2e.Equal(t, "model calls", len(p.model.Requests()), 0)

			before := len(bot.Sent())
			bot.Queue(telegram.Private(member, "/cron run say a|b"))
			e2e.Equal(t, "delivered", slices.ContainsFunc(bot.AwaitSent(before+2), func(s telegram.Sent) bool { return s.Text == "a|b" && s.Chat == member }), true)
			say("/cron runs say a|b", "succeeded")
			p.Do(http.MethodGet, "/api/v1/audit?profile="+p.name, nil).Want(http.StatusOK, "job.create", "job.remove", "job.run")
		},
	})
}
