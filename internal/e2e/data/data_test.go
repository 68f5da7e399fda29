package data_test

import (
	"bytes"
	"database/sql"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
)

const (
	marker   = "zqxjmarker"
	otherKey = "BULKHEAD_MASTER_KEY=b3RoZXItbWFzdGVyLWtleS0wMTIzNDU2Nzg5YWJjZGU="
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

func want(t *testing.T, r e2e.Result, status int, text string) {
	t.Helper()
	if r.Status != status || !strings.Contains(r.Stdout+r.Stderr, text) {
		t.Fatalf("want status %d and %q, got %+v", status, text, r)
	}
}

// fill gives a profile a secret that its model needs, a session, a note, a job and a file.
func fill(t *testing.T, s *e2e.Server, name, text string) {
	t.Helper()
	fake := model.Start(t, e2e.Obey)
	s.PutProfile(name, "model: {provider: openai-compatible, name: test, api_key_secret: MODEL_KEY, base_url: "+fake.URL+"}\n")
	s.SetSecret(name, "MODEL_KEY", "the-key-of-"+name)
	s.Ask(name, "talk", text)
	s.Use(name, "work", "write_file", e2e.Args{"path": "notes/a.txt", "content": text})
	s.Use(name, "work", "session_search", e2e.Args{"query": text})
	s.Do(http.MethodPost, e2e.ProfilePath(name, "jobs"), map[string]string{"name": "yearly", "schedule": "0 0 1 6 *", "prompt": text}).Want(http.StatusCreated)
}

// works checks all that fill made, and that the session goes on.
func works(t *testing.T, s *e2e.Server, name, text string) {
	t.Helper()
	s.Ask(name, "talk", "again")
	if got := s.Messages(name, "talk"); len(got) != 4 || got[0].Text != text {
		t.Fatalf("the session of %s is %+v", name, got)
	}
	if got := s.Use(name, "work", "read_file", e2e.Args{"path": "notes/a.txt"}); !strings.Contains(got, text) {
		t.Fatalf("the file of %s is %q", name, got)
	}
	s.Do(http.MethodGet, e2e.ProfilePath(name, "jobs"), nil).Want(http.StatusOK, text)
}

func filesOf(t *testing.T, s *e2e.Server) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(s.Data, "workspaces", "*", "owners", "files"))
	if len(found) != 1 {
		t.Fatalf("the workspaces are %v", found)
	}
	return found[0]
}

func TestABackupComesBackOnEitherDatabase(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fill(t, s.Start(), "acme", marker)
		outside, file := t.TempDir(), filepath.Join(t.TempDir(), "all.backup")
		e2e.Must(t, os.WriteFile(filepath.Join(outside, "private"), []byte("x"), 0o600))
		e2e.Must(t, os.Symlink(outside, filepath.Join(filesOf(t, s), "link")))
		e2e.Must(t, os.WriteFile(filepath.Join(filesOf(t, s), "run.sh"), nil, 0o700))
		want(t, s.CLI("", "backup", file), 0, "master key and the admin token are not in it")
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			t.Fatal(info, err)
		}
		want(t, s.CLI("", "restore", file, "--force"), 1, "stop it first")
		s.PutProfile("later", "model: {provider: echo}")
		s.Stop()

		data, err := os.ReadFile(file)
		e2e.Must(t, err)
		e2e.Must(t, os.WriteFile(file+".cut", data[:len(data)-3], 0o600))
		want(t, s.CLI("", "restore", file+".cut", "--force"), 1, "damaged")
		want(t, e2e.Exec(t, append(slices.Clone(s.Env), otherKey), "", "restore", file, "--force", "--data", s.Data), 1, "wrong master key")
		want(t, s.CLI("", "restore", file), 1, "--force")
		want(t, s.CLI("", "profile", "list"), 0, "later")
		want(t, s.CLI("", "restore", file, "--force"), 0, "replaced-")
		s.Start().Do(http.MethodGet, e2e.ProfilePath("later"), nil).Want(http.StatusNotFound)
		works(t, s, "acme", marker)

		other := e2e.New(t, "")
		if s.Database == "" {
			other = e2e.New(t, storetest.Postgres(t))
		}
		want(t, other.CLI("", "restore", file), 0, "Restored 1 profiles")
		works(t, other.Start(), "acme", marker)
		if target, err := os.Readlink(filepath.Join(filesOf(t, other), "link")); err != nil || target != outside {
			t.Fatal(target, err)
		}
		if info, err := os.Stat(filepath.Join(filesOf(t, other), "run.sh")); err != nil || info.Mode().Perm() != 0o700 {
			t.Fatal(info, err)
		}

		keyless := e2e.New(t, "")
		keyless.Env = append(keyless.Env, otherKey)
		want(t, keyless.CLI("", "restore", file, "--without-secrets"), 0, "left out")
		want(t, keyless.CLI("", "profile", "show", "acme"), 0, "MODEL_KEY")
	})
}

func TestAnInstallationMovesToPostgres(t *testing.T) {
	t.Parallel()
	url := storetest.Postgres(t)
	s := e2e.New(t, "").Start()
	fill(t, s, "acme", marker)
	s.Stop()
	want(t, s.CLI("", "migrate", "--database", url), 0, "Copied and verified")
	want(t, s.CLI("", "profile", "list"), 1, "kept in PostgreSQL")
	s.Env = append(s.Env, "BULKHEAD_DATABASE="+url)
	works(t, s.Start(), "acme", marker)
}

func TestAProfileIsCopiedAndErased(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		fill(t, s.Start(), "acme", marker)
		fill(t, s, "bystander", "harmless")
		dir := t.TempDir()
		all, export, phrase := filepath.Join(dir, "all"), filepath.Join(dir, "export"), filepath.Join(dir, "phrase")
		e2e.Must(t, os.WriteFile(phrase, []byte("\ufeffa long passphrase\r\n"), 0o600))
		want(t, s.CLI("", "backup", all), 0, "Saved 2 profiles")
		want(t, s.CLI("", "export", "acme", export, "--passphrase-file", phrase), 0, "under the passphrase")
		want(t, s.CLI("", "import", "profile", all), 1, "--profile")
		want(t, s.CLI("", "import", "profile", all, "--profile", "acme"), 1, "--as")
		want(t, s.CLI("", "import", "profile", all, "--profile", "acme", "--as", "copy"), 0, "profile resume copy")
		s.Send("copy", "talk", "", "hello").WantProblem(http.StatusConflict, "profile_paused")
		s.Do(http.MethodPost, e2e.ProfilePath("copy", "resume"), nil).Want(http.StatusOK)
		works(t, s, "copy", marker)
		works(t, s, "acme", marker)

		other := e2e.New(t, "")
		other.Env = append(other.Env, otherKey)
		want(t, other.Start().CLI("", "import", "profile", export), 1, "--passphrase-file")
		want(t, other.CLI("", "import", "profile", export, "--passphrase-file", phrase), 0, "paused")
		other.Do(http.MethodPost, e2e.ProfilePath("acme", "resume"), nil).Want(http.StatusOK)
		works(t, other, "acme", marker)

		s.Do(http.MethodPut, "/api/v1/boards/work", map[string]any{"members": []string{"acme", "bystander"}}).Want(http.StatusOK)
		owner, _ := s.Issue("owner", "acme")
		owner.Do(http.MethodPost, "/api/v1/boards/work/tasks", map[string]string{"title": marker}).Want(http.StatusCreated)
		if len(traces(t, s)) == 0 {
			t.Fatal("the search finds nothing even before the erasure")
		}
		s.Do(http.MethodDelete, e2e.ProfilePath("copy"), nil).Want(http.StatusNoContent)
		want(t, s.CLI("", "erase", "copy", "--yes"), 0, "erased")
		want(t, s.CLI("", "erase", "acme", "--yes"), 0, "erased")
		if found := traces(t, s); len(found) > 0 {
			t.Fatalf("the erased text is still in %v", found)
		}
		works(t, s, "bystander", "harmless")
	})
}

// traces returns the files, and on PostgreSQL the tables, that hold the marker.
func traces(t *testing.T, s *e2e.Server) (found []string) {
	t.Helper()
	e2e.Must(t, filepath.WalkDir(s.Data, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(marker)) {
			found = append(found, path)
		}
		return nil
	}))
	if s.Database == "" {
		return found
	}
	db, err := sql.Open("pgx", s.Database)
	e2e.Must(t, err)
	defer db.Close()
	tables, err := store.Tables(t.Context(), store.LatestSchema())
	e2e.Must(t, err)
	for _, table := range tables {
		var rows int
		if e2e.Must(t, db.QueryRow(`SELECT count(*) FROM `+table.Name+` t WHERE t::text LIKE '%`+marker+`%'`).Scan(&rows)); rows > 0 {
			found = append(found, table.Name)
		}
	}
	return found
}

func TestACopyGetsNeitherTheBotNorTheGrantsOfItsOriginal(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", "model: {provider: echo}\nsecret_sources: {TEAM: {shared: TEAM}}\nchannels: {telegram: {owners: ['1'], api_url: "+telegram.Start(t).URL+"}}")
	s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", "123456:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA")
	s.SetSecret("acme", "OTHER", "another-value")
	export := s.Do(http.MethodGet, e2e.ProfilePath("acme", "export"), nil).Want(http.StatusOK).Body
	s.Do(http.MethodPost, "/api/v1/import?as=copy", export).Want(http.StatusCreated, `"grants_left_out":["secret_sources"]`)
	if got := e2e.Items[struct{ Name string }](s.Do(http.MethodGet, e2e.ProfilePath("copy", "secrets"), nil)); len(got) != 1 || got[0].Name != "OTHER" {
		t.Fatalf("the copy has the secrets %v", got)
	}
}
