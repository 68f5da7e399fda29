// Package search has fakes of SearXNG and of Brave's web search, which refuse what the real ones refuse.
package search

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"bulkhead/internal/fake"
)

// Result is a page that a search finds.
type Result struct{ Title, URL, Snippet string }

// Request is a search that reached the fake.
type Request struct {
	Query  string
	Header http.Header
}

// Behaviour is how a fake answers.
type Behaviour struct {
	Results []Result // of every query

	JSONOff     bool // SearXNG as it is installed
	EnginesDown bool // SearXNG

	Key       string // Brave's only valid one
	Throttled int    // how many of the next requests get 429
}

// Server is a running fake.
type Server struct {
	URL string // the value of web_search.url

	mu        sync.Mutex
	behaviour Behaviour
	requests  []Request
}

// StartSearXNG starts a SearXNG instance.
func StartSearXNG(t testing.TB, behaviour Behaviour) *Server {
	s := &Server{behaviour: behaviour}
	s.URL = s.start(t, "/search", s.searxng)
	return s
}

// StartBrave starts Brave's API.
func StartBrave(t testing.TB, behaviour Behaviour) *Server {
	s := &Server{behaviour: behaviour}
	s.URL = s.start(t, "GET /res/v1/web/search", s.brave) + "/res/v1"
	return s
}

func (s *Server) start(t testing.TB, pattern string, handle http.HandlerFunc) string {
	mux := http.NewServeMux()
	mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests = append(s.requests, Request{Query: r.FormValue("q"), Header: r.Header.Clone()})
		handle(w, r)
	})
	server := fake.Serve(t, mux)
	t.Cleanup(server.Close)
	return server.URL
}

// Set replaces the behaviour.
func (s *Server) Set(behaviour Behaviour) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.behaviour = behaviour
}

// Requests returns the searches so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) throttled() bool {
	s.behaviour.Throttled--
	return s.behaviour.Throttled >= 0
}

type object = map[string]any

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func (s *Server) searxng(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("q")
	switch {
	case s.throttled():
		http.Error(w, "Too Many Requests", http.StatusTooManyRequests)
	case r.FormValue("format") != "json":
		fmt.Fprint(w, "<!DOCTYPE html><title>SearXNG</title>")
	case s.behaviour.JSONOff:
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, "<!doctype html><title>403 Forbidden</title>")
	case query == "":
		answer(w, http.StatusBadRequest, object{"error": "No query"})
	case strings.Contains(" "+query, " !!"):
		http.Redirect(w, r, "http://elsewhere.invalid/", http.StatusFound)
	default:
		results, failed := []object{}, [][]string{}
		if s.behaviour.EnginesDown {
			failed = append(failed, []string{"duckduckgo", "CAPTCHA"})
		} else {
			for _, result := range s.behaviour.Results { // it has no parameter for how many
				results = append(results, object{"url": result.URL, "title": result.Title, "content": result.Snippet, "engine": "duckduckgo", "publishedDate": nil, "score": 1.0})
			}
		}
		answer(w, http.StatusOK, object{
			"query": query, "results": results, "unresponsive_engines": failed,
			"answers": []object{}, "corrections": []string{}, "infoboxes": []object{}, "suggestions": []string{},
		})
	}
}

func (s *Server) brave(w http.ResponseWriter, r *http.Request) {
	refuse := func(status int, code, detail string) {
		answer(w, status, object{"type": "ErrorResponse", "error": object{"status": status, "code": code, "detail": detail}})
	}
	query, key, accept, count := r.FormValue("q"), r.Header.Get("X-Subscription-Token"), r.Header.Get("Accept"), 20
	if r.Form.Has("count") {
		count, _ = strconv.Atoi(r.FormValue("count"))
	}
	w.Header().Set("X-RateLimit-Reset", "1, 1400000")
	switch {
	case key != "" && key != s.behaviour.Key:
		refuse(http.StatusUnprocessableEntity, "SUBSCRIPTION_TOKEN_INVALID", "the token is invalid")
	case key == "", query == "", utf8.RuneCountInString(query) > 400, len(strings.Fields(query)) > 50, count < 1, count > 20,
		accept != "" && accept != "application/json" && accept != "*/*":
		refuse(http.StatusUnprocessableEntity, "VALIDATION", "a parameter or header is not valid")
	case s.throttled():
		refuse(http.StatusTooManyRequests, "RATE_LIMITED", "the plan's rate is exceeded")
	default:
		body := object{"type": "search", "query": object{"original": query}}
		var results []object
		for _, result := range s.behaviour.Results[:min(count, len(s.behaviour.Results))] {
			description := html.EscapeString(result.Snippet)
			if r.FormValue("text_decorations") != "false" {
				description = "<strong>" + description + "</strong>"
			}
			results = append(results, object{"type": "search_result", "title": result.Title, "url": result.URL, "description": description})
		}
		if results != nil {
			body["web"] = object{"type": "search", "results": results}
		}
		answer(w, http.StatusOK, body)
	}
}
