package api

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"bulkhead/internal/audit"
	"bulkhead/internal/cluster"
	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

const guardTestToken = "admin-token-of-this-test"

// newGuardedServer has every route, and the parts that the guard uses.
func newGuardedServer(t *testing.T) *Server {
	t.Helper()
	group := spawn.NewGroup(t.Context(), nil)
	t.Cleanup(func() { group.Stop(nil) })
	ctx, counters, log := group.Attach(t.Context()), metrics.New(), slog.New(slog.DiscardHandler)
	db, err := store.Open(ctx, store.Options{Path: filepath.Join(t.TempDir(), "db"), Metrics: counters, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	if err := db.Migrate(ctx); err != nil {
		t.Fatal(err)
	}
	registry, err := profiles.Open(ctx, db, profiles.Hooks{})
	if err != nil {
		t.Fatal(err)
	}
	return New(ctx, Options{
		Registry: registry, DB: db, Metrics: counters, Log: log, Node: cluster.New(ctx, cluster.Options{DB: db, Registry: registry, Metrics: counters, Log: log}),
		Tokens: tokens.NewStore(db, secrets.NewValue(guardTestToken)), Audit: audit.New(db, counters, log, func(_ context.Context, text string) string { return text }),
	})
}

// routeFaults walks the router itself, so it also finds what was added without route's help.
func routeFaults(t *testing.T, s *Server) (faults []string) {
	t.Helper()
	walked, actions, document := 0, map[string]bool{}, s.document() // which panics if huma refuses a route's types
	err := chi.Walk(s.mux.(chi.Routes), func(method, pattern string, _ http.Handler, middlewares ...func(http.Handler) http.Handler) error {
		walked++
		name := method + " " + pattern
		action := s.rules[name].action
		if action == "" {
			faults = append(faults, name+" has no access rule")
		} else if actions[action] {
			faults = append(faults, name+" shares its action with another route")
		}
		actions[action] = true
		if len(middlewares) == 0 {
			faults = append(faults, name+" is not behind the guard")
		}
		item := document.Paths[pattern]
		if item == nil || map[string]*huma.Operation{"GET": item.Get, "PUT": item.Put, "POST": item.Post, "DELETE": item.Delete, "PATCH": item.Patch}[method] == nil {
			faults = append(faults, name+" is not in the OpenAPI document")
		}
		return nil
	})
	if err != nil || walked < len(s.rules) {
		t.Fatalf("walked %d routes of %d: %v", walked, len(s.rules), err)
	}
	return faults
}

func TestEveryRouteHasAnAccessRuleAndIsDocumented(t *testing.T) {
	for _, fault := range routeFaults(t, newGuardedServer(t)) {
		t.Error(fault)
	}
}

func TestRouteWithoutARuleIsRefusedEvenToAnAdmin(t *testing.T) {
	s := newGuardedServer(t)
	s.guarded.Get("/api/v1/forgotten", func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
	for _, c := range []struct {
		path, token string
		status      int
	}{
		{"/api/v1/server", guardTestToken, http.StatusOK},
		{"/api/v1/forgotten", guardTestToken, http.StatusForbidden},
		{"/api/v1/forgotten", "", http.StatusUnauthorized},
	} {
		request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+c.token)
		if s.ServeHTTP(response, request); response.Code != c.status {
			t.Errorf("%s with the token %q: got %d, want %d", c.path, c.token, response.Code, c.status)
		}
	}
	want := "GET /api/v1/forgotten has no access rule; GET /api/v1/forgotten is not in the OpenAPI document"
	if got := strings.Join(routeFaults(t, s), "; "); got != want {
		t.Errorf("the walk found %q, want %q", got, want)
	}
}
