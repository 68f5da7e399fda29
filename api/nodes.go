package api

import (
	"context"
	"net/http"

	"bulkhead/internal/cluster"
	"bulkhead/internal/tokens"
)

func (s *Server) addNodes() {
	handle(s, route{method: http.MethodGet, path: "/api/v1/nodes", summary: "List the nodes, each with the profiles that it holds", rule: allow("node.list", tokens.Viewer)},
		func(ctx context.Context, _ *none) (*answer[page[cluster.NodeStatus]], error) {
			nodes, err := s.options.Node.List(ctx)
			return reply(onePage(nodes), err)
		})
}
