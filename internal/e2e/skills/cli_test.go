package skills_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"bulkhead/internal/e2e"
)

func write(t *testing.T, dir, path, content string, mode fs.FileMode) {
	t.Helper()
	path = filepath.Join(dir, path)
	for _, err := range []error{os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), os.Chmod(path, mode)} {
		if err != nil {
			t.Fatal(err)
		}
	}
}

// contents returns each file's mode and bytes.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.IsDir() {
			return err
		}
		info, _ := e.Info()
		data, err := os.ReadFile(filepath.Join(dir, path))
		found[path] = fmt.Sprintf("%v %q", info.Mode(), data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func TestFoldersGoInAndComeOutTheSame(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	s.PutProfile("acme", "model: {provider: echo}")
	run := func(status int, args ...string) string {
		t.Helper()
		result := s.CLI("", append([]string{"skill"}, args...)...)
		if result.Status != status {
			t.Fatalf("%q: %+v", args, result)
		}
		return result.Stdout + result.Stderr
	}
	in, out := t.TempDir(), t.TempDir()
	utf16 := "\xff\xfe"
	for _, c := range []byte(text("tidy", "Use when: messy", "Start at the top.")) {
		utf16 += string([]byte{c, 0})
	}
	write(t, in, "a-broken/SKILL.md", "---\nname: a-broken\n---\n", 0o644)
	write(t, in, "shop/tidy/SKILL.md", utf16, 0o664)
	write(t, in, "shop/tidy/scripts/run.sh", "#!/bin/sh\n", 0o750)
	write(t, in, "shop/tidy/scripts/sourced.sh", "#!/bin/sh\r\n", 0o644)
	write(t, in, "shop/tidy/assets/ä b.bin", "\x00\xff\x1b", 0o400)
	write(t, in, "twin/SKILL.md", text("tidy", "Twin", ""), 0o644)
	write(t, in, "zoo/SKILL.md", text("zoo", "Text", ""), 0o644)
	e2e.Has(t, run(1, "import", "acme", in), "a-broken: SKILL.md line 1: the description is missing", "tidy: created, version 1", "zoo: created",
		"also has the name tidy", "sourced.sh has Windows line endings", "refused 2 of 4")
	e2e.Has(t, run(0, "show", "acme", "tidy"), "Start at the top.", "scripts/run.sh")

	e2e.Has(t, run(0, "export", "acme", out), "tidy: exported", "zoo: exported")
	original := contents(t, filepath.Join(in, "shop/tidy"))
	same := func() {
		t.Helper()
		if got := contents(t, filepath.Join(out, "tidy")); !maps.Equal(got, original) {
			t.Errorf("exported %v, want %v", got, original)
		}
	}
	same()
	e2e.Has(t, run(0, "import", "acme", out, "--json"), `"outcome": "unchanged"`)

	write(t, out, "tidy/notes.md", "Mine", 0o644)
	e2e.Has(t, run(1, "export", "acme", out, "tidy"), "--force")
	e2e.Has(t, run(0, "import", "acme", filepath.Join(out, "tidy")), "tidy: updated, version 2")
	run(0, "export", "acme", out, "tidy", "--force", "--version", "1")
	same()
	e2e.Has(t, run(0, "delete", "acme", "tidy"), "tidy: archived")
	e2e.Has(t, run(0, "list", "acme", "--archived"), "Use when: messy")
	e2e.Has(t, run(0, "restore", "acme", "tidy", "1"), "restored as version 3")
	e2e.Has(t, run(0, "history", "acme", "tidy"), "restore")
	e2e.Has(t, run(1, "import", "acme", t.TempDir()), "there is no SKILL.md")
	e2e.Lacks(t, run(1, "import", "nobody", out), "refused")

	example, err := filepath.Abs("../../../examples/skills")
	if err != nil {
		t.Fatal(err)
	}
	if got := run(0, "import", "acme", example); got != "release-notes: created, version 1\n" {
		t.Errorf("the example gave %q", got)
	}
}
