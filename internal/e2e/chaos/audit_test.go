package chaos_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/e2e"
)

const (
	codeDied = "turn_died"
	// diedNotice stands for any wording of the notice that a turn or run died three times.
	diedNotice = "(given up)"
)

func saysDied(text string) bool {
	return strings.Contains(text, "died 3 times") || strings.Contains(text, codeDied)
}

// audit waits for the work that was accepted, and checks all that came of it.
func (w *world) audit() {
	w.auditJobs()
	w.auditTasks()
	w.auditTranscripts()
	w.auditChats()
	w.auditLogs()
}

// all reads every page of a list.
func all[T any](w *world, path string) (items []T) {
	w.t.Helper()
	for cursor := ""; ; {
		page := e2e.Decode[struct {
			Items []T
			Next  string
		}](w.nodes[0].Do(http.MethodGet, path+cursor, nil).Want(http.StatusOK))
		if items = append(items, page.Items...); page.Next == "" {
			return items
		}
		cursor = "?cursor=" + url.QueryEscape(page.Next)
	}
}

func (w *world) sameOrder(where string, got, want []string) {
	w.t.Helper()
	for i := range max(len(got), len(want)) {
		if i >= len(got) || i >= len(want) || got[i] != want[i] {
			w.t.Errorf("%s has %q from place %d, want %q", where, got[i:min(i+4, len(got))], i, want[i:min(i+4, len(want))])
			return
		}
	}
}

type job struct {
	ID   string
	Next time.Time `json:"next_run_at"`
}

type jobRun struct {
	Status, Output, Error string
	DueAt                 time.Time `json:"due_at"`
	Occurrences           int
}

// auditJobs wants each occurrence that has passed to be in exactly one record, and each run to have succeeded.
func (w *world) auditJobs() {
	for _, p := range w.tenants {
		next := func() time.Time {
			return e2e.Decode[job](w.nodes[0].Do(http.MethodGet, p.job, nil).Want(http.StatusOK)).Next
		}
		var recorded, passed int
		ended := time.Now().Add(-w.jobInterval())
		w.eventually("the clock of "+p.name+" has caught up", func() bool {
			before := next()
			recorded, passed = 0, int(before.Sub(p.firstDue).Round(time.Second)/w.jobInterval())
			for _, run := range all[jobRun](w, p.job+"/runs") {
				recorded += run.Occurrences
			}
			return before.After(ended) && next().Equal(before)
		})
		if w.count("job occurrences", passed); recorded != passed {
			w.t.Errorf("the job of %s has records of %d occurrences, want %d", p.name, recorded, passed)
		}
		w.nodes[0].Do(http.MethodPost, p.job+"/pause", nil).Want(http.StatusOK)
	}
	for _, p := range w.tenants {
		var runs []jobRun
		w.eventually("the runs of "+p.name+" have ended", func() bool {
			runs = all[jobRun](w, p.job+"/runs")
			return !slices.ContainsFunc(runs, func(r jobRun) bool { return r.Status == "running" })
		})
		slices.SortFunc(runs, func(a, b jobRun) int { return a.DueAt.Compare(b.DueAt) })
		for i, run := range runs {
			switch {
			case i > 0 && run.DueAt.Equal(runs[i-1].DueAt):
				w.t.Errorf("repeated: the job of %s has two records of %s", p.name, run.DueAt)
			case run.Status == "succeeded":
				p.outputs = append(p.outputs, run.Output)
				w.count("job runs", 1)
				w.count("job occurrences that a late run stood for", run.Occurrences-1)
			case run.Status == "failed" && saysDied(run.Error):
				if w.count(givenUp, 1); !slices.Contains(p.outputs, diedNotice) { // a job tells of one failure an hour
					p.outputs = append(p.outputs, diedNotice)
				}
			case run.Status == "skipped":
				w.count("job occurrences skipped while a run went on", run.Occurrences)
			default:
				w.t.Errorf("a run of the job of %s: %+v", p.name, run)
			}
		}
	}
}

type task struct {
	ID, Status string
	Runs       []struct{ Outcome, Error string }
}

// auditTasks wants each task once, though its request may have been repeated, and done in one run.
func (w *world) auditTasks() {
	var tasks []task
	w.eventually("every task is done", func() bool {
		tasks = all[task](w, board+"/tasks")
		return !slices.ContainsFunc(tasks, func(t task) bool { return t.Status != "done" })
	})
	for _, id := range w.tasks {
		if !slices.ContainsFunc(tasks, func(t task) bool { return t.ID == id }) {
			w.t.Errorf("lost: task %s", id)
		}
	}
	if len(tasks) > len(w.tasks) {
		w.t.Errorf("repeated: the board has %d tasks, of %d that were asked for", len(tasks), len(w.tasks))
	}
	for _, listed := range tasks {
		t := e2e.Decode[task](w.nodes[0].Do(http.MethodGet, board+"/tasks/"+listed.ID, nil).Want(http.StatusOK))
		if len(t.Runs) != 1 || t.Runs[0].Outcome != "completed" {
			w.t.Errorf("task %s has the runs %+v, want one that completed it", t.ID, t.Runs)
		}
	}
	w.count("tasks", len(tasks))
}

// transcript returns what people and the model said in a session.
func (w *world) transcript(p *tenant, session string) (texts []string) {
	for _, m := range all[e2e.Message](w, e2e.ProfilePath(p.name, "transcripts", session)) {
		w.crossed("a transcript", p.name, m.Text)
		switch {
		case m.Role == "tool" && strings.Contains(m.Text, "outcome is unknown"):
			w.count("tool calls whose outcome the model was told is unknown", 1)
		case m.Role == "tool" && strings.Contains(m.Text, pageText):
			w.count("tool calls with an effect and a saved result", 1)
		case m.Code == codeDied:
			texts = append(texts, diedNotice)
		case m.Role != "tool" && m.Text != "":
			texts = append(texts, m.Text)
		}
	}
	return texts
}

// auditTranscripts wants each accepted message once, in order, and followed by its one reply or by the notice that it died.
func (w *world) auditTranscripts() {
	for _, p := range w.tenants {
		w.eventually(p.name+" has answered all that it was sent", func() bool {
			status := w.nodes[0].Status(p.name)
			return p.bot.Pending() == 0 && status.Queued+status.Running == 0 && !strings.Contains(fmt.Sprint(status.Warnings), "no node answers")
		})
	}
	for _, p := range w.tenants {
		transcripts := map[string][]string{} // by the first message
		for _, session := range all[struct{ ID string }](w, e2e.ProfilePath(p.name, "sessions")) {
			if texts := w.transcript(p, session.ID); len(texts) > 0 {
				transcripts[texts[0]] = append(transcripts[texts[0]], texts...)
			}
		}
		for _, c := range w.chats {
			if c.answerer == p {
				w.auditConversation(c, transcripts)
			}
		}
	}
	if w.counted("tool calls with an effect and a saved result") == 0 {
		w.t.Error("no tool call reached the site, so none could be seen to run twice")
	}
}

func (w *world) auditConversation(c *conversation, transcripts map[string][]string) {
	if len(c.accepted) == 0 {
		w.t.Fatalf("no %s message of %s was accepted", c.kind, c.answerer.name)
	}
	got := transcripts[c.accepted[0]]
	var want []string
	for i, text := range c.accepted {
		outcome := replyTo(text, c.answerer)
		if 2*i+1 < len(got) && got[2*i+1] == diedNotice {
			outcome = diedNotice
			w.count(givenUp, 1)
		}
		c.outcomes, want = append(c.outcomes, outcome), append(want, text, outcome)
	}
	w.sameOrder("the "+c.kind+" transcript of "+c.answerer.name, got, want)
	w.count(messages, len(c.accepted))
	w.count("messages: "+c.kind, len(c.accepted))
}

type delivery struct {
	Chat, State  string
	MayDuplicate bool `json:"may_duplicate"`
}

// auditChats compares what people see with what is owed to them.
func (w *world) auditChats() {
	for _, p := range w.tenants {
		var deliveries []delivery
		w.eventually("the bot of "+p.name+" owes nothing", func() bool {
			deliveries = all[delivery](w, e2e.ProfilePath(p.name, "deliveries"))
			return !slices.ContainsFunc(deliveries, func(d delivery) bool { return d.State == "pending" || d.State == "streaming" })
		})
		slices.Reverse(deliveries)
		w.auditChat(p, p, jobChat, p.outputs, deliveries)
		for _, c := range w.chats {
			if c.via == p {
				w.auditChat(p, c.answerer, c.chat, c.outcomes, deliveries)
			}
		}
	}
}

// auditChat allows a text to be there twice, or to have left a frame behind, only if its own delivery says that it may have.
func (w *world) auditChat(via, author *tenant, chat int64, owed []string, deliveries []delivery) {
	where := fmt.Sprintf("chat %d of %s", chat, via.name)
	deliveries = slices.DeleteFunc(slices.Clone(deliveries), func(d delivery) bool { return d.Chat != fmt.Sprint(chat) })
	if len(deliveries) != len(owed) {
		w.t.Errorf("%s has %d deliveries of %d texts", where, len(deliveries), len(owed))
		return
	}
	var firsts []string
	copies := map[string]int{}
	for _, m := range via.bot.Messages(chat) {
		w.crossed(where, author.name, m.Text)
		m.Text, _, _ = strings.Cut(m.Text, "\n\n(Late: ")
		if strings.HasSuffix(m.Text, "…") {
			copies["frames"]++
		} else if saysDied(m.Text) {
			copies[diedNotice]++
		} else if copies[m.Text]++; copies[m.Text] == 1 {
			firsts = append(firsts, m.Text)
		}
	}
	var doubted, fewestNotices, mostNotices int
	var arrived []string
	for i, d := range deliveries {
		if d.MayDuplicate {
			doubted++
		}
		if owed[i] == diedNotice { // these all read alike, so they are only counted
			if mostNotices++; d.MayDuplicate {
				mostNotices++
			}
			if d.State != "unknown" {
				fewestNotices++
			}
			continue
		}
		n := copies[owed[i]]
		switch {
		case n == 1 && d.State == "sent":
		case n == 2 && d.State == "sent" && d.MayDuplicate:
			w.count("deliveries that arrived twice", 1)
		case n <= 2 && d.State == "unknown": // a fault met its one repeat too
			w.count(fmt.Sprintf("deliveries recorded as unknown that arrived %d times", n), 1)
		default:
			w.t.Errorf("%s has %q %d times, and its delivery is %+v", where, owed[i], n, d)
		}
		if n > 0 {
			arrived = append(arrived, owed[i])
		}
	}
	if n := copies[diedNotice]; n < fewestNotices || n > mostNotices {
		w.t.Errorf("%s has %d notices of turns that died, want %d to %d", where, n, fewestNotices, mostNotices)
	}
	if copies["frames"] > doubted {
		w.t.Errorf("%s keeps %d unfinished frames, and %d deliveries are in doubt", where, copies["frames"], doubted)
	}
	w.sameOrder(where, firsts, arrived)
	w.count("deliveries", len(deliveries))
	w.count("deliveries recorded as possible duplicates", doubted)
	w.count("frames left behind", copies["frames"])
}

// auditPollers allows for what a freeze must cause: the next holder ends the open poll, and the node that wakes may get one more
// out before it notices, which ends the holder's and is ended by it.
func (w *world) auditPollers() {
	for _, p := range w.tenants {
		conflicts := p.bot.Conflicts()
		if w.count("polls ended by another", conflicts); conflicts > 3*w.freezes {
			w.t.Errorf("two pollers: %d polls of %s were ended by another, in %d freezes", conflicts, p.name, w.freezes)
		}
	}
}

// auditLogs adds to what every e2e.Server looks for in its log: races, panics and bugs.
func (w *world) auditLogs() {
	for _, n := range w.nodes {
		w.crossed("the log", "node "+n.name, n.Log())
		if lost := n.Metric("bulkhead_unscoped"); lost != 0 {
			w.t.Errorf("node %s made %v unscoped reads", n.name, lost)
		}
	}
}
