// Package api serves HTTP and WebSocket clients. Every route has an access rule, which one guard
// applies before the route's handler runs.
package api

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-chi/chi/v5"

	"bulkhead/curator"
	"bulkhead/gateway"
	"bulkhead/internal/approvals"
	"bulkhead/internal/audit"
	"bulkhead/internal/cluster"
	"bulkhead/internal/cron"
	"bulkhead/internal/fault"
	"bulkhead/internal/install"
	"bulkhead/internal/metrics"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/internal/tools/recall"
	"bulkhead/internal/usage"
	"bulkhead/kanban"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Options are a server's parts and settings.
type Options struct {
	Registry  *profiles.Registry
	Gateway   *gateway.Gateway
	Vault     *secrets.Vault
	Tokens    *tokens.Store
	Audit     *audit.Log
	Approvals *approvals.Desk
	Usage     *usage.Ledger
	Jobs      *cron.Jobs
	Boards    *kanban.Boards
	Curator   *curator.Curator
	Installer *install.Installer
	Skills    *skills.Library
	Search    *recall.Search
	DB        *store.DB
	Node      *cluster.Node
	Metrics   *metrics.Metrics
	Log       *slog.Logger

	Data   DataOptions
	Doctor DoctorOptions

	Import ImportOptions

	Version   string
	PublicURL string
	// Origins are the web origins besides the server's own whose pages may open a WebSocket.
	Origins []string
}

// Server is the HTTP handler.
type Server struct {
	options    Options
	root       context.Context // unscoped
	mux        http.Handler    // not a router, so that no route can be added past the guard
	guarded    chi.Router
	rules      map[string]rule  // by "METHOD pattern"
	operations []func(huma.API) // each adds its route to an API and to its document
	large      *largeBodies
	draining   atomic.Bool

	socketBuffers sync.Pool
}

// New makes the handler. The context must have no scope.
func New(ctx context.Context, options Options) *Server {
	mux := chi.NewRouter()
	s := &Server{options: options, root: ctx, mux: mux, rules: map[string]rule{}}
	s.large = newLargeBodies(func() (string, error) { return options.Data.Keeper.Scratch() }, options.DB.Room)
	s.guarded = mux.With(s.guard)
	mux.NotFound(s.unrouted(fault.New(fault.NotFound, "route_not_found", "there is no such route; /openapi.json lists them")))
	mux.MethodNotAllowed(s.unrouted(fault.New(http.StatusMethodNotAllowed, "method_not_allowed", "this route does not take that method; /openapi.json lists what it takes")))
	options.Node.Answer(topicRequest, s.answerRelayed)
	s.addOperations()
	s.addAudit()
	s.addConsole()
	s.addNodes()
	s.addSetUp()
	s.addOverview()
	s.addSearch()
	s.addMemory()
	s.addImports()
	s.addData()
	s.addDoctor()
	s.addProfiles()
	s.addSecrets()
	s.addTokens()
	s.addSessions()
	s.addTranscripts()
	s.addChannels()
	s.addHooks()
	s.addPairings()
	s.addCompletions()
	s.addFiles()
	s.addApprovals()
	s.addSkills()
	s.addUsage()
	s.addJobs()
	s.addBoards()
	s.addCurator()
	s.addInstalls()
	s.addSocket()
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if r.Method == http.MethodHead { // as uptime monitors ask; net/http still leaves the body out
		r = r.Clone(r.Context())
		r.Method = http.MethodGet
	}
	s.mux.ServeHTTP(w, r)
}

// Drain makes /readyz fail.
func (s *Server) Drain() { s.draining.Store(true) }
