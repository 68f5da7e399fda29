package doctor

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

const echo = "model: {provider: echo}\n"

type finding struct {
	Check, Level, Detail, Fix string
	Profiles                  []string
}

type report struct {
	t     *testing.T
	Items []finding
}

// diagnosed reads the output of `doctor --json`, and holds it to what is true of every run.
func diagnosed(t *testing.T, result e2e.Result, status int) report {
	t.Helper()
	r := report{t: t}
	if err := json.Unmarshal([]byte(result.Stdout), &r); err != nil || result.Status != status {
		t.Fatalf("want status %d, got %+v (%v)", status, result, err)
	}
	for _, f := range r.Items {
		if f.Detail == "" || (f.Level == "ok") != (f.Fix == "") {
			t.Errorf("a finding has a detail, and a fix unless it is ok: %+v", f)
		}
	}
	return r
}

// want returns the finding that has all of the texts in its detail, fix or profiles.
func (r report) want(check, level string, texts ...string) finding {
	r.t.Helper()
	for _, f := range r.Items {
		all := f.Detail + "\n" + f.Fix + "\n[" + strings.Join(f.Profiles, " ") + "]"
		if f.Check == check && f.Level == level && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(all, text) }) {
			return f
		}
	}
	r.t.Errorf("no %s of %s with %q in %+v", level, check, texts, r.Items)
	return finding{}
}

func wantExit(t *testing.T, result e2e.Result, status int, text string) {
	t.Helper()
	if result.Status != status || !strings.Contains(result.Stdout+result.Stderr, text) {
		t.Errorf("want status %d and %q, got %+v", status, text, result)
	}
}
