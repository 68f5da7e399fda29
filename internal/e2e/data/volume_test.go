package data_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

// mount makes a folder a volume for the length of a test, or skips that. It returns a way to end it sooner.
func mount(t *testing.T, dir string) (unmount func()) {
	t.Helper()
	e2e.Must(t, os.MkdirAll(dir, 0o700))
	if out, err := exec.Command("mount", "-t", "tmpfs", "none", dir).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a volume: %v %s", err, out)
	}
	unmount = sync.OnceFunc(func() { _ = exec.Command("umount", "-l", dir).Run() })
	t.Cleanup(unmount)
	return unmount
}

// link puts a server's workspaces behind a link, on another file system where the machine has one to offer.
func link(t *testing.T, s *e2e.Server) (target string) {
	t.Helper()
	target, err := os.MkdirTemp("/dev/shm", "bulkhead-test")
	if err != nil {
		target = t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(target) })
	e2e.Must(t, os.Symlink(target, filepath.Join(s.Data, "workspaces")))
	return target
}

func matches(parts ...string) []string {
	found, _ := filepath.Glob(filepath.Join(parts...))
	return found
}

func TestWorkspacesOnAVolumeOfTheirOwn(t *testing.T) {
	t.Parallel()
	use := func(t *testing.T, s *e2e.Server, volume string, beforeRestore func(file string)) {
		e2e.Must(t, os.Mkdir(filepath.Join(volume, "lost+found"), 0o700))
		fill(t, s.Start(), "acme", marker)
		file := filepath.Join(t.TempDir(), "all.backup")
		want(t, s.CLI("", "backup", file), 0, "1 workspace files")
		want(t, s.CLI("", "import", "profile", file, "--as", "copy"), 0, "paused")
		s.Do(http.MethodPost, e2e.ProfilePath("copy", "resume"), nil).Want(http.StatusOK)
		works(t, s, "copy", marker)
		s.Use("acme", "work", "write_file", e2e.Args{"path": "notes/a.txt", "content": "newer"})
		s.Stop()

		beforeRestore(file)
		want(t, s.CLI("", "restore", file, "--force"), 0, "tokens and pairings that were revoked since the backup work again")
		works(t, s.Start(), "acme", marker)
		if live := matches(volume, "[^.]*"); len(live) != 2 || len(matches(volume, "lost+found")) != 1 || len(matches(volume, ".unpacking-*")) > 0 {
			t.Fatalf("the volume has %v", matches(volume, "*"))
		}
		const note = "*/owners/files/notes/a.txt"
		old := append(matches(volume, ".replaced-*", note), matches(s.Data, "replaced-*", "workspaces", note)...)
		if len(old) != 2 {
			t.Fatalf("of the two old workspaces, %v are kept", old)
		}
		for _, path := range old {
			if got := s.Use("acme", "work", "read_file", e2e.Args{"path": path}); strings.Contains(got, "newer") || strings.Contains(got, marker) {
				t.Fatalf("the profile can read %s", path)
			}
		}
		want(t, s.CLI("", "backup", file), 0, "1 workspace files")
	}
	t.Run("link", func(t *testing.T) {
		t.Parallel()
		s := e2e.New(t, "")
		volume := link(t, s)
		use(t, s, volume, func(string) {})
		if target, err := os.Readlink(filepath.Join(s.Data, "workspaces")); err != nil || target != volume {
			t.Fatal(target, err)
		}
	})
	t.Run("mount", func(t *testing.T) {
		t.Parallel()
		s := e2e.New(t, storetest.Postgres(t))
		volume := filepath.Join(s.Data, "workspaces")
		mount(t, volume)
		use(t, s, volume, func(file string) {
			unmount := mount(t, filepath.Join(volume, "immovable"))
			want(t, s.CLI("", "restore", file, "--force"), 1, "nothing was changed")
			want(t, s.CLI("", "profile", "list"), 0, "copy")
			unmount()
		})
	})
}

func TestAKilledRestoreLeavesAllOfTheOldDataOrAllOfTheNew(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		volume, file := link(t, s), filepath.Join(t.TempDir(), "all.backup")
		fill(t, s.Start(), "acme", marker)
		want(t, s.CLI("", "backup", file), 0, "Saved")
		s.Stop()
		const others = 2000 // so that moving them takes long enough to be cut short
		for _, sign := range []string{"workspaces/.unpacking-*", "restoring", "workspaces/.unpacking-*/outgoing"} {
			s.Start().PutProfile("later", "model: {provider: echo}")
			s.Stop()
			for i := range others {
				e2e.Must(t, os.MkdirAll(filepath.Join(volume, "other"+strconv.Itoa(i)), 0o700))
			}
			restore := e2e.Command(t.Context(), s.Env, "restore", file, "--force", "--data", s.Data)
			e2e.Must(t, restore.Start())
			ended := make(chan error, 1)
			go func() { ended <- restore.Wait() }()
			for len(ended) == 0 {
				if found := matches(s.Data, sign); len(found) > 0 {
					_ = restore.Process.Kill()
					break
				}
			}
			how := <-ended

			list := s.CLI("", "profile", "list")
			want(t, list, 0, "acme")
			old, left := strings.Contains(list.Stdout, "later"), len(matches(volume, "other*"))
			t.Logf("at %s: %v; the old data is there: %t", sign, how, old)
			if old && left != others || !old && left != 0 || len(matches(volume, ".unpacking-*")) > 0 {
				t.Fatalf("%d of the old workspaces are there, and %v", left, matches(volume, ".*"))
			}
		}
		works(t, s.Start(), "acme", marker)
	})
}

func TestAnImportedProfilesJobsRunOnceItIsResumed(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", "model: {provider: echo}")
		s.Do(http.MethodPost, e2e.ProfilePath("acme", "pause"), nil).Want(http.StatusOK)
		s.Do(http.MethodPost, e2e.ProfilePath("acme", "jobs"), map[string]string{"name": "soon", "schedule": "in 1s", "prompt": "hello"}).Want(http.StatusCreated)
		export := s.Do(http.MethodGet, e2e.ProfilePath("acme", "export"), nil).Want(http.StatusOK).Body
		s.Do(http.MethodPost, "/api/v1/import?as=copy", export).Want(http.StatusCreated)
		s.Do(http.MethodPost, e2e.ProfilePath("copy", "resume"), nil).Want(http.StatusOK)
		e2e.Eventually(t, "the job runs", func() bool {
			return len(e2e.Items[struct{}](s.Do(http.MethodGet, e2e.ProfilePath("copy", "jobs", "soon", "runs"), nil))) > 0
		})
	})
}
