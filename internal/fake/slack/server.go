// Package slack is a strict stand-in for Slack: the Web API, the Events API and Socket Mode.
// A request that Slack's documents rule out is refused and fails the test.
package slack

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/fake"
)

// Team is the one workspace.
const Team = "T0001"

// Object is a JSON object.
type Object = map[string]any

// Server serves any number of apps. What one app's channels hold, the others do not see.
type Server struct {
	URL string // for api_url

	t      testing.TB
	origin string
	spec   spec
	ctx    context.Context // ends with the test
	work   sync.WaitGroup

	mu      sync.Mutex // guards the apps too
	changes fake.Changes
	apps    []*App
	serial  int
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Server{t: t, ctx: ctx, spec: loadSpec(t)}
	mux := http.NewServeMux()
	mux.HandleFunc("/api/{method}", s.serveAPI)
	mux.HandleFunc("GET /link/{app}/{ticket}", s.forApp((*App).serveSocket))
	mux.HandleFunc("GET /files/{app}/{file}", s.forApp((*App).serveFile))
	mux.HandleFunc("POST /upload/{app}/{file}", s.forApp((*App).serveUpload))
	mux.HandleFunc("POST /respond/{app}/{channel}", s.forApp((*App).serveResponse))
	server := fake.Serve(t, mux)
	s.origin, s.URL = server.URL, server.URL+"/api/"
	t.Cleanup(func() {
		cancel()
		server.Close()
		s.work.Wait()
	})
	return s
}

// App is an installed app with its bot. Its events go to a socket, unless HookTo gives them an address.
type App struct {
	Token, AppToken, SigningSecret string
	ID, User, Bot                  string // the app's id, its bot's member id and its bot_id

	s         *Server
	http      *http.Client
	tokens    map[string]bool // false once revoked
	intercept func(Call) *Fault
	calls     []Call
	messages  []*Sent
	files     map[string]*File
	left      map[string]bool // channels that the bot is not in
	denyFiles bool

	hookURL string
	queue   []Event
	tickets map[string]bool
	sockets []*socket
	acked   map[string]bool
}

// AddApp installs another app.
func (s *Server) AddApp() *App {
	a := &App{s: s, http: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fake.Patience},
		files: map[string]*File{}, left: map[string]bool{}, tickets: map[string]bool{}, acked: map[string]bool{}}
	s.change(func() {
		s.apps = append(s.apps, a)
		n := len(s.apps)
		a.ID, a.User, a.Bot = fmt.Sprintf("A%04d", n), fmt.Sprintf("UBOT%d", n), fmt.Sprintf("B%04d", n)
		a.Token, a.AppToken, a.SigningSecret = "xoxb-test-"+rand.Text(), "xapp-test-"+rand.Text(), rand.Text()
		a.tokens = map[string]bool{a.Token: true, a.AppToken: true}
	})
	s.work.Go(a.deliverAll)
	return a
}

// Revoke makes a token a bad one.
func (a *App) Revoke(token string) { a.s.change(func() { a.tokens[token] = false }) }

// NewToken returns another good bot token.
func (a *App) NewToken() (token string) {
	a.s.change(func() {
		token = "xoxb-test-" + rand.Text()
		a.tokens[token] = true
	})
	return token
}

func (s *Server) change(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
	s.changes.Announce()
}

// wait reports whether done, which runs under the lock, came true in time.
func (s *Server) wait(limit time.Duration, done func() bool) bool {
	deadline := time.After(limit)
	for {
		s.mu.Lock()
		ok, changed := done(), s.changes.Next()
		s.mu.Unlock()
		if ok {
			return true
		}
		select {
		case <-changed:
		case <-deadline:
			return false
		case <-s.ctx.Done():
			return false
		}
	}
}

// newID and newTS need the lock.
func (s *Server) newID(prefix string) string {
	s.serial++
	return fmt.Sprintf("%s%06d", prefix, s.serial)
}

// newTS ends in a zero, which a client that reads it as a number would lose.
func (s *Server) newTS() string {
	s.serial++
	return fmt.Sprintf("%d.%05d0", 1700000000+s.serial, s.serial)
}

func (s *Server) find(match func(*App) bool) *App {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.apps {
		if match(a) {
			return a
		}
	}
	return nil
}

func (s *Server) forApp(serve func(*App, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if a := s.find(func(a *App) bool { return a.ID == r.PathValue("app") }); a != nil {
			serve(a, w, r)
		} else {
			http.NotFound(w, r)
		}
	}
}

// Call is a request to the Web API.
type Call struct {
	Method, Token string
	Params        url.Values
	At            time.Time
}

// Calls returns the calls of a method so far, refused ones too; of all methods if it is empty.
func (a *App) Calls(method string) (calls []Call) {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	for _, call := range a.calls {
		if method == "" || call.Method == method {
			calls = append(calls, call)
		}
	}
	return calls
}

func (s *Server) serveAPI(w http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return
	}
	token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	call := Call{Method: r.PathValue("method"), Token: token, Params: r.Form, At: time.Now()}
	a := s.find(func(a *App) bool { _, known := a.tokens[token]; return known })
	if a == nil || !bearer {
		Refusal("invalid_auth").write(w)
		return
	}
	var intercept func(Call) *Fault
	s.change(func() { a.calls, intercept = append(a.calls, call), a.intercept })
	fault := &Fault{}
	if intercept != nil {
		if dealt := intercept(call); dealt != nil {
			fault = dealt
		}
	}
	if fault.Until != nil {
		select {
		case <-fault.Until:
		case <-r.Context().Done():
			return
		case <-s.ctx.Done():
			return
		}
	}
	if fault.Status != 0 {
		fault.write(w)
		return
	}
	var answer Object
	var refusal *Fault
	s.change(func() { answer, refusal = a.run(call) })
	switch {
	case refusal != nil:
		refusal.write(w)
	case fault.Hang:
		select {
		case <-r.Context().Done():
		case <-s.ctx.Done():
		}
		fallthrough
	case fault.Drop:
		panic(http.ErrAbortHandler)
	default:
		answer["ok"] = true
		writeJSON(w, http.StatusOK, answer)
	}
}

func writeJSON(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
