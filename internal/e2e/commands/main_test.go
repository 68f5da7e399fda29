// Package commands tests the client verbs through the real binary.
package commands

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const (
	echoProfile = "name: acme\nmodel: {provider: echo}\n"
	botToken    = "100:first-bot-token"
)

func modelProfile(fake *model.Server) string {
	return fmt.Sprintf("name: acme\nmodel: {provider: openai-compatible, name: m, base_url: %q, api_key_secret: MODEL_KEY}\n", fake.URL)
}

func answerOK(model.Request) model.Answer { return model.Answer{Text: "OK"} }

// folder runs verbs with --data on an installation.
type folder struct {
	*e2e.Server
	t *testing.T
}

// idle is a SQLite installation whose server has not been started.
func idle(t *testing.T) folder {
	t.Parallel()
	return folder{e2e.New(t, ""), t}
}

func served(t *testing.T) folder {
	f := idle(t)
	f.Start()
	return f
}

// everyWay runs a test on both databases, with a server and without.
func everyWay(t *testing.T, test func(t *testing.T, f folder)) {
	t.Parallel()
	t.Run("served", func(t *testing.T) {
		e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) { test(t, folder{s.Start(), t}) })
	})
	t.Run("idle", func(t *testing.T) { e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) { test(t, folder{s, t}) }) })
}

func (f folder) run(status int, stdin string, args ...string) output {
	f.t.Helper()
	return exited(f.t, f.CLI(stdin, args...), status)
}

// ok runs a command line whose words have no spaces.
func (f folder) ok(line string) output {
	f.t.Helper()
	return f.run(0, "", strings.Fields(line)...)
}

func (f folder) apply(documents string) output {
	f.t.Helper()
	return f.run(0, documents, "apply", "-f", "-")
}

func (f folder) withModel(respond func(model.Request) model.Answer) *model.Server {
	f.t.Helper()
	fake := model.Start(f.t, respond)
	f.apply(modelProfile(fake))
	f.run(0, "model-key-value", "secret", "set", "acme", "MODEL_KEY")
	return fake
}

type output struct {
	e2e.Result
	t *testing.T
}

func exited(t *testing.T, result e2e.Result, status int) output {
	t.Helper()
	if result.Status != status || strings.Contains(result.Stderr, "DATA RACE") {
		t.Fatalf("got exit status %d, want %d\nstdout: %s\nstderr: %s", result.Status, status, result.Stdout, result.Stderr)
	}
	return output{result, t}
}

func (o output) is(stdout string) output {
	o.t.Helper()
	if o.Stdout != stdout {
		o.t.Fatalf("got stdout %q, want %q\nstderr: %s", o.Stdout, stdout, o.Stderr)
	}
	return o
}

func (o output) prints(texts ...string) output { o.t.Helper(); return o.holds(o.Stdout, texts) }
func (o output) notes(texts ...string) output  { o.t.Helper(); return o.holds(o.Stderr, texts) }

// holds takes any run of spaces as one, so that a table's widths do not matter.
func (o output) holds(stream string, texts []string) output {
	o.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(stream), " "), text) {
			o.t.Fatalf("%q is missing from:\n%s", text, stream)
		}
	}
	return o
}

func (o output) omits(text string) output {
	o.t.Helper()
	if strings.Contains(o.Stdout+o.Stderr, text) {
		o.t.Fatalf("%q shows in:\n%s%s", text, o.Stdout, o.Stderr)
	}
	return o
}

// decode fails unless standard output is exactly one JSON value.
func decode[T any](o output) (value T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.Stdout), &value); err != nil {
		o.t.Fatalf("%v: %s", err, o.Stdout)
	}
	return value
}

type listing struct {
	Code  string
	Items []map[string]any
}

func (o output) problem(code string) output {
	o.t.Helper()
	if got := decode[struct{ Code, Detail string }](o); got.Code != code || got.Detail == "" || !strings.Contains(o.Stderr, got.Detail) {
		o.t.Fatalf("got the problem %+v, want the code %s, and its detail on stderr: %s", got, code, o.Stderr)
	}
	return o
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// stream is output that a test watches as it comes.
type stream struct {
	mu   sync.Mutex
	text strings.Builder
	seen int
}

func (s *stream) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// await waits for a text that follows the last one awaited.
func (s *stream) await(t *testing.T, text string) {
	t.Helper()
	e2e.Eventually(t, fmt.Sprintf("%q is printed", text), func() bool { return strings.Contains(s.String()[s.seen:], text) })
	s.seen += strings.Index(s.String()[s.seen:], text) + len(text)
}

// process is a verb that is still running.
type process struct {
	*exec.Cmd
	t        *testing.T
	in       io.WriteCloser
	out, err stream
}

func launch(t *testing.T, env []string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: e2e.Command(t.Context(), env, args...), t: t}
	p.Stdout, p.Stderr = &p.out, &p.err
	p.in, _ = p.StdinPipe()
	return p.begin()
}

func (f folder) launch(args ...string) *process {
	return launch(f.t, f.Env, append(args, "--data", f.Data)...)
}

func (p *process) begin() *process {
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() {
		if p.t.Failed() {
			p.t.Logf("stdout: %s\nstderr: %s", &p.out, &p.err)
		}
	})
	return p
}

func (p *process) enter(text string) {
	p.t.Helper()
	if _, err := io.WriteString(p.in, text); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) interrupt() { _ = p.Process.Signal(os.Interrupt) }

func (p *process) exits(status int) output {
	p.t.Helper()
	ended := make(chan error, 1)
	go func() { ended <- p.Wait() }()
	e2e.Eventually(p.t, "the command exits", func() bool { return len(ended) > 0 })
	<-ended
	return exited(p.t, e2e.Result{Status: p.ProcessState.ExitCode(), Stdout: p.out.String(), Stderr: p.err.String()}, status)
}
