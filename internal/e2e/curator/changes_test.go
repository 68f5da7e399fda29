package curator

import (
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/llm"
	"bulkhead/internal/skills"
)

func changeCases() cases {
	all := cases{
		"a proposal changes nothing until it is accepted": func(p *profile) {
			p.putPair()
			before := p.snapshot("narrow-x", "broad-y")
			run := p.curate("proposed", append(merge(), e2e.Call("skills_list", nil), e2e.Call("skill_view", args{"name": "broad-y", "file_path": "SKILL.md"}))...)
			results := strings.Split(run.Summary, e2e.Between)
			same(p.t, "the staged list", results[4], "- broad-y: For a task.")
			e2e.Has(p.t, results[5], "Wash well. Rinse twice.")
			e2e.Has(p.t, run.Changes[1].Diff, "--- a/broad-y/SKILL.md", "\n-Wash well.\n+Wash well. Rinse twice.\n")
			same(p.t, "the skills", p.snapshot("narrow-x", "broad-y"), before)
			same(p.t, "proposals", p.overview().Proposals, []string{run.ID})
			p.decide(run, "undo").WantProblem(http.StatusConflict, "change_set_not_applied")
			p.decide(run, "reject").Want(http.StatusOK, `"rejected"`)
			p.decide(run, "accept").WantProblem(http.StatusConflict, "change_set_not_proposed")
			same(p.t, "the skills", p.snapshot("narrow-x", "broad-y"), before)

			run = p.curate("proposed", merge()...)
			chat, _ := p.Issue("chat", p.name)
			chat.Do(http.MethodPost, p.path("curator", "runs", run.ID, "accept"), nil).WantProblem(http.StatusForbidden, "forbidden")
			other := newProfile(p.t, p.server)
			other.decide(run, "accept").WantProblem(http.StatusNotFound, "curator_run_not_found")
			for range 2 {
				p.decide(run, "accept").Want(http.StatusOK, `"applied"`)
			}
			same(p.t, "the successor", p.skill("narrow-x").AbsorbedInto, "broad-y")
			same(p.t, "the version", p.skill("broad-y").Version, 2)
		},
		"a change set that fails halfway leaves nothing": func(p *profile) {
			p.putPair()
			run := p.curate("proposed", append(merge(), create("fresh-z", strings.Repeat("word ", 4000)))...)
			p.Do(http.MethodPut, p.path("skills", "filler-f"), args{"files": args{"SKILL.md": document("filler-f", ""), "big": strings.Repeat("\n", 1<<20-10000)}}).Want(http.StatusOK)
			p.configure("", "limits: {workspace_mb: 1}")
			before := p.snapshot("narrow-x", "broad-y")
			p.decide(run, "accept").WantProblem(http.StatusConflict, "skills_full")
			same(p.t, "the skills", p.snapshot("narrow-x", "broad-y"), before)
			same(p.t, "the change set", p.report(run.ID).ChangeSet, "proposed")
		},
		"a job made during a review stops its changes from applying by themselves": func(p *profile) {
			p.configure("review: apply")
			p.putPair()
			p.reviewWith(merge()...)
			release := p.hold()
			id := p.start(nil)
			same(p.t, "a second run's id", p.start(nil), id)
			p.post(args{"dry_run": true}, "curator", "runs").WantProblem(http.StatusConflict, "curator_busy", id)
			job := p.addJob("Do the dishes", "narrow-x")
			release()
			run := p.await(id)
			same(p.t, "the outcome", run.Status+" "+run.Code, "failed change_set_outdated")
			e2e.Has(p.t, run.Error, job)
			p.wantState("active", "narrow-x")
			same(p.t, "the version", p.skill("broad-y").Version, 1)
			same(p.t, "reviews", p.count(isReview), 1)
		},
		"a skill that a job lists absorbs another only if an owner accepts": func(p *profile) {
			p.putPair()
			p.addJob("Do the dishes", "broad-y")
			p.decide(p.curate("proposed", merge()...), "accept").Want(http.StatusOK)
			same(p.t, "the version", p.skill("broad-y").Version, 2)
		},
		"a dry run changes nothing, and a failed review keeps only the transitions": func(p *profile) {
			p.configure("stale_after: 1s, review: apply")
			p.putPair()
			p.reviewWith(merge()...)
			var id string
			e2e.Eventually(p.t, "a dry run finds both stale", func() bool {
				id = p.start(args{"dry_run": true})
				return len(p.await(id).Transitions) == 2
			})
			run := p.report(id)
			same(p.t, "a transition", run.Transitions[0], skills.Transition{Skill: "broad-y", From: "active", To: "stale"})
			same(p.t, "changes", len(run.Changes), 2)
			p.decide(run, "accept").WantProblem(http.StatusConflict, "change_set_not_proposed", "previewed")
			p.wantState("active", "narrow-x", "broad-y")

			p.script.Store(new(script(func(r model.Request) model.Answer {
				if r.LastMessage().Role == llm.Tool {
					return model.Answer{Status: http.StatusUnauthorized, Body: `{"error":{"message":"this key has expired"}}`}
				}
				return making(merge()...)(r)
			})))
			run = p.await(p.start(nil))
			same(p.t, "the status", run.Status, "failed")
			e2e.Has(p.t, run.Error, "this key has expired")
			p.wantState("stale", "narrow-x", "broad-y")

			before := p.snapshot("narrow-x", "broad-y")
			p.decide(p.curate("applied", merge()...), "undo").Want(http.StatusOK)
			same(p.t, "the stale skills", p.snapshot("narrow-x", "broad-y"), before)
		},
		"a review stays within the profile's budget": func(p *profile) {
			p.configure("", "budget: {daily_tokens: 10}")
			p.putPair()
			e2e.Has(p.t, p.await(p.start(nil)).Error, "daily_tokens")
			same(p.t, "reviews", p.count(isReview), 0)
		},
		"the chat command is for owners": func(p *profile) {
			bot := p.addBot()
			p.configure("")
			p.put("user", "narrow-x", "Rinse twice.")
			p.put("agent", "broad-y", "Wash well.")
			p.reviewWith(merge()...)
			say := func(from int64, text, want string) string {
				bot.Queue(telegram.Private(from, text))
				return bot.AwaitText(want).Text
			}
			say(member, "/curator run", "is for owners")
			say(owner, "/curator run dyr", "starts a run")
			say(owner, "/curator adopt narrow-x", "handed over")
			say(owner, "/curator run", "only proposed")
			id := p.overview().Proposals[0]
			say(owner, "/curator report", "+Wash well. Rinse twice.")
			say(owner, "/curator accept "+id, "are applied")
			p.wantState("archived", "narrow-x")
			say(owner, "/curator undo "+id, "were undone")
			say(owner, "/curator pin narrow-x", "is pinned")
			say(owner, "/curator", "left alone: narrow-x")
			same(p.t, "reviews", p.count(isReview), 1)
			p.Do(http.MethodGet, "/api/v1/audit?profile="+p.name, nil).Want(http.StatusOK, "curator.accept", "curator.undo", "skill.adopt", "curator.command")
		},
	}
	for name, meddle := range map[string]func(*profile){
		"its source has changed":   func(p *profile) { p.put("agent", "narrow-x", "Rinse thrice.") },
		"its source is pinned":     func(p *profile) { p.post(nil, "skills", "narrow-x", "pin").Want(http.StatusOK) },
		"its source is a person's": func(p *profile) { p.put("user", "narrow-x", "Rinse twice.") },
		"a skill names its source": func(p *profile) { p.put("user", "by-hand", "See narrow-x.") },
		"its target has changed":   func(p *profile) { p.put("agent", "broad-y", "Something else.") },
		"its target is archived":   func(p *profile) { p.Do(http.MethodDelete, p.path("skills", "broad-y"), nil).Want(http.StatusNoContent) },
		"its new name is taken":    func(p *profile) { p.put("user", "fresh-z", "Mine.") },
	} {
		all["a proposal is refused once "+name] = func(p *profile) {
			p.putPair()
			run := p.curate("proposed", view("broad-y"), absorb("narrow-x", "broad-y"), create("fresh-z", "New."))
			meddle(p)
			before := p.Do(http.MethodGet, p.path("skills"), nil).Body
			p.decide(run, "accept").WantProblem(http.StatusConflict, "change_set_outdated")
			same(p.t, "the skills", p.Do(http.MethodGet, p.path("skills"), nil).Body, before)
		}
	}
	return all
}
