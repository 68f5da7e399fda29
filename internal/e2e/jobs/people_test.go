package jobs

import (
	"net/http"
	"slices"
	"testing"

	"bulkhead/internal/cron"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

// toolsOf runs a job and returns the tools that its model was given.
func (p *profile) toolsOf(name string) []string {
	p.t.Helper()
	prompt := p.job(name).Prompt
	before := len(p.calls(prompt))
	p.run(name, cron.Succeeded)
	return p.awaitCalls(prompt, before+1).Tools
}

func TestAJobBelongsToItsProfileAndItsPerson(t *testing.T) {
	each(t, cases{
		"nobody sees or changes another's": func(t *testing.T, p *profile) {
			other := newProfile(t, p.server)
			othersOwner, _ := other.as("owner")
			ann, _ := p.as("chat")
			bob, _ := p.as("chat")
			job := ann.create(fields{"name": "mine", "schedule": yearly, "prompt": "fail"})
			run := ann.run(job.ID, cron.Failed)
			e2e.Lacks(t, run.Error+ann.job("mine").LastRun.Error+ann.runs("mine")[0].Error, "account")
			e2e.Has(t, p.job("mine").LastRun.Error, "account")
			for _, stranger := range []*profile{bob, othersOwner} {
				e2e.Equal(t, "jobs", len(stranger.jobs()), 0)
				for _, name := range []string{job.ID, "mine"} {
					for _, route := range [][2]string{{"GET", ""}, {"DELETE", ""}, {"POST", "/run"}, {"POST", "/pause"}, {"POST", "/resume"}, {"GET", "/runs"}, {"GET", "/runs/" + run.ID}} {
						stranger.Do(route[0], stranger.path("jobs", name)+route[1], nil).WantProblem(http.StatusNotFound, "job_not_found")
					}
					stranger.patch(name, fields{"prompt": "say theirs"}).WantProblem(http.StatusNotFound, "job_not_found")
				}
			}
			othersOwner.Do(http.MethodGet, p.path("jobs"), nil).Want(http.StatusNotFound)
			e2e.Equal(t, "the other profile's model calls", len(other.model.Requests()), 0)
		},
		"a member's jobs have limits": func(t *testing.T, p *profile) {
			p.putBot(everyRole, "limits: {jobs: 2, jobs_per_person: 1}")
			ann, annsID := p.as("chat")
			for key, value := range map[string]string{"deliver": "telegram:1", "schedule": "0,1 9 * * *", "timeout": "2h"} {
				body := fields{"schedule": yearly, "prompt": "say hi"}
				body[key] = value
				ann.post(body).WantProblem(http.StatusForbidden, "job_not_allowed")
			}
			body := fields{"schedule": yearly, "prompt": "say hi"}
			finished := ann.create(fields{"schedule": "in 1s", "prompt": "say hi"})
			ann.await(finished.ID, 1)
			job := ann.create(body)
			ann.patch(job.ID, fields{"deliver": "telegram:1"}).WantProblem(http.StatusForbidden, "job_not_allowed")
			ann.post(body).WantProblem(http.StatusTooManyRequests, "too_many_jobs", "jobs_per_person")
			ann.patch(finished.ID, fields{"schedule": yearly}).WantProblem(http.StatusTooManyRequests, "too_many_jobs")
			p.create(body)
			p.post(body).WantProblem(http.StatusTooManyRequests, "too_many_jobs", "limits.jobs")

			p.Do(http.MethodDelete, "/api/v1/tokens/"+annsID, nil).Want(http.StatusNoContent)
			e2e.Has(t, p.run(job.ID, cron.Failed).Error, "no longer allowed")
			e2e.Equal(t, "state", p.job(job.ID).State, cron.Paused)
		},
		"it runs with the role that its person has now, and pauses when they have none": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			p.tell(bot, telegram.Private(owner, "/cron add every 365d | say [SILENT]"), "Created")
			id := p.jobs()[0].ID
			e2e.Equal(t, "an owner's has delegation", slices.Contains(p.toolsOf(id), "delegate_task"), true)
			p.putBot("owners: [2], members: [1]", "")
			e2e.Equal(t, "a member's has delegation", slices.Contains(p.toolsOf(id), "delegate_task"), false)
			p.putBot("owners: [2]", "")
			p.run(id, cron.Failed)
			e2e.Equal(t, "chat", bot.AwaitText("is paused").Chat, 2)
			e2e.Equal(t, "calls", len(p.model.Requests()), 2)
			p.act(id, "resume").Want(http.StatusForbidden, "no longer allowed")
		},
		"an owner's edit or run does not raise a member's job": func(t *testing.T, p *profile) {
			ann, _ := p.as("chat")
			job := ann.create(fields{"schedule": yearly, "prompt": "say one"})
			p.patch(job.ID, fields{"prompt": "say two"}).Want(http.StatusOK)
			e2e.Equal(t, "after an edit", slices.Contains(p.toolsOf(job.ID), "delegate_task"), false)
			p.use(e2e.Args{"action": "run", "job_id": job.ID}, "two")
			e2e.Equal(t, "from an owner's turn", slices.Contains(p.awaitCalls("say two", 2).Tools, "delegate_task"), false)
		},
		"an editor who is demoted lowers the job": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			job := p.create(fields{"schedule": yearly, "prompt": "say one"})
			p.tell(bot, telegram.Private(owner, order(e2e.Args{"action": "update", "job_id": job.ID, "prompt": "say two"})), "Updated")
			e2e.Equal(t, "before", slices.Contains(p.toolsOf(job.ID), "delegate_task"), true)
			p.putBot("members: [1]", "")
			e2e.Equal(t, "after", slices.Contains(p.toolsOf(job.ID), "delegate_task"), false)
		},
		"a run's shell has neither the server's variables nor another profile's secrets": func(t *testing.T, p *profile) {
			other := newProfile(t, p.server)
			other.put("pass_secrets: [ZED_THING]")
			other.SetSecret(other.name, "ZED_THING", "canary-of-the-other")
			p.put("sandbox: none\napprovals: never")
			job := p.create(fields{"schedule": yearly, "prompt": e2e.Order(e2e.Call("terminal", e2e.Args{"command": "env"}))})
			e2e.Lacks(t, e2e.Has(t, p.run(job.ID, cron.Succeeded).Output, "PATH="), "ZED_THING", "BULKHEAD_ADMIN_TOKEN", "BULKHEAD_MASTER_KEY")
		},
		"it has no toolset that the run which made it lacked": func(t *testing.T, p *profile) {
			p.put("toolsets: [cronjob, memory]")
			p.use(e2e.Args{"action": "create", "name": "a", "schedule": yearly, "prompt": "say a"}, "Created")
			p.put("")
			e2e.Equal(t, "only memory", slices.Equal(p.toolsOf("a"), []string{"memory"}), true)
		},
		"a group sees only its own jobs, and their runs get no personal notes": func(t *testing.T, p *profile) {
			bot := p.addBot("")
			p.tell(bot, telegram.Private(owner, e2e.Order(e2e.Call("memory", e2e.Args{"action": "add", "target": "user", "content": "takes insulin"}))))
			p.tell(bot, telegram.Private(owner, "/cron add every 365d | say [SILENT] private"), "Created")
			p.tell(bot, telegram.Group(group, owner, "/cron add every 365d | say [SILENT] shared"), "Created")
			p.tell(bot, telegram.Private(owner, order(e2e.Args{"action": "create", "schedule": yearly, "prompt": "say [SILENT] named", "deliver": "telegram:-100"})), "Created")
			e2e.Lacks(t, p.tell(bot, telegram.Group(group, owner, "/cron"), "shared"), "private", "named")
			p.tell(bot, telegram.Group(group, owner, "/cron pause say [SILENT] private"), "there is no job")
			p.tell(bot, telegram.Group(group, otherMember, "/cron"), "no jobs")
			p.tell(bot, telegram.Private(owner, "/cron"), "shared", "private")
			for _, job := range p.jobs() {
				p.run(job.ID, cron.Succeeded)
			}
			e2e.Has(t, p.awaitCalls("say [SILENT] private", 1).System, "insulin")
			e2e.Lacks(t, p.awaitCalls("say [SILENT] shared", 1).System+p.awaitCalls("say [SILENT] named", 1).System, "insulin")
		},
		"bad fields are refused and change nothing": func(t *testing.T, p *profile) {
			p.SetSecret(p.name, "KEY", "a-value-to-keep-secret")
			job := p.create(fields{"name": "a/b ü", "schedule": "in 300d", "prompt": "use a-value-to-keep-secret"})
			e2e.Lacks(t, job.Prompt, "a-value-to-keep-secret")
			for code, bodies := range map[string][]fields{
				"invalid_schedule": {{"schedule": ""}, {"schedule": "0 0 30 2 *"}, {"schedule": "2020-01-01 10:00"}},
				"invalid_timezone": {{"timezone": "Mars/Olympus"}, {"timezone": "Local"}},
				"invalid_job":      {{"prompt": " "}, {"deliver": "origin"}, {"deliver": "owners"}, {"timeout": "soon"}, {"if_missed": "all"}},
				"invalid_chat":     {{"deliver": "pigeon:1"}},
				"no_such_channel":  {{"deliver": "telegram:1"}},
				"skill_missing":    {{"skills": []string{"nope"}}},
			} {
				for _, body := range bodies {
					p.patch(job.ID, body).WantProblem(http.StatusUnprocessableEntity, code)
				}
			}
			p.post(fields{"prompt": "x"}).WantProblem(http.StatusUnprocessableEntity, "invalid_schedule")
			p.patch("a%2Fb%20%C3%BC", fields{"schedule": "in 300d"}).Want(http.StatusOK)
			e2e.Equal(t, "the next time is unchanged", p.jobs()[0].NextRunAt.Equal(*job.NextRunAt), true)
		},
	})
}
