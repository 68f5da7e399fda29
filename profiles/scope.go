// Package profiles holds each profile's settings, the registry of live profiles, and the scope:
// the value in a context that says whose work this is. There is no default profile.
package profiles

import (
	"context"
	"errors"
	"slices"
)

// Refusals of a context.
var (
	// ErrNoScope is a bug in Bulkhead, never in its configuration. Do not swallow it.
	ErrNoScope = errors.New("the context has no profile scope")
	// ErrOtherProfile refuses to enter one profile from inside another.
	ErrOtherProfile = errors.New("the context is scoped to another profile")
	// ErrDeleted refuses a scope that has outlived its profile, even if the name is in use again.
	ErrDeleted = errors.New("the profile was deleted")
)

// Kind is a kind of run.
type Kind string

// The kinds of run.
const (
	Upkeep     Kind = "upkeep" // the profile alone, acting for nobody
	Chat       Kind = "chat"
	Worker     Kind = "worker"
	Decomposer Kind = "decomposer"
	Cron       Kind = "cron"
	Curation   Kind = "curator"
	Learning   Kind = "learning"
	Delegate   Kind = "delegate"
)

// Run is the identity of one run inside a profile.
type Run struct {
	Kind   Kind
	Person Person
	// Toolsets is the most that the run may use; the profile's settings may allow less.
	Toolsets []string
	Board    string
	Task     string
	Depth    int
}

// Scope says whose work a context is. It is immutable and holds no secrets.
type Scope struct {
	profile *profile
	tenure  *tenure
	run     Run
	draft   *Info // set while a change is checked, before it is in force
}

type scopeKey struct{}

// From returns ctx's scope, or ErrNoScope or ErrDeleted.
func From(ctx context.Context) (*Scope, error) {
	scope, ok := ctx.Value(scopeKey{}).(*Scope)
	if !ok {
		return nil, ErrNoScope
	}
	if scope.profile.deleted.Load() {
		return nil, ErrDeleted
	}
	return scope, nil
}

// NameIn returns the name of ctx's profile for a log line, even after its deletion, or "".
func NameIn(ctx context.Context) string {
	if scope, ok := ctx.Value(scopeKey{}).(*Scope); ok {
		return scope.Name()
	}
	return ""
}

// ID is the profile's id, which is never reused.
func (s *Scope) ID() string { return s.profile.id }

// Name is the profile's name.
func (s *Scope) Name() string { return s.profile.name }

// Info returns the profile as it is now. Read it once for each piece of work.
func (s *Scope) Info() *Info {
	if s.draft != nil {
		return s.draft
	}
	return s.profile.info.Load()
}

// Run returns the run's identity.
func (s *Scope) Run() Run {
	run := s.run
	run.Toolsets = slices.Clone(run.Toolsets)
	return run
}

// Begin starts a run from inside another. It rebuilds the scope from what may be handed on,
// so that a field added to Run is dropped until it is named here.
func Begin(ctx context.Context, kind Kind) (context.Context, error) {
	scope, err := From(ctx)
	if err != nil {
		return nil, err
	}
	return scope.tenure.enter(ctx, Run{
		Kind:     kind,
		Person:   scope.run.Person,
		Toolsets: scope.run.Toolsets,
		Board:    scope.run.Board,
		Depth:    scope.run.Depth + 1,
	}), nil
}
