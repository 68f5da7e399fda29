package console_test

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
)

const printedLink = `\n  (http://\S+/\?signin=\S+)\n`

func signingIn(t *testing.T, w *world) {
	w.PutProfile("signing", "model: {provider: echo}")
	w.PutProfile("signing-rival", "model: {provider: echo}")
	link := w.AwaitLog(0, printedLink)[1]
	b := w.newTab(t)
	b.visit(link)
	b.sees("Tokens")
	if address, cookie := eval[string](b, "location.href"), eval[string](b, "document.cookie"); strings.Contains(address, "signin") || cookie != "" {
		t.Errorf("scripts can read the address %q and the cookie %q", address, cookie)
	}
	b.click("Sign out")
	b.sees("Sign in")
	b.visit(link)
	b.sees("That link has been used")
	b.fill("Token", "not-a-token")
	b.click("Sign in")
	b.until("a marked field", `document.querySelector("[aria-invalid]")`)
	b.look("sign in")

	owner, id := w.Issue("owner", "signing")
	b.fill("Token", owner.Token)
	b.click("Sign in")
	b.sees("Secrets")
	if text := b.text(); strings.Contains(text, "Tokens") || strings.Contains(text, "rival") {
		t.Errorf("an owner sees:\n%s", text)
	}
	b.look("shell")
	b.goTo("p/signing-rival/secrets")
	b.sees("There is no profile")

	// Another site's page cannot swap the sign-in for its author's.
	rival, _ := w.Issue("chat", "signing-rival")
	theirs := w.URL + e2e.Decode[struct{ Path string }](rival.Do(http.MethodPost, "/api/v1/console/links", nil).Want(http.StatusCreated)).Path
	lure := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `<!doctype html><a href="`+theirs+`">Look</a>`)
	}))
	defer lure.Close()
	b.visit(lure.URL)
	b.click("Look")
	b.click("Cancel")
	b.sees("(owner)")
	other := w.newTab(t)
	other.visit(lure.URL)
	other.click("Look")
	other.click("Use the link")
	other.sees("(chat)")

	w.Do(http.MethodDelete, "/api/v1/tokens/"+id, nil).Want(http.StatusNoContent)
	b.goTo("p/signing/jobs")
	b.sees("Sign in")
}

func request(t *testing.T, method, address string, header http.Header) *http.Response {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	maps.Copy(r.Header, header)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	return response
}

func TestTheCookieCountsOnlyInTheConsolesOwnRequests(t *testing.T) {
	e2e.Each(t, func(t *testing.T, s *e2e.Server) {
		s.Start().PutProfile("acme", "model: {provider: echo}")
		if policy := request(t, "GET", s.URL, nil).Header.Get("Content-Security-Policy"); !strings.Contains(policy, "script-src 'self';") {
			t.Errorf("the policy: %s", policy)
		}
		signIn := func() string {
			link := strings.TrimSpace(s.CLI("", "console").Stdout)
			_, code, _ := strings.Cut(link, "=")
			s.As(code).Do("GET", "/api/v1/server", nil).Want(401)
			cookie := request(t, "GET", link, nil).Cookies()[0]
			if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode || len(request(t, "GET", link, nil).Cookies()) > 0 {
				t.Errorf("the cookie is %+v, or its link works twice", cookie)
			}
			return cookie.Name + "=" + cookie.Value
		}
		cookie, foreign := signIn(), "http://127.0.0.1:1"
		want := func(status int, method, path string, header ...string) {
			t.Helper()
			all := http.Header{"Cookie": {cookie}}
			for i := 0; i < len(header); i += 2 {
				all.Set(header[i], header[i+1])
			}
			if got := request(t, method, s.URL+path, all).StatusCode; got != status {
				t.Errorf("%s %s with %v: got %d, want %d", method, path, header, got, status)
			}
		}
		pause := e2e.ProfilePath("acme", "pause")
		want(403, "POST", pause)
		want(403, "POST", pause, "Origin", s.URL)
		want(403, "POST", pause, "Origin", foreign, "X-Bulkhead-Console", "1")
		if state := s.Status("acme").State; state != "ready" {
			t.Errorf("the profile is %s", state)
		}
		want(200, "POST", pause, "Origin", s.URL, "X-Bulkhead-Console", "1")
		for _, origin := range [][]string{nil, {foreign}} {
			if _, status := s.Dial("acme", http.Header{"Cookie": {cookie}, "Origin": origin}); status != 403 {
				t.Errorf("a socket from %v: %d", origin, status)
			}
		}
		socket, _ := s.Dial("acme", http.Header{"Cookie": {cookie}, "Origin": {s.URL}})
		want(204, "DELETE", "/api/v1/console/session", "X-Bulkhead-Console", "1")
		if _, err := socket.TryRead(); err == nil {
			t.Error("the socket outlived its cookie")
		}
		want(401, "GET", "/api/v1/server")

		cookie = signIn()
		// The cookie is named for the port. Asking for the same port again would race with other tests' listeners.
		restart := func() {
			port := func() string { return s.URL[strings.LastIndexByte(s.URL, ':')+1:] }
			before := port()
			s.Stop()
			s.Start()
			cookie = strings.Replace(cookie, before+"=", port()+"=", 1)
		}
		restart()
		want(200, "GET", "/api/v1/server")
		s.Env = append(s.Env, "BULKHEAD_ADMIN_TOKEN=another-admin-token-0123456789")
		restart()
		want(401, "GET", "/api/v1/server")
	})
}
