package limits

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/github"
	"bulkhead/internal/fake/search"
)

// site serves a body under gzip, at the end of as many redirects as the path's number says. The profile may reach it.
func (x *trial) site(mediaType, body string) string {
	packed := github.Gzip(body)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if left, _ := strconv.Atoi(r.URL.Path[1:]); left > 0 {
			http.Redirect(w, r, fmt.Sprint("/", left-1), http.StatusFound)
			return
		}
		w.Header().Set("Content-Type", mediaType)
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = io.WriteString(w, packed)
	}))
	x.Cleanup(server.Close)
	x.configure(fmt.Sprintf("network: {allow_private: [%q]}", server.Listener.Addr()))
	return server.URL + "/"
}

func query(name string, most int, says string, write func(n int) string) limit {
	return call("web: "+name, most, says, "web_search", func(x *trial, n int) (e2e.Args, string) {
		engine := search.StartSearXNG(x.T, search.Behaviour{Results: []search.Result{{Title: "found", URL: "https://example.com/"}}})
		x.configure("web_search: {provider: searxng, url: " + engine.URL + "}")
		return e2e.Args{"query": write(n)}, "found"
	})
}

// page is a row for the text that is read of a page. Past the limit it is cut, and the result says so.
func page(name, mediaType, unit string) limit {
	return limit{name: "web: " + name, at: 4 * mib, says: "4 MiB", heavy: true, slow: true, try: func(x *trial, n int) (string, string) {
		result, refusal := x.use("web_fetch", e2e.Args{"url": x.site(mediaType, padded(strings.Repeat(unit, n/len(unit)-1), "", n))})
		if strings.Contains(result, "4 MiB") {
			return "", result
		}
		return "", refusal
	}}
}

func webLimits() []limit {
	return append([]limit{
		call("web: redirects", 10, "more than 10 times", "web_fetch", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"url": fmt.Sprint(x.site("text/plain", "whole"), n)}, "whole"
		}),
		call("web: a URL", 8*kib, "8192 bytes", "web_fetch", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"url": padded(x.site("text/plain", "whole"), "", n)}, "whole"
		}),
		query("a query's words", 50, "50 words", func(n int) string { return strings.Repeat("a ", n) }),
		query("a query's characters", 400, "400 characters", wide),
		page("a text", "text/plain", "a"),
		page("a page of tiny elements", "text/html", "<p>a"),
		page("a page of nested elements", "text/html", "<b><i>a"),
	}, heavy(
		call("web: a body that expands", 20*mib, "20 MiB", "web_fetch", func(x *trial, n int) (e2e.Args, string) {
			return e2e.Args{"url": x.site("application/octet-stream", string(noise(n)))}, "downloads/"
		}),
	)...)
}
