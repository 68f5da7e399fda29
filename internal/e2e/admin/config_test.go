package admin_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
)

// reload rewrites the --config file and waits for the server's verdict on it.
func reload(t *testing.T, s *e2e.Server, path string, documents ...string) {
	t.Helper()
	writeFile(t, path, strings.Join(documents, "\n---\n"))
	from := len(s.Log())
	s.Signal(syscall.SIGHUP)
	s.AwaitLog(from, "applied the config file|the config file was not applied")
}

func TestConfigFileManagesItsProfiles(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		path := tempFile(t, "\ufeffname: a\r\n"+on(models)+"soul: the first soul\r\n---\r\nname: b\r\n"+echo)
		s.Args = []string{"--config", path}
		s.Start().PutProfile("by-hand", echo)
		holds(t, "the prompt", requestOf(t, s, models, "a").System, "the first soul")
		e2e.Equal(t, "a is managed", s.Status("a").Managed, true)
		s.Do("PUT", at("a"), echo).WantProblem(409, "profile_managed", "SIGHUP")
		s.Do("DELETE", at("a"), nil).WantProblem(409, "profile_managed")
		e2e.Equal(t, "apply", apply(s, "name: a\n"+echo), "a:refused")
		s.SetSecret("a", "KEY", "secrets are not in the file")

		reload(t, s, path, "name: a\n"+on(models)+"soul: the second soul", "name: c\n"+echo)
		holds(t, "the prompt", requestOf(t, s, models, "a").System, "the second soul")
		for name, managed := range map[string]bool{"b": false, "c": true, "by-hand": false} {
			e2e.Equal(t, name+" is managed", s.Status(name).Managed, managed)
			holds(t, name+"'s reply", s.Ask(name, "s", "hello"), "hello")
		}
		s.Do("DELETE", at("b"), nil).Want(204)
		holds(t, "the audit log", auditLines(s.Client, "/api/v1/audit"), "config profile.put a updated done", "config profile.put b released done")

		reload(t, s, path) // as an editor leaves it for a moment
		e2e.Equal(t, "a is managed after an empty file", s.Status("a").Managed, true)
		from := len(s.Log())
		e2e.Must(t, os.Remove(path))
		s.Signal(syscall.SIGHUP)
		s.AwaitLog(from, "the config file was not applied")
		holds(t, "the prompt", requestOf(t, s, models, "a").System, "the second soul")

		s.Stop()
		refusedStart(t, s, "--config", path)
		s.Args = nil
		s.Start().PutProfile("a", echo)
	})
}

func TestBrokenDocumentKeepsItsLastGoodSettings(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		a, b := "name: a\n"+echo, "name: b\n"+on(models)+"toolsets: []\n"
		path := tempFile(t, a+"---\n"+b)
		s.Args = []string{"--config", path}
		reload(t, s.Start(), path, a, b+"soul: \"unclosed", "name: never-good\nmdoel: {provider: echo}")
		check := func() {
			t.Helper()
			holds(t, "b's error", s.Status("b").ConfigError, "line 8")
			e2e.Equal(t, "b's tools", len(requestOf(t, s, models, "b").Tools), 0)
			holds(t, "a's reply", s.Ask("a", "s", "hello"), "hello")
			s.Send("never-good", "s", "", "hello").WantProblem(409, "profile_broken", "mdoel")
		}
		check()
		holds(t, "the log", s.Log(), "line 8")
		s.Stop()
		s.Start()
		check()

		reload(t, s, path, a, b, "name: never-good\n"+echo)
		e2e.Equal(t, "b's error once mended", s.Status("b").ConfigError, "")
		holds(t, "the mended one's reply", s.Ask("never-good", "s", "hello"), "hello")
	})
}

func TestLooseValuesGetTheirEvidentMeaningOrANamedError(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	for _, c := range []struct{ setting, path, want string }{ // an empty want is a refusal
		{`approvals: off`, "approvals", "never"},
		{`approvals: "off"`, "approvals", "never"},
		{`approvals: ~`, "approvals", ""},
		{`channels: {telegram: {require_mention: off}}`, "channels.telegram.require_mention", "false"},
		{`channels: {telegram: {require_mention: "off"}}`, "channels.telegram.require_mention", "false"},
		{`channels: {telegram: {require_mention: false}}`, "channels.telegram.require_mention", "false"},
		{`channels: {telegram: {require_mention: ~}}`, "channels.telegram.require_mention", ""},
		{"channels:\n  telegram:", "channels.telegram", ""},
		{"limits:\nmax_steps: 3", "max_steps", "3"},
		{`toolsets: ~`, "toolsets", ""},
		{`toolsets: '["memory", "web"]'`, "toolsets", "[memory web]"},
		{`toolsets: memory`, "toolsets", "[memory]"},
		{`toolsets: memory, web`, "toolsets", "[memory web]"},
		{`fallbacks: '[{"provider": "echo"}]'`, "fallbacks[0].provider", "echo"},
		{`fallbacks: echo`, "fallbacks", ""},
		{`fallbacks: echo, openai`, "fallbacks", ""},
		{`soul: costs ${PRICE}`, "soul", "costs ${PRICE}"},
	} {
		answer := s.Do("PUT", at("acme"), echo+c.setting)
		if c.want == "" {
			answer.WantProblem(422, "invalid_document", `"path":"`+c.path)
		} else if answer.Status != 200 {
			t.Errorf("%s: %s", c.setting, answer.Body)
		} else {
			e2e.Equal(t, c.setting, effective(s, "acme")[c.path], c.want+" from acme")
		}
	}
}

func TestVariableReferenceIsNeverSentAsAKey(t *testing.T) {
	t.Parallel()
	s, models := e2e.New(t, ""), startModel(t)
	s.Args = []string{"--config", tempFile(t, "name: acme\n"+strings.Replace(keyed(models), "MODEL_KEY", `"${MODEL_KEY}"`, 1))}
	s.Start().Send("acme", "s", "", "hello").WantProblem(409, "profile_broken", "model.api_key_secret", "secret_sources")
	s.PutProfile("imported", keyed(models))
	s.Do("POST", at("imported", "secrets"), "MODEL_KEY=${UNSET}").Want(200, `"imported":[]`, "line 1")
	s.Send("imported", "s", "", "hello").WantProblem(409, "profile_not_ready", "MODEL_KEY")
	e2e.Equal(t, "model calls", len(models.Requests()), 0)
}
