package approvals

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func TestInputIsJudgedAsItsProgramWillReadIt(t *testing.T) {
	p := start(t, e2e.New(t, "")).add(t, "a")
	sent := 0
	// use makes a call, and approves it if it is meant to ask.
	use := func(tool string, args e2e.Args, reason string) string {
		t.Helper()
		sent++
		id := fmt.Sprint(sent)
		message := map[string]any{"id": id, "text": e2e.Order(e2e.Call(tool, args)), "unattended": true}
		result := p.Do(http.MethodPost, p.path("sessions", id, "messages?wait=true"), message).Body
		if asked := strings.Contains(result, "needs an owner"); asked != (reason != "") || !strings.Contains(result, reason) {
			t.Errorf("%.200s gave %s, want the reason %q", fmt.Sprint(args), result, reason)
		} else if asked {
			p.Send(p.name, id, "again", e2e.Order(e2e.Call(tool, args))).Want(http.StatusAccepted)
			p.decide(p.awaitPending(1)[0].ID, "once").Want(http.StatusOK)
			result = p.SendAndWait(p.name, id, "again", "again").Body
		}
		return result
	}
	const unreadable, database, tree = "cannot be read beforehand", "in a database", "deletes folders"
	for _, c := range []struct {
		command, asks string
		writes        [][2]string // each with the reason that it asks for
	}{
		{"psql", "", [][2]string{{"SELECT count(*) FROM users;\n", ""}, {"DROP TABLE users;\n", database}, {"SELECT 1;\n", ""}, {"DROP\n", ""}, {"TABLE b;\n", database}}},
		{"bash", unreadable, [][2]string{{"rm ", ""}, {"-rf build\n", tree}, {"ls\n", ""}, {"rm -r a \\\n", tree}, {"b\n", tree}}},
		{"python3", unreadable, [][2]string{{"print('hi')\n", ""}, {"import subprocess\n", "inline code"}}},
		{"cat", "", [][2]string{{strings.Repeat("it's (text\n", 5000), ""}, {"rm -rf build\n", tree}}},
	} {
		// Whatever is installed, the program only swallows its input.
		command := fmt.Sprintf("%s() { command cat >/dev/null; }; %[1]s", c.command)
		id := regexp.MustCompile(`proc_\w+`).FindString(use("terminal", e2e.Args{"command": command, "background": true}, c.asks))
		for _, write := range c.writes {
			e2e.Has(t, use("process", e2e.Args{"action": "write", "session_id": id, "data": write[0]}, write[1]), "still running")
		}
	}
}
