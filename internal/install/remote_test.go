package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bulkhead/internal/fake/github"
	"bulkhead/profiles"
)

func TestAHashMustVouchForEveryDownload(t *testing.T) {
	r, sum, wrong := newRig(t), github.Sum(script), github.Sum("wrong")
	for name, c := range map[string]struct {
		list, content, more string
		digests             bool
		reason              []string
	}{
		"a common list":            {list: "tool_1.0_checksums.txt", content: sum + "  tool-1.0"},
		"a list of its own":        {list: "tool-1.0.sha256", content: sum},
		"a named list":             {list: "hashes", content: sum + "  tool-1.0", more: "checksums: hashes"},
		"the digest":               {list: "SHA256SUMS", content: wrong + "  other", digests: true},
		"a pin before the list":    {list: "SHA256SUMS", content: wrong + "  tool-1.0", more: "sha256: " + strings.ToUpper(sum)},
		"a wrong pin":              {list: "SHA256SUMS", content: sum + "  tool-1.0", more: "sha256: " + wrong, reason: []string{sum, wrong}},
		"a wrong list":             {list: "SHA256SUMS", content: wrong + "  tool-1.0", digests: true, reason: []string{sum, "SHA256SUMS says"}},
		"a named list without it":  {list: "hashes", more: "checksums: hashes", digests: true, reason: []string{"hashes has no SHA-256"}},
		"a named list that is not": {list: "notes", more: "checksums: hashes", digests: true, reason: []string{`no file "hashes"`, "notes"}},
		"nothing":                  {list: "notes", reason: []string{sum, "add that to the entry as sha256"}},
	} {
		t.Run(name, func(t *testing.T) {
			hub := github.Start(t, github.Release{Repository: "o/r", Tag: "cli/v1+b", Digests: c.digests, Files: map[string]string{"tool-1.0": script, c.list: c.content}})
			r.want(t, r.listing(`github: o/r@cli/v1+b, asset: "tool-?.?", api_url: %q, %s`, hub.URL, c.more), c.reason...)
		})
	}
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, script) })
	r.want(t, r.listing("url: %q", address), sum, "add that to the entry as sha256")
}

func TestTheTokenStaysWithItsOrigin(t *testing.T) {
	r, seen := newRig(t), make(chan string, 10)
	var home, away atomic.Value
	handler := func(w http.ResponseWriter, request *http.Request) {
		seen <- request.URL.Path + " " + request.Header.Get("Authorization") + request.Referer()
		switch next := map[string]any{"/start": "/near", "/near": fmt.Sprint(away.Load(), "/far"), "/far": fmt.Sprint(home.Load(), "/back")}[request.URL.Path]; {
		case next != nil:
			http.Redirect(w, request, next.(string), http.StatusFound)
		case strings.HasPrefix(request.URL.Path, "/repos/"):
			_, _ = fmt.Fprintf(w, `{"tag_name":"v1","assets":[{"name":"tool","url":"%s/named","digest":"sha256:%s"}]}`, away.Load(), github.Sum(script))
		default:
			_, _ = io.WriteString(w, script)
		}
	}
	home.Store(serve(t, handler))
	away.Store(serve(t, handler)) // the same host, on another port
	r.want(t, r.listing("url: %s/start, sha256: %s, token_secret: TOKEN", home.Load(), github.Sum(script)))
	r.want(t, r.listing("github: o/r@latest, asset: tool, api_url: %q, token_secret: TOKEN", home.Load()))
	close(seen)
	for _, want := range []string{"/start Bearer the-token-value", "/near Bearer the-token-value", "/far ", "/back ", "/repos/o/r/releases/latest Bearer the-token-value", "/named "} {
		if got := <-seen; got != want {
			t.Errorf("got the request %q, want %q", got, want)
		}
	}
}

func TestOnlyATokenThatIsNotSetMayBeLeftOut(t *testing.T) {
	r := newRig(t)
	hub := github.Start(t, github.Release{Repository: "o/r", Tag: "v1", Digests: true, Files: map[string]string{"tool": script}})
	ctx := r.listing("github: o/r@v1, asset: tool, api_url: %q, token_secret: UNSET", hub.URL)
	_, err := r.Status(ctx)
	r.Must(err)
	s := r.shelf(ctx)
	_, unscoped := s.newRemote(r.Ctx, s.items[0].entry)
	for _, err := range []error{unscoped, s.attempt(r.Ctx, s.items[0]), r.Install(r.Ctx, "", false)} {
		if !errors.Is(err, profiles.ErrNoScope) || len(hub.Requests()) > 0 {
			t.Fatalf("without a scope: %v, after the requests %v", err, hub.Requests())
		}
	}
	r.want(t, ctx)
}

func TestADownloadThatGoesWrongEndsAndKeepsItsAddressToItself(t *testing.T) {
	r := newRig(t)
	const signed = "/file?sig=SIGNATURE"
	trickle := func(chunk int, pause time.Duration) http.HandlerFunc {
		return func(w http.ResponseWriter, request *http.Request) {
			for request.Context().Err() == nil {
				_, _ = w.Write(make([]byte, chunk))
				w.(http.Flusher).Flush()
				select {
				case <-time.After(pause):
				case <-request.Context().Done():
				}
			}
		}
	}
	answer := func(status int, header, value string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Header().Set(header, value); w.WriteHeader(status) }
	}
	for _, c := range []struct {
		reason         string
		silence, total time.Duration
		handler        http.HandlerFunc
	}{
		{"stalled", 50 * time.Millisecond, time.Hour, func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() }},
		{"stalled", 50 * time.Millisecond, time.Hour, trickle(1, time.Hour)},
		{"not finished after", time.Hour, 50 * time.Millisecond, trickle(1, time.Millisecond)},
		{"limit of 1 MiB", time.Hour, time.Hour, trickle(64<<10, 0)},
		{"limit of 1 MiB", time.Hour, time.Hour, answer(200, "Content-Length", "9999999999")},
		{"broke off", time.Hour, time.Hour, answer(200, "Content-Length", "99")},
		{"more than 10 times", time.Hour, time.Hour, answer(302, "Location", signed)},
		{"not valid", time.Hour, time.Hour, answer(302, "Location", "/%zz?sig=SIGNATURE")},
		{"not valid", time.Hour, time.Hour, answer(302, "Location", "file://"+signed)},
		{"403 Forbidden", time.Hour, time.Hour, answer(403, "X-Ratelimit-Remaining", "12")},
		{"cannot reach", time.Hour, time.Hour, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }},
	} {
		t.Run(c.reason, func(t *testing.T) {
			r.limits.fileBytes, r.limits.silence, r.limits.total = 1<<20, c.silence, c.total
			if p := r.want(t, r.listing("url: %q", serve(t, c.handler)+signed), c.reason); strings.Contains(p.Reason, "SIGNATURE") {
				t.Errorf("the reason is %s", p.Reason)
			}
		})
	}
}

func TestARateLimitHoldsUntilItsTimeOrAnotherToken(t *testing.T) {
	r, reset := newRig(t), time.Now().Add(2*time.Hour)
	for _, c := range []struct {
		status int
		header http.Header
		body   string
		until  time.Time
	}{
		{429, http.Header{"Retry-After": {"7200"}}, "", reset},
		{403, http.Header{"Retry-After": {reset.UTC().Format(http.TimeFormat)}}, "", reset},
		{403, http.Header{"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(reset.Unix())}}, "", reset},
		{403, nil, `{"message":"You have exceeded a secondary rate limit"}`, time.Now().Add(time.Minute)},
	} {
		hub := github.Start(t, github.Release{Repository: "o/r", Tag: "v1", Digests: true, Readers: []string{"a-fresh-token"}, Files: map[string]string{"tool": script}})
		hub.Intercept(func(w http.ResponseWriter, _ *http.Request, request github.Request) bool {
			if request.Token != "the-token-value" {
				return false
			}
			for name, values := range c.header {
				w.Header()[name] = values
			}
			http.Error(w, c.body, c.status)
			return true
		})
		ctx := r.listing("github: o/r@v1, asset: tool, api_url: %q, token_secret: TOKEN", hub.URL)
		r.want(t, ctx, "rate limit")
		r.Must(r.Install(ctx, "", true))
		if p := r.want(t, ctx, "rate limit"); p.RetryAt.Before(c.until.Add(-time.Second)) || len(hub.Requests()) != 1 {
			t.Errorf("after %v it retries at %s, and has made %d requests", c.header, p.RetryAt, len(hub.Requests()))
		}
		r.setToken(ctx, "a-fresh-token")
		r.want(t, ctx)
	}
}

func TestAnInstallKeepsTheProfileAndNotTheRunThatStartedIt(t *testing.T) {
	r := newRig(t)
	r.pinned(t, script, "")
	run, err := r.Registry.EnterAs(r.Ctx, "p1", profiles.Run{Kind: profiles.Worker, Person: profiles.Person{ID: "1", Role: profiles.Owner}, Task: "task"})
	r.Must(err)
	run, end := context.WithCancel(run)
	end()
	r.want(t, run)
	scope, err := profiles.From(r.shelf(run).profile)
	r.Must(err)
	if kept := scope.Run(); kept.Kind != profiles.Upkeep || kept.Person.ID != "" || kept.Task != "" {
		t.Errorf("it runs as %+v", kept)
	}
}
