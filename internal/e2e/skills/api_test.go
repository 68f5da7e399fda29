package skills_test

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func putAndGet(t *testing.T, p place) {
	p.profile("put", "")
	files := map[string]string{"SKILL.md": "\ufeff---\r\nname: my_skill.v2\r\ndescription: Use when: messy\r\n---\r\n", "run.sh": "#!/bin/sh\n", "empty": ""}
	p.Do(http.MethodPut, at("put", "my_skill.v2"), e2e.Args{
		"files": files, "origin": "agent", "binary_files": map[string][]byte{"a/b.bin": {0, 255}}, "modes": e2e.Args{"a/b.bin": "600"},
	}).Want(http.StatusOK, `"outcome":"created"`)
	got := p.get("put", "my_skill.v2")
	if !maps.Equal(got.Files, files) || string(got.BinaryFiles["a/b.bin"]) != "\x00\xff" || got.Description != "Use when: messy" ||
		got.State != "active" || got.Origin != "agent" || got.Version != 1 || got.Uses != 0 ||
		!maps.Equal(got.Modes, map[string]string{"SKILL.md": "0644", "run.sh": "0755", "empty": "0644", "a/b.bin": "0600"}) {
		t.Errorf("got %+v", got)
	}
	answer := p.Do(http.MethodGet, at("put", "my_skill.v2"), nil).Body
	p.Do(http.MethodPut, at("put", "my_skill.v2"), answer).Want(http.StatusOK, `"outcome":"unchanged"`, `"version":1`)
	if saved := p.put("put", "my_skill.v2", "New", ""); saved.Origin != "agent" || saved.Version != 2 || len(saved.Files) != 1 {
		t.Errorf("replaced without an origin: %+v", saved)
	}
	if saved := p.put("put", "a-first", "Text", ""); saved.Origin != "user" {
		t.Errorf("created without an origin: %+v", saved)
	}
	e2e.Lacks(t, p.Do(http.MethodGet, at("put")+"?limit=1", nil).Want(http.StatusOK, `"next":"a-first"`).Body, "my_skill")
	p.Do(http.MethodGet, at("put")+"?limit=1&cursor=a-first", nil).Want(http.StatusOK, "my_skill", `"next":null`)
	p.Do(http.MethodGet, "/api/v1/audit?profile=put", nil).Want(http.StatusOK, "skill.put", `"target":"a-first"`)
}

func archiveAndRestore(t *testing.T, p place) {
	p.profile("old", "")
	first := p.put("old", "tidy", "One", "", "run.sh", "#!/bin/sh\n")
	p.put("old", "tidy", "Two", "")
	p.Do(http.MethodDelete, at("old", "tidy"), nil).Want(http.StatusNoContent)
	if got := p.get("old", "tidy"); got.State != "archived" || got.Description != "Two" {
		t.Errorf("deleted: %+v", got)
	}
	e2e.Lacks(t, p.Do(http.MethodGet, at("old"), nil).Want(http.StatusOK).Body+p.request(p.Client, "old").System, "tidy")
	e2e.Has(t, p.view("old", "tidy"), "Error: tidy is archived")
	p.Do(http.MethodGet, at("old")+"?state=archived", nil).Want(http.StatusOK, "tidy")
	p.Do(http.MethodPost, at("old", "tidy", "restore"), nil).Want(http.StatusOK, `"state":"active"`, `"version":2`)
	p.Do(http.MethodPost, at("old", "tidy", "restore"), e2e.Args{"version": 1}).Want(http.StatusOK, `"version":3`)
	for _, got := range []skill{p.get("old", "tidy"), p.get("old", "tidy", "versions", "1")} {
		if !maps.Equal(got.Files, first.Files) || !maps.Equal(got.Modes, first.Modes) {
			t.Errorf("got %+v, want %+v", got, first)
		}
	}
	versions := e2e.Items[skill](p.Do(http.MethodGet, at("old", "tidy", "versions")+"?cursor=1", nil))
	if len(versions) != 2 || versions[0].Description != "Two" || versions[1].Action != "restore" || !strings.HasPrefix(versions[1].Author, "token:") {
		t.Errorf("the versions after the first are %+v", versions)
	}
	p.Do(http.MethodPost, at("old", "tidy", "restore"), e2e.Args{"version": 4}).WantProblem(http.StatusNotFound, "skill_version_not_found", "1 to 3")
	p.Do(http.MethodDelete, at("old", "none"), nil).WantProblem(http.StatusNotFound, "skill_not_found")
}

func badInput(t *testing.T, p place) {
	p.profile("bad", "")
	good := text("tidy", "Text", "")
	for want, body := range map[string]e2e.Args{
		"has no SKILL.md":       {},
		"line 1":                {"files": e2e.Args{"SKILL.md": "# Tidy"}},
		"has skill.md":          {"files": e2e.Args{"skill.md": good}},
		"stay inside":           {"files": e2e.Args{"SKILL.md": good, "../x": ""}},
		"in both":               {"files": e2e.Args{"SKILL.md": good}, "binary_files": e2e.Args{"SKILL.md": ""}},
		"at most 0777":          {"files": e2e.Args{"SKILL.md": good}, "modes": e2e.Args{"SKILL.md": "4755"}},
		"owner can read":        {"files": e2e.Args{"SKILL.md": good}, "modes": e2e.Args{"SKILL.md": "0"}},
		"not among the files":   {"files": e2e.Args{"SKILL.md": good}, "modes": e2e.Args{"x": "0755"}},
		"body.origin: expected": {"files": e2e.Args{"SKILL.md": good}, "origin": "hub"},
	} {
		p.Do(http.MethodPut, at("bad", "tidy"), body).Want(http.StatusUnprocessableEntity, want)
	}
	p.Do(http.MethodPut, at("bad", "a%2Fb"), e2e.Args{"files": e2e.Args{"SKILL.md": good}}).WantProblem(http.StatusUnprocessableEntity, "invalid_skill_name")
	p.Do(http.MethodPut, at("bad", "tidy"), e2e.Args{"files": e2e.Args{"SKILL.md": good + strings.Repeat("x", 100_000)}}).WantProblem(http.StatusRequestEntityTooLarge, "skill_too_large")
	p.Do(http.MethodGet, at("bad", "tidy"), nil).WantProblem(http.StatusNotFound, "skill_not_found")
}

func roles(t *testing.T, p place) {
	p.profile("mine", "")
	p.profile("theirs", "")
	saved := p.put("mine", "tidy", "Private", "")
	owner, _ := p.Issue("owner", "mine")
	stranger, _ := p.Issue("owner", "theirs")
	viewer, _ := p.Issue("viewer", "")
	member, _ := p.Issue("chat", "mine")
	for _, route := range []string{"GET ", "GET /tidy", "PUT /tidy", "DELETE /tidy", "GET /tidy/versions", "GET /tidy/versions/1", "POST /tidy/restore"} {
		method, rest, _ := strings.Cut(route, " ")
		body, status := any(nil), http.StatusOK
		switch method {
		case http.MethodPut:
			body = e2e.Args{"files": saved.Files}
		case http.MethodDelete:
			status = http.StatusNoContent
		}
		owner.Do(method, at("mine")+rest, body).Want(status)
		stranger.Do(method, at("mine")+rest, body).Want(http.StatusNotFound)
		viewer.Do(method, at("mine")+rest, body).Want(http.StatusForbidden)
		member.Do(method, at("mine")+rest, body).Want(http.StatusForbidden)
	}
	e2e.Has(t, p.view("theirs", "tidy"), "there is no skill")
	p.Do(http.MethodDelete, e2e.ProfilePath("mine"), nil).Want(http.StatusNoContent)
	p.profile("mine", "")
	p.Do(http.MethodGet, at("mine", "tidy"), nil).Want(http.StatusNotFound)
}
