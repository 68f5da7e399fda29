package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// use has the model call a tool in a new session, and returns the result, or else the failure.
func (x *trial) use(tool string, args e2e.Args) (result, refusal string) {
	x.Helper()
	x.calls++
	session := fmt.Sprint("call", x.calls)
	x.next.Store(&model.Answer{Calls: []llm.Call{e2e.Call(tool, args)}})
	x.Do(http.MethodPost, x.path("sessions", session, "messages?wait=true"), object{"text": "a", "unattended": true}).Want(http.StatusOK)
	item := e2e.Items[struct {
		Text   string
		Failed bool
	}](x.Do(http.MethodGet, x.path("sessions", session, "messages?tail=2"), nil))[0]
	if item.Failed {
		return "", item.Text
	}
	return item.Text, ""
}

// call is a row for a tool whose result must hold a text.
func call(name string, most int, says, tool string, write func(x *trial, n int) (args e2e.Args, want string)) limit {
	return limit{name: name, at: most, says: says, settings: "sandbox: none\n", try: func(x *trial, n int) (string, string) {
		args, want := write(x, n)
		result, refusal := x.use(tool, args)
		if refusal == "" && !strings.Contains(result, want) {
			return "", "the result is: " + result
		}
		return "", refusal
	}}
}

// file returns where a file of the owners' folder is on the disk.
func (x *trial) file(name string) string {
	x.Helper()
	if x.folder == "" {
		x.use("write_file", e2e.Args{"path": x.profile, "content": ""})
		found, _ := filepath.Glob(filepath.Join(x.server.Data, "workspaces/*/owners/files", x.profile))
		if len(found) != 1 {
			x.Fatalf("the workspace is not found: %v", found)
		}
		x.folder = filepath.Dir(found[0])
	}
	return filepath.Join(x.folder, name)
}

func (x *trial) place(name, content string) string {
	x.must(os.WriteFile(x.file(name), []byte(content), 0o600))
	return name
}

func toolLimits() []limit {
	return append([]limit{
		call("tools: a new file's depth", 64, "64 folders", "write_file", func(_ *trial, n int) (e2e.Args, string) {
			return e2e.Args{"path": strings.Repeat("d/", n) + "f", "content": "a"}, "d/f"
		}),
		{name: "tools: limits.workspace_mb", at: mib - 64*kib, past: mib, says: "its limit is 1 MiB", settings: "limits: {workspace_mb: 1}", try: func(x *trial, n int) (string, string) {
			// The folders' own blocks count too.
			_, refusal := x.use("write_file", e2e.Args{"path": "f", "content": letters(n)})
			if got, _ := os.ReadFile(x.file("f")); string(got) != letters(mib-64*kib) {
				x.Errorf("after %q the file has %d bytes", refusal, len(got))
			}
			return "", refusal
		}},
		call("tools: a path", 4096, "4096 bytes", "read_file", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"path": "." + strings.Repeat("/", n-2) + x.place("f", "whole")}, "whole"
		}),
		call("tools: matches", 1000, "the result is", "search_files", func(x *trial, n int) (e2e.Args, string) {
			x.place("f", strings.Join(names(n), "\n"))
			return e2e.Args{"pattern": "^n", "limit": n}, numbered(n)
		}),
		call("tools: a pattern", 1000, "1000", "search_files", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"pattern": letters(n)}, x.place("found", letters(n))
		}),
		call("tools: delegation.max_children", 8, "8", "delegate_task", func(_ *trial, n int) (e2e.Args, string) {
			var tasks []object
			for _, name := range names(n) {
				tasks = append(tasks, object{"goal": name})
			}
			return e2e.Args{"tasks": tasks}, "done"
		}),
		call("approvals: a command that is checked", 256*kib, "32 KiB", "terminal", echoCommand),
		call("approvals: commands inside each other", 16, "approv", "terminal", func(_ *trial, n int) (e2e.Args, string) {
			return e2e.Args{"command": strings.Repeat("env ", n-1) + "echo whole"}, "whole"
		}),
		{name: "approvals: a dangerous command", at: 32 * kib, says: "32 KiB", settings: "sandbox: none\napproval_timeout: 1s", heavy: true, try: func(x *trial, n int) (string, string) {
			x.next.Store(&model.Answer{Calls: []llm.Call{e2e.Call("terminal", e2e.Args{"command": padded("rm -r absent #", "", n)})}})
			x.Ask(x.profile, fmt.Sprint(n), "a")
			if all := x.texts(x.path("sessions", fmt.Sprint(n), "messages")); !strings.Contains(all, "role=approval") {
				return "", x.last.Load().LastMessage().Text
			}
			return "", ""
		}},
	}, heavy(
		with("approvals: never", call("terminal: a command", mib, "the limit is 1048576", "terminal", echoCommand)),
		limit{name: "terminal: terminal.max_background", at: 16, says: "16", settings: "sandbox: none", try: func(x *trial, n int) (string, string) {
			return x.fill(n, func(string) string {
				_, refusal := x.use("terminal", e2e.Args{"command": "sleep 600", "background": true})
				return refusal
			})
		}},
		limit{name: "tools: a file to patch", at: 8 * mib, says: "8 MiB", try: func(x *trial, n int) (string, string) {
			_, refusal := x.use("patch", e2e.Args{"path": x.place("f", padded("", "old", n)), "old_string": "old", "new_string": "new"})
			if got, _ := os.ReadFile(x.file("f")); string(got) != padded("", map[bool]string{true: "new", false: "old"}[refusal == ""], n) {
				x.Errorf("after %q the file has %d other bytes", refusal, len(got))
			}
			return "", refusal
		}},
		call("tools: a file to send", 20*mib, "20 MiB", "send_file", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"path": x.place("sent", string(noise(n)))}, "sent"
		}),
		call("tools: a picture to read", 20*mib, "20971521 bytes", "read_file", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"path": x.place("f.png", padded(string(blackPNG(10, 10, grey, 8)), "", n))}, "f.png"
		}),
	)...)
}

func echoCommand(_ *trial, n int) (e2e.Args, string) {
	return e2e.Args{"command": padded("#", "\necho whole", n)}, "whole"
}

func with(settings string, l limit) limit {
	l.settings += settings
	return l
}
