package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
)

const (
	maxBodyBytes    = 4 << 20
	bodyReadTimeout = time.Minute
)

// route declares an operation with its access rule.
type route struct {
	method, path, summary string
	status                int // on success; 0 is 200, or 204 without a body
	maxBody               int64
	rule
}

func (r route) bodyLimit() int64 { return cmp.Or(r.maxBody, maxBodyBytes) }

func (r route) operation() huma.Operation {
	op := huma.Operation{
		OperationID: r.action, Method: r.method, Path: r.path, Summary: r.summary, Description: r.describe(),
		DefaultStatus: r.status, MaxBodyBytes: r.bodyLimit(), BodyReadTimeout: bodyReadTimeout,
		RejectUnknownQueryParameters: r.method != http.MethodGet, // a mistyped dry_run must not apply
	}
	if !r.public {
		op.Security = []map[string][]string{{"token": {}}}
	}
	return op
}

func (s *Server) add(r route, register func(huma.API), handler http.HandlerFunc) {
	r.rule.maxBody = r.bodyLimit()
	s.rules[r.method+" "+r.path] = r.rule
	s.operations = append(s.operations, register)
	s.guarded.MethodFunc(r.method, r.path, handler)
}

// handle adds a route whose input huma decodes and checks.
func handle[In, Out any](s *Server, r route, handler func(ctx context.Context, in *In) (*Out, error)) {
	s.addTyped(r, func(api huma.API) {
		huma.Register(api, r.operation(), func(ctx context.Context, in *In) (*Out, error) {
			out, err := handler(ctx, in)
			return out, s.settle(ctx, r.rule, err)
		})
	})
}

// addTyped puts off deriving a route's schemas until its first request, since most routes of most servers get none.
// Each route has a registry of schemas to itself, because huma reads one without a lock.
func (s *Server) addTyped(r route, register func(huma.API)) {
	handler := sync.OnceValue(func() http.Handler {
		var only lastOperation
		register(s.newAPI(&only))
		return only
	})
	s.add(r, register, func(w http.ResponseWriter, request *http.Request) { handler().ServeHTTP(w, request) })
}

// settle waits for a change to be in force on every node, and returns a handler's error as huma should write it.
func (s *Server) settle(ctx context.Context, rule rule, err error) error {
	if rule.changes {
		s.options.Node.Settle(ctx)
	}
	if failed, ok := errors.AsType[failedTurn](err); ok {
		callOf(ctx).problem = failed.problem
		return failed
	}
	if err != nil {
		return s.problemFor(ctx, err)
	}
	return nil
}

func (s *Server) newAPI(adapter huma.Adapter) huma.API {
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: decodeJSON}
	return huma.NewAPI(huma.Config{
		OpenAPI: emptyDocument(s.options.Version), Formats: map[string]huma.Format{"application/json": format, "json": format}, DefaultFormat: "application/json",
		Transformers: []huma.Transformer{asProblem},
	}, adapter)
}

// lastOperation is a huma.Adapter that does no routing: it serves the operation that was registered last.
type lastOperation struct{ http.HandlerFunc }

func (l *lastOperation) Handle(op *huma.Operation, handler func(huma.Context)) {
	l.HandlerFunc = func(w http.ResponseWriter, r *http.Request) { handler(humachi.NewContext(op, r, w)) }
}

// handleRaw adds a route that speaks a protocol of its own.
func (s *Server) handleRaw(r route, handler func(http.ResponseWriter, *http.Request) error) {
	s.add(r, func(api huma.API) { api.OpenAPI().AddOperation(describeRaw(r.operation())) }, func(w http.ResponseWriter, request *http.Request) {
		if err := handler(w, request); err != nil {
			s.writeProblem(request.Context(), w, err)
		}
	})
}

// answer is a JSON body.
type answer[T any] struct{ Body T }

func reply[T any](body T, err error) (*answer[T], error) { return &answer[T]{Body: body}, err }

type none = struct{}
