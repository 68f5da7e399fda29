// Package cluster makes the servers on one PostgreSQL database act as one. The database does all the coordinating:
// each node renews a heartbeat, each profile's lease names a node, and nodes signal each other through NOTIFY.
// A signal only ever says that something stored is worth a look, so losing one delays work and never loses it.
//
// On SQLite there is one node, which holds every profile and has no goroutine.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/internal/metrics"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Options are a node's parts and settings.
type Options struct {
	DB       *store.DB
	Registry *profiles.Registry
	Metrics  *metrics.Metrics
	Log      *slog.Logger
	Member   store.Member
	LeaseTTL time.Duration
	// Seen is a revision from before anything was read into memory.
	Seen int64
}

// Duties are what the rest of the server does for a node.
type Duties struct {
	// Prepare tidies up after the earlier holders of profiles, by id, before anything of theirs runs here.
	Prepare func(ctx context.Context, gained map[string]bool) error
	// Moved takes up the stored work of those of the named profiles that are held here. It must be safe to repeat.
	Moved func(ctx context.Context, names []string) error
	// Quiet reports whether ctx's profile could move without interrupting anything.
	Quiet func(ctx context.Context) bool
	// HandOver stops the work of ctx's profile in good order, interrupting what still runs after the grace.
	HandOver func(ctx context.Context, grace time.Duration)
	// Absolve records that this node did not die of the work that it has stopped in these profiles, by id.
	Absolve func(ctx context.Context, left map[string]bool) error
	// Changed reads something again that has changed, unless it is a profile or a lease.
	Changed func(ctx context.Context, change store.Change) error
	// CatchUp looks for all that signals would have said, after some may have been lost.
	CatchUp func(ctx context.Context) error
}

// Node is this server among the others.
type Node struct {
	options Options
	duties  Duties
	db      *store.DB
	root    context.Context // unscoped
	group   *spawn.Group
	counts  counts

	handlers  map[string]func(context.Context, Signal)
	answerers map[string]Answerer
	outbox    outbox
	heard     heard
	answering atomic.Int64
	waiting   sync.Map // by call: a channel for when it is answered

	peers        atomic.Pointer[[]store.Peer] // the others
	renewed      atomic.Pointer[time.Time]    // when the last heartbeat that went through was sent; nil once that is too long ago
	nudged       chan struct{}
	misplaced    atomic.Bool  // the leases may differ from what runs here
	missed       atomic.Bool  // signals may have been lost
	settled      atomic.Int64 // the revision in force here
	settledByAll atomic.Int64
	reaping      atomic.Bool
	retired      atomic.Bool

	balanced time.Time // only the follower uses it

	placing     sync.Mutex // one change of what runs here at a time; taken before mu
	unannounced []string   // the profiles that have moved, until Moved has been told

	mu   sync.Mutex
	held map[string]*profiles.Scope // by id
}

// New returns a node that has not joined yet. The context must have no scope.
func New(ctx context.Context, options Options) *Node {
	n := &Node{
		options: options, db: options.DB, group: spawn.NewGroup(ctx, nil), nudged: make(chan struct{}, 1),
		handlers: map[string]func(context.Context, Signal){}, answerers: map[string]Answerer{}, held: map[string]*profiles.Scope{},
	}
	n.root = n.group.Context(ctx)
	n.outbox.filled = make(chan struct{}, 1)
	n.peers.Store(new([]store.Peer))
	n.counts = n.registerMetrics()
	n.On(topicCall, n.called)
	n.On(topicAnswer, n.answered)
	return n
}

// Join returns once this node runs the profiles that are its own so far.
func (n *Node) Join(duties Duties) error {
	n.duties = duties
	sent := time.Now()
	if err := n.db.Join(n.root, n.options.Member); err != nil {
		return fmt.Errorf("join the database's nodes: %w", err)
	}
	var names []string
	gained := map[string]bool{}
	for _, info := range n.options.Registry.List() {
		names, gained[info.ID] = append(names, info.Name), true
	}
	if !n.db.Shared() {
		if err := duties.Prepare(n.root, gained); err != nil {
			return err
		}
		return duties.Moved(n.root, names)
	}
	n.renewed.Store(&sent)
	peers, err := n.db.Peers(n.root)
	if err != nil {
		return err
	}
	n.meet(peers)
	err = errors.Join(
		spawn.Go(n.root, "cluster.heartbeat", n.keepAlive), spawn.Go(n.root, "cluster.listener", n.listen), spawn.Go(n.root, "cluster.sender", n.send),
	)
	if err == nil && len(names) == 0 {
		err = duties.Moved(n.root, nil) // whose first call also starts the rest of the server
	}
	if err == nil {
		err = n.syncLeases(n.root, names)
	}
	if err != nil {
		return err
	}
	n.misplaced.Store(true)
	return spawn.Go(n.root, "cluster.follower", n.follow)
}

// Name is what the operator calls this node.
func (n *Node) Name() string { return n.options.Member.Name }

// hasPeers reports whether there was another node at the last look.
func (n *Node) hasPeers() bool { return len(*n.peers.Load()) > 0 }

// IsPeer reports whether another node of that id was there at the last look.
func (n *Node) IsPeer(id string) bool {
	for _, peer := range *n.peers.Load() {
		if peer.ID == id {
			return true
		}
	}
	return false
}

// Leave ends this node's part, once no profile runs here. If the database is away, its leases run out instead.
func (n *Node) Leave(ctx context.Context) {
	for deadline := time.Now().Add(time.Second); n.answering.Load() > 0 && time.Now().Before(deadline); {
		spawn.Sleep(ctx, 10*time.Millisecond)
	}
	n.group.Stop(nil)
	if !n.db.Shared() || n.renewed.Load() == nil {
		return
	}
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	n.flush(brief)
	err := n.db.Ping(brief) // since a write cannot be cut short
	if err == nil {
		err = n.db.Leave(ctx)
	}
	if err != nil {
		n.options.Log.WarnContext(ctx, "cannot give up this node's profiles, so they move when its lease ends", "error", err)
	}
}

func (n *Node) nudge() {
	select {
	case n.nudged <- struct{}{}:
	default:
	}
}
