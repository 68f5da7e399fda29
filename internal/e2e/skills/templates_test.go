package skills_test

import (
	"net/http"
	"testing"

	"bulkhead/internal/e2e"
)

func templateShares(t *testing.T, p place) {
	p.profile("far", "template: true")
	p.profile("near", "template: true\nextends: far")
	p.profile("heir", "extends: near")
	p.profile("sibling", "extends: near")
	e2e.Lacks(t, p.request(p.Client, "heir").System, "Skills")
	p.put("far", "count", "From far", "")
	p.put("far", "tidy", "From far", "")
	p.put("near", "tidy", "From near", "Shared body", "run.sh", "#!/bin/sh\n")
	e2e.Has(t, p.request(p.Client, "heir").System, "- count: From far\n- tidy: From near")
	e2e.Has(t, p.view("heir", "tidy"), "Shared body")
	if got := p.get("heir", "tidy"); got.Template != "near" || got.Uses != 1 || p.get("sibling", "tidy").Uses != 0 || p.get("near", "tidy").Uses != 0 {
		t.Errorf("got %+v, or its use was counted for another", got)
	}

	p.Do(http.MethodDelete, at("heir", "tidy"), nil).WantProblem(http.StatusConflict, "skill_read_only", "PUT")
	p.Do(http.MethodPost, at("heir", "tidy", "restore"), nil).WantProblem(http.StatusConflict, "skill_read_only")
	p.Do(http.MethodGet, at("heir", "tidy", "versions", "1"), nil).WantProblem(http.StatusConflict, "skill_read_only")
	patch := change("patch", "tidy", e2e.Args{"old_string": "Shared", "new_string": "Own"})
	e2e.Has(t, p.Ask("heir", "s", e2e.Order(patch)), "read-only", "action create")
	e2e.Has(t, p.Ask("heir", "s", e2e.Order(change("delete", "tidy", e2e.Args{}))), "read-only")

	e2e.Lacks(t, p.Ask("heir", "s", e2e.Order(change("create", "tidy", e2e.Args{}), patch)), "Error")
	p.put("heir", "count", "Mine", "")
	e2e.Has(t, p.view("heir", "tidy"), "Own body", "run.sh")
	e2e.Has(t, p.view("sibling", "tidy"), "Shared body")
	e2e.Has(t, p.request(p.Client, "heir").System, "- count: Mine")
	p.Do(http.MethodDelete, at("heir", "count"), nil).Want(http.StatusNoContent)
	e2e.Has(t, p.request(p.Client, "heir").System, "- count: From far")
	p.Do(http.MethodDelete, at("far", "count"), nil).Want(http.StatusNoContent)
	e2e.Lacks(t, p.request(p.Client, "heir").System, "- count")
}

func onlyTemplatesShare(t *testing.T, p place) {
	p.profile("running", "")
	p.profile("child", "extends: running")
	p.put("running", "private", "Text", "")
	e2e.Lacks(t, p.request(p.Client, "child").System, "- private")
	e2e.Has(t, p.view("child", "private"), "there is no skill")
	p.Do(http.MethodGet, at("child", "private"), nil).Want(http.StatusNotFound)

	p.profile("reused", "template: true")
	p.profile("child", "extends: reused")
	p.put("reused", "tidy", "Before", "")
	e2e.Has(t, p.view("child", "tidy"), "Before")
	p.profile("child", "")
	p.Do(http.MethodDelete, e2e.ProfilePath("reused"), nil).Want(http.StatusNoContent)
	p.profile("reused", "template: true")
	p.profile("child", "extends: reused")
	e2e.Lacks(t, p.request(p.Client, "child").System, "tidy")
	p.put("reused", "tidy", "After", "")
	if got := p.get("child", "tidy"); got.Description != "After" || got.Version != 1 || got.Uses != 0 {
		t.Errorf("got %+v", got)
	}
}
