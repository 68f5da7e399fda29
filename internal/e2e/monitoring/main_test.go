// Package monitoring checks the metrics, and the files under deploy/ against a real server.
package monitoring

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/goccy/go-yaml"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const root = "../../.."

func lacks(t *testing.T, what string, why any) {
	t.Helper()
	if strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), what) {
		t.Fatal(why)
	}
	t.Skip(why)
}

// need returns the path of a program that belongs to what BULKHEAD_TEST_REQUIRE can name.
func need(t *testing.T, what, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		lacks(t, what, err)
	}
	return path
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, out)
	}
	return string(out)
}

// source returns a file of the project.
func source(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, path))
	e2e.Must(t, err)
	return string(data)
}

// sources returns the paths in the project that match a pattern, of which there must be some.
func sources(t *testing.T, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(root, pattern))
	if len(paths) == 0 {
		t.Fatalf("no file matches %s", pattern)
	}
	for i, path := range paths {
		paths[i] = strings.TrimPrefix(path, root+"/")
	}
	return paths
}

func decode[T any](t *testing.T, path string, options ...yaml.DecodeOption) (value T) {
	t.Helper()
	if err := yaml.UnmarshalWithOptions([]byte(source(t, path)), &value, options...); err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	e2e.Must(t, os.WriteFile(path, []byte(text), 0o755))
	return path
}

func replace(t *testing.T, text, old, with string) string {
	t.Helper()
	if !strings.Contains(text, old) {
		t.Fatalf("%q is not in:\n%s", old, text)
	}
	return strings.ReplaceAll(text, old, with)
}

// holds reports each claim that is false.
func holds(t *testing.T, subject string, claims map[string]bool) {
	t.Helper()
	for claim, isTrue := range claims {
		if !isTrue {
			t.Errorf("%s: it is not so that %s", subject, claim)
		}
	}
}

// background starts a process for the rest of the test, and returns once it has printed a line that holds the sign.
func background(t *testing.T, cmd *exec.Cmd, sign string) (line string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	e2e.Must(t, err)
	printed := func() []byte {
		data, _ := io.ReadAll(io.NewSectionReader(log, 0, 1<<20))
		return data
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	e2e.Must(t, cmd.Start())
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // with what it started
		<-exited
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd.Path, printed())
		}
		_ = log.Close()
	})
	e2e.Eventually(t, cmd.Path+" prints "+sign, func() bool {
		for found := range bytes.Lines(printed()) {
			if line = string(found); strings.Contains(line, sign) && strings.HasSuffix(line, "\n") {
				return true
			}
		}
		select {
		case <-exited:
			t.Fatalf("%s has exited", cmd.Path)
		default:
		}
		return false
	})
	return line
}
