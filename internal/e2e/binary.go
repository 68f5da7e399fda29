// Package e2e runs the real bulkhead binary for the tests in its subpackages.
package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/store/storetest"
)

// binary is set once, by Run.
var binary string

// Run builds the binary, with the race detector if the tests have it, and runs the tests. Call it from TestMain.
func Run(m *testing.M) int {
	if binary = os.Getenv("BULKHEAD_TEST_BINARY"); binary != "" {
		return storetest.Run(m)
	}
	dir, err := os.MkdirTemp("", "bulkhead-e2e-")
	if err != nil {
		fmt.Println(err)
		return 1
	}
	defer os.RemoveAll(dir)
	binary = filepath.Join(dir, "bulkhead")
	args := []string{"build", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "bulkhead/cmd/bulkhead")...).CombinedOutput(); err != nil {
		fmt.Printf("go build: %v\n%s", err, out)
		return 1
	}
	return storetest.Run(m)
}

// noteSources lists the project's folders, so that a change to the product empties go test's cache of results.
// Importing the product would do that too, but link it into every package's tests.
var noteSources = sync.OnceFunc(func() {
	root, _ := filepath.Abs("../../..") // from a package below this one
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") && entry.IsDir() {
			return filepath.SkipDir
		}
		return err
	})
})

// Command returns the binary's command with the given variables and nothing of the test's environment.
func Command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	noteSources()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = filepath.Dir(binary) // outside the checkout
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Exec runs the binary to its end.
func Exec(t testing.TB, env []string, stdin string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	cmd := Command(ctx, env, args...)
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || ctx.Err() != nil {
		t.Fatalf("bulkhead %v: %v\n%s", args, err, &stderr)
	}
	return Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
