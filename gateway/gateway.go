// Package gateway carries a message from its arrival to its answer:
//
//	inbox row (commit) -> acknowledge -> session queue -> turn -> reply and outbox row (one commit) -> send
//
// The database holds every queue. Memory holds only counts of what is waiting there, so that work
// starts on a signal and an idle profile has no timer and makes no query.
package gateway

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/approvals"
	"bulkhead/internal/audit"
	"bulkhead/internal/channel"
	"bulkhead/internal/cluster"
	"bulkhead/internal/egress"
	"bulkhead/internal/install"
	"bulkhead/internal/metrics"
	"bulkhead/internal/runs"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
	"bulkhead/internal/tools/mcp"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Options are a gateway's parts and settings.
type Options struct {
	Registry  *profiles.Registry
	DB        *store.DB
	Secrets   *secrets.Reader
	Clients   *egress.Clients
	Agent     *agent.Agent
	Audit     *audit.Log
	Approvals *approvals.Desk
	Usage     *usage.Ledger
	Sandbox   *sandbox.Launcher
	Installer *install.Installer
	MCP       *mcp.Servers
	Platforms []channel.Platform
	Node      *cluster.Node
	Metrics   *metrics.Metrics
	Log       *slog.Logger

	Commands func() []runs.Command
	// Reconciled is called in a profile's scope when it may have become able to run, or unable. It must not block.
	Reconciled func(ctx context.Context)

	MaxTurns  int // running at once, over all profiles
	PublicURL string
	// Offline starts no bot and resumes no work: only the sessions that get a message run.
	Offline bool
}

// Gateway serves every profile.
type Gateway struct {
	options   Options
	root      context.Context // unscoped
	scheduler *scheduler
	tenants   profiles.Local[*tenant]
	feeds     profiles.Local[*watchers]
	started   atomic.Bool
	stopping  atomic.Bool
	awaiting  activity // clients that wait for a reply

	mu      sync.Mutex
	live    map[*tenant]struct{}
	watched map[*watchers]struct{}
}

// tenant is what the gateway keeps for one profile, until that moves.
type tenant struct {
	*Gateway
	ctx      context.Context // the profile alone
	scope    *profiles.Scope
	queue    *queue
	turns    *spawn.Group
	feed     feed
	channels []*chatChannel // one for each platform, configured or not

	draining   chan struct{} // closed when the profile's work here begins to end
	beginDrain func()
	sending    activity // lanes
	inFlight   activity // calls that send
	sendsEnded atomic.Bool

	reconciling sync.Mutex
	rechecking  atomic.Bool

	noticesMu sync.Mutex
	noticed   map[string]time.Time // when the home chat last heard of each kind of trouble
}

// New makes a gateway that does nothing until Start. The context must have no scope.
func New(ctx context.Context, options Options) *Gateway {
	g := &Gateway{
		options: options, root: ctx, scheduler: newScheduler(options.MaxTurns),
		live: map[*tenant]struct{}{}, watched: map[*watchers]struct{}{},
	}
	g.tenants.Build, g.tenants.Drop = g.newTenant, g.dropTenant
	g.feeds = profiles.Local[*watchers]{Build: g.newWatchers, Drop: g.dropWatchers, Lasting: true}
	g.listenToNodes()
	g.relayFeeds()
	options.Registry.BeforeDelete(g.afterDeletion)
	options.Metrics.Register(newCollector(g))
	options.Metrics.Register(newBudgetCollector(g))
	options.Usage.TellThrough(g.budgetNotice)
	return g
}

func (g *Gateway) newTenant(ctx context.Context) (*tenant, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	watching, err := g.feeds.Get(ctx)
	if err != nil {
		return nil, err
	}
	own := g.options.Registry.Afresh(scope) // which leaves the first caller's request behind
	t := &tenant{Gateway: g, ctx: own, scope: scope, turns: spawn.NewGroup(own, nil), feed: feed{watching}, draining: make(chan struct{})}
	t.beginDrain = sync.OnceFunc(func() { close(t.draining) })
	t.queue = &queue{parallel: func() int { return t.limits().ParallelTurns }, start: t.startTurn}
	for _, platform := range g.options.Platforms {
		t.channels = append(t.channels, &chatChannel{tenant: t, platform: platform})
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.live[t] = struct{}{}
	if g.stopping.Load() {
		t.beginDrain()
		t.queue.closed = true
	}
	return t, nil
}

func (g *Gateway) dropTenant(t *tenant) {
	g.scheduler.close(t.queue)
	g.mu.Lock()
	delete(g.live, t)
	g.mu.Unlock()
	if _, err := profiles.From(t.ctx); err != nil {
		g.retryRefusedClaims()
	}
}

func (g *Gateway) allTenants() []*tenant {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.live))
}

func (g *Gateway) tenantNamed(name string) (*tenant, error) {
	ctx, err := g.options.Registry.Enter(g.root, name)
	if err != nil {
		return nil, err
	}
	return g.tenants.Get(ctx)
}

// limits are zero for a broken profile, which then takes and runs nothing.
func (t *tenant) limits() profiles.Limits {
	if settings := t.scope.Info().Settings; settings != nil {
		return settings.Limits
	}
	return profiles.Limits{}
}

// backoff doubles from a quarter of a second up to a limit.
func backoff(attempt int, limit time.Duration) time.Duration {
	return min(time.Second/4<<min(attempt, 16), limit)
}
