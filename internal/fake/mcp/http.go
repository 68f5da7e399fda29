package mcp

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/fake"
)

// Options choose among the ways that real servers behave. The zero value has sessions and event streams.
type Options struct {
	Stateless bool
	JSON      bool     // it answers with JSON instead of a stream
	Versions  []string // of the protocol; nil is all
}

// Server is a running fake on streamable HTTP. It takes any token, and stops when its test ends.
type Server struct {
	URL string
	SDK *sdk.Server // for more tools

	mu        sync.Mutex
	requests  []Request
	intercept func(http.ResponseWriter, Request) bool
}

// Request is a request that the fake received.
type Request struct {
	HTTP   *http.Request
	Token  string
	Method string // of JSON-RPC, or else of HTTP
	ID     json.RawMessage
}

// Answer writes a JSON-RPC result, for an interceptor.
func (r Request) Answer(w http.ResponseWriter, result string) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"jsonrpc":"2.0","id":`+string(r.ID)+`,"result":`+result+`}`)
}

// Start serves until the test ends.
func Start(t testing.TB, options Options) *Server {
	s := &Server{SDK: NewServer(options.Versions, func(req *sdk.CallToolRequest) string { return bearer(req.Extra.Header) })}
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.SDK }, &sdk.StreamableHTTPOptions{
		Stateless: options.Stateless, JSONResponse: options.JSON, PropagateRequestCancellation: true,
	})
	listener := fake.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		req, intercept := s.record(r)
		switch {
		case intercept != nil && intercept(w, req):
		case r.URL.Path != "/mcp":
			http.NotFound(w, r)
		default:
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		_ = listener.Config.Close() // or Close would wait for open streams
		listener.Close()
	})
	s.URL = listener.URL + "/mcp"
	return s
}

func bearer(header http.Header) string {
	token, _ := strings.CutPrefix(header.Get("Authorization"), "Bearer ")
	return token
}

func (s *Server) record(r *http.Request) (Request, func(http.ResponseWriter, Request) bool) {
	body, _ := io.ReadAll(r.Body) // a short one is the SDK's to refuse
	r.Body = io.NopCloser(bytes.NewReader(body))
	message := struct {
		Method string
		ID     json.RawMessage
	}{Method: r.Method}
	_ = json.Unmarshal(body, &message)
	req := Request{HTTP: r, Token: bearer(r.Header), Method: message.Method, ID: message.ID}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	return req, s.intercept
}

// Intercept shows each request from now on to a function, which reports whether it has answered it. Nil ends that.
func (s *Server) Intercept(intercept func(http.ResponseWriter, Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Requests returns the requests so far, in order of arrival.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Count returns how many requests had a method, such as initialize, tools/call or DELETE.
func (s *Server) Count(method string) int {
	return len(slices.DeleteFunc(s.Requests(), func(r Request) bool { return r.Method != method }))
}

// Forget ends every session, as a restart does.
func (s *Server) Forget() {
	for session := range s.SDK.Sessions() {
		_ = session.Close()
	}
}
