package api

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/tokens"
)

type health struct {
	Status string `json:"status"`
}

type serverInfo struct {
	Version  string       `json:"version"`
	Database string       `json:"database" enum:"sqlite,postgres"`
	Token    tokens.Token `json:"token" doc:"The caller's"`
}

func (s *Server) addOperations() {
	document := sync.OnceValues(func() ([]byte, error) { return json.Marshal(s.document()) })
	s.handleRaw(route{method: http.MethodGet, path: "/openapi.json", summary: "This document", rule: open("openapi")},
		func(w http.ResponseWriter, _ *http.Request) error {
			data, err := document()
			if err == nil {
				w.Header().Set("Content-Type", "application/json")
				_, _ = w.Write(data)
			}
			return err
		})
	exposition := s.options.Metrics.Handler()
	s.handleRaw(route{method: http.MethodGet, path: "/metrics", summary: "Prometheus metrics", rule: allow("metrics", tokens.Metrics, tokens.Viewer)},
		func(w http.ResponseWriter, r *http.Request) error {
			exposition.ServeHTTP(w, r)
			return nil
		})
	handle(s, route{method: http.MethodGet, path: "/healthz", summary: "The process is alive", rule: open("health")},
		func(context.Context, *none) (*answer[health], error) { return reply(health{Status: "ok"}, nil) })
	handle(s, route{method: http.MethodGet, path: "/readyz", summary: "The server can store messages", rule: open("ready")}, s.ready)
	handle(s, route{method: http.MethodGet, path: "/api/v1/server", summary: "Describe the server and the caller's token",
		rule: allow("server.get", tokens.Viewer, tokens.Owner, tokens.Chat)},
		func(ctx context.Context, _ *none) (*answer[serverInfo], error) {
			return reply(serverInfo{Version: s.options.Version, Database: s.options.DB.Kind(), Token: callOf(ctx).token}, nil)
		})
}

func (s *Server) ready(ctx context.Context, _ *none) (*answer[health], error) {
	if s.draining.Load() {
		return nil, fault.New(fault.Unavailable, "shutting_down", "the server is shutting down")
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if s.options.DB.Ping(ctx) != nil {
		return nil, fault.New(fault.Unavailable, "database_unavailable", "the database does not answer")
	}
	if err := s.options.DB.Room(ctx); err != nil {
		return nil, fault.New(fault.Unavailable, "disk_full", "%v", err)
	}
	return reply(health{Status: "ok"}, nil)
}
