package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

const (
	topicCall   = "call"
	topicAnswer = "answer"

	pickUpLimit = 1500 * time.Millisecond // longer than a heartbeat, at which a node finds a call whose signal was lost
	glance      = 250 * time.Millisecond
)

// errUnreached says that a node did nothing about a call, so it can be made again.
var errUnreached = errors.New("the node did not take the call")

// ErrHeldHere is AskHolder's answer when there is nobody else to ask.
var ErrHeldHere = errors.New("this node holds the profile")

// Answerer answers the calls of one topic. Its context has no scope. Nil declines, and promises that nothing was done.
type Answerer func(ctx context.Context, question []byte) (answer []byte)

// Answer has fn take the calls of a topic. Call it before Join.
func (n *Node) Answer(topic string, fn Answerer) { n.answerers[topic] = fn }

// call is the data of the signals about one.
type call struct{ ID, Node string }

// Ask has a node answer a question, at most once. Both pass through the database.
func (n *Node) Ask(ctx context.Context, node, topic string, question []byte) (answer []byte, err error) {
	id, ready := ids.New(), make(chan struct{}, 1)
	n.waiting.Store(id, ready)
	defer n.waiting.Delete(id)
	control := n.db.Control(ctx)
	if _, err := control.Exec(`INSERT INTO node_calls (id, asker, node_id, topic, taken, question) VALUES ($1, $2, $3, $4, FALSE, $5)`,
		id, n.db.Node(), node, topic, question); err != nil {
		return nil, err
	}
	defer func() { _, _ = n.db.Control(n.root).Exec(`DELETE FROM node_calls WHERE id = $1`, id) }() // else it goes with this node
	n.Send(topicCall, "", call{id, node})
	for asked := time.Now(); ; {
		select {
		case <-ready:
		case <-time.After(glance):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		var taken, answered, alive bool
		err := control.Get(`SELECT taken, answer IS NOT NULL, answer, node_id IN (SELECT id FROM nodes) FROM node_calls WHERE id = $1`,
			store.Args{id}, &taken, &answered, &answer, &alive)
		switch {
		case errors.Is(err, store.ErrNoRows), err == nil && taken && !answered && !alive:
			return nil, fault.New(fault.Unavailable, "node_lost", "the node that runs this profile was lost during the request, which may have taken effect; check, and then try again")
		case err != nil:
			return nil, err
		case answered && len(answer) == 0:
			return nil, errUnreached
		case answered:
			return answer, nil
		case !taken && (!alive || time.Since(asked) > pickUpLimit):
			if withdrawn, err := control.Exec(`DELETE FROM node_calls WHERE id = $1 AND NOT taken`, id); err != nil {
				return nil, err
			} else if withdrawn > 0 {
				return nil, errUnreached
			}
		}
	}
}

// AskHolder is Ask for the node that holds the profile with that id. It waits out a move, or the lease of a dead node.
func (n *Node) AskHolder(ctx context.Context, profileID, topic string, question []byte) ([]byte, error) {
	for deadline := time.Now().Add(n.options.LeaseTTL + 5*time.Second); time.Now().Before(deadline); {
		own, err := n.options.Registry.EnterID(n.root, profileID)
		if err != nil || profiles.HeldIn(own) { // any node can say that it is gone
			return nil, ErrHeldHere
		}
		var holder string
		if err := n.db.Read(own).Get(`SELECT node_id FROM leases WHERE profile_id = $1`, nil, &holder); store.Failed(err) {
			return nil, err
		}
		if holder != n.db.Node() && holder != "" {
			if answer, err := n.Ask(ctx, holder, topic, question); !errors.Is(err, errUnreached) {
				return answer, err
			}
		}
		if !spawn.Sleep(ctx, glance/5) {
			return nil, context.Cause(ctx)
		}
	}
	return nil, fault.New(fault.Unavailable, "profile_unheld", "no node runs this profile now, and nothing was done; `bulkhead nodes` shows why")
}

func (n *Node) called(ctx context.Context, signal Signal) {
	var c call
	if json.Unmarshal(signal.Data, &c) == nil && c.Node == n.db.Node() {
		_ = spawn.Go(ctx, "cluster.calls", n.takeCalls) // fails only at the end
	}
}

func (n *Node) answered(_ context.Context, signal Signal) {
	var c call
	_ = json.Unmarshal(signal.Data, &c) // then nobody waits for it
	if ready, waiting := n.waiting.Load(c.ID); waiting {
		select {
		case ready.(chan struct{}) <- struct{}{}:
		default:
		}
	}
}

func (n *Node) takeCalls(ctx context.Context) {
	type open struct {
		id, topic string
		question  []byte
	}
	// After a failure, the next heartbeat looks again.
	calls, _ := store.Collect(n.db.Control(ctx), `UPDATE node_calls SET taken = TRUE WHERE node_id = $1 AND NOT taken RETURNING id, topic, question`,
		store.Args{n.db.Node()}, func(c *open) []any { return []any{&c.id, &c.topic, &c.question} })
	for _, c := range calls {
		n.answering.Add(1)
		err := spawn.Go(ctx, "cluster.answer", func(ctx context.Context) {
			defer n.answering.Add(-1)
			answer := []byte{}
			if fn := n.answerers[c.topic]; fn != nil {
				answer = append(answer, fn(ctx, c.question)...)
			}
			for {
				if _, err := n.db.Control(ctx).Exec(`UPDATE node_calls SET answer = $2, question = '' WHERE id = $1`, c.id, answer); err == nil || !spawn.Sleep(ctx, glance) {
					break
				}
			}
			n.Send(topicAnswer, "", call{ID: c.id})
		})
		if err != nil {
			n.answering.Add(-1)
		}
	}
}
