// Package model is a loopback model server for tests. It speaks OpenAI's Chat Completions and Responses
// and Anthropic's Messages, and fails the test on a request that the real service would refuse.
package model

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"bulkhead/internal/fake"
)

// Server is a running fake. It stops when its test ends.
type Server struct {
	URL string // ends in /v1

	t       testing.TB
	respond func(Request) Answer

	mu       sync.Mutex
	requests []Request
	arrivals fake.Changes
}

// Start serves until the test ends. respond is called for each valid request, possibly for
// several at once. It may block until Request.Context ends.
func Start(t testing.TB, respond func(Request) Answer) *Server {
	t.Helper()
	s := &Server{t: t, respond: respond}
	stopping, stop := context.WithCancel(context.Background())
	listener := fake.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(stopping, cancel)()
		s.serve(w, r.WithContext(ctx))
	}))
	t.Cleanup(func() {
		stop()
		listener.Close()
	})
	s.URL = listener.URL + "/v1"
	return s
}

// Requests returns the valid requests so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await returns the first request, past or future, that match accepts.
func (s *Server) Await(t testing.TB, match func(Request) bool) Request {
	t.Helper()
	var requests []Request
	var i int
	if !s.arrivals.Await(fake.Patience, func() bool {
		requests = s.Requests()
		i = slices.IndexFunc(requests, match)
		return i >= 0
	}) {
		t.Fatalf("fake model: none of %d requests matched within %v", len(requests), fake.Patience)
	}
	return requests[i]
}

func (s *Server) record(req Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	s.arrivals.Announce()
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client went away
	}
	req := Request{Context: r.Context(), Header: r.Header, Body: body}
	switch route := r.Method + " " + r.URL.Path; route {
	case "POST /v1/chat/completions":
		req.API = OpenAI
		err = req.readOpenAI()
	case "POST /v1/responses":
		req.API = Responses
		err = req.readResponses()
	case "POST /v1/messages":
		req.API = Anthropic
		err = req.readAnthropic()
	default:
		err = fmt.Errorf("no route %s", route)
	}
	if err != nil {
		s.t.Errorf("fake model: invalid request: %v\n%.2000s", err, body)
		writeError(w, req.API, http.StatusBadRequest, err.Error())
		return
	}
	s.record(req)
	if req.API == Anthropic && req.Key == "" {
		writeError(w, req.API, http.StatusUnauthorized, "x-api-key header is required")
		return
	}
	s.respond(req).write(w, req)
}
