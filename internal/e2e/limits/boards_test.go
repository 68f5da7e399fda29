package limits

import (
	"fmt"
	"net/http"
	"strings"

	"bulkhead/internal/e2e"
)

func (x *trial) board() string { return "/api/v1/boards/" + x.profile }

// task returns the path of the row's first task. It has no assignee, so it never runs.
func (x *trial) task() string {
	if x.subject == "" {
		x.Do(http.MethodPut, x.board(), object{"members": []string{x.profile}}).Want(http.StatusOK)
		x.subject = x.board() + "/tasks/" + x.newTask("first")
	}
	return x.subject
}

func (x *trial) newTask(title string) string {
	return e2e.Decode[struct{ ID string }](x.Do(http.MethodPost, x.board()+"/tasks", object{"title": title}).Want(http.StatusCreated)).ID
}

func taskAndLog(x *trial) string { return x.texts(x.task()) + x.texts(x.task()+"/events") }

// field is a row for a text that is posted to a task. What is past the limit is refused before the task's state matters.
func field(route, name string, most int) limit {
	return limit{name: "kanban: " + name, at: most, says: fmt.Sprint("may have ", most), held: taskAndLog, try: func(x *trial, n int) (string, string) {
		if name == "answer" && n == most {
			x.Do(http.MethodPost, x.task()+"/block", object{"reason": "a"}).Want(http.StatusOK)
		}
		return wide(n), x.post(x.task()+route, object{name: wide(n)})
	}}
}

func several(name string, most int, says string, add func(x *trial, name string) string) limit {
	return limit{name: "kanban: " + name, at: most, says: says, held: taskAndLog, try: func(x *trial, n int) (string, string) {
		return x.fill(n, func(name string) string { return add(x, name) })
	}}
}

func (x *trial) attach(task, name string, size int) string {
	return x.post(task+"/artifacts", object{"name": name, "data": noise(size)})
}

func artifacts(x *trial) string {
	var all strings.Builder
	for _, file := range e2e.Decode[struct{ Artifacts []struct{ Name string } }](x.Do(http.MethodGet, x.task(), nil)).Artifacts {
		all.WriteString(x.Do(http.MethodGet, x.task()+"/artifacts/"+file.Name, nil).Want(http.StatusOK).Body)
	}
	return all.String()
}

// attachUpTo brings the artifacts to n bytes, in files of 10 MiB, on the task that is given for each.
func (x *trial) attachUpTo(n int, task func() string) (refusal string) {
	for x.added < n && refusal == "" {
		size := min(10*mib, n-x.added)
		refusal = x.attach(task(), numbered(x.added), size)
		x.added += size
	}
	return refusal
}

func boardLimits() []limit {
	return append([]limit{
		field("/edit", "title", 400), field("/edit", "body", 32_000), field("/complete", "summary", 32_000),
		field("/comments", "text", 4000), field("/block", "reason", 4000), field("/unblock", "answer", 4000),
		several("artifacts", 20, "20 files", func(x *trial, name string) string { return x.attach(x.task(), name, 1) }),
		{name: "kanban: subscriptions", at: 20, says: "20 subscribers", try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(name string) string {
				x.Ask(x.profile, name, "a")
				return x.post(x.task()+"/subscribe", object{"profile": x.profile, "session": name})
			})
		}},
		{name: "kanban: parents", at: 100, says: "100 parents", heavy: true, held: taskAndLog, try: func(x *trial, n int) (kept, refusal string) {
			task := x.task()
			_, refusal = x.fill(n, func(name string) string {
				kept = x.newTask(name)
				return x.put(task+"/parents/"+kept, nil)
			})
			return kept, refusal
		}},
		{name: "kanban: skills", at: 20, says: "20 skills", held: taskAndLog, try: func(x *trial, n int) (string, string) {
			return numbered(n), x.post(x.task()+"/edit", object{"skills": names(n)})
		}},
		{name: "kanban: priority", at: 1000, says: "1000", held: taskAndLog, try: func(x *trial, n int) (string, string) {
			return fmt.Sprint("priority=", n), x.post(x.task()+"/edit", object{"priority": n})
		}},
	}, heavy(
		several("comments", 200, "200", func(x *trial, name string) string { return x.post(x.task()+"/comments", object{"text": name}) }),
		limit{name: "kanban: an artifact", at: 20 * mib, says: "20 MiB", held: artifacts, try: func(x *trial, n int) (string, string) {
			return string(noise(n)), x.attach(x.task(), numbered(n), n)
		}},
		limit{name: "kanban: a task's artifacts", at: 50 * mib, says: "50 MiB", held: artifacts, try: func(x *trial, n int) (string, string) {
			return strings.Repeat(string(noise(10*mib)), 5), x.attachUpTo(n, x.task)
		}},
		limit{name: "kanban: a board's artifacts", at: 1024 * mib, says: "1024 MiB", try: func(x *trial, n int) (string, string) {
			x.task()
			return "", x.attachUpTo(n, func() string { return x.board() + "/tasks/" + x.newTask("a") })
		}},
		limit{name: "kanban: unfinished tasks", at: 10_000, says: "10000", held: func(x *trial) string { return x.texts(x.board() + "/tasks") }, try: func(x *trial, n int) (string, string) {
			x.task()
			return x.fill(n-1, func(name string) string { return x.post(x.board()+"/tasks", object{"title": name}) })
		}},
		limit{name: "kanban: members", at: 1000, says: "1000 members", held: func(x *trial) string { return x.texts(x.board()) }, try: func(x *trial, n int) (string, string) {
			x.Do(http.MethodPost, "/api/v1/apply", "name: "+strings.Join(names(n), "\n"+echo+"---\nname: ")+"\n"+echo).Want(http.StatusOK)
			return numbered(n), x.put(x.board(), object{"members": names(n)})
		}},
	)...)
}
