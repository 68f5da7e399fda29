package keeping

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/cli"
	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/secrets"
)

const dieAfterVariable = "DIE_AFTER_STEPS"

// fatalOutput kills its process as the last of so many lines is printed.
type fatalOutput struct{ lines int }

func (o *fatalOutput) Write(data []byte) (int, error) {
	if o.lines -= bytes.Count(data, []byte("\n")); o.lines <= 0 {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	return len(data), nil
}

func rotateAndDie(steps string) {
	lines, _ := strconv.Atoi(steps)
	os.Exit(cli.Main(context.Background(), []string{"key", "rotate"}, cli.Terminal{In: os.Stdin, Out: &fatalOutput{lines}, Err: os.Stderr, Getenv: os.Getenv}))
}

func crashRotation(t *testing.T, s *e2e.Server, steps int) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(slices.Clone(s.Env), "BULKHEAD_DATA="+s.Data, dieAfterVariable+"="+strconv.Itoa(steps))
	if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the rotation was not killed after step %d: %v\n%s", steps, err, out)
	}
}

// withSecrets starts a server with an own and a shared secret, and returns the check that both reach the model.
func withSecrets(t *testing.T, s *e2e.Server) (check func()) {
	models := model.Start(t, func(req model.Request) model.Answer {
		return model.Answer{Text: strings.ToUpper(req.Header.Get("Authorization"))}
	})
	document := "model: {provider: openai-compatible, name: test, api_key_secret: KEY, base_url: " + models.URL + "}\n"
	s.Start().Do("PUT", "/api/v1/secrets/TEAM", map[string]string{"value": "the-shared-one"})
	s.PutProfile("own", document)
	s.SetSecret("own", "KEY", "the-own-one")
	s.PutProfile("granted", document+"secret_sources: {KEY: {shared: TEAM}}")
	return func() {
		t.Helper()
		e2e.Equal(t, "the own secret", s.Ask("own", "s", "hi"), "BEARER THE-OWN-ONE")
		e2e.Equal(t, "the shared secret", s.Ask("granted", "s", "hi"), "BEARER THE-SHARED-ONE")
	}
}

func wantFailure(t *testing.T, result e2e.Result, text string) {
	t.Helper()
	if result.Status != 1 || !strings.Contains(result.Stderr, text) {
		t.Errorf("want a failure that says %q, got %+v", text, result)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	e2e.Must(t, err)
	return string(data)
}

func TestFolderKeyRotationSurvivesACrashAfterEachStep(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "")
	s.Env = s.Env[:1]
	check := withSecrets(t, s)
	wantFailure(t, s.CLI("", "key", "rotate"), "a server is running")
	const steps = 5
	for step := 1; step <= steps+1; step++ {
		s.SetSecret("own", "OTHER", "so that the log has pages")
		s.PutProfile("gone", echo)
		s.SetSecret("gone", "KEY", "its key is left in a free part of a page")
		db := open(t, s)
		wrappings := []string{db.text(`SELECT proof FROM master_key`)}
		for _, name := range []string{"own", "gone"} {
			wrappings = append(wrappings, db.text(`SELECT wrapped FROM data_keys JOIN profiles ON id = profile_id WHERE name = $1`, name))
		}
		e2e.Must(t, db.Close())
		s.Do("DELETE", e2e.ProfilePath("gone"), nil)
		s.Kill()
		old, printed := read(t, s.Data, "master.key"), ""
		if step <= steps {
			crashRotation(t, s, step)
		} else {
			result := s.CLI("", "key", "rotate")
			e2e.Equal(t, "status", result.Status, 0)
			printed = result.Stdout + result.Stderr
			e2e.Equal(t, "it speaks of backups", strings.Contains(printed, "Earlier backups need the old key"), true)
		}
		s.Start()
		check()
		key := read(t, s.Data, "master.key")
		if step == 1 {
			e2e.Equal(t, "the key before the commit", key, old)
			continue
		}
		for _, secret := range []string{old, key} {
			e2e.Equal(t, "a key was printed", strings.Contains(printed+s.Log(), strings.TrimSpace(secret)), false)
		}
		stored := read(t, s.Data, "bulkhead.db") + read(t, s.Data, "bulkhead.db-wal")
		for i, wrapping := range wrappings {
			if strings.Contains(stored, wrapping) {
				t.Errorf("after step %d, old wrapping %d is still on the disk", step, i)
			}
		}
		kept, _ := filepath.Glob(filepath.Join(s.Data, "master.key.old-*"))
		e2e.Equal(t, "the old key is kept", slices.ContainsFunc(kept, func(path string) bool { return read(t, path) == old }), true)
		if step > steps {
			s.Do("GET", "/api/v1/audit", nil).Want(200, "key.rotate")
			s.Stop()
			s.Env = append(s.Env, "BULKHEAD_MASTER_KEY="+old)
			wantFailure(t, s.CLI("", "status"), "wrong master key")
		}
	}
}

func TestGivenKeyRotationSurvivesACrashAfterItsCommit(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		check, before := withSecrets(t, s), slices.Clone(s.Env)
		with := func(variables ...string) []string { return append(slices.Clone(before), variables...) }
		next, file := secrets.NewMasterKey().Reveal(), filepath.Join(t.TempDir(), "new.key")
		e2e.Must(t, os.WriteFile(file, []byte("\ufeff"+next+"\r\n"), 0o600))
		both := with("BULKHEAD_NEW_MASTER_KEY_FILE=" + file)
		if s.Database != "" {
			wantFailure(t, e2e.Exec(t, both, "", "key", "rotate", "--data", t.TempDir()), "stop every node")
		}
		s.Stop()
		for variable, want := range map[string]string{
			"UNRELATED=1": "the new one must be given", "BULKHEAD_NEW_MASTER_KEY=short": "32 bytes", "BULKHEAD_NEW_MASTER_KEY=" + e2e.MasterKey: "is the present master key",
		} {
			s.Env = with(variable)
			wantFailure(t, s.CLI("", "key", "rotate"), want)
		}

		s.Env = both
		crashRotation(t, s, 1)
		s.Start()
		check()
		s.Stop()
		e2e.Equal(t, "status of a second attempt", s.CLI("", "key", "rotate").Status, 0)
		s.Env = before
		wantFailure(t, s.CLI("", "status"), "wrong master key")
		s.Env = with("BULKHEAD_MASTER_KEY=" + next)
		s.Start()
		check()
		written, _ := filepath.Glob(filepath.Join(s.Data, "master.key*"))
		e2e.Equal(t, "keys in the data folder", len(written), 0)
	})
}
