package admin_test

import (
	"encoding/base64"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

func withoutKeys(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		return strings.HasPrefix(variable, "BULKHEAD_MASTER_KEY") || strings.HasPrefix(variable, "BULKHEAD_ADMIN_TOKEN")
	})
}

// refusedStart runs a server that must exit 1 with each of the texts.
func refusedStart(t *testing.T, s *e2e.Server, texts ...string) string {
	t.Helper()
	result := s.CLI("", append([]string{"serve", "--listen", "127.0.0.1:0"}, s.Args...)...)
	e2e.Equal(t, "the exit status", result.Status, 1)
	holds(t, "the refusal", result.Stderr, texts...)
	return result.Stderr
}

func TestFirstStartGeneratesPrivateKeys(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Env, s.Data = nil, filepath.Join(s.Data, "new folder #1?")
	s.Start()
	token, key := strings.TrimSpace(readFile(t, filepath.Join(s.Data, "admin.token"))), strings.TrimSpace(readFile(t, filepath.Join(s.Data, "master.key")))
	decoded, err := base64.StdEncoding.DecodeString(key)
	e2e.Must(t, err)
	e2e.Equal(t, "the key's bytes", len(decoded), 32)
	s.As(token).PutProfile("acme", echo)
	s.As(token).SetSecret("acme", "KEY", "the-value")
	e2e.Must(t, filepath.Walk(s.Data, func(path string, info os.FileInfo, err error) error {
		if err == nil {
			e2e.Equal(t, "the mode of "+path, info.Mode().Perm(), map[bool]os.FileMode{false: 0o600, true: 0o700}[info.IsDir()])
		}
		return err
	}))
	s.Stop()
	s.Start().As(token).Do("GET", at("acme", "secrets"), nil).Want(200, "KEY")
	lacks(t, "the output", s.Log(), token, key)
}

func TestKeysComeFromFiles(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		direct := s.Env
		s.Env = append(withoutKeys(direct), "BULKHEAD_MASTER_KEY_FILE="+tempFile(t, e2e.MasterKey+"\n"), "BULKHEAD_ADMIN_TOKEN_FILE="+tempFile(t, "\ufeff"+e2e.AdminToken+"\r\n"))
		s.Start().PutProfile("acme", echo)
		s.Stop()
		lacks(t, "the data folder", folderBytes(t, s), "master.key", "admin.token", e2e.MasterKey, e2e.AdminToken)
		s.Env = append(s.Env, "BULKHEAD_ADMIN_TOKEN=another")
		refusedStart(t, s, "both BULKHEAD_ADMIN_TOKEN and BULKHEAD_ADMIN_TOKEN_FILE")
		s.Env = direct
		s.Start().Status("acme")
	})
}

func TestUnusableMasterKeyStopsTheStartAndChangesNothing(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		models := startModel(t)
		s.Start().PutProfile("acme", keyed(models))
		s.SetSecret("acme", "MODEL_KEY", "the-model-key")
		s.Stop()
		right, wrong, absent := s.Env, base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32))), filepath.Join(t.TempDir(), "absent")
		malformed := tempFile(t, "not-a-key-at-all")
		stored := rows(t, s)
		files := folderBytes(t, s)
		for variable, texts := range map[string][]string{
			"BULKHEAD_MASTER_KEY=" + wrong:                {"wrong master key", "Nothing was changed"},
			"BULKHEAD_MASTER_KEY=" + wrong[:24]:           {"32 bytes"},
			"BULKHEAD_MASTER_KEY_FILE=" + malformed:       {"32 bytes", malformed},
			"BULKHEAD_MASTER_KEY_FILE=" + absent:          {"cannot read", absent},
			"BULKHEAD_MASTER_KEY_FILE=" + tempFile(t, ""): {"is empty"},
			"BULKHEAD_MASTER_KEY=":                        {"master key"},
		} {
			s.Env = append(withoutKeys(right), variable)
			lacks(t, "the refusal", refusedStart(t, s, append(texts, "BULKHEAD_MASTER_KEY")...), wrong[:24], "not-a-key-at-all")
			e2e.Equal(t, "with "+variable+" the folder is as before", folderBytes(t, s) == files, true)
			e2e.Equal(t, "with "+variable+" the rows are as before", rows(t, s), stored)
		}
		s.Env = right
		e2e.Equal(t, "the model's key", requestOf(t, s.Start(), models, "acme").Key, "the-model-key")
	})
}

func TestPostgreSQLNeedsAGivenKeyAndIsNotForgotten(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, storetest.Postgres(t))
	given := s.Env
	s.Env = withoutKeys(given)
	refusedStart(t, s, "--database", "BULKHEAD_MASTER_KEY")
	writeFile(t, filepath.Join(s.Data, "master.key"), e2e.MasterKey) // as an earlier start on SQLite leaves it
	refusedStart(t, s, "--database", "BULKHEAD_MASTER_KEY")
	e2e.Equal(t, "the rows", rows(t, s), "")

	s.Env = given
	s.Start().Stop()
	s.Env = nil
	refusedStart(t, s, "PostgreSQL", "BULKHEAD_DATABASE")
}

func TestASecondServerOnOneFileOrPortIsRefused(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", echo)
		before := rows(t, s)
		if s.Database == "" {
			refusedStart(t, s, "already in use", s.Data)
		}
		second := e2e.New(t, s.Database)
		second.Args = []string{"--listen", strings.TrimPrefix(s.URL, "http://")}
		refusedStart(t, second, "--listen", "in use")
		e2e.Equal(t, "the rows", rows(t, s), before)
		holds(t, "the first one's reply", s.Ask("acme", "s", "hello"), "hello")
	})
}

func TestNewerSchemaIsRefused(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start().Stop()
		s.Execute(`INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, true)`)
		before := rows(t, s)
		refusedStart(t, s, "9999", "newer")
		e2e.Equal(t, "the rows", rows(t, s), before)
	})
}

func TestFlagsComeFromVariablesUnlessGiven(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Env = append(s.Env, "BULKHEAD_CONFIG="+tempFile(t, "name: acme\n"+echo), "BULKHEAD_NODE=from-a-variable", "BULKHEAD_LOG_FORMAT=text",
		"BULKHEAD_DEMO=true", "BULKHEAD_LEASE_TTL=90s", "BULKHEAD_LISTEN=the flag wins")
	s.Start().AwaitLog(0, "curl")
	s.Status("acme")
	s.Do("GET", "/api/v1/nodes", nil).Want(200, "from-a-variable")
	holds(t, "the log", s.Log(), "msg=serving")
}

func TestPublicURLDoesNotOpenTheListener(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Args = []string{"--public-url", "https://bots.invalid"}
	printed, err := url.Parse(s.Start().URL) // the address that the listener itself reports
	e2e.Must(t, err)
	e2e.Equal(t, "the host", printed.Hostname(), "127.0.0.1")
	s.Do("GET", "/healthz", nil).Want(200)
	holds(t, "the default", e2e.Exec(t, nil, "", "serve", "--help").Stdout, "127.0.0.1:8470")
}

func TestWrongUsageExits2(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ variable, args, named string }{
		{"", "--lissen x", "--lissen"},
		{"", "extra", "arguments"},
		{"", "--listen 8470", "--listen"},
		{"", "--lease-ttl soon", "--lease-ttl"},
		{"", "--max-turns 0", "--max-turns"},
		{"", "--public-url bots.invalid", "--public-url"},
		{"", "--log-level loud", "--log-level"},
		{"BULKHEAD_DRAIN_TIMEOUT=soon", "", "BULKHEAD_DRAIN_TIMEOUT"},
	} {
		data := filepath.Join(t.TempDir(), "data")
		result := e2e.Exec(t, strings.Fields(c.variable), "", append([]string{"serve", "--data", data, "--listen", "127.0.0.1:0"}, strings.Fields(c.args)...)...)
		e2e.Equal(t, c.named+" exits", result.Status, 2)
		holds(t, "the message", result.Stderr, c.named)
		_, err := os.Stat(data)
		e2e.Equal(t, c.named+" makes no folder", os.IsNotExist(err), true)
	}
}

func TestDemoPrintsACurlCommandThatWorks(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip(err)
	}
	s := e2e.New(t, "")
	s.Env, s.Args, s.Data = nil, []string{"--demo"}, filepath.Join(s.Data, "it's mine")
	shell := exec.CommandContext(t.Context(), "sh", "-c", s.Start().AwaitLog(0, `(?s)(curl .*?)\n\n`)[1])
	shell.Env = []string{"PATH=" + os.Getenv("PATH")}
	out, err := shell.Output()
	e2e.Must(t, err)
	holds(t, "curl's output", string(out), `"reply":"`, "Hello")
}
