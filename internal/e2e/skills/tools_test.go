package skills_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/llm"
)

func indexAndView(t *testing.T, p place) {
	p.profile("view", "toolsets: [skills]")
	e2e.Lacks(t, p.request(p.Client, "view").System, "Skills")
	p.put("view", "tidy", "Sorts the shelves", "Start at the top.", "references/order.md", "Red first.", "logo.png", "\x00")
	p.put("view", "count", "Counts the stock", "")
	system := p.request(p.Client, "view").System
	e2e.Has(t, system, "- count: Counts the stock\n- tidy: Sorts the shelves")
	e2e.Lacks(t, system, "Start at the top")

	body := p.view("view", "tidy")
	e2e.Has(t, body, "Start at the top.", "references/order.md (10 bytes)")
	e2e.Lacks(t, body, "Red first", "terminal")
	e2e.Has(t, p.Use("view", "s", "skill_view", e2e.Args{"name": "tidy", "file_path": "./references/order.md"}), "Red first.")
	e2e.Has(t, p.Use("view", "s", "skill_view", e2e.Args{"name": "tidy", "file_path": "logo.png"}), "Error: logo.png is not UTF-8 text")
	e2e.Has(t, p.Use("view", "s", "skill_view", e2e.Args{"name": "tidy", "file_path": "../count/SKILL.md"}), "has no file", "references/order.md")
	if got := p.Use("view", "s", "skills_list", e2e.Args{"query": "STOCK count"}); got != "- count: Counts the stock" {
		t.Errorf("the search found %q", got)
	}
	p.view("view", "tidy")
	if used, unused := p.get("view", "tidy"), p.get("view", "count"); used.Uses != 2 || used.LastUsedAt.IsZero() || unused.Uses != 0 || !unused.LastUsedAt.IsZero() {
		t.Errorf("got %+v and %+v", used, unused)
	}
	if after := p.request(p.Client, "view").System; strings.Split(after, "Today")[0] != strings.Split(system, "Today")[0] {
		t.Errorf("use changed the prompt to %q", after)
	}
	p.profile("view", "toolsets: []")
	e2e.Lacks(t, p.request(p.Client, "view").System, "tidy")
}

func change(action, name string, args e2e.Args) llm.Call {
	args["action"], args["name"] = action, name
	return e2e.Call("skill_manage", args)
}

func manage(t *testing.T, p place) {
	p.profile("agent", "")
	p.put("agent", "wide", "Covers all", "")
	results := p.Ask("agent", "s", e2e.Order(
		change("create", "tidy", e2e.Args{"content": text("tidy", "First", "a a b")}),
		change("edit", "tidy", e2e.Args{"content": text("tidy", "Second", "x1 x1 y1")}),
		change("patch", "tidy", e2e.Args{"old_string": "x1", "new_string": "z", "replace_all": true}),
		change("write_file", "tidy", e2e.Args{"file_path": "scripts/run.sh", "file_content": "#!/bin/sh\necho 1\n"}),
		change("patch", "tidy", e2e.Args{"file_path": "scripts/run.sh", "old_string": "#!/bin/sh\n", "new_string": ""}),
		change("write_file", "tidy", e2e.Args{"file_path": "draft", "file_content": ""}),
		change("remove_file", "tidy", e2e.Args{"file_path": "draft"}),
		e2e.Call("skill_view", e2e.Args{"name": "tidy"}),
		change("patch", "wide", e2e.Args{"old_string": "all", "new_string": "more"}),
	))
	e2e.Has(t, results, "Saved tidy as version 7.", "z z y1")
	e2e.Lacks(t, results, "Error")
	got := p.get("agent", "tidy")
	if got.Origin != "agent" || len(got.Files) != 2 || got.Files["scripts/run.sh"] != "echo 1\n" || got.Modes["scripts/run.sh"] != "0755" || p.get("agent", "wide").Origin != "user" {
		t.Errorf("got %+v", got)
	}
	e2e.Has(t, p.request(p.Client, "agent").System, "- tidy: Second\n- wide: Covers more")
	e2e.Has(t, p.Ask("agent", "s", e2e.Order(change("delete", "tidy", e2e.Args{"absorbed_into": "wide"}))), "Archived tidy")
	if got := p.get("agent", "tidy"); got.State != "archived" || got.AbsorbedInto != "wide" || len(got.Files) != 2 {
		t.Errorf("got %+v", got)
	}
	e2e.Has(t, p.view("agent", "tidy"), "merged into wide")
}

func wrongCalls(t *testing.T, p place) {
	p.profile("wrong", "")
	p.put("wrong", "tidy", "Text", "twice twice", "a", "")
	for want, call := range map[string]llm.Call{
		"action must be":              change("rename", "tidy", e2e.Args{}),
		"create needs content":        change("create", "new", e2e.Args{}),
		"lower-case":                  change("create", "../new", e2e.Args{"content": text("new", "Text", "")}),
		"exists already":              change("create", "tidy", e2e.Args{"content": text("tidy", "Text", "")}),
		"there is no skill":           change("edit", "none", e2e.Args{"content": text("none", "Text", "")}),
		"front matter is missing":     change("edit", "tidy", e2e.Args{"content": "Body"}),
		"must be a string":            change("edit", "tidy", e2e.Args{"content": 1}),
		"old_string and new_string":   change("patch", "tidy", e2e.Args{"old_string": "Text"}),
		"is not in SKILL.md":          change("patch", "tidy", e2e.Args{"old_string": "absent", "new_string": ""}),
		"2 times":                     change("patch", "tidy", e2e.Args{"old_string": "twice", "new_string": ""}),
		"description is missing":      change("patch", "tidy", e2e.Args{"old_string": "description: Text", "new_string": ""}),
		"stay inside":                 change("write_file", "tidy", e2e.Args{"file_path": "../x", "file_content": ""}),
		"cannot also be a folder":     change("write_file", "tidy", e2e.Args{"file_path": "a/b", "file_content": ""}),
		"other than SKILL.md":         change("remove_file", "tidy", e2e.Args{"file_path": "SKILL.md"}),
		"use remove_file":             change("delete", "tidy", e2e.Args{"file_path": "a"}),
		"must name another skill":     change("delete", "tidy", e2e.Args{"absorbed_into": "tidy"}),
		"exists; save that one first": change("delete", "tidy", e2e.Args{"absorbed_into": "none"}),
	} {
		e2e.Has(t, p.Ask("wrong", "s", e2e.Order(call)), "Error: ", want)
	}
	if all := e2e.Items[skill](p.Do(http.MethodGet, at("wrong"), nil)); len(all) != 1 || all[0].Version != 1 {
		t.Errorf("the refusals left %+v", all)
	}
}

func members(t *testing.T, p place) {
	p.profile("shop", "")
	p.put("shop", "tidy", "Text", "Start at the top.")
	member, _ := p.Issue("chat", "shop")
	if request := p.request(member, "shop"); slices.Contains(request.Tools, "skill_manage") || !strings.Contains(request.System, "- tidy: Text") {
		t.Errorf("a member has the tools %q and the prompt %q", request.Tools, request.System)
	}
	e2e.Has(t, member.Use("shop", "s", "skill_view", e2e.Args{"name": "tidy"}), "Start at the top.")
	e2e.Has(t, member.Ask("shop", "s", e2e.Order(change("delete", "tidy", e2e.Args{}))), "Error: ")
	if got := p.get("shop", "tidy"); got.State != "active" || got.Uses != 1 {
		t.Errorf("got %+v", got)
	}
}

func parallelEdits(t *testing.T, p place) {
	const sessions = 8
	p.profile("busy", "")
	p.put("busy", "tidy", "Text", "END")
	p.view("busy", "tidy")
	var all sync.WaitGroup
	for i := range sessions {
		all.Go(func() {
			order := e2e.Order(change("patch", "tidy", e2e.Args{"old_string": "END", "new_string": fmt.Sprintf("step %d\nEND", i)}),
				change("write_file", "tidy", e2e.Args{"file_path": fmt.Sprint("file", i), "file_content": "x"}))
			if _, err := p.Try(http.MethodPost, e2e.ProfilePath("busy", "sessions", fmt.Sprint("s", i), "messages?wait=true"), e2e.Args{"text": order}); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	got := p.get("busy", "tidy")
	if got.Version != 1+2*sessions || len(got.Files) != 1+sessions || strings.Count(got.Files["SKILL.md"], "step ") != sessions {
		t.Errorf("got %+v", got)
	}
	rewrite := e2e.Order(change("edit", "tidy", e2e.Args{"content": text("tidy", "Text", "Mine")}))
	e2e.Has(t, p.Ask("busy", "s", e2e.Order(change("patch", "tidy", e2e.Args{"old_string": "END", "new_string": "LAST"}))), "Saved")
	e2e.Has(t, p.Ask("busy", "s", rewrite), "Error: not saved: SKILL.md was changed elsewhere")
	p.view("busy", "tidy")
	e2e.Has(t, p.Ask("busy", "s", rewrite), "Saved")
}

func secretsStayOut(t *testing.T, p place) {
	p.profile("keys", "")
	p.put("keys", "tidy", "Text", "The key is sk-live-HALF")
	p.SetSecret("keys", "KEY", "sk-live-0123456789")
	for _, call := range []llm.Call{
		change("patch", "tidy", e2e.Args{"old_string": "HALF", "new_string": "0123456789"}),
		change("write_file", "tidy", e2e.Args{"file_path": "key", "file_content": "sk-live-0123456789"}),
		change("create", "new", e2e.Args{"content": text("new", "Text", "sk-live-0123456789")}),
	} {
		e2e.Has(t, p.Ask("keys", "s", e2e.Order(call)), "Error: not saved", "secret")
	}
	if all := e2e.Items[skill](p.Do(http.MethodGet, at("keys"), nil)); len(all) != 1 || all[0].Version != 1 {
		t.Errorf("the refusals left %+v", all)
	}
}
