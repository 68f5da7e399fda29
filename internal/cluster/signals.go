package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

// maxUnsent bounds the memory of the signals that wait for the database.
const maxUnsent = 32 << 20

// Signal is what one node tells all, itself included.
type Signal struct {
	From    string          `json:"-"`
	Topic   string          `json:"t"`
	Profile string          `json:"p,omitempty"` // its id
	Data    json.RawMessage `json:"d,omitempty"`
}

// On has handle hear the signals of a topic, in the order in which each node sent them. Its context is in the signal's profile,
// if that has one. It must not block. Call it before Join.
func (n *Node) On(topic string, handle func(ctx context.Context, signal Signal)) {
	n.handlers[topic] = handle
}

// Listen is On for signals whose data is a T.
func Listen[T any](n *Node, topic string, handle func(ctx context.Context, from string, data T)) {
	n.On(topic, func(ctx context.Context, signal Signal) {
		var data T
		if json.Unmarshal(signal.Data, &data) == nil { // else it is from another version
			handle(ctx, signal.From, data)
		}
	})
}

// outbox has the signals that are yet to be sent.
type outbox struct {
	filled chan struct{}
	sent   atomic.Int64 // batches, those that were lost included

	mu      sync.Mutex
	lines   []byte
	dropped bool
}

// Send signals every node, about the profile with that id if it is not empty. It does not block, and on SQLite it does nothing.
func (n *Node) Send(topic, profileID string, data any) {
	if !n.db.Shared() {
		return
	}
	encoded, err := json.Marshal(data)
	if err == nil {
		encoded, err = json.Marshal(Signal{Topic: topic, Profile: profileID, Data: encoded})
	}
	n.outbox.mu.Lock()
	defer n.outbox.mu.Unlock()
	if err != nil || len(n.outbox.lines) > maxUnsent {
		n.outbox.dropped = true
	} else {
		n.outbox.lines = append(append(n.outbox.lines, encoded...), '\n')
	}
	select {
	case n.outbox.filled <- struct{}{}:
	default:
	}
}

func (n *Node) send(ctx context.Context) {
	for {
		select {
		case <-n.outbox.filled:
			brief, cancel := context.WithTimeout(ctx, 5*time.Second)
			n.flush(brief)
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

// flush sends what waits as one numbered batch. A batch that fails is not repeated: the gap in the numbers makes every node catch up.
func (n *Node) flush(ctx context.Context) {
	n.outbox.mu.Lock()
	lines, dropped := n.outbox.lines, n.outbox.dropped
	n.outbox.lines, n.outbox.dropped = nil, false
	n.outbox.mu.Unlock()
	batch := n.outbox.sent.Load() + 1
	if dropped {
		batch++
	} else if len(lines) == 0 {
		return
	}
	if n.db.Notify(ctx, split(n.db.Node(), batch, strings.ToValidUTF8(string(lines), "\uFFFD"))) != nil {
		n.missed.Store(true)
	}
	n.outbox.sent.Store(batch)
}

// split makes notices of the form "NODE BATCH LEFT TEXT", where LEFT counts those of the batch that follow.
func split(node string, batch int64, text string) []string {
	const room = store.MaxNotice - 100
	var pieces []string
	for len(text) > room {
		end := room
		for !utf8.RuneStart(text[end]) {
			end--
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	pieces = append(pieces, text)
	for i, piece := range pieces {
		pieces[i] = fmt.Sprintf("%s %d %d %s", node, batch, len(pieces)-1-i, piece)
	}
	return pieces
}

// heard is what has come from the nodes.
type heard struct {
	mu      sync.Mutex
	partial []byte           // PostgreSQL delivers the notices of one batch together
	batches map[string]int64 // the last of each node
	claimed map[string]int64 // by each node's heartbeat, one look ago
}

// take returns a batch's text once its last notice has come, and whether any were lost before it.
func (h *heard) take(notice string) (from, text string, gap bool) {
	fields := strings.SplitN(notice, " ", 4)
	if len(fields) < 4 {
		return "", "", false
	}
	batch, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil {
		return "", "", false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.partial = append(h.partial, fields[3]...); fields[2] != "0" {
		return "", "", false
	}
	from, text, h.partial = fields[0], string(h.partial), nil
	if h.batches == nil {
		h.batches = map[string]int64{}
	}
	gap = batch > h.batches[from]+1
	h.batches[from] = max(batch, h.batches[from])
	return from, text, gap
}

// isBehind reports whether a batch that a node had sent at the last look has still not come.
func (h *heard) isBehind(peers []store.Peer) (behind bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	batches, claimed := map[string]int64{}, map[string]int64{}
	for _, peer := range peers {
		behind = behind || h.claimed[peer.ID] > h.batches[peer.ID]
		batches[peer.ID], claimed[peer.ID] = max(h.claimed[peer.ID], h.batches[peer.ID]), peer.Signals
	}
	h.batches, h.claimed = batches, claimed
	return behind
}

func (n *Node) listen(ctx context.Context) {
	for {
		deaf := true
		_ = n.db.Listen(ctx, func(notice string) { // the heartbeat reports an outage
			if deaf { // only from now on is a catch-up complete
				deaf = false
				n.missed.Store(true)
			}
			n.hear(ctx, notice)
		})
		n.heard.mu.Lock()
		n.heard.partial = nil
		n.heard.mu.Unlock()
		if !spawn.Sleep(ctx, n.pulse()/4) {
			return
		}
	}
}

func (n *Node) hear(ctx context.Context, notice string) {
	from, text, gap := n.heard.take(notice)
	if gap && from != n.db.Node() {
		n.missed.Store(true)
	}
	if notice == "" || n.missed.Load() {
		n.nudge()
	}
	for line := range strings.Lines(text) {
		signal := Signal{From: from}
		if json.Unmarshal([]byte(line), &signal) != nil {
			n.missed.Store(true)
			continue
		}
		handle, own := n.handlers[signal.Topic], ctx
		if signal.Profile != "" {
			own, _ = n.options.Registry.EnterID(ctx, signal.Profile)
		}
		if own == nil { // its profile is not known here, or not yet
			n.missed.Store(true)
		}
		if handle == nil || own == nil { // the first if it is from a newer version
			continue
		}
		if err := spawn.Try(func() error { handle(own, signal); return nil }); err != nil {
			n.options.Log.ErrorContext(own, "a signal was not handled; this is a bug in Bulkhead", "topic", signal.Topic, "error", err)
		}
	}
}
