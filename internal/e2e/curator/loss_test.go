package curator

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"bulkhead/curator"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
	"bulkhead/internal/skills"
)

const fastAgeing = "interval: 1s, min_idle: 1s, stale_after: 1s, archive_after: 2s, "

func lossCases() cases {
	return cases{
		"skills that a person wrote are never aged or merged": func(p *profile) {
			var names []string
			calls := []llm.Call{view("own-one"), patch("by-hand-0", "Keep", "Lose")}
			for i := range 50 {
				names = append(names, fmt.Sprint("by-hand-", i))
				p.put("user", names[i], "Keep me.")
			}
			before := p.snapshot(names...)
			p.reviewWith(append(calls, absorb(names[0], "own-one"), absorb(names[49], "own-one"))...)
			p.put("agent", "own-one", "Mine.")
			p.configure("interval: 1s, min_idle: 1s, review: apply")
			same(p.t, "a candidate by hand", strings.Contains(p.model.Await(p.t, isReview).LastUser(), "by-hand"), false)
			first := p.await(e2e.Items[curator.Curation](p.Do(http.MethodGet, p.path("curator", "runs"), nil))[0].ID)
			same(p.t, "refusals", strings.Count(first.Summary, "a person wrote it"), 3)
			p.configure(fastAgeing + "review: apply")
			p.awaitState("archived", "own-one")
			same(p.t, "the skills", p.snapshot(names...), before)
		},
		"a model that deletes every skill loses none, and the owner is told": func(p *profile) {
			bot := p.addBot()
			template := p.name + "-base"
			p.PutProfile(template, "template: true\nmodel: {provider: echo, name: echo}")
			p.Do(http.MethodPut, e2e.ProfilePath(template, "skills", "shared-s"), args{"origin": "agent", "files": args{"SKILL.md": document("shared-s", "Ours.")}}).Want(http.StatusOK)
			p.configure("review: apply", "extends: "+template)
			p.putPair()
			p.put("agent", "pinned-p", "Stay.")
			p.post(nil, "skills", "pinned-p", "pin").Want(http.StatusOK, `"pinned":true`)
			names := []string{"narrow-x", "broad-y", "pinned-p", "shared-s"}
			before := p.snapshot(names...)

			run := p.curate("", absorb("narrow-x", ""), absorb("narrow-x", "nowhere"), absorb("narrow-x", "broad-y"), view("narrow-x"), absorb("narrow-x", "narrow-x"))
			same(p.t, "refusals", strings.Count(run.Summary, "not archived"), 4)
			run = p.curate("applied", view("narrow-x"), view("broad-y"), absorb("narrow-x", "broad-y"), absorb("broad-y", "narrow-x"),
				absorb("pinned-p", "broad-y"), absorb("shared-s", "broad-y"), patch("pinned-p", "Stay", "Go"), patch("shared-s", "Ours", "Mine"))
			p.wantState("archived", "narrow-x")
			p.wantState("active", names[1:]...)
			e2e.Has(p.t, bot.AwaitText("undo "+run.ID).Text, "Merge narrow-x into broad-y")
			e2e.Has(p.t, p.Use(p.name, "s", "skill_view", args{"name": "narrow-x"}), "merged into broad-y")
			e2e.Has(p.t, p.Use(p.name, "s", "skill_manage", args{"action": "delete", "name": "pinned-p"}), "is pinned")
			p.decide(run, "undo").Want(http.StatusOK, `"undone"`)
			same(p.t, "the skills", p.snapshot(names...), before)
		},
		"what a paused job, an open task or a skill refers to stays": func(p *profile) {
			kept := []string{"for-job", "in-prompt", "for-task", "for-skill", "for-that-one"}
			for _, name := range kept {
				p.put("agent", name, map[string]string{"for-skill": "Then see `for-that-one`."}[name])
			}
			p.put("user", "by-hand", "First follow for-skill.")
			p.post(nil, "jobs", p.addJob("Use in-prompt, please", "for-job"), "pause").Want(http.StatusOK)
			p.addTask("for-task")
			p.put("agent", "target-t", "All.")
			p.configure("review: apply")
			calls := []llm.Call{view("target-t"), patch("for-skill", "Then", "Never")}
			for _, name := range kept {
				calls = append(calls, absorb(name, "target-t"))
			}
			run := p.curate("", calls...)
			same(p.t, "candidates", run.Candidates, []string{"target-t"})
			same(p.t, "refusals", strings.Count(run.Summary, "refers to it"), 6)

			p.put("agent", "ring-a", "See ring-b.")
			p.put("agent", "ring-b", "See ring-a.")
			p.configure(fastAgeing + "review: none")
			p.awaitState("archived", "ring-a")
			p.wantState("archived", "ring-b", "target-t")
			p.wantState("active", kept...)
		},
		"a merge needs a view of either skill, and the report names the other": func(p *profile) {
			p.putPair()
			e2e.Has(p.t, p.curate("", absorb("narrow-x", "broad-y")).Summary, "skill_view first")
			for viewed, unread := range map[string]string{"narrow-x": "broad-y", "broad-y": "narrow-x"} {
				run := p.curate("proposed", view(viewed), absorb("narrow-x", "broad-y"))
				e2e.Has(p.t, run.Describe("%s %s"), "did not read `"+unread+"`")
			}
			same(p.t, "the unread skill", p.curate("proposed", merge()...).Changes[0].Unread, "")
		},
		"a review leaves no skill pointing at one that it archives": func(p *profile) {
			p.putPair()
			p.put("agent", "third-z", "Dry.")
			look, away := view("broad-y"), absorb("narrow-x", "broad-y")
			for _, point := range []llm.Call{patch("third-z", "Dry.", "First follow narrow-x."), create("fresh-z", "See narrow-x.")} {
				run := p.curate("proposed", look, point, away)
				e2e.Has(p.t, run.Summary, "not archived: narrow-x must stay")
				same(p.t, "changes", len(run.Changes), 1)
				run = p.curate("proposed", look, away, point)
				e2e.Has(p.t, run.Summary, "not saved: it refers to narrow-x")
				same(p.t, "changes", len(run.Changes), 1)
			}
			run := p.curate("proposed", look, patch("broad-y", "Wash", "From narrow-x: wash"), away, patch("broad-y", "well", "twice"))
			same(p.t, "the merge", run.Changes[0].Into, "broad-y")
			e2e.Has(p.t, run.Changes[1].Diff, "+From narrow-x: wash twice.")
		},
		"undo archives a skill that a text outside the set names only with force": func(p *profile) {
			p.configure("review: apply")
			p.put("agent", "broad-y", "Wash well.")
			p.decide(p.curate("applied", create("fresh-z", "New."), patch("broad-y", "Wash well.", "See fresh-z.")), "undo").Want(http.StatusOK)
			p.wantState("archived", "fresh-z")

			run := p.curate("applied", create("fresh-w", "New."))
			p.put("user", "by-hand", "See fresh-w.")
			p.decide(run, "undo").WantProblem(http.StatusConflict, "change_set_outdated", "by-hand")
			job := p.addJob("Use fresh-w, please")
			p.decide(run, "undo").WantProblem(http.StatusConflict, "change_set_outdated", job)
			p.wantState("active", "fresh-w")
			p.post(args{"force": true}, "curator", "runs", run.ID, "undo").Want(http.StatusOK)
			p.wantState("archived", "fresh-w")
		},
		"jobs and tasks follow a merge and its undo": func(p *profile) {
			p.putPair()
			run := p.curate("proposed", merge()...)
			job, task := p.addJob("Do the dishes", "narrow-x"), p.addTask("narrow-x", "broad-y")
			fire := func(skill string) {
				fired := func(r model.Request) bool { return strings.Contains(r.System, "Follow the skill "+skill) }
				e2e.Eventually(p.t, "the job starts", func() bool { return p.post(nil, "jobs", job, "run").Status == http.StatusAccepted })
				e2e.Has(p.t, p.model.Await(p.t, fired).System, "Rinse twice.")
			}
			accepted := e2e.Decode[curator.Curation](p.decide(run, "accept").Want(http.StatusOK))
			same(p.t, "references", len(accepted.References), 2)
			same(p.t, "the task's skills", p.listed(task), []string{"broad-y"})
			fire("broad-y")
			e2e.Eventually(p.t, "the job ends", func() bool {
				return strings.Contains(p.Do(http.MethodGet, p.path("jobs", job, "runs"), nil).Body, "succeeded")
			})
			p.put("user", "added-z", "Dry.")
			p.Do(http.MethodPatch, p.path("jobs", job), args{"skills": []string{"broad-y", "added-z"}}).Want(http.StatusOK)
			p.decide(run, "undo").Want(http.StatusOK)
			same(p.t, "the job's skills", p.listed(p.path("jobs", job)), []string{"narrow-x", "added-z"})
			same(p.t, "the task's skills", p.listed(task), []string{"narrow-x", "broad-y"})
			fire("narrow-x")
		},
		"a review has the skill tools and no other": func(p *profile) {
			p.putPair()
			run := p.curate("", e2e.Call("terminal", args{"command": "ls"}), e2e.Call("write_file", args{"path": "a", "content": "b"}))
			same(p.t, "refusals", strings.Count(run.Summary, "there is no tool"), 2)
			request := p.model.Await(p.t, isReview)
			same(p.t, "tools", slices.Sorted(slices.Values(request.Tools)), []string{"skill_manage", "skill_view", "skills_list"})
			e2e.Has(p.t, request.Messages[0].Text, "narrow-x", "broad-y")
		},
		"undo restores every byte and mode": func(p *profile) {
			for _, name := range []string{"narrow-x", "broad-y"} {
				p.Do(http.MethodPut, p.path("skills", name), args{
					"origin": "agent", "files": args{"SKILL.md": "\ufeff" + strings.ReplaceAll(document(name, "Wash well."), "\n", "\r\n"), "scripts/run.sh": "echo " + name},
					"binary_files": map[string][]byte{"logo.png": {0x89, 0, 0xff, 1}}, "modes": args{"scripts/run.sh": "0750", "logo.png": "0400"},
				}).Want(http.StatusOK)
			}
			before := p.snapshot("narrow-x", "broad-y")
			run := p.curate("proposed", append(merge(), create("fresh-z", "New."), e2e.Call("skill_view", args{"name": "broad-y", "file_path": "scripts/run.sh"}),
				e2e.Call("skill_manage", args{"action": "remove_file", "name": "broad-y", "file_path": "scripts/run.sh"}))...)
			e2e.Has(p.t, run.Changes[0].Diff, "Files a/narrow-x/logo.png and /dev/null differ", "-echo narrow-x")
			p.decide(run, "accept").Want(http.StatusOK)
			same(p.t, "modes", p.skill("broad-y").Modes, map[string]string{"SKILL.md": "0644", "logo.png": "0400"})
			same(p.t, "origin", p.skill("fresh-z").Origin, "agent")
			p.decide(run, "undo").Want(http.StatusOK)
			same(p.t, "the skills", p.snapshot("narrow-x", "broad-y"), before)
			p.wantState("archived", "fresh-z")
		},
		"the oldest of many change sets can be undone, and nothing is pruned": func(p *profile) {
			p.configure("review: apply")
			p.put("agent", "broad-y", "Step 0.")
			var all []curator.Curation
			for i := range 6 {
				all = append(all, p.curate("applied", patch("broad-y", fmt.Sprint("Step ", i), fmt.Sprint("Step ", i+1))))
			}
			p.decide(all[0], "undo").WantProblem(http.StatusConflict, "change_set_outdated", "force")
			p.post(args{"force": true}, "curator", "runs", all[0].ID, "undo").Want(http.StatusOK)
			e2e.Has(p.t, p.skill("broad-y").Text["SKILL.md"], "Step 0.")
			e2e.Has(p.t, p.report(all[0].ID).Changes[0].Diff, "+Step 1.")
			same(p.t, "versions", len(e2e.Items[skills.Version](p.Do(http.MethodGet, p.path("skills", "broad-y", "versions"), nil))), 8)
		},
	}
}
