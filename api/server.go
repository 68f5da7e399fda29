// Package api serves HTTP and WebSocket clients. Every route has an access rule, which one guard
// applies before the route's handler runs.
package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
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

const (
	maxBodyBytes    = 4 << 20
	bodyReadTimeout = time.Minute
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
	options  Options
	root     context.Context // unscoped
	mux      http.Handler    // not a router, so that no route can be added past the guard
	guarded  chi.Router
	huma     huma.API
	rules    map[string]rule // by "METHOD pattern"
	draining atomic.Bool

	socketBuffers sync.Pool
}

// New makes the handler. The context must have no scope.
func New(ctx context.Context, options Options) *Server {
	mux := chi.NewRouter()
	s := &Server{options: options, root: ctx, mux: mux, rules: map[string]rule{}}
	s.guarded = mux.With(s.guard)
	mux.NotFound(s.unrouted(fault.New(fault.NotFound, "route_not_found", "there is no such route; /openapi.json lists them")))
	mux.MethodNotAllowed(s.unrouted(fault.New(http.StatusMethodNotAllowed, "method_not_allowed", "this route does not take that method; /openapi.json lists what it takes")))
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: decodeJSON}
	s.huma = humachi.New(s.guarded, huma.Config{
		OpenAPI: newDocument(options.Version), Formats: map[string]huma.Format{"application/json": format, "json": format}, DefaultFormat: "application/json",
		Transformers: []huma.Transformer{asProblem},
	})
	options.Node.Answer(topicRequest, s.answerRelayed)
	s.addOperations()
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
	describeProblems(s.huma.OpenAPI())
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

// route declares an operation with its access rule.
type route struct {
	method, path, summary string
	status                int // on success; 0 is 200, or 204 without a body
	maxBody               int64
	rule
}

func (s *Server) declare(r route) huma.Operation {
	r.rule.maxBody = cmp.Or(r.maxBody, maxBodyBytes)
	s.rules[r.method+" "+r.path] = r.rule
	op := huma.Operation{
		OperationID: r.action, Method: r.method, Path: r.path, Summary: r.summary, Description: r.describe(),
		DefaultStatus: r.status, MaxBodyBytes: r.rule.maxBody, BodyReadTimeout: bodyReadTimeout,
		RejectUnknownQueryParameters: r.method != http.MethodGet, // a mistyped dry_run must not apply
	}
	if !r.public {
		op.Security = []map[string][]string{{"token": {}}}
	}
	return op
}

// handle adds a route whose input huma decodes and checks.
func handle[In, Out any](s *Server, r route, handler func(ctx context.Context, in *In) (*Out, error)) {
	huma.Register(s.huma, s.declare(r), func(ctx context.Context, in *In) (*Out, error) {
		out, err := handler(ctx, in)
		if r.changes {
			s.options.Node.Settle(ctx)
		}
		if failed, ok := errors.AsType[failedTurn](err); ok {
			callOf(ctx).problem = failed.problem
			return nil, failed
		}
		if err != nil {
			return nil, s.problemFor(ctx, err)
		}
		return out, nil
	})
}

// handleRaw adds a route that speaks a protocol of its own.
func (s *Server) handleRaw(r route, handler func(http.ResponseWriter, *http.Request) error) {
	s.huma.OpenAPI().AddOperation(describeRaw(s.declare(r)))
	s.guarded.MethodFunc(r.method, r.path, func(w http.ResponseWriter, request *http.Request) {
		if err := handler(w, request); err != nil {
			s.writeProblem(request.Context(), w, err)
		}
	})
}

// answer is a JSON body.
type answer[T any] struct{ Body T }

func reply[T any](body T, err error) (*answer[T], error) { return &answer[T]{Body: body}, err }

type none = struct{}
