package work

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestFileTools(t *testing.T) {
	t.Parallel()
	s := e2e.New(t, "").Start()
	for name, test := range map[string]func(*testing.T, *e2e.Server, *agent){
		"edit": writeReadPatchSearch, "saved": filesAsPeopleSaveThem, "paging": longFilesComeWholeInPages, "odd": oddFilesAreExplained,
		"walls": pathsStayInTheWorkspace, "cap": writesStopAtTheCap, "members": membersHaveAPrivateFolder, "deleted": workspaceGoesWithItsProfile,
	} {
		run(t, s, name, func(t *testing.T, s *e2e.Server) { test(t, s, newAgent(t, s, name, "", e2e.Obey)) })
	}
}

func writeReadPatchSearch(t *testing.T, _ *e2e.Server, a *agent) {
	results := a.step(
		e2e.Call("write_file", e2e.Args{"path": "notes/plan.md", "content": "buy tea\nbuy milk\n"}),
		e2e.Call("patch", e2e.Args{"path": "./notes/plan.md", "old_string": "milk", "new_string": "lemons"}),
		e2e.Call("read_file", e2e.Args{"path": "/workspace/notes/plan.md"}),
		e2e.Call("search_files", e2e.Args{"pattern": "lem.ns"}),
		e2e.Call("search_files", e2e.Args{"pattern": "*.md"}),
		e2e.Call("search_files", e2e.Args{"pattern": "tea", "path": "notes"}),
		e2e.Call("search_files", e2e.Args{"pattern": "tea", "file_glob": "*.csv"}),
		e2e.Call("read_file", e2e.Args{"path": "."}),
	)
	e2e.Equal(t, "the results", strings.Join(results[2:], "|"), "buy tea\nbuy lemons\n|notes/plan.md:2: buy lemons|notes/plan.md|notes/plan.md:1: buy tea|Nothing matches.|notes/\n")
	e2e.Has(t, a.use("search_files", e2e.Args{"pattern": "[a-"}), "Nothing matches.", "searched as plain text: missing closing ]")
	for want, args := range map[string]e2e.Args{
		"2 times":        {"old_string": "buy", "new_string": "sell"},
		"is not in":      {"old_string": "coffee", "new_string": ""},
		"needs old_stri": {"old_string": "tea"},
		"be a string":    {"old_string": 7, "new_string": ""},
	} {
		args["path"] = "notes/plan.md"
		e2e.Has(t, a.use("patch", args), "Error: ", want)
	}
	e2e.Has(t, a.use("write_file", e2e.Args{"path": "notes/plan.md"}), "content is missing")
	e2e.Has(t, a.use("patch", e2e.Args{"path": "notes/plan.md", "old_string": "buy", "new_string": "sell", "replace_all": true}), "2 place")
	e2e.Equal(t, "the second line", a.use("read_file", e2e.Args{"path": "notes/plan.md", "offset": "2"}), "sell lemons\n")
}

func filesAsPeopleSaveThem(t *testing.T, s *e2e.Server, a *agent) {
	utf16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	file := filepath.Join(a.workspace(s), "list.txt")
	for saved, patched := range map[string]string{
		"\ufeffone\r\nzwölf\r\n":  "\ufeff1\r\n12\r\n",
		utf16("one\r\nzwölf\r\n"): utf16("1\r\n12\r\n"),
	} {
		e2e.Must(t, os.WriteFile(file, []byte(saved), 0o755))
		e2e.Equal(t, "the text", a.use("read_file", e2e.Args{"path": "list.txt"}), "one\nzwölf\n")
		e2e.Equal(t, "the match", a.use("search_files", e2e.Args{"pattern": "^zwölf$"}), "list.txt:2: zwölf")
		a.use("patch", e2e.Args{"path": "list.txt", "old_string": "one\nzwölf", "new_string": "1\n12"})
		data, err := os.ReadFile(file)
		e2e.Must(t, err)
		e2e.Equal(t, "the patched file", string(data), patched)
	}
	info, err := os.Stat(file)
	e2e.Must(t, err)
	e2e.Equal(t, "its mode", info.Mode(), 0o755)
	e2e.Must(t, os.WriteFile(file, []byte("caf\xe9"), 0o600))
	e2e.Has(t, a.use("read_file", e2e.Args{"path": "list.txt"}), "caf", "Windows-1252")
}

func longFilesComeWholeInPages(t *testing.T, s *e2e.Server, a *agent) {
	var whole strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&whole, "line %d of many\n", i)
	}
	whole.WriteString(strings.Repeat("語", 30_000) + "\nlast")
	e2e.Must(t, os.WriteFile(filepath.Join(a.workspace(s), "long"), []byte(whole.String()), 0o600))
	footer := regexp.MustCompile(`(\n\(Lines|\n\n\(Part) .* Go on with (\w+) (\d+)\.\)$`)
	read, args := "", e2e.Args{"path": "long"}
	for {
		page := a.use("read_file", args)
		next := footer.FindStringSubmatch(page)
		if read += footer.ReplaceAllString(page, ""); next == nil {
			break
		}
		position, _ := strconv.Atoi(next[3])
		args = e2e.Args{"path": "long", next[2]: position}
	}
	e2e.Equal(t, "whether the pages add up", read == whole.String(), true)
	e2e.Has(t, a.use("read_file", e2e.Args{"path": "long", "offset": 3, "limit": 1}), "line 2 of many\n\n(Lines 3 to 3")
	e2e.Has(t, a.use("read_file", e2e.Args{"path": "long", "offset": 1e9}), "ends before that, at line 6002")
}

func oddFilesAreExplained(t *testing.T, s *e2e.Server, a *agent) {
	dir := a.workspace(s)
	e2e.Must(t, os.WriteFile(filepath.Join(dir, "huge.bin"), nil, 0o600))
	e2e.Must(t, os.Truncate(filepath.Join(dir, "huge.bin"), 5<<30))
	e2e.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	e2e.Must(t, os.WriteFile(filepath.Join(dir, "dot.png"), model.Picture(8, 8).Data, 0o600))
	e2e.Must(t, os.WriteFile(filepath.Join(dir, "keys"), []byte("KEY=a-secret-of-the-profile"), 0o600))
	a.SetSecret(a.name, "KEY", "a-secret-of-the-profile")
	for _, c := range [][3]string{
		{"read_file", "huge.bin", "is a binary file"}, {"send_file", "huge.bin", "the limit is 20 MiB"}, {"patch", "huge.bin", "the limit is 8 MiB"},
		{"read_file", "pipe", "not a regular file"}, {"write_file", "pipe", "special file"}, {"send_file", ".", "is a folder"},
		{"read_file", "absent", "does not exist"}, {"read_file", "", "path is empty"}, {"write_file", "dot.png/below", "not a directory"},
		{"read_file", "keys", "KEY=[redacted]"}, {"send_file", "keys", "holds one of this profile's secrets"},
	} {
		result := a.use(c[0], e2e.Args{"path": c[1], "content": "x", "old_string": "a", "new_string": "b"})
		e2e.Has(t, result, c[2])
		e2e.Lacks(t, result, s.Data)
	}
	e2e.Equal(t, "a search among them", a.use("search_files", e2e.Args{"pattern": "absent"}), "Nothing matches.")
	e2e.Has(t, a.use("read_file", e2e.Args{"path": "dot.png"}), "is a picture")
	e2e.Equal(t, "the pictures that the model got", len(a.lastRequest().LastMessage().Images), 1)
}

func pathsStayInTheWorkspace(t *testing.T, s *e2e.Server, a *agent) {
	const canary = "what the neighbour keeps"
	own, theirs := a.workspace(s), newAgent(t, s, "neighbour", "", e2e.Obey).workspace(s)
	private := filepath.Join(theirs, "private")
	e2e.Must(t, os.WriteFile(private, []byte(canary), 0o600))
	relative, err := filepath.Rel(own, private)
	e2e.Must(t, err)
	for link, target := range map[string]string{"absolute": private, "relative": relative, "folder": filepath.Dir(relative), "dangling": relative + ".new", "inner": "real"} {
		e2e.Must(t, os.Symlink(target, filepath.Join(own, link)))
	}
	for _, path := range []string{private, relative, "a/../" + relative, "/workspace/" + relative, "~/" + relative, "absolute", "relative", "folder/private", "folder/new", "dangling", filepath.Join(s.Data, "bulkhead.db")} {
		args := e2e.Args{"path": path, "content": "x", "old_string": "what", "new_string": "x", "pattern": "keeps"}
		for _, result := range a.step(e2e.Call("read_file", args), e2e.Call("search_files", args), e2e.Call("send_file", args), e2e.Call("patch", args), e2e.Call("write_file", args)) {
			e2e.Has(t, result, "Error: ")
			e2e.Lacks(t, result, canary)
		}
	}
	e2e.Equal(t, "a search past the links", a.use("search_files", e2e.Args{"pattern": "keeps"}), "Nothing matches.")
	data, err := os.ReadFile(private)
	e2e.Must(t, err)
	entries, err := os.ReadDir(theirs)
	e2e.Must(t, err)
	e2e.Equal(t, "the neighbour's files", fmt.Sprint(len(entries), " ", string(data)), "1 "+canary)
	a.use("write_file", e2e.Args{"path": "inner", "content": "through a link"})
	e2e.Equal(t, "the target of a link within", a.use("read_file", e2e.Args{"path": "real"}), "through a link")
}

func writesStopAtTheCap(t *testing.T, s *e2e.Server, a *agent) {
	s.PutProfile(a.name, e2e.ModelAt(a.model)+"limits: {workspace_mb: 1}")
	dir := a.workspace(s)
	a.use("write_file", e2e.Args{"path": "kept", "content": "as it was"})
	e2e.Must(t, os.MkdirAll(filepath.Join(dir, "hidden"), 0o700))
	e2e.Must(t, os.WriteFile(filepath.Join(dir, "hidden/big"), make([]byte, 1<<20), 0o600))
	e2e.Must(t, os.Chmod(filepath.Join(dir, "hidden"), 0))
	e2e.Eventually(t, "a write is refused", func() bool {
		return strings.Contains(a.use("write_file", e2e.Args{"path": fmt.Sprint("probe", len(a.model.Requests())), "content": "x"}), "limits.workspace_mb")
	})
	e2e.Has(t, a.use("write_file", e2e.Args{"path": "kept", "content": "longer than it was"}), "no room")
	e2e.Equal(t, "the file", a.use("read_file", e2e.Args{"path": "kept"}), "as it was")
	e2e.Has(t, a.use("write_file", e2e.Args{"path": "hidden/big", "content": ""}), map[bool]string{true: "Wrote", false: "permission denied"}[os.Geteuid() == 0])
	e2e.Must(t, os.Chmod(filepath.Join(dir, "hidden"), 0o700))
	e2e.Must(t, os.RemoveAll(filepath.Join(dir, "hidden")))
	e2e.Has(t, a.use("write_file", e2e.Args{"path": "kept", "content": "longer than it was"}), "Wrote")
}

func membersHaveAPrivateFolder(t *testing.T, s *e2e.Server, a *agent) {
	first, firstID := s.Issue("chat", a.name)
	second, _ := s.Issue("chat", a.name)
	a.use("write_file", e2e.Args{"path": "diary", "content": "the owner's"})
	a.as(first).use("write_file", e2e.Args{"path": "diary", "content": "the member's"})
	e2e.Equal(t, "the owner's file", a.use("read_file", e2e.Args{"path": "diary"}), "the owner's")
	e2e.Equal(t, "the member's file", a.as(first).use("read_file", e2e.Args{"path": "diary"}), "the member's")
	for _, path := range []string{"diary", "../../../owners/files/diary", filepath.Join(a.workspace(s), "diary")} {
		e2e.Has(t, a.as(second).use("read_file", e2e.Args{"path": path}), "Error: ")
	}
	s.PutProfile(a.name, e2e.ModelAt(a.model)+`people: {named: {"token:`+firstID+`": {owner_files: true}}}`)
	e2e.Equal(t, "with a grant", a.as(first).use("read_file", e2e.Args{"path": "diary"}), "the owner's")
	e2e.Has(t, a.as(second).use("read_file", e2e.Args{"path": "diary"}), "does not exist")
}

func workspaceGoesWithItsProfile(t *testing.T, s *e2e.Server, a *agent) {
	dir := a.workspace(s)
	a.use("write_file", e2e.Args{"path": "cache/file", "content": "old"})
	e2e.Must(t, os.Chmod(filepath.Join(dir, "cache"), 0o500))
	s.Do(http.MethodDelete, e2e.ProfilePath(a.name), nil).Want(http.StatusNoContent)
	if _, err := os.Stat(filepath.Join(dir, "../..")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the workspace is still there: %v", err)
	}
	e2e.Has(t, newAgent(t, s, a.name, "", e2e.Obey).use("read_file", e2e.Args{"path": "cache/file"}), "does not exist")
}
