package backup

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

const profileRow = `["id","name","document","managed","rejected","paused","created_at"]` + "\n" + `["p","acme","{}",false,"",true,1]`

// archiveOf has one profile, and a folder or else a link for each entry.
func archiveOf(t testing.TB, schema int64, entries ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	w, err := newWriter(&out, Manifest{Schema: schema})
	if err != nil || w.addBytes("tables/profiles/1.jsonl", []byte(profileRow)) != nil {
		t.Fatal(err)
	}
	w.summary.Rows["profiles"] = 1
	for _, entry := range entries {
		h := &tar.Header{Typeflag: tar.TypeDir, Mode: 0o700}
		if h.Name, h.Linkname, _ = strings.Cut("workspaces/"+entry, " -> "); h.Linkname != "" {
			h.Typeflag = tar.TypeSymlink
		}
		if err := w.add(h, nil); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.finish(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAnOlderSchemaIsMigrated(t *testing.T) {
	stage, err := Unpack(t.Context(), bytes.NewReader(archiveOf(t, 1)), filepath.Join(t.TempDir(), "stage"), t.TempDir(), "")
	if err != nil {
		t.Fatal(err)
	}
	defer stage.DB.Close()
	names, err := store.Column[string](stage.DB.ReadAll(t.Context()), `SELECT name FROM profiles, revision WHERE paused`)
	if err != nil || !slices.Equal(names, []string{"acme"}) {
		t.Fatal(names, err)
	}
}

func TestAnUnsoundArchiveIsRefusedAndLeavesNothing(t *testing.T) {
	outside := t.TempDir()
	for _, c := range []struct {
		name, code string
		data       []byte
	}{
		{"foreign", "not_a_backup", []byte("hello")},
		{"newer", "newer_backup", archiveOf(t, store.LatestSchema()+1)},
		{"a hidden workspace", "damaged_backup", archiveOf(t, 1, ".replaced")},
		{"a path upwards", "damaged_backup", archiveOf(t, 1, "p", "p/..")},
		{"a link for an area", "damaged_backup", archiveOf(t, 1, "p", "p/owners", "p/owners/files -> "+outside)},
		{"a path through a link", "damaged_backup", archiveOf(t, 1, "p", "p/owners", "p/owners/files", "p/owners/files/l -> "+outside, "p/owners/files/l/x")},
	} {
		_, err := Unpack(t.Context(), bytes.NewReader(c.data), filepath.Join(outside, "stage"), outside, "")
		if left, _ := os.ReadDir(outside); fault.As(err) == nil || fault.As(err).Code != c.code || len(left) > 0 {
			t.Errorf("%s: got %v, and %v is left", c.name, err, left)
		}
	}
}

func TestEveryCutIsNoticed(t *testing.T) {
	data := archiveOf(t, 1, "p")
	for size := range len(data) + 1 {
		if _, _, err := Check(bytes.NewReader(data[:size])); (err == nil) != (size == len(data)) {
			t.Fatalf("%d of %d bytes: %v", size, len(data), err)
		}
	}
}

func TestEverySealedTableOfAnExportIsSealedAgain(t *testing.T) {
	tables, err := store.Tables(t.Context(), store.LatestSchema())
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, table := range tables {
		if exported(table) && encrypted(table) {
			names = append(names, table.Name)
		}
	}
	if !slices.Equal(names, []string{"data_keys", "secrets", "browser_cookies"}) {
		t.Fatalf("reseal must know each of %v", names)
	}
}

func FuzzArchive(f *testing.F) {
	f.Add(archiveOf(f, 1, "p", "p/owners"))
	f.Add([]byte(`["a","b"]` + "\n" + `["AA==",1]`))
	table := store.Table{Columns: []store.Field{{Name: "a", Type: "BYTEA"}, {Name: "b", Type: "BIGINT"}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, summary, err := Check(bytes.NewReader(data)); err == nil && !reflect.DeepEqual(summary.Rows, map[string]int64{"profiles": 1}) || err != nil && fault.As(err) == nil {
			t.Fatal(summary, err)
		}
		if _, err := decodeRows(table, bytes.NewReader(data)); err != nil && fault.As(err) == nil {
			t.Fatal(err)
		}
	})
}
