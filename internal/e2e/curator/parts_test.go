package curator

import (
	"net/http"

	"bulkhead/curator"
	"bulkhead/internal/e2e"
)

func partCases() cases {
	return cases{
		"one merge of several is accepted with its edit, and the rest stay proposed": func(p *profile) {
			for _, name := range []string{"sencha", "tea", "mocha", "coffee"} {
				p.put("agent", name, "Boil it.")
			}
			before := p.snapshot("sencha", "tea")
			view := func(name string) args { return args{"name": name} }
			run := p.curate("proposed",
				e2e.Call("skill_view", view("sencha")), e2e.Call("skill_view", view("mocha")), e2e.Call("skill_view", view("tea")),
				create("kettles", "Fill it."), patch("tea", "Boil it.", "See kettles."),
				e2e.Call("skill_manage", args{"action": "delete", "name": "sencha", "absorbed_into": "tea"}),
				e2e.Call("skill_manage", args{"action": "delete", "name": "mocha", "absorbed_into": "coffee"}))
			only := func(name string) e2e.Response {
				return p.post(args{"only": []string{name}}, "curator", "runs", run.ID, "accept")
			}
			only("cocoa").WantProblem(http.StatusUnprocessableEntity, "not_in_change_set")
			p.post(args{"only": []string{}}, "curator", "runs", run.ID, "accept").Want(http.StatusUnprocessableEntity)
			accepted := e2e.Decode[curator.Curation](only("sencha").Want(http.StatusOK))
			same(p.t, "changes", len(accepted.Changes), 3)
			p.wantState("archived", "sencha")
			p.wantState("active", "mocha", "kettles")
			e2e.Has(p.t, p.skill("tea").Text["SKILL.md"], "See kettles.")
			only("sencha").Want(http.StatusOK)
			only("mocha").WantProblem(http.StatusUnprocessableEntity, "not_in_change_set", accepted.Rest)

			rest := p.report(accepted.Rest)
			same(p.t, "the rest", rest.ChangeSet, "proposed")
			e2e.Has(p.t, rest.Changes[0].Diff, "a/mocha/SKILL.md")
			p.decide(rest, "accept").Want(http.StatusOK)
			p.decide(run, "undo").Want(http.StatusOK)
			same(p.t, "the skills", p.snapshot("sencha", "tea"), before)
			p.wantState("archived", "mocha")
		},
	}
}
