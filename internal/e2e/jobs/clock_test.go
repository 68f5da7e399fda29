package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/cron"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

const skillText = "---\nname: tidy\ndescription: Tidies\n---\nStart at the top shelf."

func TestRunsAndTheirDelivery(t *testing.T) {
	each(t, cases{
		"an interval keeps its beat, and a run that spans ticks is one run and one skip": func(t *testing.T, p *profile) {
			job := p.create(fields{"schedule": "every 1s", "prompt": "slow"})
			e2e.Eventually(t, "three occurrences are skipped", func() bool { all := p.runs(job.ID); return len(all) > 1 && all[1].Occurrences >= 3 })
			p.awaitCalls("slow", 1)
			e2e.Equal(t, "records", len(p.runs(job.ID)), 2)
			e2e.Equal(t, "calls", len(p.calls("slow")), 1)
			p.release()
			all := p.await(job.ID, 3)
			e2e.Equal(t, "statuses", all[0].Status+" "+all[1].Status+" "+all[2].Status, "succeeded skipped succeeded")
			e2e.Equal(t, "started early", all[0].StartedAt.Before(*job.NextRunAt), false)
			e2e.Equal(t, "the third's time", all[2].DueAt.Sub(*job.NextRunAt), time.Duration(all[0].Occurrences+all[1].Occurrences+all[2].Occurrences-1)*time.Second)
			e2e.Equal(t, "one session for two runs", all[0].SessionID == all[2].SessionID, false)
		},
		"a hanging job and a failing one delay no other": func(t *testing.T, p *profile) {
			hanging := p.create(fields{"schedule": yearly, "prompt": "slow"})
			p.act(hanging.ID, "run").Want(http.StatusAccepted)
			request, other := p.awaitCalls("slow", 1), newProfile(t, p.server)
			limited := other.create(fields{"schedule": "in 1s", "prompt": "slow", "timeout": "1s"})
			failing, good := p.create(fields{"schedule": "in 1s", "prompt": "fail"}), p.create(fields{"schedule": "in 1s", "prompt": "say fine"})
			e2e.Equal(t, "output", p.await(good.ID, 1)[0].Output, "fine")
			e2e.Has(t, p.await(failing.ID, 1)[0].Error, "the account is closed")
			e2e.Equal(t, "code", other.await(limited.ID, 1)[0].Code, "timed_out")

			session := p.job(hanging.ID).LastRun.SessionID
			e2e.Equal(t, "the hanging one", p.job(hanging.ID).LastRun.Status, cron.Running)
			p.Do(http.MethodDelete, p.path("jobs", hanging.ID), nil).Want(http.StatusNoContent)
			e2e.Eventually(t, "its call and transcript are gone", func() bool {
				return request.Context.Err() != nil && p.Do(http.MethodGet, p.path("transcripts", session), nil).Status == http.StatusNotFound
			})
		},
		"a delivery that is refused for a while has its own state, and arrives once": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			bot.Intercept(func(call telegram.Call) *telegram.Fault {
				if call.Method == "sendMessage" {
					return telegram.BadGateway()
				}
				return nil
			})
			job := p.create(fields{"schedule": yearly, "prompt": "say news", "deliver": "telegram:1"})
			p.run(job.ID, cron.Succeeded)
			e2e.Eventually(t, "the record shows the trouble", func() bool { return p.job(job.ID).LastRun.DeliveryError != "" })
			e2e.Equal(t, "delivery", p.job(job.ID).LastRun.Delivery, "pending")
			bot.Intercept(nil)
			e2e.Eventually(t, "it is sent", func() bool { return p.job(job.ID).LastRun.Delivery == "sent" })
			e2e.Equal(t, "messages", len(bot.Sent()), 1)
			e2e.Equal(t, "calls", len(p.model.Requests()), 1)
		},
		"a result waits for its own bot, and borrows none": func(t *testing.T, p *profile) {
			other := newProfile(t, p.server)
			othersBot := other.addBot("")
			p.putBot(everyRole, "")
			waiting := p.create(fields{"schedule": "in 1s", "prompt": "say mine", "deliver": "telegram:1"})
			other.create(fields{"schedule": "in 1s", "prompt": "say theirs", "deliver": "telegram:1"})
			e2e.Equal(t, "delivery", p.await(waiting.ID, 1)[0].Delivery, "pending")
			othersBot.AwaitText("theirs")
			p.giveToken().AwaitText("mine")
			e2e.Equal(t, "the other's messages", len(othersBot.Sent()), 1)
		},
		"files go with the reply, and silence sends nothing": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			quiet := p.run(p.create(fields{"schedule": yearly, "prompt": "say [SILENT] all is well", "deliver": "telegram:1"}).ID, cron.Succeeded)
			e2e.Equal(t, "record", quiet.Delivery+" "+quiet.Output, "silent [SILENT] all is well")
			e2e.Equal(t, "deliveries", p.deliveries(), 0)
			prompt := e2e.Order(e2e.Call("write_file", e2e.Args{"path": "a.txt", "content": "figures"}), e2e.Call("send_file", e2e.Args{"path": "a.txt"}))
			p.run(p.create(fields{"schedule": yearly, "prompt": prompt, "deliver": "telegram:-100"}).ID, cron.Succeeded)
			bot.Await("the file", func() bool {
				return slices.ContainsFunc(bot.Sent(), func(s telegram.Sent) bool {
					return s.Chat == group && s.File != nil && string(s.File.Data) == "figures"
				})
			})
		},
		"a run has its skills, and fails without a model call if one is gone": func(t *testing.T, p *profile) {
			p.Do(http.MethodPut, p.path("skills", "tidy"), fields{"files": fields{"SKILL.md": skillText}}).Want(http.StatusOK)
			job := p.create(fields{"schedule": yearly, "prompt": "say done", "skills": []string{"tidy"}})
			p.use(e2e.Args{"action": "update", "job_id": job.ID, "name": "chores", "prompt": "", "skills": []string{}}, "Skills: `tidy`")
			p.run(job.ID, cron.Succeeded)
			e2e.Has(t, p.awaitCalls("say done", 1).System, "Start at the top shelf.")
			p.Do(http.MethodDelete, p.path("skills", "tidy"), nil).Want(http.StatusNoContent)
			e2e.Has(t, p.run(job.ID, cron.Failed).Error, `"tidy"`)
			e2e.Equal(t, "calls", len(p.calls("say done")), 1)
		},
		"a failure is told once, and its cause only to owners": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			local := p.create(fields{"name": "a", "schedule": yearly, "prompt": "fail"})
			for range 4 {
				p.run(local.ID, cron.Failed)
			}
			e2e.Equal(t, "notices", p.deliveries(), 1)
			e2e.Equal(t, "failures", p.job(local.ID).Failures, 4)
			e2e.Equal(t, "chat", bot.AwaitText("the account is closed").Chat, owner)
			p.run(p.create(fields{"name": "b", "schedule": yearly, "prompt": "fail", "deliver": "telegram:-100"}).ID, cron.Failed)
			told := bot.AwaitText("The job b failed")
			e2e.Equal(t, "chat", told.Chat, group)
			e2e.Lacks(t, told.Text, "account")
		},
		"a job stops at the budget with one notice": func(t *testing.T, p *profile) {
			p.addBot(e2e.Midday() + "budget: {daily_tokens: 10}")
			all := p.await(p.create(fields{"schedule": "every 1s", "prompt": "say more", "deliver": "telegram:1"}).ID, 2)
			e2e.Equal(t, "code", all[0].Code, "budget_exceeded")
			e2e.Equal(t, "notices", p.deliveries(), 1)
			e2e.Equal(t, "calls", len(p.model.Requests()), 0)
		},
		"a command that needs approval is denied": func(t *testing.T, p *profile) {
			p.put("sandbox: none")
			prompt := e2e.Order(e2e.Call("terminal", e2e.Args{"command": "rm -rf ./nothing-here && echo $((6*7))"}))
			e2e.Lacks(t, e2e.Has(t, p.run(p.create(fields{"schedule": yearly, "prompt": prompt}).ID, cron.Succeeded).Output, "nobody attends"), "42")
		},
		"nothing runs while the profile is paused or lacks its key": func(t *testing.T, p *profile) {
			p.PutProfile(p.name, strings.Replace(e2e.ModelAt(p.model), "}", ", api_key_secret: MODEL_KEY}", 1))
			job := p.create(fields{"schedule": "in 1s", "prompt": "say now"})
			p.act(job.ID, "run").WantProblem(http.StatusConflict, "profile_not_ready")
			p.Do(http.MethodPost, p.path("pause"), nil).Want(http.StatusOK)
			p.SetSecret(p.name, "MODEL_KEY", "the-key-of-this-profile")
			witness := newProfile(t, p.server)
			witness.await(witness.create(fields{"schedule": "in 1s", "prompt": "say later"}).ID, 1)
			e2e.Equal(t, "records", len(p.runs(job.ID)), 0)
			p.Do(http.MethodPost, p.path("resume"), nil).Want(http.StatusOK)
			e2e.Equal(t, "output", p.await(job.ID, 1)[0].Output, "now")
		},
		"a change of the profile's zone moves the clock": func(t *testing.T, p *profile) {
			job := p.create(fields{"schedule": time.Now().UTC().Add(time.Hour + 2*time.Second).Format(time.DateTime), "prompt": "say moved"})
			p.put("timezone: Africa/Lagos") // an hour ahead all year
			e2e.Equal(t, "output", p.await(job.ID, 1)[0].Output, "moved")
		},
		"only the newest transcripts are kept": func(t *testing.T, p *profile) {
			job := p.create(fields{"schedule": yearly, "prompt": "say again"})
			first := p.run(job.ID, cron.Succeeded)
			for range 51 {
				p.run(job.ID, cron.Succeeded)
			}
			all := p.runs(job.ID)
			e2e.Equal(t, "kept", fmt.Sprint(len(all), all[1].SessionID != "", all[2].SessionID != ""), "52 false true")
			p.Do(http.MethodGet, p.path("transcripts", first.SessionID), nil).Want(http.StatusNotFound)
			p.Do(http.MethodDelete, p.path("jobs", job.ID), nil).Want(http.StatusNoContent)
			e2e.Equal(t, "sessions", len(e2e.Items[struct{}](p.Do(http.MethodGet, p.path("sessions"), nil))), 0)
		},
	})
}
