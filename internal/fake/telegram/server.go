// Package telegram is a strict stand-in for the Telegram Bot API, for tests.
//
//	server := telegram.Start(t)
//	bot := server.AddBot("100:key") // point api_url at server.URL
//	bot.Queue(telegram.Private(1001, "hello"))
//	reply := bot.AwaitSent(1)[0]
//
// With BULKHEAD_TEST_SPECS set, a method or parameter that the Bot API does not have fails the test.
package telegram

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/fake"
)

// Server serves any number of bots until its test ends.
type Server struct {
	URL    string
	Client *http.Client // reaches the server

	t        testing.TB
	patience time.Duration // of the Await methods
	spec     spec
	closed   chan struct{}

	mu     sync.Mutex
	tokens map[string]*Bot
	bots   map[int64]*Bot
}

// Start serves on loopback.
func Start(t testing.TB) *Server {
	t.Helper()
	s := newServer(t, fake.Patience)
	web := fake.Serve(t, http.HandlerFunc(s.serve))
	s.URL, s.Client = web.URL, web.Client()
	t.Cleanup(func() {
		close(s.closed)
		web.Close()
	})
	return s
}

// StartInMemory serves without a socket, so that it can run on the clock of testing/synctest. Only Client reaches it.
func StartInMemory(t testing.TB) *Server {
	t.Helper()
	s := newServer(t, time.Hour)
	pipes := &pipeListener{conns: make(chan net.Conn), closed: s.closed}
	web := &httptest.Server{Listener: pipes, Config: &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}}
	web.Start()
	transport := &http.Transport{DialContext: pipes.dial}
	s.URL, s.Client = "http://telegram.invalid", &http.Client{Transport: transport}
	t.Cleanup(func() {
		close(s.closed)
		transport.CloseIdleConnections()
		web.Close()
	})
	return s
}

func newServer(t testing.TB, patience time.Duration) *Server {
	t.Helper()
	return &Server{
		t: t, patience: patience, spec: loadSpec(t), closed: make(chan struct{}),
		tokens: map[string]*Bot{}, bots: map[int64]*Bot{},
	}
}

// AddBot makes the token valid. Tokens with the same digits before the colon share one Bot.
func (s *Server) AddBot(token string) *Bot {
	s.t.Helper()
	digits, _, _ := strings.Cut(token, ":")
	id, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		s.t.Fatalf("a bot token starts with digits and a colon, unlike %q", token)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.bots[id] == nil {
		s.bots[id] = newBot(s, id)
	}
	s.tokens[token] = s.bots[id]
	return s.bots[id]
}

// Revoke makes every call with the token get 401, also a poll that is waiting.
func (s *Server) Revoke(token string) {
	s.mu.Lock()
	bot := s.tokens[token]
	delete(s.tokens, token)
	s.mu.Unlock()
	if bot != nil {
		bot.change(func() {})
	}
}

func (s *Server) botOf(token string) *Bot {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tokens[token]
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	path, downloading := strings.CutPrefix(r.URL.Path, "/file")
	path, ok := strings.CutPrefix(path, "/bot")
	token, method, _ := strings.Cut(path, "/")
	bot := s.botOf(token)
	params, err := readParams(r)
	var files map[string]File
	if err == nil {
		files, err = readMultipart(r, params)
	}
	switch {
	case !ok || !strings.Contains(token, ":"):
		Refusal(http.StatusNotFound, "Not Found").write(w)
	case bot == nil:
		unauthorized().write(w)
	case err != nil:
		badRequest(err.Error()).write(w)
	case downloading:
		bot.serve(r.Context(), w, Call{Method: Download, Token: token, Params: map[string]string{"file_path": method}, At: time.Now()})
	default:
		call := Call{Method: method, Token: token, Params: params, Files: files, At: time.Now()}
		if err := s.spec.check(call); err != nil {
			s.t.Errorf("fake Telegram: %v", err)
		}
		bot.serve(r.Context(), w, call)
	}
}

// readParams flattens a query, form or JSON body as the real server does: strings as they are, the rest as JSON.
func readParams(r *http.Request) (map[string]string, error) {
	if err := r.ParseForm(); err != nil {
		return nil, err
	}
	params := map[string]string{}
	for name := range r.Form {
		params[name] = r.Form.Get(name)
	}
	if r.ContentLength == 0 || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		return params, nil
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return nil, err
	}
	for name, raw := range fields {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		params[name] = text
	}
	return params, nil
}

func writeJSON(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

type pipeListener struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (l *pipeListener) dial(ctx context.Context, _, _ string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (*pipeListener) Close() error   { return nil }
func (*pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "memory"} }
