package boards

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func chats(t *testing.T, s *e2e.Server) {
	const owner, granted, ungranted = 1, 2, 3
	b, platform := newBoard(t, s, "desk", "clerk"), telegram.Start(t)
	b.PutProfile("front", offline+fmt.Sprintf(`channels: {telegram: {api_url: %q, pace: false, owners: [1], members: [2, 3]}}
people: {named: {"telegram:2": {toolsets: [kanban]}}}`, platform.URL))
	defer b.Do(remove, e2e.ProfilePath("front"), nil) // its bot stops before the fake does
	const token = "77:the-token-of-the-front-bot"
	bot := platform.AddBot(token)
	b.SetSecret("front", "TELEGRAM_BOT_TOKEN", token)
	say := func(user int64, text string, want ...string) string {
		t.Helper()
		before := len(bot.Sent())
		bot.Queue(telegram.Private(user, "/kanban "+text))
		answer := bot.AwaitSent(before + 1)[before].Text
		e2e.Has(t, answer, want...)
		return answer
	}
	say(owner, "list", "on no board")
	b.Do(put, b.path, object{"members": []string{"front", "clerk"}}).Want(http.StatusOK)

	say(owner, "create Pay *the* rent —assignee clerk\nFrom the\nsecond account", "Pay *the* rent (ready, clerk)")
	say(granted, "create Buy milk --assignee clerk", "Buy milk")
	tasks := e2e.Items[task](b.Do(get, b.path+"/tasks", nil))
	rent, milk := tasks[0].ID, tasks[1].ID
	if tasks[0].Role != "owner" || tasks[1].Role != "member" {
		t.Errorf("the tasks are %+v", tasks)
	}
	say(ungranted, "list", "kanban toolset")
	say(owner, "list", rent, milk)
	if listed := say(granted, "list", milk); strings.Contains(listed, rent) {
		t.Errorf("a member sees the owner's task: %s", listed)
	}
	for _, verb := range []string{"show", "comment", "archive", "answer", "subscribe"} {
		say(granted, verb+" "+rent+" text", "there is no task")
	}
	say(granted, "comment "+milk+" oat milk", "Done")
	say(owner, "show "+milk, "clerk is paused", "oat milk")
	say(owner, "show "+rent, "second account")
	b.Do(get, e2e.ProfilePath("front", "audit"), nil).Want(http.StatusOK, `"actor":"telegram:2","action":"task.comment"`)
}

func verbs(t *testing.T, s *e2e.Server) {
	b := newBoard(t, s, "shell", "eve", "fay")
	run := func(status int, stdin string, args ...string) string {
		t.Helper()
		result := e2e.Exec(t, s.Env, stdin, append([]string{"kanban", "--data", s.Data}, args...)...)
		if result.Status != status {
			t.Fatalf("%q: %+v", args, result)
		}
		return result.Stdout + result.Stderr
	}
	run(0, "", "board", "set", "shell", "--claim-ttl", "5s", "--orchestrator", "fay")
	run(0, "", "board", "set", "shell", "--remove", "fay")
	b.Do(get, b.path, nil).Want(http.StatusOK, `"members":["eve"],"worker_role":"owner","claim_ttl":"5s"`)

	id := strings.Fields(run(0, "\xef\xbb\xbfone\r\ntwo\x1b[2J", "create", "Report", "--board", "shell", "--body-file", "-", "--assignee", "eve"))[0]
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "a b.bin"), []byte{0, 255}, 0o600); err != nil {
		t.Fatal(err)
	}
	run(0, "", "attach", id, filepath.Join(dir, "a b.bin"))
	run(0, "", "download", id, "--to", dir)
	if data, err := os.ReadFile(filepath.Join(dir, "a b-2.bin")); err != nil || string(data) != "\x00\xff" {
		t.Errorf("the copy is %q, %v", data, err)
	}
	e2e.Has(t, run(0, "", "show", id), "eve is paused", "\n  one\n  two\\u001b[2J\n")
	e2e.Has(t, run(1, "", "answer", id, "yes"), "not blocked")
	run(0, "", "complete", id, "sent")
	e2e.Has(t, run(0, "", "list", "--board", "shell", "--status", "done"), id, "sent")
	run(2, "", "board", "delete", "shell")
}
