package skills_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestScriptsRunInTheSandbox(t *testing.T) {
	t.Parallel()
	s, fake := e2e.New(t, "").Start(), model.Start(t, e2e.Obey)
	for _, kind := range []string{"bubblewrap", "landlock"} {
		t.Run(kind, func(t *testing.T) {
			p := place{e2e.NewClient(t, s.URL, e2e.AdminToken), fake, t}
			p.profile(kind+"-base", "template: true\napprovals: never\nsandbox: "+kind)
			p.profile(kind, "extends: "+kind+"-base")
			if status := p.Status(kind).Sandbox; status.Kind != kind && strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), kind) {
				t.Fatal(status.Reason)
			} else if status.Kind != kind {
				t.Skip(status.Reason)
			}
			scriptsRun(t, p, kind)
		})
	}
}

func scriptsRun(t *testing.T, p place, profile string) {
	run := func(command string) string { return p.Use(profile, "s", "terminal", e2e.Args{"command": command}) }
	p.put(profile+"-base", "tidy", "Text", "Run <${HERMES_SKILL_DIR}/scripts/run.sh>", "scripts/run.sh", "#!/bin/sh\necho first edition\n")
	script := regexp.MustCompile(`Run <(/.*)>`).FindStringSubmatch(p.view(profile, "tidy"))[1]
	e2e.Has(t, p.Use(profile, "s", "skill_view", e2e.Args{"name": "tidy", "file_path": "SKILL.md"}), "${HERMES_SKILL_DIR}")
	e2e.Has(t, run(script), "first edition")
	e2e.Has(t, run("echo 'echo changed' >> "+script+" || echo refused; "+script), "refused", "first edition")

	patch := func(from, to string) e2e.Args {
		return e2e.Args{"file_path": "scripts/run.sh", "old_string": from, "new_string": to}
	}
	e2e.Has(t, p.Ask(profile, "s", e2e.Order(change("create", "tidy", e2e.Args{}), change("patch", "tidy", patch("first", "second")),
		e2e.Call("terminal", e2e.Args{"command": "cat " + script}))), "second edition")

	p.Use(profile, "s", "terminal", e2e.Args{"background": true, "command": "until [ -e go ]; do sleep 0.05; done; " + script + " > part; mv part result"})
	p.Ask(profile, "s", e2e.Order(change("patch", "tidy", patch("second", "third"))))
	e2e.Has(t, run("$SKILLS_DIR/tidy/scripts/run.sh; touch go; until [ -e result ]; do sleep 0.05; done; cat result"), "third edition\nsecond edition")

	p.put(profile+"-base", "large", "Text", "", "data", strings.Repeat("x", 1<<20))
	p.profile(profile, "limits: {workspace_mb: 1}\nextends: "+profile+"-base")
	e2e.Has(t, p.view(profile, "large"), "once the workspace has room")
	if got := run("ls $SKILLS_DIR"); !strings.Contains(got, "tidy") || strings.Contains(got, "large") {
		t.Errorf("with room for one skill, the terminal has %q", got)
	}

	p.profile(profile, "toolsets: [terminal]\nextends: "+profile+"-base")
	e2e.Lacks(t, run("cat "+script+" $SKILLS_DIR/tidy/scripts/run.sh"), "edition")
}
