// Package inlets tests the OpenAI-compatible API and custom webhooks of the real server.
package inlets

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// world is one test's view of a server that many share.
type world struct {
	*e2e.Client
	t    *testing.T
	name string // of its profile
	fake *model.Server
}

// cases runs each on a profile of its own, named for it.
func cases(t *testing.T, s *e2e.Server, all map[string]func(*world)) {
	for name, test := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			slug := strings.ReplaceAll(name, " ", "-")
			test(&world{Client: e2e.NewClient(t, s.URL, s.Token), t: t, name: slug[:min(len(slug), 56)]})
		})
	}
}

func (w *world) profile(respond func(model.Request) model.Answer, document string) {
	w.t.Helper()
	w.fake = model.Start(w.t, respond)
	w.PutProfile(w.name, e2e.ModelAt(w.fake)+document)
}

type answer struct {
	status int
	header http.Header
	body   string
}

func (w *world) open(path string, header map[string]string, body string) *http.Response {
	w.t.Helper()
	request, err := http.NewRequest(http.MethodPost, w.URL+path, strings.NewReader(body))
	if err != nil {
		w.t.Fatal(err)
	}
	for name, value := range header {
		request.Header.Set(name, value)
	}
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: e2e.Patience}
	response, err := client.Do(request)
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() { response.Body.Close() })
	return response
}

// post fails the test unless the answer has the status and holds each of the texts.
func (w *world) post(path string, header map[string]string, body string, status int, texts ...string) answer {
	w.t.Helper()
	response := w.open(path, header, body)
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		w.t.Fatalf("got status %d (%v), want %d: %.1000s", response.StatusCode, err, status, data)
	}
	w.wantIn(string(data), texts...)
	return answer{response.StatusCode, response.Header, string(data)}
}

func (w *world) wantIn(text string, parts ...string) {
	w.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.t.Fatalf("%q is not in: %.2000s", part, text)
		}
	}
}

func want[T comparable](w *world, what string, got, wanted T) {
	w.t.Helper()
	if got != wanted {
		w.t.Fatalf("%s: got %#v, want %#v", what, got, wanted)
	}
}

// wantTurns waits until the profile is idle, and counts the model's calls.
func (w *world) wantTurns(n int) {
	w.t.Helper()
	e2e.Eventually(w.t, "the profile is idle", func() bool {
		status := w.Status(w.name)
		return status.Queued+status.Running == 0 && len(w.fake.Requests()) >= n
	})
	want(w, "model calls", len(w.fake.Requests()), n)
}

func (w *world) sessions() int {
	w.t.Helper()
	return len(e2e.Items[struct{}](w.Do(http.MethodGet, e2e.ProfilePath(w.name, "sessions"), nil)))
}
