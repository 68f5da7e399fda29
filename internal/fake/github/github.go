// Package github is a fake of GitHub's releases: an API, and a storage host on another origin that takes only signed addresses.
package github

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/fake"
)

// Release is a tag of a repository, with its files by name.
type Release struct {
	Repository, Tag string
	Files           map[string]string
	Readers         []string // the tokens that may read it; without any it is public
	Digests         bool     // its assets have one, as newer ones do
}

// Request is one that either host received.
type Request struct {
	Storage bool
	Path    string
	Token   string
	Header  http.Header
}

// Server is the two hosts.
type Server struct {
	URL       string // of the API
	Signature string // in the query of every storage address

	storage   string
	mu        sync.Mutex
	releases  []Release
	requests  []Request
	intercept func(http.ResponseWriter, *http.Request, Request) bool
}

// Start runs a server until the test ends.
func Start(t testing.TB, releases ...Release) *Server {
	s := &Server{Signature: rand.Text(), releases: releases}
	api, storage := http.NewServeMux(), http.NewServeMux()
	api.HandleFunc("GET /repos/{owner}/{repo}/releases/tags/{tag}", s.describe)
	api.HandleFunc("GET /repos/{owner}/{repo}/releases/latest", s.describe)
	api.HandleFunc("GET /repos/{owner}/{repo}/releases/assets/{tag}/{file}", s.redirect)
	api.HandleFunc("GET /download/{owner}/{repo}/{tag}/{file}", s.redirect)
	storage.HandleFunc("GET /{release}/{file}", s.serve)
	s.URL, s.storage = s.listen(t, api, false), s.listen(t, storage, true)
	return s
}

func (s *Server) listen(t testing.TB, routes http.Handler, storage bool) string {
	server := fake.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request := Request{Storage: storage, Path: r.URL.Path, Token: tokenOf(r), Header: r.Header.Clone()}
		s.mu.Lock()
		s.requests = append(s.requests, request)
		intercept := s.intercept
		s.mu.Unlock()
		switch {
		case intercept != nil && intercept(w, r, request):
		case r.UserAgent() == "":
			http.Error(w, "a User-Agent is required", http.StatusForbidden)
		default:
			routes.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func tokenOf(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// Publish adds a release, which is its repository's latest.
func (s *Server) Publish(release Release) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releases = append(s.releases, release)
}

// Intercept has each request go to a function first, which returns true if it has answered.
func (s *Server) Intercept(intercept func(http.ResponseWriter, *http.Request, Request) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = intercept
}

// Requests returns all that have come, in order.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// find answers by itself if the caller may see no such release.
func (s *Server) find(w http.ResponseWriter, r *http.Request) (index int, found Release, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	token, tag := tokenOf(r), r.PathValue("tag")
	if token != "" && !slices.ContainsFunc(s.releases, func(release Release) bool { return slices.Contains(release.Readers, token) }) {
		http.Error(w, `{"message":"Bad credentials"}`, http.StatusUnauthorized)
		return 0, found, false
	}
	for i, release := range slices.Backward(s.releases) {
		if release.Repository == r.PathValue("owner")+"/"+r.PathValue("repo") && (tag == "" || tag == release.Tag) &&
			(release.Readers == nil || slices.Contains(release.Readers, token) && strings.HasPrefix(r.URL.Path, "/repos/")) {
			return i, release, true
		}
	}
	http.Error(w, `{"message":"Not Found"}`, http.StatusNotFound)
	return 0, found, false
}

func (s *Server) describe(w http.ResponseWriter, r *http.Request) {
	_, release, ok := s.find(w, r)
	if !ok {
		return
	}
	assets := []map[string]any{}
	for name, content := range release.Files {
		file := url.PathEscape(release.Tag) + "/" + url.PathEscape(name)
		asset := map[string]any{
			"name": name, "size": len(content), "digest": nil,
			"url": s.URL + "/repos/" + release.Repository + "/releases/assets/" + file, "browser_download_url": s.URL + "/download/" + release.Repository + "/" + file,
		}
		if assets = append(assets, asset); release.Digests {
			asset["digest"] = "sha256:" + Sum(content)
		}
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"tag_name": release.Tag, "assets": assets})
}

func (s *Server) redirect(w http.ResponseWriter, r *http.Request) {
	switch index, _, ok := s.find(w, r); {
	case !ok:
	case strings.HasPrefix(r.URL.Path, "/repos/") && r.Header.Get("Accept") != "application/octet-stream":
		_ = json.NewEncoder(w).Encode(map[string]any{"name": r.PathValue("file")})
	default:
		http.Redirect(w, r, s.storage+"/"+strconv.Itoa(index)+"/"+url.PathEscape(r.PathValue("file"))+"?sig="+s.Signature, http.StatusFound)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	index, err := strconv.Atoi(r.PathValue("release"))
	if err != nil || r.FormValue("sig") != s.Signature || tokenOf(r) != "" {
		http.Error(w, "give the signature, and no other credential", http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	content := s.releases[index].Files[r.PathValue("file")]
	s.mu.Unlock()
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = io.WriteString(w, content)
}

// Sum is a file's SHA-256.
func Sum(content string) string {
	sum := sha256.Sum256([]byte(content))
	return hex.EncodeToString(sum[:])
}
