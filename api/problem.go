package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/internal/tokens"
	"bulkhead/profiles"
)

const problemType = "application/problem+json"

// problem is an error in the form of RFC 9457.
type problem struct {
	Type    string             `json:"type"`
	Title   string             `json:"title"`
	Status  int                `json:"status"`
	Code    string             `json:"code" doc:"Stable; match on this"`
	Detail  string             `json:"detail" doc:"The cause and the fix"`
	Missing []string           `json:"missing,omitempty" doc:"Secrets that must be set first"`
	Errors  []profiles.Problem `json:"errors,omitempty"`
}

func newProblem(status int, code, detail string) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Code: code, Detail: detail}
}

func (p *problem) Error() string             { return p.Detail }
func (p *problem) GetStatus() int            { return p.Status }
func (p *problem) ContentType(string) string { return problemType }

// GetHeaders implements huma.HeadersError.
func (p *problem) GetHeaders() http.Header {
	switch p.Status {
	case http.StatusUnauthorized:
		return http.Header{"Www-Authenticate": {"Bearer"}}
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// problemFor is the one place where errors become answers. What is not a fault stays in the log.
func (s *Server) problemFor(ctx context.Context, err error) *problem {
	if store.Full(err) {
		err = store.DiskFull()
	}
	if f := fault.As(err); f != nil {
		p := newProblem(int(f.Kind), f.Code, f.Message)
		p.Missing = f.Missing
		return p
	}
	if problems, ok := errors.AsType[profiles.Problems](err); ok {
		p := newProblem(http.StatusUnprocessableEntity, "invalid_document", problems.Error())
		p.Errors = problems
		return p
	}
	switch {
	case errors.Is(err, tokens.ErrUnknown):
		return newProblem(http.StatusUnauthorized, "unauthenticated", "the token is wrong or has been revoked")
	case errors.Is(err, profiles.ErrDeleted):
		return newProblem(http.StatusNotFound, "profile_not_found", "the profile has been deleted")
	case ctx.Err() != nil:
		return newProblem(http.StatusServiceUnavailable, "interrupted", "the request was interrupted; try again")
	}
	s.options.Log.ErrorContext(ctx, "a request failed", "action", callOf(ctx).entry.Action, "error", err)
	if store.Failed(err) {
		return newProblem(http.StatusServiceUnavailable, "database_unavailable", "the database failed; try again, and see the server's log for the cause")
	}
	return newProblem(http.StatusInternalServerError, "internal_error", "the server failed; its log has the cause")
}

func (s *Server) writeProblem(ctx context.Context, w http.ResponseWriter, err error) {
	p := s.problemFor(ctx, err)
	callOf(ctx).problem = p
	for name, values := range p.GetHeaders() {
		if w.Header()[name] == nil { // a handler may know when to come back
			w.Header()[name] = values
		}
	}
	if callOf(ctx).openAI {
		writeOpenAIError(w, p)
		return
	}
	w.Header().Set("Content-Type", problemType)
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client may be gone
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may be gone
}

var ownPath = regexp.MustCompile(`^([a-z_.]|_base64|\[\d+\])*$`)

// asProblem gives huma's own errors our form. It drops the values that they quote, which may be secrets.
func asProblem(ctx huma.Context, _ string, body any) (any, error) {
	if model, ok := body.(*huma.ErrorModel); ok {
		p := newProblem(model.Status, "invalid_request", model.Detail)
		var causes []string
		for _, detail := range model.Errors {
			cause := profiles.Problem{Path: detail.Location, Message: detail.Message}
			if !ownPath.MatchString(cause.Path) { // a key unlike any of ours may be a value
				cause.Path, _, _ = strings.Cut(cause.Path, ".")
			}
			p.Errors, causes = append(p.Errors, cause), append(causes, cause.String())
		}
		if len(causes) > 0 {
			p.Detail = strings.Join(causes, "; ")
		}
		if p.Status == http.StatusRequestEntityTooLarge {
			p.Code, p.Detail = "body_too_large", tooLarge(ctx.Operation().MaxBodyBytes).Message
		}
		body = p
	}
	if p, ok := body.(*problem); ok {
		callOf(ctx.Context()).problem = p
	}
	return body, nil
}
