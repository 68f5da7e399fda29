// Package browserbase is a strict fake of Browserbase's session API on loopback. Its sessions lead to a real Chromium.
package browserbase

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/fake"
)

// Session is one that was created.
type Session struct {
	ID, Key    string
	SigningKey string   // the credential in its connectUrl
	Releases   []string // the key of each request to release it
	Released   bool

	running context.Context
	end     context.CancelFunc
}

// Request is one to the API.
type Request struct {
	Path    string
	Key     string
	Header  http.Header
	Context context.Context
}

// Server has an account for each key.
type Server struct {
	URL string

	keys    []string
	browser *url.URL

	mu        sync.Mutex
	sessions  []*Session
	requests  []Request
	intercept func(Request) (status int)
}

// Start serves sessions of the browser at a CDP address until the test ends.
func Start(t testing.TB, browser string, keys ...string) *Server {
	address, err := url.Parse(strings.Replace(browser, "ws", "http", 1))
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{keys: keys, browser: address}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/sessions", s.api(s.create))
	routes.HandleFunc("POST /v1/sessions/{id}", s.api(s.release))
	routes.HandleFunc("GET /connect", s.connect)
	server := fake.Serve(t, routes)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Intercept has each request to the API pass through a function, which may block. A status other than 0 is the answer.
func (s *Server) Intercept(intercept func(Request) (status int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Sessions returns those of one account, oldest first.
func (s *Server) Sessions(key string) (found []Session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, session := range s.sessions {
		if session.Key == key {
			found = append(found, *session)
		}
	}
	return found
}

// Requests returns all that the API has received.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

type body struct {
	ProjectID string `json:"projectId"`
	Status    string `json:"status"`
}

func (s *Server) api(handle func(r *http.Request, key string, asked body) (status int, answer any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var asked body
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		valid := decoder.Decode(&asked) == nil && r.Header.Get("Content-Type") == "application/json"
		request := Request{r.URL.Path, r.Header.Get("X-BB-API-Key"), r.Header, r.Context()}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		intercept := s.intercept
		s.mu.Unlock()
		var status int
		var answer any
		if intercept != nil {
			status = intercept(request)
		}
		switch {
		case status != 0:
		case !slices.Contains(s.keys, request.Key):
			status = http.StatusUnauthorized
		case !valid:
			status = http.StatusBadRequest
		default:
			s.mu.Lock()
			status, answer = handle(r, request.Key, asked)
			s.mu.Unlock()
		}
		if answer == nil {
			answer = map[string]any{"statusCode": status, "error": http.StatusText(status)}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer)
	}
}

func (s *Server) create(r *http.Request, key string, asked body) (int, any) {
	if asked.Status != "" {
		return http.StatusBadRequest, nil
	}
	session := &Session{ID: rand.Text(), Key: key, SigningKey: rand.Text()}
	session.running, session.end = context.WithCancel(context.Background())
	s.sessions = append(s.sessions, session)
	return http.StatusCreated, map[string]string{"id": session.ID, "status": "RUNNING", "connectUrl": "ws://" + r.Host + "/connect?signingKey=" + session.SigningKey}
}

func (s *Server) release(r *http.Request, key string, asked body) (int, any) {
	i := slices.IndexFunc(s.sessions, func(session *Session) bool { return session.ID == r.PathValue("id") })
	if i < 0 {
		return http.StatusNotFound, nil
	}
	session := s.sessions[i]
	session.Releases = append(session.Releases, key)
	switch {
	case session.Key != key:
		return http.StatusNotFound, nil
	case asked.Status != "REQUEST_RELEASE":
		return http.StatusBadRequest, nil
	case session.Released:
		return http.StatusConflict, nil
	}
	session.Released = true
	session.end()
	return http.StatusOK, map[string]string{"id": session.ID, "status": "COMPLETED"}
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	i := slices.IndexFunc(s.sessions, func(session *Session) bool {
		return session.SigningKey == r.URL.Query().Get("signingKey") && !session.Released
	})
	sessions := s.sessions
	s.mu.Unlock()
	if i < 0 {
		http.Error(w, "no such session", http.StatusUnauthorized)
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(sessions[i].running, cancel)()
	forwarder := httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL, r.Out.Host = s.browser, "" }}
	forwarder.ServeHTTP(w, r.WithContext(ctx))
}
