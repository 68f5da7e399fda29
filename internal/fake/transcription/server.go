// Package transcription is a strict stand-in for OpenAI's /audio/transcriptions, for tests.
// It fails the test on a request that the real service would refuse. With BULKHEAD_TEST_SPECS set,
// it also holds each request to the published schema.
package transcription

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/fake"
)

const (
	maxAudioBytes = 25 << 20
	oggHeader     = "OggS\x00\x02"
)

// Recording is an Ogg file in which the fake hears these words.
func Recording(words string) []byte { return []byte(oggHeader + words) }

// Request is one valid call.
type Request struct{ Key, Model, Language, Words string }

// Failure is an answer in place of a transcript.
type Failure struct {
	Status int
	Body   string
}

// Server is a running fake. It stops when its test ends.
type Server struct {
	URL string // ends in /v1

	t      testing.TB
	schema schema

	mu       sync.Mutex
	requests []Request
	failures []Failure
}

// Start serves on loopback.
func Start(t testing.TB) *Server {
	t.Helper()
	published, err := readSchema()
	if err != nil {
		t.Fatalf("BULKHEAD_TEST_SPECS: %v", err)
	}
	s := &Server{t: t, schema: published}
	web := fake.Serve(t, http.HandlerFunc(s.serve))
	t.Cleanup(web.Close)
	s.URL = web.URL + "/v1"
	return s
}

// Requests returns the valid requests so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// FailNext deals the failures, one each, to the next requests.
func (s *Server) FailNext(failures ...Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures = failures
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	request, err := s.read(r)
	if err != nil {
		s.t.Errorf("fake transcription: invalid request: %v", err)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, request)
	w.Header().Set("Content-Type", "application/json")
	if len(s.failures) > 0 {
		w.WriteHeader(s.failures[0].Status)
		_, _ = io.WriteString(w, s.failures[0].Body) // the client may have gone
		s.failures = s.failures[1:]
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"text": request.Words}) // likewise
}

func (s *Server) read(r *http.Request) (Request, error) {
	if route := r.Method + " " + r.URL.Path; route != "POST /v1/audio/transcriptions" {
		return Request{}, fmt.Errorf("no route %s", route)
	}
	form, err := r.MultipartReader()
	if err != nil {
		return Request{}, err
	}
	fields, fileName := map[string][]byte{}, ""
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut short
			break
		} else if err != nil {
			return Request{}, err
		}
		if fields[part.FormName()], err = io.ReadAll(part); err != nil {
			return Request{}, err
		}
		if part.FormName() == "file" {
			fileName = part.FileName()
		}
	}
	words, isOgg := bytes.CutPrefix(fields["file"], []byte(oggHeader))
	switch {
	case len(fields["model"]) == 0:
		return Request{}, errors.New("it names no model")
	case len(fields["file"]) > maxAudioBytes:
		return Request{}, errors.New("the file is over 25 MiB")
	case !isOgg || path.Ext(fileName) != ".ogg":
		return Request{}, fmt.Errorf("%q is not a Recording with the extension of its format", fileName)
	}
	key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	return Request{Key: key, Model: string(fields["model"]), Language: string(fields["language"]), Words: string(words)}, s.schema.check(fields)
}

// schema is the published form of a request. The zero value checks nothing.
type schema struct {
	Required   []string            `json:"required"`
	Properties map[string]struct{} `json:"properties"`
}

var readSchema = sync.OnceValues(func() (schema, error) {
	dir := os.Getenv("BULKHEAD_TEST_SPECS")
	if dir == "" {
		return schema{}, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, "openai-openapi.json")) //nolint:gosec // the tester names the folder
	if err != nil {
		return schema{}, err
	}
	var spec struct {
		Components struct {
			Schemas struct {
				Request schema `json:"CreateTranscriptionRequest"`
			} `json:"schemas"`
		} `json:"components"`
	}
	if err = json.Unmarshal(data, &spec); err == nil && spec.Components.Schemas.Request.Properties == nil {
		err = errors.New("openai-openapi.json has no CreateTranscriptionRequest")
	}
	return spec.Components.Schemas.Request, err
})

func (s schema) check(fields map[string][]byte) error {
	for _, name := range s.Required {
		if fields[name] == nil {
			return fmt.Errorf("it lacks %s", name)
		}
	}
	for name := range fields {
		if _, known := s.Properties[name]; !known && s.Properties != nil {
			return fmt.Errorf("there is no parameter %s", name)
		}
	}
	return nil
}
