package cluster

import (
	"context"
	"time"

	"bulkhead/internal/store"
)

// NodeStatus is how a node is doing.
type NodeStatus struct {
	ID        string    `json:"id" doc:"Of this run of it"`
	Name      string    `json:"name"`
	Version   string    `json:"version"`
	State     string    `json:"state" enum:"serving,leaving,silent" doc:"A leaving one is shutting down, or is a command; a silent one loses its profiles when its lease ends"`
	Self      bool      `json:"self,omitempty" doc:"It is the one that answers"`
	StartedAt time.Time `json:"started_at"`
	SeenAt    time.Time `json:"seen_at"`
	Profiles  []string  `json:"profiles"`
}

// List returns every node, oldest first.
func (n *Node) List(ctx context.Context) ([]NodeStatus, error) {
	peers, err := n.db.Peers(ctx)
	if err != nil {
		return nil, err
	}
	leases, err := n.db.Leases(ctx, "")
	held := map[string][]string{}
	for _, lease := range leases {
		held[lease.Node] = append(held[lease.Node], lease.Profile)
	}
	nodes := make([]NodeStatus, len(peers))
	for i, p := range peers {
		nodes[i] = NodeStatus{
			ID: p.ID, Name: p.Name, Version: p.Version, State: "serving", Self: p.ID == n.db.Node(),
			StartedAt: p.StartedAt, SeenAt: time.Now().UTC().Add(-p.Silence), Profiles: append([]string{}, held[p.ID]...),
		}
		if p.Expired || p.Silence > store.SilentAfter {
			nodes[i].State = "silent"
		} else if !p.Serving {
			nodes[i].State = "leaving"
		}
	}
	return nodes, err
}
