package mcp_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/ids"
)

// crmRuns is the settings of one server named crm that a shell script starts, in which $0 is the fake.
func crmRuns(script string, keys ...string) string {
	keys = append(keys, "command: sh", fmt.Sprintf("args: [-c, %q, %q]", script, program))
	return fmt.Sprintf("terminal: {read_only_paths: [%q]}\nmcp_servers: {crm: {%s}}\n", filepath.Dir(program), strings.Join(keys, ", "))
}

const plain = `exec "$0"`

func sandboxOf(t *testing.T, s *e2e.Server, kind string) string {
	t.Helper()
	p := newProfile(t, s, "sandbox: "+kind)
	status := p.Status(p.name).Sandbox
	if status.Kind == "off" {
		t.Skip(status.Reason)
	}
	return status.Kind
}

// marked returns the processes that have a marker among their arguments.
func marked(marker string) (pids []int) {
	lines, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); strings.Contains(string(line), marker) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func newMarker(t *testing.T) string {
	marker := "marker-" + ids.New()
	t.Cleanup(func() { signalMarked(marker, syscall.SIGKILL) })
	return marker
}

func signalMarked(marker string, signal syscall.Signal) {
	for _, pid := range marked(marker) {
		_ = syscall.Kill(pid, signal)
	}
}

func TestProgramsRunInTheSandboxAndAreRestarted(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Env = append(s.Env, "SERVERS_OWN=canary-of-the-server")
	sandboxOf(t, s.Start(), "auto")
	const withToken = "env_secrets: {MCP_TOKEN: T}"
	cases := map[string]func(*testing.T, *e2e.Server){
		"servers of one name keep their own accounts": func(t *testing.T, s *e2e.Server) {
			keepOwnAccounts(t, newProfile(t, s, crmRuns(plain, withToken)), newProfile(t, s, crmRuns(plain, withToken)))
		},
		"a program gets its own variables and the owners' folder, and nothing else": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmRuns(`echo mine >note; `+plain, withToken, "env: {MODE: test}")+"pass_secrets: [FOR_TERMINAL]\npeople: {members: {mcp_servers: [crm]}}")
			for _, name := range []string{"T", "FOR_TERMINAL", "UNPASSED"} {
				p.SetSecret(p.name, name, token+name)
			}
			member := *p
			member.Client, _ = p.Issue("chat", p.name)
			env := member.use("env", nil)
			e2e.Has(t, env, "MODE=test", "MCP_TOKEN=[redacted]")
			e2e.Lacks(t, env, "FOR_TERMINAL", "UNPASSED", "SERVERS_OWN", "BULKHEAD_")
			e2e.Equal(t, "its own file", strings.TrimSpace(p.use("read", e2e.Args{"name": "note"})), "mine")
			notes, _ := filepath.Glob(filepath.Join(s.Data, "*", "*", "owners", "files", "note"))
			e2e.Equal(t, "copies in the owners' folder", len(notes), 1)
			outside := filepath.Join(s.Data, "outside")
			write(t, outside, "the server's own")
			e2e.Has(t, p.use("read", e2e.Args{"name": outside}), "open "+outside)
		},
		"a command outside the sandbox's view": func(t *testing.T, s *e2e.Server) {
			settings := fmt.Sprintf("mcp_servers: {crm: {command: %q}}\n", program)
			p := newProfile(t, s, settings)
			e2e.Has(t, p.awaitFailure(), program, "terminal.read_only_paths")
			p.put(settings + fmt.Sprintf("terminal: {read_only_paths: [%q]}", filepath.Dir(program)))
			p.instance()
		},
		"a command line in place of a command": func(t *testing.T, s *e2e.Server) {
			e2e.Has(t, newProfile(t, s, "mcp_servers: {crm: {command: server --stdio}}").awaitFailure(), "its arguments go in args")
		},
		"an exit in a call is not repeated": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmRuns(`echo start >>starts; `+plain))
			e2e.Has(t, p.use("exit", e2e.Args{"text": "out of memory"}), unknown, "exited with status 3", "out of memory")
			e2e.Equal(t, "starts", strings.TrimSpace(p.use("read", e2e.Args{"name": "starts"})), "start\nstart")
		},
		"a program that died while idle is started again": func(t *testing.T, s *e2e.Server) {
			marker := newMarker(t)
			p := newProfile(t, s, crmRuns(plain+" "+marker))
			first := p.instance()
			signalMarked(marker, syscall.SIGKILL)
			e2e.Has(t, p.awaitState("failed").Reason, "137")
			e2e.Lacks(t, p.instance(), first)
		},
		"a frozen program neither holds a call nor stays": func(t *testing.T, s *e2e.Server) {
			marker := newMarker(t)
			p := newProfile(t, s, crmRuns(plain+" "+marker, shortTimeout))
			first := p.awaitInstance()
			signalMarked(marker, syscall.SIGSTOP)
			e2e.Has(t, p.use("echo", e2e.Args{"text": strings.Repeat("more than a pipe holds ", 4000)}), unknown, timedOut)
			e2e.Lacks(t, p.awaitInstance(), first)
		},
		"banners and log lines are passed over": func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmRuns(`printf 'Listening on stdio\r\n\n'; `+plain))
			first := p.instance()
			e2e.Equal(t, "the result", p.use("print", e2e.Args{"text": `{"level":30,"msg":"hello"}`}), "printed")
			e2e.Equal(t, "the process", p.instance(), first)
			e2e.Has(t, p.use("print", e2e.Args{"text": `{"jsonrpc":"2.0","id":`}), unknown, "not valid JSON-RPC")
			e2e.Lacks(t, p.instance(), first)
		},
		"a timeout cancels the call": func(t *testing.T, s *e2e.Server) {
			timeoutCancels(t, newProfile(t, s, crmRuns(plain, shortTimeout)))
		},
		"a stop cancels one call": func(t *testing.T, s *e2e.Server) { stopCancels(t, newProfile(t, s, crmRuns(plain))) },
		"new tools are seen":      func(t *testing.T, s *e2e.Server) { seesNewTool(t, newProfile(t, s, crmRuns(plain))) },
		"only the newest version": func(t *testing.T, s *e2e.Server) {
			seesNewTool(t, newProfile(t, s, crmRuns(plain+" -version "+newestVersion)))
		},
	}
	for name, start := range map[string]struct{ script, timeout, want string }{
		"an exit at the start": {`echo "bad key $MCP_TOKEN" >&2; exit 2`, "timeout: 1m", "it exited with status 2; its last output: bad key [redacted]"},
		"a hang at the start":  {`sleep 1000`, shortTimeout, timedOut},
		"endless garbage":      {`yes "this is not a server of any kind"`, "timeout: 1m", "over 1 MiB that is not MCP"},
		"a flood of requests":  {`seq 100000 | sed 's/.*/{"jsonrpc":"2.0","id":&,"method":"ping"}/'; sleep 1000`, "timeout: 1m", "requests of its own"},
		"an endless line":      {`cat /dev/zero`, "timeout: 1m", "16 MiB"},
	} {
		cases[name] = func(t *testing.T, s *e2e.Server) {
			p := newProfile(t, s, crmRuns(start.script, withToken, start.timeout))
			p.SetSecret(p.name, "T", token)
			e2e.Has(t, p.awaitFailure(), start.want)
		}
	}
	each(t, s, cases)
	e2e.Lacks(t, s.Log(), token)
}

// awaitFailure has a turn start the server, and returns why that failed.
func (p *profile) awaitFailure() string {
	p.t.Helper()
	e2e.Has(p.t, p.chat().System, "crm is unavailable")
	return p.awaitState("failed").Reason
}

func TestAWrapperThatForksLeavesNoDescendant(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := e2e.New(t, "").Start()
			sandboxOf(t, s, kind)
			leavesNone := func(after string, end func(p *profile), keys ...string) {
				marker := newMarker(t)
				// The child leaves its session, loses its parent and ignores the polite signals; the wrapper outlasts its input.
				script := `(setsid sh -c 'trap "" TERM HUP; : >forked; while :; do sleep 1; done' ` + marker + ` </dev/null &); until [ -e forked ]; do sleep 0.1; done; "$0"; sleep 1000`
				p := newProfile(t, s, crmRuns(script, keys...)+"sandbox: "+kind)
				p.awaitInstance()
				if keys == nil && len(marked(marker)) < 2 {
					t.Fatal("the wrapper and its child are not to be seen")
				}
				end(p)
				e2e.Eventually(t, "no descendant is left after "+after, func() bool { return marked(marker) == nil })
			}
			leavesNone("an idle close", func(*profile) {}, "idle_timeout: 1s")
			leavesNone("deletion", func(p *profile) { p.Do(http.MethodDelete, e2e.ProfilePath(p.name), nil).Want(http.StatusNoContent) })
			leavesNone("shutdown", func(*profile) { s.Stop() })
			s.Start()
			leavesNone("kill -9", func(*profile) { s.Kill() })
		})
	}
}
