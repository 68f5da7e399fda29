package kanban_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"bulkhead/internal/fault"
	"bulkhead/kanban"
	"bulkhead/profiles"
)

const modelCap, modelFailureLimit = 3, 2

// card is the model of a task. Its status is derived, where the real one is stored.
type card struct {
	id, assignee, reviewer    string
	priority, failures, sent  int
	parents                   []*card
	triage, blocked, inReview bool
	end                       kanban.Status
	claim                     *kanban.Claim
	orphan                    bool
	runs                      []string
}

func (c *card) waits() bool {
	return slices.ContainsFunc(c.parents, func(p *card) bool { return p.end == "" })
}

func (c *card) status() kanban.Status {
	switch {
	case c.end != "":
		return c.end
	case c.claim != nil:
		return kanban.Running
	case c.triage:
		return kanban.Triage
	case c.blocked:
		return kanban.Blocked
	case c.waits():
		return kanban.Todo
	case c.inReview:
		return kanban.Review
	}
	return kanban.Ready
}

func (c *card) worker() string {
	if c.inReview {
		return c.reviewer
	}
	return c.assignee
}

func (c *card) reaches(other *card) bool {
	return c == other || slices.ContainsFunc(c.parents, func(p *card) bool { return p.reaches(other) })
}

func (c *card) endRun(outcome string) {
	if c.claim != nil {
		c.claim, c.orphan, c.runs[len(c.runs)-1] = nil, false, outcome
	}
}

type grant struct {
	*kanban.Claim
	card    *card
	profile string
}

type machine struct {
	w       *world
	cards   []*card
	grants  []grant // every claim that was ever given, live or not
	members []string
	seen    map[string]bool // over all runs of the test
}

func (m *machine) agree(t *rapid.T, allowed bool, err error) bool {
	t.Helper()
	if err != nil && fault.As(err) == nil || allowed != (err == nil) {
		t.Fatalf("the model allows it: %v; the board says: %v", allowed, err)
	}
	return allowed
}

func (m *machine) pick(t *rapid.T) *card {
	if len(m.cards) == 0 {
		t.Skip()
	}
	return m.cards[rapid.IntRange(0, len(m.cards)-1).Draw(t, "card")]
}

func (m *machine) setMembers(members ...string) {
	m.members = members
	m.w.put(kanban.BoardSettings{Members: members, MaxRunning: modelCap, FailureLimit: modelFailureLimit, ClaimTTL: profiles.Duration(1 << 50), MaxRuntime: profiles.Duration(1 << 51)})
	for _, c := range m.cards {
		if !slices.Contains(members, c.worker()) {
			c.endRun("cancelled")
		}
	}
}

func (m *machine) create(t *rapid.T) {
	c := &card{
		assignee: rapid.SampledFrom([]string{"ann", "bob", "ann", ""}).Draw(t, "assignee"), reviewer: rapid.SampledFrom([]string{"ann", ""}).Draw(t, "reviewer"),
		priority: rapid.IntRange(0, 1).Draw(t, "priority"), triage: rapid.IntRange(0, 7).Draw(t, "triage") == 7,
	}
	asked := kanban.NewTask{Title: "work", Assignee: c.assignee, Reviewer: c.reviewer, Priority: c.priority, Triage: c.triage}
	if len(m.cards) > 0 && rapid.IntRange(0, 3).Draw(t, "has a parent") == 3 {
		c.parents = []*card{m.pick(t)}
		asked.Parents = []string{c.parents[0].id}
	}
	made, err := m.w.Create(m.w.Ctx, "team", asked)
	if m.agree(t, c.assignee == "" || slices.Contains(m.members, c.assignee), err) {
		c.id, m.cards = made.ID, append(m.cards, c)
	}
}

func (m *machine) claim(t *rapid.T) {
	profile := rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "profile")
	m.w.skipBackOff()
	claim, _, err := m.w.Claim(m.w.watcher(profile), "team")
	if !m.agree(t, slices.Contains(m.members, profile), err) {
		return
	}
	var want *card
	running := 0
	for _, c := range m.cards {
		if c.claim != nil {
			running++
		}
		if status := c.status(); c.worker() == profile && (status == kanban.Ready || status == kanban.Review) && (want == nil || c.priority > want.priority) {
			want = c
		}
	}
	if running >= modelCap {
		want = nil
	}
	if i := slices.IndexFunc(m.grants, func(g grant) bool { return g.profile == profile && g.card.orphan && g.card.claim.Run() == g.Run() }); i >= 0 {
		want = m.grants[i].card
	}
	if (want == nil) != (claim == nil) || want != nil && (claim.Task() != want.id || claim.Resumed() != want.orphan || claim.Reviewing() != want.inReview) {
		t.Fatalf("claimed %+v, want %+v", claim, want)
	}
	if want != nil {
		if !want.orphan {
			want.runs = append(want.runs, "running")
		}
		want.claim, want.orphan, m.grants = claim, false, append(m.grants, grant{claim, want, profile})
	}
}

func (m *machine) work(t *rapid.T) {
	if len(m.grants) == 0 {
		t.Skip()
	}
	g := m.grants[len(m.grants)-1-rapid.IntRange(0, min(3, len(m.grants)-1)).Draw(t, "claim")]
	c, held, ctx := g.card, m.w.With(g.Claim), m.w.worker(g.profile, g.Claim)
	live := c.claim == g.Claim
	switch rapid.SampledFrom([]string{"complete", "send back", "fail", "block", "release", "heartbeat"}).Draw(t, "step") {
	case "complete":
		if !m.agree(t, live, errOf(held.Complete(ctx, "team", c.id, "result"))) {
			break
		}
		if c.failures = 0; c.reviewer != "" && !c.inReview {
			c.endRun("review_requested")
			c.inReview = true
		} else {
			c.endRun("completed")
			c.end = kanban.Done
		}
	case "fail":
		if m.agree(t, live, m.w.Fail(ctx, g.Claim, "broken")) {
			c.endRun("failed")
			c.failures++
			c.blocked = c.failures >= modelFailureLimit
		}
	case "send back":
		if m.agree(t, live && c.inReview, errOf(held.RequestChanges(ctx, "team", c.id, "again"))) {
			c.endRun("changes_requested")
			c.sent++
			c.inReview, c.failures, c.blocked = false, 0, c.sent >= 5
		}
	case "block":
		if m.agree(t, live, errOf(held.Block(ctx, "team", c.id, "why?"))) {
			c.endRun("blocked")
			c.blocked = true
		}
	case "release":
		if m.agree(t, live, m.w.Release(ctx, g.Claim, "rate limit", 0)) {
			c.endRun("released")
		}
	case "heartbeat":
		m.agree(t, live, m.w.Heartbeat(ctx, g.Claim, ""))
	}
}

// round is a claim and a step together, since few sequences would get through a review otherwise.
func (m *machine) round(t *rapid.T) {
	for range 3 {
		if m.claim(t); len(m.grants) > 0 {
			m.work(t)
		}
	}
}

func (m *machine) link(t *rapid.T) {
	w, parent, child := m.w, m.pick(t), m.pick(t)
	if i := slices.Index(child.parents, parent); i >= 0 {
		m.agree(t, true, errOf(w.Unlink(w.Ctx, "team", parent.id, child.id)))
		child.parents = slices.Delete(child.parents, i, i+1)
	} else if m.agree(t, child.end == "" && !parent.reaches(child), errOf(w.Link(w.Ctx, "team", parent.id, child.id))) {
		if child.parents = append(child.parents, parent); child.waits() {
			child.endRun("cancelled")
		}
	}
}

func (m *machine) byHand(t *rapid.T) {
	w, c := m.w, m.pick(t)
	open := c.end == ""
	switch rapid.SampledFrom([]string{"unblock", "assign", "triage", "block", "complete", "archive"}).Draw(t, "step") {
	case "unblock":
		if m.agree(t, c.status() == kanban.Blocked, errOf(w.Unblock(w.Ctx, "team", c.id, "go on"))) {
			c.blocked, c.failures, c.sent = false, 0, 0
		}
	case "assign":
		to := rapid.SampledFrom([]string{"ann", "bob"}).Draw(t, "to")
		if m.agree(t, open && slices.Contains(m.members, to), errOf(w.Edit(w.Ctx, "team", c.id, kanban.TaskEdit{Assignee: &to}))) {
			if !c.inReview && c.assignee != to {
				c.endRun("cancelled")
				c.failures = 0
			}
			c.assignee = to
		}
	case "triage":
		if m.agree(t, open, errOf(w.Edit(w.Ctx, "team", c.id, kanban.TaskEdit{Triage: new(!c.triage)}))) {
			c.endRun("cancelled")
			c.triage, c.blocked, c.inReview, c.failures = !c.triage, false, false, 0
		}
	case "block":
		if m.agree(t, open && !c.blocked && !c.triage, errOf(w.Block(w.Ctx, "team", c.id, "wait"))) {
			c.endRun("cancelled")
			c.blocked = true
		}
	case "complete":
		if m.agree(t, open, errOf(w.Complete(w.Ctx, "team", c.id, "by hand"))) {
			c.endRun("cancelled")
			c.end, c.failures = kanban.Done, 0
		}
	case "archive":
		m.agree(t, true, errOf(w.Archive(w.Ctx, "team", c.id)))
		c.endRun("cancelled")
		c.end = kanban.Archived
	}
}

func (m *machine) upset(t *rapid.T) {
	switch rapid.SampledFrom([]string{"die", "meddle", "members"}).Draw(t, "event") {
	case "die":
		m.w.takeOver()
		for _, c := range m.cards {
			c.orphan = c.claim != nil
		}
	case "meddle":
		if c := m.pick(t); c.claim != nil {
			m.agree(t, false, errOf(m.w.Complete(m.w.chat("ann", profiles.Owner), "team", c.id, "not mine")))
		}
	case "members":
		m.setMembers([]string{"ann", "bob"}[:3-len(m.members)]...)
	}
}

func (m *machine) check(t *rapid.T) {
	tasks := append(must(m.w.Tasks(m.w.Ctx, "team", kanban.Filter{Limit: 1000})), must(m.w.Tasks(m.w.Ctx, "team", kanban.Filter{Status: kanban.Archived, Limit: 1000}))...)
	slices.SortFunc(tasks, func(a, b kanban.Task) int { return int(a.Seq - b.Seq) })
	if len(tasks) != len(m.cards) {
		t.Fatalf("the board has %d tasks, want %d", len(tasks), len(m.cards))
	}
	for i, task := range tasks {
		var runs []string
		for _, run := range task.Runs {
			runs, m.seen[run.Outcome] = append(runs, run.Outcome), true
		}
		m.seen[string(task.Status)] = true
		c := m.cards[i]
		if task.Status != c.status() || task.Failures != c.failures || !slices.Equal(runs, c.runs) {
			t.Fatalf("task %d is %s with %d failures and the runs %q, want %s: %+v", i, task.Status, task.Failures, runs, c.status(), c)
		}
		if open := slices.Index(runs, "running"); (open >= 0) != (task.Status == kanban.Running) || open >= 0 && open != len(runs)-1 {
			t.Fatalf("task %d is %s with the runs %q", i, task.Status, runs)
		}
		stuck := task.Status == kanban.Todo || (task.Status == kanban.Ready || task.Status == kanban.Review) && !slices.Contains(m.members, c.worker())
		if stuck && task.Waiting == "" {
			t.Fatalf("task %d does not say why it cannot start", i)
		}
	}
}

func TestTasksMoveAsTheModelDoes(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		seen := map[string]bool{}
		rapid.Check(t, func(t *rapid.T) {
			w.Must(w.Delete(w.Ctx, "team"))
			m := &machine{w: w, seen: seen}
			m.setMembers("ann", "bob")
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "a create": m.create, "a round": m.round, "by hand": m.byHand, "claim": m.claim, "link": m.link, "step": m.work, "upset": m.upset,
			})
		})
		for _, state := range []string{"triage", "todo", "ready", "running", "blocked", "review", "done", "archived", "completed", "failed", "released", "cancelled", "changes_requested"} {
			if !seen[state] {
				t.Errorf("no sequence reached %s", state)
			}
		}
	})
}
