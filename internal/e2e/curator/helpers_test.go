package curator

import (
	"net/http"
	"reflect"
	"testing"

	"bulkhead/curator"
	"bulkhead/internal/e2e"
	"bulkhead/internal/llm"
	"bulkhead/internal/skills"
)

func document(name, body string) string {
	return "---\nname: " + name + "\ndescription: For a task.\n---\n" + body + "\n"
}

func (p *profile) put(origin, name, body string) {
	p.t.Helper()
	p.Do(http.MethodPut, p.path("skills", name), args{"origin": origin, "files": args{"SKILL.md": document(name, body)}}).Want(http.StatusOK)
}

type skill struct {
	skills.Skill
	skills.Bundle
}

func (p *profile) skill(name string) skill {
	p.t.Helper()
	return e2e.Decode[skill](p.Do(http.MethodGet, p.path("skills", name), nil).Want(http.StatusOK))
}

func (p *profile) wantState(state string, names ...string) {
	p.t.Helper()
	for _, name := range names {
		same(p.t, "the state of "+name, p.skill(name).State, state)
	}
}

func (p *profile) awaitState(state, name string) {
	p.t.Helper()
	e2e.Eventually(p.t, name+" is "+state, func() bool { return p.skill(name).State == state })
}

// snapshot leaves out the version, which only grows.
func (p *profile) snapshot(names ...string) (all []skill) {
	for _, name := range names {
		s := p.skill(name)
		s.Version = 0
		all = append(all, s)
	}
	return all
}

func (p *profile) start(body any) string {
	p.t.Helper()
	return e2e.Decode[curator.Curation](p.post(body, "curator", "runs").Want(http.StatusAccepted)).ID
}

func (p *profile) report(id string) curator.Curation {
	p.t.Helper()
	return e2e.Decode[curator.Curation](p.Do(http.MethodGet, p.path("curator", "runs", id), nil).Want(http.StatusOK))
}

func (p *profile) await(id string) (run curator.Curation) {
	p.t.Helper()
	e2e.Eventually(p.t, "the run ends", func() bool { run = p.report(id); return run.Status != "running" })
	return run
}

// curate runs a review that makes these calls, and wants it done with its changes in a state.
func (p *profile) curate(changeSet string, calls ...llm.Call) curator.Curation {
	p.t.Helper()
	p.reviewWith(calls...)
	run := p.await(p.start(nil))
	if run.Status != "done" || run.ChangeSet != changeSet {
		p.t.Fatalf("want it done with the change set %q, got %+v", changeSet, run)
	}
	return run
}

func (p *profile) decide(run curator.Curation, verb string) e2e.Response {
	p.t.Helper()
	return p.post(nil, "curator", "runs", run.ID, verb)
}

func (p *profile) overview() curator.Overview {
	return e2e.Decode[curator.Overview](p.Do(http.MethodGet, p.path("curator"), nil).Want(http.StatusOK))
}

// awaitTicks waits until so many more scheduled runs have begun.
func (p *profile) awaitTicks(n int) {
	for range n {
		before := p.overview().NextRunAt
		e2e.Eventually(p.t, "a scheduled run", func() bool { return p.overview().NextRunAt.After(before) })
	}
}

func (p *profile) addJob(prompt string, listed ...string) string {
	p.t.Helper()
	job := args{"name": prompt, "schedule": "0 9 1 7 *", "prompt": prompt, "skills": append([]string{}, listed...)}
	return e2e.Decode[struct{ ID string }](p.post(job, "jobs").Want(http.StatusCreated)).ID
}

// addTask makes an open task that no worker takes, and returns its path.
func (p *profile) addTask(listed ...string) string {
	p.t.Helper()
	board := "/api/v1/boards/" + p.name
	p.Do(http.MethodPut, board, args{"members": []string{p.name}}).Want(http.StatusOK)
	task := p.Do(http.MethodPost, board+"/tasks", args{"title": "Later", "assignee": p.name, "triage": true, "skills": listed}).Want(http.StatusCreated)
	return board + "/tasks/" + e2e.Decode[struct{ ID string }](task).ID
}

func (p *profile) listed(path string) []string {
	return e2e.Decode[struct{ Skills []string }](p.Do(http.MethodGet, path, nil).Want(http.StatusOK)).Skills
}

func view(name string) llm.Call { return e2e.Call("skill_view", args{"name": name}) }

func patch(name, old, replacement string) llm.Call {
	return e2e.Call("skill_manage", args{"action": "patch", "name": name, "old_string": old, "new_string": replacement})
}

func create(name, body string) llm.Call {
	return e2e.Call("skill_manage", args{"action": "create", "name": name, "content": document(name, body)})
}

func absorb(name, into string) llm.Call {
	return e2e.Call("skill_manage", args{"action": "delete", "name": name, "absorbed_into": into})
}

// putPair stores the two skills that merge joins.
func (p *profile) putPair() {
	p.put("agent", "narrow-x", "Rinse twice.")
	p.put("agent", "broad-y", "Wash well.")
}

func merge() []llm.Call {
	return []llm.Call{view("narrow-x"), view("broad-y"), patch("broad-y", "Wash well.", "Wash well. Rinse twice."), absorb("narrow-x", "broad-y")}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}
