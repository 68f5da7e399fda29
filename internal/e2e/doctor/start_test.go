package doctor

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func TestWhatKeepsAServerFromStartingIsAFinding(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("base", echo+"template: true")
		s.PutProfile("acme", echo)
		s.SetSecret("acme", "SPOILT", "some-value-123")
		s.Stop()
		config := filepath.Join(t.TempDir(), "profiles.yaml")
		e2e.Must(t, os.WriteFile(config, []byte("name: shop\nextends: base\n"), 0o600))
		sound := diagnosed(t, s.CLI("", "doctor", "--json", "--config", config), 0)
		for _, check := range []string{"data folder", "database", "master key", "config", "model"} {
			sound.want(check, "ok")
		}

		s.Execute(`UPDATE secrets SET sealed = substr(sealed, 2)`)
		e2e.Must(t, os.WriteFile(config, []byte("name: shop\nmdoel: {provider: echo}\n"), 0o600))
		taken, err := net.Listen("tcp", "127.0.0.1:0")
		e2e.Must(t, err)
		defer taken.Close()
		spoilt := diagnosed(t, s.CLI("", "doctor", "--json", "--config", config, "--listen", taken.Addr().String()), 1)
		spoilt.want("secrets", "failure", "bulkhead secret set acme SPOILT")
		spoilt.want("config", "failure", "mdoel")
		spoilt.want("listen", "failure", "in use")
		spoilt.want("model", "ok", "[acme]")

		s.Execute(`INSERT INTO schema_versions (version_id, is_applied) VALUES (9999, TRUE)`)
		keyFile := filepath.Join(t.TempDir(), "key")
		e2e.Must(t, os.WriteFile(keyFile, []byte(strings.Repeat("A", 43)+"="), 0o600))
		e2e.Must(t, os.Chmod(keyFile, 0o644))
		s.Env = append(s.Env, "BULKHEAD_MASTER_KEY=", "BULKHEAD_MASTER_KEY_FILE="+keyFile)
		stuck := diagnosed(t, s.CLI("", "doctor", "--json", "--config", config+".gone"), 1)
		stuck.want("database", "failure", "9999", "newer Bulkhead")
		stuck.want("master key", "failure", keyFile, "original key")
		stuck.want("master key", "warning", "0644", "chmod 600")
		stuck.want("config", "failure", "no such file")
		stuck.want("profiles", "warning", "not checked")
		if !slices.ContainsFunc(stuck.Items, func(f finding) bool { return f.Check == "sandbox" }) {
			t.Error("the sandbox needs no database, and was not tried")
		}
		if s.Database != "" {
			s.Env = append(s.Env, "PGOPTIONS=-c synchronous_commit=off -c default_transaction_read_only=on")
			unsafe := diagnosed(t, s.CLI("", "doctor", "--json"), 1)
			unsafe.want("durability", "warning", "synchronous_commit = off")
			unsafe.want("database", "failure", "takes no writes")
		}
	})
}

func TestADamagedOrOlderDatabaseIsLeftAsItIs(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", echo)
	s.Stop()
	s.Execute(`DELETE FROM schema_versions WHERE version_id = (SELECT max(version_id) FROM schema_versions)`)
	path := filepath.Join(s.Data, "bulkhead.db")
	older, err := os.ReadFile(path)
	e2e.Must(t, err)
	torn := slices.Clone(older)
	for page := 20; page < 30; page++ {
		copy(torn[page*4096:], "not a page")
	}
	for _, c := range []struct {
		data        []byte
		status      int
		level, text string
	}{{older, 0, "warning", "will raise"}, {torn, 1, "failure", "bulkhead restore"}, {bytes.Repeat([]byte("junk"), 4096), 1, "failure", "bulkhead restore"}} {
		e2e.Must(t, os.WriteFile(path, c.data, 0o600))
		found := diagnosed(t, s.CLI("", "doctor", "--json"), c.status)
		if !slices.ContainsFunc(found.Items, func(f finding) bool { return f.Level == c.level && strings.Contains(f.Detail+f.Fix, c.text) }) {
			t.Errorf("no %s with %q in %+v", c.level, c.text, found.Items)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(after, c.data) {
			t.Errorf("the database was changed in the case %q", c.text)
		}
	}
}

func TestWhatIsNotThereIsReportedAndNotMade(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	diagnosed(t, e2e.Exec(t, nil, "", "doctor", "--json", "--data", filepath.Join(dir, "new")), 0).want("database", "warning", "none in")

	// It holds its port, and hangs up on every caller.
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	e2e.Must(t, err)
	defer rude.Close()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	env := []string{"BULKHEAD_MASTER_KEY=" + e2e.MasterKey, "BULKHEAD_TOKEN=" + e2e.AdminToken}
	result := e2e.Exec(t, env, "", "doctor", "--json", "--data", dir, "--database", "postgres://me:hunter2-password@"+rude.Addr().String()+"/db")
	diagnosed(t, result, 1).want("database", "failure", "cannot reach PostgreSQL")
	if strings.Contains(result.Stdout, "hunter2") {
		t.Error("it printed the database's password")
	}
	diagnosed(t, e2e.Exec(t, env, "", "doctor", "--json", "--url", "http://"+rude.Addr().String()), 1).want("server", "failure", "--data")
	if made, _ := os.ReadDir(dir); len(made) > 0 {
		t.Errorf("it made %v", made)
	}
}
