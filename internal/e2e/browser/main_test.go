// Package browser tests the browser tools in real Chromium, on pages that it serves on loopback.
package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/browserbase"
	"bulkhead/internal/fake/model"
)

func TestMain(m *testing.M) { os.Exit(e2e.Run(m)) }

// site serves pages, and records what was asked of it.
type site struct {
	*httptest.Server
	host string
	more *http.ServeMux // a test's own handlers, which come first

	mu    sync.Mutex
	asked []*http.Request
}

func newSite(t *testing.T, pages map[string]string) *site {
	s := &site{more: http.NewServeMux()}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.asked = append(s.asked, r)
		s.mu.Unlock()
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		if handler, pattern := s.more.Handler(r); strings.HasPrefix(pattern, "/own/") {
			handler.ServeHTTP(w, r)
			return
		}
		switch query := r.URL.Query(); r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, query.Get("to"), http.StatusFound)
		case "/hang":
			<-r.Context().Done()
		case "/private":
			w.Header().Set("WWW-Authenticate", `Basic realm="bulkhead"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
		case "/login":
			for name := range query {
				http.SetCookie(w, &http.Cookie{Name: name, Value: query.Get(name), HttpOnly: true})
			}
			fmt.Fprint(w, "Welcome")
		case "/cookies":
			fmt.Fprintf(w, "Cookies: (%s)", r.Header.Get("Cookie"))
		case "/echo":
			fmt.Fprint(w, "Sent ", r.URL.RawQuery)
		default:
			if strings.HasSuffix(r.URL.Path, ".js") {
				w.Header().Set("Content-Type", "text/javascript")
			}
			fmt.Fprint(w, strings.ReplaceAll(pages[r.URL.Path], "PORT", s.host[len("127.0.0.1:"):]))
		}
	}))
	s.host = s.Listener.Addr().String()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func (s *site) requests() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.asked)
}

func (s *site) await(t *testing.T, path string) {
	t.Helper()
	e2e.Eventually(t, "the site is asked for "+path, func() bool {
		return slices.ContainsFunc(s.requests(), func(r *http.Request) bool { return r.URL.Path == path })
	})
}

// rig is a server whose profiles may reach one site.
type rig struct {
	*e2e.Server
	t     *testing.T
	model *model.Server
	site  *site
}

func newRig(t *testing.T, s *e2e.Server, pages map[string]string) *rig {
	browserbase.NeedChromium(t)
	r := &rig{Server: s, t: t, model: model.Start(t, e2e.Obey), site: newSite(t, pages)}
	s.Start()
	t.Cleanup(s.Stop) // which waits for the browsers to let go of their folders
	return r
}

// put stores a profile, given the inside of its browser setting and any more lines.
func (r *rig) put(name, browser string, more ...string) {
	r.t.Helper()
	r.PutProfile(name, e2e.ModelAt(r.model)+fmt.Sprintf("toolsets: [browser, file, terminal]\nnetwork: {allow_private: [%q, %q]}\nbrowser: {%s}\n%s",
		r.site.host, strings.Replace(r.site.host, "127.0.0.1", "localhost", 1), browser, strings.Join(more, "\n")))
}

// needSandbox skips the rest of a test unless a profile's sandbox is of a kind.
func (r *rig) needSandbox(t *testing.T, profile, kind string) {
	t.Helper()
	if status := r.Status(profile).Sandbox; status.Kind != kind && strings.Contains(os.Getenv("BULKHEAD_TEST_REQUIRE"), kind) {
		t.Fatal(status.Reason)
	} else if status.Kind != kind {
		t.Skip(status.Reason)
	}
}

func (r *rig) folders() []string {
	found, _ := filepath.Glob(filepath.Join(r.Data, "workspaces/*/kept/browser/*")) // the pattern is valid
	return found
}

// processes returns the command lines, by id, of the live descendants of the server.
func (r *rig) processes() map[int]string {
	found := map[int]string{}
	for queue := []int{r.PID()}; len(queue) > 0; queue = queue[1:] {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", queue[0]))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for field := range strings.FieldsSeq(string(children)) {
				pid, _ := strconv.Atoi(field)
				found[pid], queue = commandLine(pid), append(queue, pid)
			}
		}
	}
	return found
}

func commandLine(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.ReplaceAll(string(line), "\x00", " ")
}

// chat is one conversation.
type chat struct {
	*e2e.Client
	t                *testing.T
	site             *site
	profile, session string
	last             string
}

func (r *rig) chat(t *testing.T, profile, session string) *chat {
	return &chat{Client: e2e.NewClient(t, r.URL, r.Token), t: t, site: r.site, profile: profile, session: session}
}

// do calls a browser tool, and wants each text in its result.
func (c *chat) do(tool string, args e2e.Args, want ...string) *chat {
	c.t.Helper()
	c.last = c.Use(c.profile, c.session, "browser_"+tool, args)
	for _, text := range want {
		if !strings.Contains(c.last, text) {
			c.t.Fatalf("browser_%s %v: want %q in:\n%s", tool, args, text, c.last)
		}
	}
	return c
}

func (c *chat) open(path string, want ...string) *chat {
	c.t.Helper()
	return c.do("navigate", e2e.Args{"url": c.site.URL + path}, want...)
}

func (c *chat) without(text string) {
	c.t.Helper()
	if strings.Contains(c.last, text) {
		c.t.Errorf("want no %q in:\n%s", text, c.last)
	}
}

// ref finds an element in the last result by its name.
func (c *chat) ref(name string) string {
	c.t.Helper()
	match := regexp.MustCompile(`"` + regexp.QuoteMeta(name) + `" \[(@e\d+)\]`).FindStringSubmatch(c.last)
	if match == nil {
		c.t.Fatalf("no ref for %q in:\n%s", name, c.last)
	}
	return match[1]
}

func (c *chat) click(name string, want ...string) *chat {
	c.t.Helper()
	return c.do("click", e2e.Args{"ref": c.ref(name)}, want...)
}

// await repeats a call until its result has a text.
func (c *chat) await(tool, text string) *chat {
	c.t.Helper()
	for deadline := time.Now().Add(e2e.Patience); !strings.Contains(c.do(tool, nil).last, text); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.t.Fatalf("browser_%s never showed %q, and last:\n%s", tool, text, c.last)
		}
	}
	return c
}
