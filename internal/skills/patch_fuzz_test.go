package skills

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/textfile"
)

func FuzzAPatchChangesWhatWasShown(f *testing.F) {
	f.Add([]byte("\ufeffone\r\ntwo\r\none\r\n"), "one\n", "1\n")
	f.Add([]byte("a\r\nb\na\nb"), "a\nb", "")
	f.Add([]byte("\xff\xfea\x00b\x00"), "b", "é")
	f.Fuzz(func(t *testing.T, data []byte, old, replacement string) {
		shown, err := textfile.Decode(data)
		if both := old + " " + replacement; err != nil || old == "" || len(data)*len(both) > maxFileBytes/4 || !utf8.ValidString(both) || strings.ContainsAny(both, "\r\x00\ufeff") {
			t.Skip()
		}
		want := strings.ReplaceAll(shown, old, replacement)
		if clean, _ := textfile.Decode([]byte(want)); clean != want {
			t.Skip()
		}
		patched, err := patch("a.md", data, old, replacement, true)
		if got, _ := textfile.Decode(patched); (err == nil) != strings.Contains(shown, old) || err == nil && got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	})
}

func FuzzABundleCarriesAnyFile(f *testing.F) {
	f.Add([]byte("#!/bin/sh\n"), uint16(0o644), "0755")
	f.Add([]byte("\xff\x00"), uint16(0o7777), "4755")
	f.Fuzz(func(t *testing.T, data []byte, bits uint16, octal string) {
		file := File{data, fs.FileMode(bits).Perm()}
		encoded, _ := json.Marshal(Files{"a": file}.Bundle())
		var bundle Bundle
		if err := json.Unmarshal(encoded, &bundle); err != nil {
			t.Fatal(err)
		}
		if got, err := bundle.Files(); err != nil || !bytes.Equal(got["a"].Data, data) || got["a"].Mode != file.Mode {
			t.Errorf("%v came back as %v, %v", file, got, err)
		}
		bundle.Modes["a"] = octal
		if got, err := bundle.Files(); err == nil && got["a"].Mode&^fs.ModePerm != 0 {
			t.Errorf("%q became the mode %v", octal, got["a"].Mode)
		}
	})
}
