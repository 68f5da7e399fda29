package keeping

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
	"bulkhead/internal/store/storetest"
)

const smallDiskVariable = "SMALL_DISK"

// smallDisk returns a folder on a file system of 48 MiB. If it returns none, it has run the test again where there is one.
func smallDisk(t *testing.T) string {
	if dir := os.Getenv(smallDiskVariable); dir != "" {
		return dir
	}
	dir := t.TempDir()
	mounts := []string{"--die-with-parent", "--dev-bind", "/", "/", "--size", fmt.Sprint(48 << 20), "--tmpfs", dir}
	if out, err := exec.CommandContext(t.Context(), "bwrap", append(mounts, "true")...).CombinedOutput(); err != nil {
		if strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), "bubblewrap") {
			t.Fatalf("%v: %s", err, out)
		}
		t.Skipf("bubblewrap cannot make a small file system: %v: %s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), "bwrap", append(mounts, os.Args[0], "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), smallDiskVariable+"="+dir, "BULKHEAD_TEST_BINARY="+e2e.Command(t.Context(), nil).Path)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return ""
}

// fill takes the disk's last byte.
func fill(t *testing.T, dir string) (free func()) {
	file, err := os.CreateTemp(dir, "filler")
	e2e.Must(t, err)
	for block := make([]byte, 64<<10); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	e2e.Must(t, file.Close())
	return func() { e2e.Must(t, os.Remove(file.Name())) }
}

func awaitReady(t *testing.T, s *e2e.Server) {
	e2e.Eventually(t, "the server is ready", func() bool { return s.Do("GET", "/readyz", nil).Status == 200 })
}

func TestFullDiskRefusesNewWorkAndLosesNothing(t *testing.T) {
	t.Parallel()
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	release, releaseLarge, large := make(chan struct{}), make(chan struct{}), strings.Repeat("a long answer ", 60_000)
	models := model.Start(t, func(req model.Request) model.Answer {
		switch req.LastUser() {
		case "slow":
			return model.Answer{Text: "at last", Pause: release}
		case "large":
			return model.Answer{Text: large, Pause: releaseLarge}
		}
		return e2e.Obey(req)
	})
	platform, s := telegram.Start(t), e2e.New(t, "")
	bot := platform.AddBot(botToken)
	s.Data = filepath.Join(disk, "data")
	s.Start().PutProfile("acme", e2e.ModelAt(models)+withBot(platform))
	s.SetSecret("acme", "TELEGRAM_BOT_TOKEN", botToken)
	s.Do("PUT", "/api/v1/boards/b", map[string]any{"members": []string{"acme"}})
	s.Ask("acme", "old", "hello")
	bot.Queue(telegram.Private(1, "slow"))
	const largeTurns = 8 // together more than the log has in advance
	for i := range largeTurns {
		s.Send("acme", fmt.Sprint("large", i), "1", "large").Want(202)
	}
	e2e.Eventually(t, "the turns are running", func() bool { return len(models.Requests()) == 2+largeTurns })

	free := fill(t, disk)
	for path, body := range map[string]any{
		e2e.ProfilePath("acme", "sessions", "new", "messages"): map[string]any{"text": "refused", "files": []map[string]string{{"name": "a.txt", "data": "aGVsbG8="}}},
		e2e.ProfilePath("acme", "jobs"):                        map[string]string{"name": "j", "schedule": "every 24h", "prompt": "refused"},
		"/api/v1/boards/b/tasks":                               map[string]string{"title": "refused"},
	} {
		s.Do("POST", path, body).WantProblem(503, "disk_full")
	}
	s.Do("GET", "/readyz", nil).Want(503, "disk_full")
	e2e.Equal(t, "the gauge", s.Metric("bulkhead_disk_full"), 1)
	polls := len(bot.Calls("getUpdates"))
	bot.Queue(telegram.Private(2, "patient"))
	bot.AwaitCalls("getUpdates", polls+1)
	close(release)
	bot.AwaitText("at last")
	e2e.Equal(t, "what can be read", len(s.Messages("acme", "old")), 2)
	s.Do("DELETE", e2e.ProfilePath("acme", "sessions", "old"), nil).Want(204)

	close(releaseLarge)
	s.AwaitLog(0, "disk is full")
	e2e.Equal(t, "messages that the platform keeps", bot.Pending(), 1)
	free()
	awaitReady(t, s)
	bot.AwaitText("echo: patient")
	for i := range largeTurns {
		session := fmt.Sprint("large", i)
		s.SendAndWait("acme", session, "1", "large").Want(200)
		transcript := s.Messages("acme", session)
		e2e.Equal(t, "a large answer is stored once and whole", len(transcript) == 2 && strings.TrimSpace(transcript[1].Text) == strings.TrimSpace(large), true)
	}
	e2e.Equal(t, "a new message", s.Ask("acme", "new", "again"), "echo: again")
	e2e.Equal(t, "its session", len(s.Messages("acme", "new")), 2)
	if lines := strings.Count(s.Log(), "disk is full"); lines > 500 {
		t.Errorf("the server tried %d times", lines)
	}
	s.Stop()
	db := open(t, s)
	e2e.Equal(t, "integrity", db.text(`PRAGMA integrity_check`), "ok")
	e2e.Equal(t, "refused tasks and jobs", db.text(`SELECT (SELECT count(*) FROM tasks) + (SELECT count(*) FROM jobs)`), "0")
}

func TestPostgresDiskFullHasTheSameCode(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, storetest.Postgres(t))
	s.Start().PutProfile("acme", echo)
	db := open(t, s)
	db.exec(`CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$`)
	db.exec(`CREATE TRIGGER no_room BEFORE INSERT ON inbox EXECUTE FUNCTION no_room()`)
	e2e.Eventually(t, "/readyz says why", func() bool {
		s.Send("acme", "s", "1", "hello").WantProblem(503, "disk_full")
		return strings.Contains(s.Do("GET", "/readyz", nil).Body, "disk_full")
	})
	db.exec(`DROP TRIGGER no_room ON inbox`)
	awaitReady(t, s)
	s.SendAndWait("acme", "s", "1", "hello").Want(200, "hello")
}
