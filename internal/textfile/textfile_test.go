package textfile

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"":                  "",
		"é\ufffd\n":         "é\ufffd\n",
		"\ufeffa\r\nb\rc\n": "a\nb\nc\n",
		"\xff\xfe":          "",
		"\xff\xfe\xe9\x00\r\x00\n\x00\x3d\xd8\x00\xde": "é\n😀",
		"\xfe\xff\x00\xe9\x00\r\x00\n\xd8\x3d\xde\x00": "é\n😀",
	} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", data, got, err, want)
		}
	}
}

func TestDecodeNamesTheCause(t *testing.T) {
	for data, want := range map[string]string{
		"a\r\ncaf\xe9":                  "line 2: is not valid UTF-8",
		"\ufeffcaf\xe9":                 "line 1: is not valid UTF-8",
		"a\x00=\x001\x00":               "line 1: has a NUL byte",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"\xff\xfea\x00\n\x00b":          "line 2: is not valid UTF-16",
		"\xff\xfe\x3d\xd8a\x00":         "line 1: is not valid UTF-16",
	} {
		if _, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", data, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("\ufeffa\r\n"))
	f.Add([]byte("\xff\xfea\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text, _ := Decode(data); !utf8.ValidString(text) || strings.ContainsAny(text, "\r\x00") {
			t.Fatalf("got %q", text)
		}
	})
}
