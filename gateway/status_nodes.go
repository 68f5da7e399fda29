package gateway

import (
	"cmp"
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
	statusWorkers  = 8
	statusPatience = 2 * time.Second
	// A node that has taken the question gets this much more for each profile. One that is not there is given up sooner.
	patienceForEach = 10 * time.Millisecond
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
	statuses, failures := make([]*Status, len(each)), make([]error, len(each))
	err := severalAtOnce(g.root, len(each), func(i int) {
		if statuses[i] = told[ids[i]]; statuses[i] != nil {
			return
		}
		status, err := g.statusHere(each[i])
		if _, gone := profiles.From(each[i]); gone != nil {
			return
		}
		if status.Node == "" && elsewhere[ids[i]] {
			status.Warnings = append(status.Warnings, "no node answers for this profile now, so its bots and queue are not known; it is moving, or `bulkhead nodes` shows why")
		}
		statuses[i], failures[i] = &status, err
	})
	if err = cmp.Or(err, cmp.Or(failures...)); err != nil {
		return nil, err
	}
	return statuses, nil
}

// severalAtOnce calls report for 0 to n-1. A budgeted profile's first status of a day waits for the database.
func severalAtOnce(ctx context.Context, n int, report func(i int)) error {
	if n == 1 { // which also works while the server stops
		report(0)
		return nil
	}
	workers := min(n, statusWorkers)
	failures := make([]error, workers)
	err := spawn.Each(ctx, "gateway.status", workers, func(_ context.Context, worker int) {
		failures[worker] = spawn.Try(func() error {
			for i := worker; i < n; i += workers {
				report(i)
			}
			return nil
		})
	})
	return cmp.Or(err, cmp.Or(failures...))
}

// askStatuses leaves out the profiles whose holders do not answer in time.
func (g *Gateway) askStatuses(wanted map[string]bool) map[string]*Status {
	if len(wanted) == 0 {
		return nil
	}
	soon, cancel := context.WithTimeout(g.root, statusPatience)
	defer cancel()
	leases, _ := g.options.DB.Leases(soon, "")
	byNode := map[string][]string{}
	for _, lease := range leases {
		if wanted[lease.ProfileID] && g.options.Node.IsPeer(lease.Node) {
			byNode[lease.Node] = append(byNode[lease.Node], lease.ProfileID)
		}
	}
	var mu sync.Mutex
	told, nodes := map[string]*Status{}, slices.Collect(maps.Keys(byNode))
	_ = spawn.Each(g.root, "gateway.status", len(nodes), func(ctx context.Context, i int) {
		ctx, cancel := context.WithTimeout(ctx, statusPatience+time.Duration(len(byNode[nodes[i]]))*patienceForEach)
		defer cancel()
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
	var mu sync.Mutex
	_ = severalAtOnce(ctx, len(ids), func(i int) { // the asker warns of those that are left out
		if own, err := g.options.Registry.EnterID(ctx, ids[i]); err == nil {
			if status, err := g.statusHere(own); err == nil && status.Node != "" {
				mu.Lock()
				defer mu.Unlock()
				statuses[ids[i]] = status
			}
		}
	})
	answer, _ := json.Marshal(statuses) // nil declines
	return answer
}
