package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func TestAMistypedDryRunAppliesNothing(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().Do(http.MethodPost, "/api/v1/apply?dry-run=true", "name: a\nmodel: {provider: echo}").WantProblem(http.StatusUnprocessableEntity, "invalid_request", "query")
		s.Do(http.MethodGet, e2e.ProfilePath("a"), nil).Want(http.StatusNotFound)
	})
}

func TestSecretsThatWillNotWorkAsExpectedAreWarnedOf(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("a", "model: {provider: echo}\nsecret_sources: {KEY: {env: ELSEWHERE}}")
		if set := s.CLI("a-rotated-key", "secret", "set", "a", "KEY"); set.Status != 0 || !strings.Contains(set.Stderr, "KEY is stored but not used") {
			t.Errorf("secret set: %+v", set)
		}
		imported := s.CLI("NODE_ENV=production\nDB_PASSWORD=horsebattery\n", "secret", "import", "a", "-")
		if imported.Status != 0 || !strings.Contains(imported.Stderr, "NODE_ENV looks like a setting") || strings.Contains(imported.Stderr, "DB_PASSWORD") {
			t.Errorf("secret import: %+v", imported)
		}
	})
}

func TestOneProfilesSecretDoesNotCensorAnothersAuditEntries(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("a", "model: {provider: echo}")
		s.PutProfile("b", "model: {provider: echo}")
		s.SetSecret("a", "ANY", "MODEL_KEY")
		s.SetSecret("b", "MODEL_KEY", "the-key-of-b")
		s.Do(http.MethodGet, e2e.ProfilePath("b", "audit"), nil).Want(http.StatusOK, `"target":"MODEL_KEY"`)
	})
}

func TestTheDemoDoesNotPassOffARealProfileAsOffline(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("home", "model: {provider: openai, name: real}")
		s.Stop()
		s.Args = []string{"--demo"}
		s.Start().AwaitLog(0, "demo profiles demo-home and work")
		if reply := s.Ask("demo-home", "s", "hello"); reply != "hello" || s.Status("home").State != "not_ready" {
			t.Errorf("the demo answered %q, and home is %s", reply, s.Status("home").State)
		}
	})
}

func TestEffectiveValuesSayWhichAreInactive(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("a", "template: true\nchannels: {slack: {}}")
		s.Do(http.MethodGet, e2e.ProfilePath("a", "effective"), nil).Want(http.StatusOK,
			`{"path":"channels.slack.pace","value":true,"source":"default","inactive":true}`, `{"path":"max_steps","value":90,"source":"default"}`)
	})
}
