package web

import (
	"net/http"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/tools"
)

func FuzzAnAddressReadsBackAtTheSameHost(f *testing.F) {
	for _, seed := range []string{"shop.test:8080/a b?c=é d", "//[::1]/", "HTTP://a.test#b", "file:///a", "https://u:p@a.test", "a.test?@b.test"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseURL(text)
		if err != nil {
			return
		}
		// One that does not read back is refused when the request is made.
		if again, err := url.Parse(address.String()); err == nil && (again.Host != address.Host || again.User != nil || again.Scheme != "http" && again.Scheme != "https") {
			t.Errorf("%q became %s, and then %#v", text, address, again)
		}
		if strings.ContainsFunc(address.RawQuery, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("the query %q would break the request's first line", address.RawQuery)
		}
	})
}

func FuzzThePortionsOfABodyAddUpToItsText(f *testing.F) {
	f.Add("text/plain; charset=windows-1252", []byte("caf\xe9 and more caf\xe9"), uint8(0))
	f.Add("text/xml", []byte("<?xml encoding='shift_jis'?>\x83n"), uint8(3))
	f.Add("", []byte("\xff\xfea\x00\x34\xd8\x1e\xdd"), uint8(0))
	f.Fuzz(func(t *testing.T, contentType string, data []byte, room uint8) {
		text, _ := (&document{header: http.Header{"Content-Type": {contentType}}, data: data[:min(len(data), 2000)]}).decode()
		for read := ""; read != text; {
			piece, err := portion(text, tools.Number(len(read)), 1+int(room))
			if piece != text {
				_, piece, _ = strings.Cut(piece, "\n")
			}
			if read += piece; err != nil || piece == "" || !utf8.ValidString(piece) || !strings.HasPrefix(text, read) {
				t.Fatalf("%q was read as far as %q, and then %q, %v", text, read, piece, err)
			}
		}
	})
}
