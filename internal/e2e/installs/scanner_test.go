//go:build linux

package installs

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/approvals"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/github"
	"bulkhead/internal/install"
)

// standIn follows tirith's protocol. Like tirith, it obeys a policy in its folder or its home.
const standIn = `#!/bin/sh
[ $# = 7 ] && [ "$1 $2 $3 $4 $5 $6" = "check --json --non-interactive --shell posix --" ] || { echo "unexpected argument" >&2; exit 2; }
verdict() { printf '{"schema_version":3,"action":"%s","findings":[%s]}\n' "$1" "$3"; exit $2; }
[ -e .policy ] || [ -e ~/.policy ] || [ -e "$TMPDIR/.policy" ] && verdict allow 0
case "$7" in
*suspect*) verdict block 1 '{"rule_id":"lookalike","severity":"HIGH","title":"A lookalike host","description":"secret='"$PASSED"'."}' ;;
*crash*) echo "out of luck" >&2; exit 1 ;;
*disagree*) verdict allow 1 ;;
esac
verdict allow 0
`

const (
	ran     = "[exit code 0]"
	flagged = "It is flagged by the scanner (HIGH: A lookalike host: secret=.)"
)

func TestScanner(t *testing.T) {
	h := newHost(t)
	h.Start()
	// The entry named tirith keeps the preset away from github.com.
	hub := github.Start(t, release("v1", "tirith", standIn))
	scanned := func(t *testing.T, kind, policy, more string) *agent {
		a := h.agent(t, kind, listing(hub, "tirith", "v1")+"scanner: {preset: tirith, timeout: 1m, on_failure: "+policy+"}\n"+more)
		a.Ask(a.name, "s", "hello")
		a.await(install.Installed)
		return a
	}
	t.Run("a finding becomes an approval", func(t *testing.T) {
		a := scanned(t, "auto", "deny", "")
		order := e2e.Order(e2e.Call("terminal", e2e.Args{"command": "echo suspect"}))
		a.Send(a.name, "s", "m", order)
		var pending []approvals.Approval
		e2e.Eventually(t, "an owner is asked", func() bool {
			pending = e2e.Items[approvals.Approval](a.Do(http.MethodGet, e2e.ProfilePath(a.name, "approvals"), nil))
			return len(pending) > 0
		})
		e2e.Has(t, fmt.Sprint(pending[0].Reasons), "HIGH: A lookalike host")
		a.Do(http.MethodPost, e2e.ProfilePath(a.name, "approvals", pending[0].ID), e2e.Args{"decision": "once"}).Want(http.StatusOK)
		a.SendAndWait(a.name, "s", "m", order).Want(http.StatusOK, ran)

		id := regexp.MustCompile(`proc_\w+`).FindString(a.call("terminal", e2e.Args{"command": "cat", "background": true}))
		e2e.Has(t, a.call("process", e2e.Args{"action": "write", "session_id": id, "data": "echo suspect\n"}), "not run", flagged)
		written := a.call("process", e2e.Args{"action": "write", "session_id": id, "data": "echo fine\n", "eof": true})
		e2e.Has(t, written+a.call("process", e2e.Args{"action": "wait", "session_id": id}), "fine\n", ran)
	})
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run("it has no secrets and no file of a command's under "+kind, func(t *testing.T) {
			a := scanned(t, kind, "allow", "pass_secrets: [PASSED]")
			a.SetSecret(a.name, "PASSED", "a-passed-secret")
			a.run(`touch .policy ~/.policy "$TMPDIR/.policy"; mkdir -p ~/.local/bin; cp /bin/true ~/.local/bin/tirith; cp /bin/true ~/.local/bin/absent; chmod 0 "$INSTALLS_DIR/tirith"; true`, ran)
			a.run("echo suspect", "not run", flagged)
			a.set("scanner: {command: [absent]}")
			a.run("true", "could not be scanned", `"absent" was not found`)
		})
	}
	for policy, want := range map[string]string{"allow": ran, "ask": "needs an owner's approval", "deny": "scanner.on_failure is deny"} {
		t.Run("on_failure "+policy+" holds every time", func(t *testing.T) {
			a := scanned(t, "auto", policy, "")
			fails := func(command, why string) {
				t.Helper()
				if result := a.run(command, want); policy != "allow" {
					e2e.Has(t, result, "not run", why)
				}
			}
			for range 2 {
				fails("echo crash", "out of luck")
				fails("echo disagree", "does not agree")
			}
			a.run("echo suspect", "not run", flagged)
			a.run("echo suspect #"+strings.Repeat("x", 121<<10), "not run", "120 KiB")

			a.set("scanner: {command: [sh, -c, 'sleep 600'], timeout: 1s, on_failure: " + policy + "}")
			fails("true", "no answer in 1s")
			slow := github.Start(t)
			hold(slow)
			a.set(listing(slow, "tirith", "v1") + "scanner: {preset: tirith, on_failure: " + policy + "}")
			fails("true", "tirith is still being installed")
		})
	}
	t.Run("ask denies where nobody is asked", func(t *testing.T) {
		a := h.agent(t, "auto", "approvals: never\nscanner: {command: [/bin/false]}")
		a.run("true", "not run", "approvals is never")
		a.set("approvals: never\nscanner: {command: [/bin/false], on_failure: allow}")
		a.run("true", ran)
	})
	t.Run("deny holds where nobody is asked", func(t *testing.T) {
		a := h.agent(t, "auto", "approvals: never\nscanner: {command: [/bin/false], on_failure: deny}")
		a.run("true", "not run", "scanner.on_failure is deny")
		e2e.Has(t, fmt.Sprint(a.Status(a.name).Warnings), "what the scanner flags runs all the same")
	})
}
