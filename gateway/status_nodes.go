package gateway

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"bulkhead/internal/spawn"
	"bulkhead/profiles"
)

const (
	topicStatus    = "status"
	statusPatience = 2 * time.Second
)

// Status reports on ctx's profile.
func (g *Gateway) Status(ctx context.Context) (Status, error) {
	statuses, err := g.Statuses([]context.Context{ctx})
	if err == nil && statuses[0] == nil {
		err = profiles.ErrDeleted
	}
	if err != nil {
		return Status{}, err
	}
	return *statuses[0], nil
}

// Statuses reports on the profile of each context, with nil for one that has been deleted. It asks each other node once.
func (g *Gateway) Statuses(each []context.Context) ([]*Status, error) {
	ids, elsewhere := make([]string, len(each)), map[string]bool{}
	for i, ctx := range each {
		if scope, err := profiles.From(ctx); err == nil {
			if ids[i] = scope.ID(); !scope.Held() {
				elsewhere[scope.ID()] = true
			}
		}
	}
	told := g.askStatuses(elsewhere)
	statuses := make([]*Status, len(each))
	for i, ctx := range each {
		if statuses[i] = told[ids[i]]; statuses[i] != nil {
			continue
		}
		status, err := g.statusHere(ctx)
		if _, gone := profiles.From(ctx); gone != nil {
			continue
		} else if err != nil {
			return nil, err
		}
		if status.Node == "" && elsewhere[ids[i]] {
			status.Warnings = append(status.Warnings, "no node answers for this profile now, so its bots and queue are not known; it is moving, or `bulkhead nodes` shows why")
		}
		statuses[i] = &status
	}
	return statuses, nil
}

// askStatuses leaves out the profiles whose holders do not answer in time.
func (g *Gateway) askStatuses(wanted map[string]bool) map[string]*Status {
	if len(wanted) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(g.root, statusPatience)
	defer cancel()
	leases, _ := g.options.DB.Leases(ctx, "")
	byNode := map[string][]string{}
	for _, lease := range leases {
		if wanted[lease.ProfileID] && g.options.Node.IsPeer(lease.Node) {
			byNode[lease.Node] = append(byNode[lease.Node], lease.ProfileID)
		}
	}
	var mu sync.Mutex
	told, nodes := map[string]*Status{}, slices.Collect(maps.Keys(byNode))
	_ = spawn.Each(ctx, "gateway.status", len(nodes), func(ctx context.Context, i int) {
		question, _ := json.Marshal(byNode[nodes[i]]) // strings always encode
		if answer, err := g.options.Node.Ask(ctx, nodes[i], topicStatus, question); err == nil {
			mu.Lock()
			defer mu.Unlock()
			_ = json.Unmarshal(answer, &told)
		}
	})
	return told
}

func (g *Gateway) answerStatus(ctx context.Context, question []byte) []byte {
	var ids []string
	_ = json.Unmarshal(question, &ids) // then it asks for none
	statuses := map[string]Status{}
	for _, id := range ids {
		if own, err := g.options.Registry.EnterID(ctx, id); err == nil {
			if status, err := g.statusHere(own); err == nil && status.Node != "" {
				statuses[id] = status
			}
		}
	}
	answer, _ := json.Marshal(statuses) // nil declines
	return answer
}
