// Package web tests the web and search tools through the real server.
package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func TestWebFetch(t *testing.T) {
	t.Parallel()
	var trespasses atomic.Int64
	closed := serve(t, func(http.ResponseWriter, *http.Request) { trespasses.Add(1) })
	site := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/docs/page", http.StatusMovedPermanently)
		case "/away":
			http.Redirect(w, r, closed.URL, http.StatusFound)
		case "/docs/page":
			fmt.Fprint(w, "<html><title>Hours</title><script>track()</script><p>Open until <b>six</b>. <a href=map>Map</a>")
		case "/picture":
			_, _ = w.Write(model.Picture(40, 30).Data)
		case "/report":
			w.Header().Set("Content-Disposition", `attachment; filename="../../q1.pdf"`)
			fmt.Fprint(w, "%PDF-1.7\n")
		case "/long":
			fmt.Fprint(w, strings.Repeat("a line of filler\n", 20_000), "the last line")
		default:
			http.NotFound(w, r)
		}
	})
	fake := model.Start(t, e2e.Obey)
	s := e2e.New(t, "").Start()
	allowing := e2e.ModelAt(fake) + fmt.Sprintf("network: {allow_private: [%q]}\n", site.Listener.Addr())
	s.PutProfile("a", allowing)
	s.PutProfile("fileless", allowing+"toolsets: [web]")
	fetch := func(profile, path string) string {
		return s.Use(profile, strings.Trim(path, "/"), "web_fetch", e2e.Args{"url": site.URL + path})
	}

	t.Run("a page is read as text with its links, after redirects", func(t *testing.T) {
		if got, want := fetch("a", "/moved"), fmt.Sprintf("Title: Hours\nURL: %[1]s/docs/page\n\nOpen until six. [Map](%[1]s/docs/map)", site.URL); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		e2e.Has(t, fetch("a", "/missing"), "Error: ", "HTTP 404")
	})
	t.Run("a private address is refused, also behind a redirect and once its permission is gone", func(t *testing.T) {
		e2e.Has(t, fetch("a", "/away"), "Error: ", closed.Listener.Addr().String(), "network.allow_private")
		s.PutProfile("changing", allowing)
		e2e.Has(t, fetch("changing", "/moved"), "Hours")
		s.PutProfile("changing", e2e.ModelAt(fake))
		e2e.Has(t, fetch("changing", "/moved"), "Error: ", "loopback", "network.allow_private")
		if trespasses.Load() != 0 {
			t.Error("the closed server was reached")
		}
	})
	t.Run("a picture is shown to the model", func(t *testing.T) {
		e2e.Has(t, fetch("fileless", "/picture"), "image/png")
		if requests := fake.Requests(); len(requests[len(requests)-1].LastMessage().Images) != 1 {
			t.Error("the model got no picture")
		}
	})
	t.Run("another file is saved in the run's own folder, or refused", func(t *testing.T) {
		_, saved, _ := strings.Cut(fetch("a", "/report"), "saved as ")
		if !strings.HasPrefix(saved, "downloads/") || !strings.HasSuffix(saved, "-q1.pdf") {
			t.Fatalf("it was saved as %q", saved)
		}
		e2e.Has(t, s.Use("a", "report", "read_file", e2e.Args{"path": saved}), "application/pdf, 9 bytes")
		member, _ := s.Issue("chat", "a")
		if got := member.Use("a", "report", "read_file", e2e.Args{"path": saved}); strings.Contains(got, "9 bytes") {
			t.Errorf("a member has the owner's download: %s", got)
		}
		e2e.Has(t, fetch("fileless", "/report"), "Error: ", "application/pdf")
	})
	t.Run("a long text goes to a file, or comes in parts", func(t *testing.T) {
		e2e.Has(t, fetch("a", "/long"), "All 340013 bytes", "workspace file")
		first := fetch("fileless", "/long")
		if e2e.Has(t, first, "Go on with offset"); strings.Contains(first, "too long to show") {
			t.Error("the part was cut again, so its offset skips text")
		}
		e2e.Has(t, s.Use("fileless", "rest", "web_fetch", e2e.Args{"url": site.URL + "/long", "offset": 339_000}), "the last line")
	})
}
