package approvals

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

// cli runs a verb that must exit with the status, and returns all that it printed.
func (p *profile) cli(status int, stdin string, args ...string) string {
	p.t.Helper()
	result := e2e.Exec(p.t, p.Env, stdin, append(args, "--data", p.Data)...)
	if result.Status != status {
		p.t.Fatalf("bulkhead %q: %+v", args, result)
	}
	return result.Stdout + result.Stderr
}

func TestTheCommandLine(t *testing.T) {
	t.Parallel()
	w := start(t, e2e.New(t, ""))
	w.cases(t, map[string]func(*testing.T, string){
		"the verbs list, decide and revoke":       w.verbs,
		"chat asks, and denies without an answer": w.prompt,
		"chat sends files and overwrites none":    w.files,
		"chat shows what holds its session up":    w.blocked,
	})
}

func (w *world) verbs(t *testing.T, name string) {
	p := w.add(t, name)
	id := p.request("s", "1", risky+" # \x1b[2J\r").ID
	shown := "| " + risky + " # ‹U+001B›[2J‹U+000D›\n"
	e2e.Has(t, p.cli(0, "", "approval", "list", name), id, shown, "deletes folders")
	p.cli(2, "", "approval", "approve", name, id, "--session", "--always")
	p.cli(0, "", "approval", "approve", name, id, "--always")
	e2e.Has(t, p.cli(1, "", "approval", "deny", name, id), "closed: approved")
	p.wantReply("s", "1", "run 1.")
	transcript := p.cli(0, "", "session", "show", name, "s")
	e2e.Has(t, transcript, "[terminal mkdir scratch", "approval terminal "+id, shown, "approved from now on")
	if strings.Contains(transcript, "\x1b") {
		t.Errorf("an escape got through: %q", transcript)
	}
	standing, _, _ := strings.Cut(p.cli(0, "", "approval", "standing", name), " ")
	p.cli(0, "", "approval", "revoke", name, standing)
	e2e.Has(t, p.cli(0, "", "approval", "standing", name), "no standing approval")
}

func (w *world) prompt(t *testing.T, name string) {
	p := w.add(t, name)
	e2e.Has(t, p.cli(0, "", "chat", name, order(risky)), "| "+risky, "input has ended", "an owner denied it")
	e2e.Has(t, p.cli(0, "y\n", "chat", name, order(risky)), "run 1.")
	lines := []string{order(risky), "not a decision", order(risky), "s", order(risky), "/new", order(risky)}
	out := p.cli(0, strings.Join(lines, "\n"), "chat", name)
	e2e.Has(t, out, "echo: not a decision", "run 2.", "run 3.")
	if strings.Count(out, "[denied]") != 2 || strings.Contains(out, "run 4.") {
		t.Errorf("the first and last should be denied: %s", out)
	}
}

func (w *world) blocked(t *testing.T, name string) {
	p := w.add(t, name)
	id := p.request("cli", "1", risky).ID
	chat := e2e.Command(t.Context(), p.Env, "chat", name, "behind", "--data", p.Data)
	notes, err := os.Create(filepath.Join(t.TempDir(), "notes"))
	if err != nil {
		t.Fatal(err)
	}
	defer notes.Close()
	chat.Stderr = notes
	if err := chat.Start(); err != nil {
		t.Fatal(err)
	}
	e2e.Eventually(t, "chat names the approval", func() bool {
		text, _ := os.ReadFile(notes.Name())
		return strings.Contains(string(text), id)
	})
	p.decide(id, "once").Want(http.StatusOK)
	if err := chat.Wait(); err != nil {
		t.Error(err)
	}
}

func (w *world) files(t *testing.T, name string) {
	p, dir := w.add(t, name), t.TempDir()
	mine := filepath.Join(dir, "report.txt")
	if err := os.WriteFile(mine, []byte("mine\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	e2e.Has(t, p.cli(1, "", "chat", name, "hello", "--file", mine+".missing"), "cannot read", "report.txt.missing")
	p.cli(0, "", "chat", name, "--file", mine)
	e2e.Has(t, p.cli(0, "", "session", "show", name, "cli"), "[file report.txt, text/plain, 5 bytes")

	text := e2e.Order(e2e.Call("write_file", e2e.Args{"path": "report.txt", "content": "theirs\n"}), e2e.Call("send_file", e2e.Args{"path": "report.txt"}))
	var outcome struct {
		Files []struct {
			SavedAs string `json:"saved_as"`
		}
	}
	out := p.cli(0, "", "chat", name, text, "--save-to", dir, "--json")
	if err := json.NewDecoder(strings.NewReader(out)).Decode(&outcome); err != nil || len(outcome.Files) != 1 {
		t.Fatalf("%v: %s", err, out)
	}
	for path, want := range map[string]string{mine: "mine\n", outcome.Files[0].SavedAs: "theirs\n"} {
		if got, err := os.ReadFile(path); string(got) != want || filepath.Dir(path) != dir {
			t.Errorf("%s holds %q, %v", path, got, err)
		}
	}
}
