package nodes_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/store/storetest"
)

func TestAnyNodeServesAnyProfile(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	a.PutProfile("acme", e2e.ModelAt(f.model))
	holder, other := roles(t, "acme", a, b)

	{ // a reply and the status
		e2e.Equal(t, "the reply", other.Ask("acme", "s", "hello"), "re: hello")
		other.Do(http.MethodGet, e2e.ProfilePath("acme", "status"), nil).Want(http.StatusOK, `"node":"`+holder.name+`"`)
		e2e.Equal(t, "turns on the other node", other.Metric("bulkhead_turns_total"), 0)
	}
	{ // deltas, long ones too
		socket, text := other.Socket("acme"), strings.Repeat("é😀 ", 9000)+"end"
		socket.Write(e2e.Frame{Type: "send", ID: "1", Session: "w", Text: text})
		var streamed string
		frames := socket.ReadUntil("reply")
		for _, frame := range frames {
			if frame.Type == "delta" {
				streamed += frame.Text
			}
		}
		e2e.Equal(t, "the deltas", streamed, "re: "+text)
		e2e.Equal(t, "the reply", frames[len(frames)-1].Text, "re: "+text)
	}
	{ // a stop
		f.stall("slow")
		socket := other.Socket("acme")
		socket.Write(e2e.Frame{Type: "send", ID: "2", Session: "stopped", Text: "slow"})
		socket.ReadUntil("delta")
		socket.Write(e2e.Frame{Type: "stop", Session: "stopped"})
		frames := socket.ReadUntil("error")
		e2e.Equal(t, "the outcome", frames[len(frames)-1].Code, "stopped")
	}
	{ // a job
		job := e2e.Decode[struct{ ID string }](other.Do(http.MethodPost, e2e.ProfilePath("acme", "jobs"),
			map[string]string{"name": "soon", "schedule": "in 1s", "prompt": "from a job"}).Want(http.StatusCreated))
		f.awaitAsked("from a job")
		other.Do(http.MethodGet, e2e.ProfilePath("acme", "jobs", job.ID), nil).Want(http.StatusOK)
		other.Do(http.MethodPost, e2e.ProfilePath("acme", "jobs"), "{").WantProblem(http.StatusBadRequest, "invalid_request")
	}
	{ // a task
		other.Do(http.MethodPut, "/api/v1/boards/team", map[string]any{"members": []string{"acme"}}).Want(http.StatusOK)
		other.Do(http.MethodPost, "/api/v1/boards/team/tasks", map[string]string{"title": "from a board", "assignee": "acme"}).Want(http.StatusCreated)
		f.model.Await(t, func(req model.Request) bool { return strings.Contains(req.LastUser(), "from a board") })
	}
	{ // the queue's limit
		other.PutProfile("acme", e2e.ModelAt(f.model)+"limits: {queued_per_session: 1}")
		f.stall("first")
		other.Send("acme", "full", "1", "first").Want(http.StatusAccepted)
		other.Send("acme", "full", "2", "second").WantProblem(http.StatusTooManyRequests, "queue_full")
	}
}

func TestChangesHoldOnEveryNodeWhenTheyAreAnswered(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	document := fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: KEY}\n", f.model.URL)
	a.PutProfile("base", "template: true\nsoul: first soul")
	b.PutProfile("acme", document+"extends: base")
	holder, other := roles(t, "acme", a, b)
	last := func() model.Request {
		holder.Ask("acme", "s", "hello")
		all := f.model.Requests()
		return all[len(all)-1]
	}
	holder.Send("acme", "s", "0", "hello").WantProblem(http.StatusConflict, "profile_not_ready")
	for _, key := range []string{"key-one-0123456789", "key-two-0123456789"} {
		other.SetSecret("acme", "KEY", key)
		e2e.Equal(t, "the key", last().Key, key)
	}
	other.PutProfile("base", "template: true\nsoul: second soul")
	other.Do(http.MethodPut, e2e.ProfilePath("base", "skills", "shared"),
		map[string]any{"files": map[string]string{"SKILL.md": "---\nname: shared\ndescription: from the template\n---\nBody"}}).Want(http.StatusOK)
	if system := last().System; !strings.Contains(system, "second soul") || !strings.Contains(system, "from the template") {
		t.Errorf("the prompt lacks the template's changes: %s", system)
	}
	other.PutProfile("acme", document+"secret_sources: {KEY: {shared: TEAM}}")
	other.Do(http.MethodPut, "/api/v1/secrets/TEAM", map[string]string{"value": "team-key-0123456789"}).Want(http.StatusNoContent)
	e2e.Equal(t, "the shared key", last().Key, "team-key-0123456789")

	client, id := holder.Issue("chat", "acme")
	socket := client.Socket("acme")
	other.Do(http.MethodDelete, "/api/v1/tokens/"+id, nil).Want(http.StatusNoContent)
	if _, err := socket.TryRead(); err == nil || !strings.Contains(err.Error(), "revoked") {
		t.Errorf("the socket of a revoked token: %v", err)
	}
	other.Do(http.MethodDelete, e2e.ProfilePath("acme"), nil).Want(http.StatusNoContent)
	other.Send("acme", "s", "9", "hello").WantProblem(http.StatusNotFound, "profile_not_found")
}

func TestNodesThatStartAndWriteTogetherAgree(t *testing.T) {
	f := newFleet(t, longLease)
	nodes := []node{f.prepare("a"), f.prepare("b"), f.prepare("c")}
	nodes[1].Data = nodes[0].Data // they may share a folder
	together := func(do func(i int, n node)) {
		var all sync.WaitGroup
		for i, n := range nodes {
			all.Go(func() { do(i, n) })
		}
		all.Wait()
	}
	together(func(_ int, n node) { n.Start() })
	together(func(i int, n node) {
		for p := range 3 {
			name := fmt.Sprint("tenant-", p)
			n.PutProfile(name, "model: {provider: echo}")
			n.SetSecret(name, fmt.Sprint("KEY_", i), "a-value-0123456789")
		}
	})
	for _, n := range nodes {
		e2e.Equal(t, "profiles", len(e2e.Items[any](n.Do(http.MethodGet, "/api/v1/profiles", nil).Want(http.StatusOK))), 3)
	}
	for _, n := range nodes[0].list() {
		e2e.Equal(t, "profiles on "+n.Name, len(n.Profiles), 1)
	}
	// A node that reads them afresh can decrypt what each of the others stored.
	late := f.start("late")
	for i := range nodes {
		late.PutProfile("tenant-0", fmt.Sprintf("model: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: KEY_%d}", f.model.URL, i))
		e2e.Equal(t, "the reply", late.Ask("tenant-0", "s", "hello"), "re: hello")
	}
	if table := late.CLI("", "nodes"); table.Status != 0 || strings.Count(table.Stdout, "serving") != 4 {
		t.Errorf("bulkhead nodes: %+v", table)
	}
}

func TestANodeWithAnotherMasterKeyIsRefused(t *testing.T) {
	f := newFleet(t, longLease)
	a := f.start("a")
	env := []string{"BULKHEAD_DATABASE=" + f.database, "BULKHEAD_MASTER_KEY=" + strings.Repeat("A", 43) + "="}
	if result := e2e.Exec(t, env, "", "serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0"); result.Status != 1 || !strings.Contains(result.Stderr, "wrong master key") {
		t.Errorf("its start: %+v", result)
	}
	e2e.Equal(t, "nodes", len(a.list()), 1)
}

func TestALostNotificationOnlyDelaysWork(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	a.PutProfile("acme", e2e.ModelAt(f.model))
	_, other := roles(t, "acme", a, b)
	for i := range 2 {
		// The sessions that listen are those that hold the advisory lock.
		storetest.Administer(t, `SELECT pg_terminate_backend(pid) FROM pg_locks WHERE locktype = 'advisory'
			AND database = (SELECT oid FROM pg_database WHERE datname = '`+f.databaseName()+`')`)
		e2e.Equal(t, "the reply", other.Ask("acme", "s", fmt.Sprint(i)), fmt.Sprint("re: ", i))
	}
}

func TestAReplyReachesAClientWhoseWatchTheHolderDidNotHear(t *testing.T) {
	f := newFleet(t, longLease)
	a, b := f.start("a"), f.start("b")
	a.PutProfile("acme", e2e.ModelAt(f.model))
	holder, other := roles(t, "acme", a, b)
	socket := other.Socket("acme")
	holder.Signal(syscall.SIGSTOP)
	// The holder started first, so it has the older of the two sessions that listen.
	e2e.Equal(t, "the holder", holder.name, "a")
	e2e.Equal(t, "sessions ended", storetest.Number(t, f.database, `SELECT pg_terminate_backend(pid, 5000)::int FROM (SELECT pid FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE locktype = 'advisory' AND datname = current_database() ORDER BY backend_start LIMIT 1) oldest`), 1)
	socket.Write(e2e.Frame{Type: "send", ID: "1", Session: "s", Text: "hello"})
	socket.ReadUntil("ack")
	holder.Signal(syscall.SIGCONT)
	socket.ReadUntil("reply")
}
