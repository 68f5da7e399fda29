package jobs

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"bulkhead/internal/cron"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/mcp"
)

func summaries(all []cron.JobRun) string {
	var each []string
	for _, run := range all {
		each = append(each, run.Summary())
	}
	return strings.Join(each, ", ")
}

func TestDowntimeGivesOneCatchUpOrOneVisibleMiss(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		p, tools := newProfile(t, s.Start()), mcp.Start(t, mcp.Options{})
		p.put(fmt.Sprintf("mcp_servers: {crm: {url: %q}}", tools.URL))
		plans := []struct {
			schedule, policy string
			down             time.Duration
			want             string
		}{
			{"every 1d", "catch_up", 24*time.Hour + time.Minute, "succeeded (late)"},
			{"every 1d", "skip", 24*time.Hour + time.Minute, "missed"},
			{"every 1h", "catch_up", 100*time.Hour + time.Minute, "succeeded (late, for 100 times)"},
			{"every 1h", "skip", 100*time.Hour + time.Minute, "missed (100 times)"},
			{"in 1h", "catch_up", 2 * time.Hour, "succeeded (late)"},
		}
		var jobs []cron.Job
		for i, plan := range plans {
			jobs = append(jobs, p.create(fields{"schedule": plan.schedule, "if_missed": plan.policy, "prompt": fmt.Sprint("say ", i)}))
		}
		cold := p.create(fields{"schedule": "in 1h", "prompt": e2e.Order(e2e.Call("mcp__crm__echo", e2e.Args{"text": "from the server"}))})
		damaged, paused := p.create(fields{"schedule": "every 1h", "prompt": "say never"}), p.create(fields{"schedule": "every 1h", "prompt": "say never"})
		p.act(paused.ID, "pause").Want(http.StatusOK, `"next_run_at":null`)
		s.Stop()

		for i, plan := range plans {
			backdate(s, jobs[i], plan.down)
		}
		backdate(s, cold, time.Hour)
		backdate(s, damaged, 200*time.Hour)
		s.Execute(`UPDATE jobs SET schedule = '99 * * * *' WHERE id = $1`, damaged.ID)
		s.Execute(`UPDATE jobs SET anchor = anchor - $1 WHERE id = $2`, (10 * time.Hour).Microseconds(), paused.ID)
		s.Start()
		p.reconnect()

		for i, plan := range plans {
			e2e.Equal(t, plan.schedule+" "+plan.policy, summaries(p.await(jobs[i].ID, 1)), plan.want)
			e2e.Equal(t, "calls", len(p.calls(fmt.Sprint("say ", i))), strings.Count(plan.want, "succeeded"))
		}
		e2e.Has(t, p.await(cold.ID, 1)[0].Output, "from the server")
		e2e.Has(t, p.await(damaged.ID, 1)[0].Error, "minute (0-59)")
		e2e.Equal(t, "the damaged job", p.job(damaged.ID).State, cron.Paused)
		e2e.Equal(t, "resumed into the past", e2e.Decode[cron.Job](p.act(paused.ID, "resume").Want(http.StatusOK)).NextRunAt.Before(time.Now()), false)
		e2e.Equal(t, "calls", len(p.calls("say never")), 0)
		e2e.Equal(t, "missed", p.Metric(`bulkhead_job_runs_total{outcome="missed"`), 101)

		for _, job := range p.jobs() {
			if job.State == cron.Active {
				p.act(job.ID, "pause").Want(http.StatusOK)
			}
		}
		e2e.Eventually(t, "a profile with no active job has no goroutine", func() bool { return p.Metric(`bulkhead_goroutines{name="cron.`) == 0 })
	})
}

func TestAnInterruptedRunGoesOnUntilItHasDiedThreeTimes(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Args = []string{"--drain-timeout", "1s"}
		lucky, doomed := newProfile(t, s.Start()), newProfile(t, s)
		restart := func(end func()) {
			end()
			s.Start()
			lucky.reconnect()
			doomed.reconnect()
		}
		bot, doomedBot := lucky.addBot(""), doomed.addBot("")
		reminder := fields{"name": "tea", "schedule": "in 1s", "prompt": "slow", "deliver": "telegram:1"}
		lucky.create(reminder)
		doomed.create(reminder)
		nested := doomed.create(fields{"schedule": yearly, "prompt": "slow inside"})
		doomed.Send(doomed.name, "s", "", order(e2e.Args{"action": "run", "job_id": nested.ID})).Want(http.StatusAccepted)
		doomed.awaitCalls("slow inside", 1)

		for i, end := range []func(){s.Kill, s.Stop, s.Kill} { // a clean stop is no death
			lucky.awaitCalls("slow", i+1)
			doomed.awaitCalls("slow", i+1)
			restart(end)
		}
		doomed.awaitCalls("slow", 4)
		lucky.release()
		e2e.Eventually(t, "the reminder is sent", func() bool { return lucky.job("tea").LastRun.Delivery == "sent" })
		restart(s.Kill)

		e2e.Equal(t, "the lucky one", summaries(lucky.runs("tea")), "succeeded")
		e2e.Equal(t, "messages", len(bot.Sent()), 1)
		e2e.Equal(t, "the doomed one", doomed.await("tea", 1)[0].Code, "interrupted")
		doomedBot.AwaitText("died 3 times")
		e2e.Equal(t, "calls", len(doomed.calls("slow")), 4)
		e2e.Equal(t, "a run from inside a turn", doomed.await(nested.ID, 1)[0].Code, "interrupted")
		e2e.Equal(t, "its calls", len(doomed.calls("slow inside")), 1)
	})
}
