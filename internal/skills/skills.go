// Package skills keeps each profile's skills, in the Agent Skills format, with every version.
package skills

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/lazy"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/store"
	"bulkhead/internal/workspace"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// The states of a skill. An archived one is kept, and no run sees it.
const (
	Active   = "active"
	Stale    = "stale" // unused for a while, and still in use
	Archived = "archived"
)

// The origins of a skill.
const (
	User  = "user"
	Agent = "agent"
)

// Skill describes a skill as one profile sees it.
type Skill struct {
	Name         string    `json:"name" readOnly:"true"`
	Description  string    `json:"description" readOnly:"true"`
	State        string    `json:"state" readOnly:"true" enum:"active,stale,archived"`
	Origin       string    `json:"origin" required:"false" enum:"user,agent" doc:"If left out, user for a new skill, and unchanged for another"`
	Pinned       bool      `json:"pinned,omitempty" readOnly:"true" doc:"The curator leaves it alone"`
	Version      int64     `json:"version" readOnly:"true"`
	Template     string    `json:"template,omitempty" readOnly:"true" doc:"The template that shares it, if it is not the profile's own"`
	AbsorbedInto string    `json:"absorbed_into,omitempty" readOnly:"true" doc:"The skill that took over when this one was archived"`
	Uses         int64     `json:"uses" readOnly:"true" doc:"How often this profile's runs have loaded it"`
	LastUsedAt   time.Time `json:"last_used_at,omitzero" readOnly:"true"`
	CreatedAt    time.Time `json:"created_at" readOnly:"true"`
	UpdatedAt    time.Time `json:"updated_at" readOnly:"true"`

	digest   string
	reviewed string // the digest that a review last saw
	aged     bool   // archived for want of use
	shelf    shelf
}

// Options are a library's parts.
type Options struct {
	DB      *store.DB
	Secrets *secrets.Reader
	Folders *workspace.Folders
	Sandbox *sandbox.Launcher
	// Profile looks up what a profile extends. It gives no scope.
	Profile func(name string) (*profiles.Info, error)
}

// Library has every profile's skills.
type Library struct {
	options Options
	local   profiles.Local[*local]

	// changes has, by profile id, the tick of the last change. It is how the heirs of a template learn of one.
	changes sync.Map
	ticks   atomic.Int64

	referrers []Referrer
	onManaged func(ctx context.Context)
}

// local is what the library keeps for one profile.
type local struct {
	id     string
	index  atomic.Pointer[index]
	copies copies
}

// New returns the library of every profile in a database.
func New(options Options) *Library {
	l := &Library{options: options, onManaged: func(context.Context) {}}
	l.local.Build = func(ctx context.Context) (*local, error) {
		scope, err := profiles.From(ctx)
		if err != nil {
			return nil, err
		}
		return &local{id: scope.ID()}, nil
	}
	l.local.Drop = func(kept *local) {
		kept.copies.mu.Lock()
		defer kept.copies.mu.Unlock()
		_ = os.RemoveAll(kept.copies.dir) // what stays goes before the next copy is made
	}
	return l
}

// Changed says that the skills of the profile with that id are no longer as they were read, perhaps by another node's doing.
func (l *Library) Changed(profileID string) { l.changes.Store(profileID, l.ticks.Add(1)) }

// Forget follows the deletion of a profile.
func (l *Library) Forget(profileID string) { l.changes.Delete(profileID) }

var namePattern = lazy.Regexp(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// ValidName reports whether a skill can have this name.
func ValidName(name string) bool { return namePattern.MatchString(name) }

const nameRule = "a skill's name has 1 to 64 lower-case letters, digits, hyphens, dots and underscores, and starts with a letter or digit"

func checkName(name string) error {
	if !ValidName(name) {
		return fault.New(fault.Invalid, "invalid_skill_name", nameRule)
	}
	return nil
}

func invalid(format string, args ...any) error {
	return fault.New(fault.Invalid, "invalid_skill", format, args...)
}

func tooLarge(format string, args ...any) error {
	return fault.New(fault.TooLarge, "skill_too_large", format, args...)
}

func notFound(name string) error {
	return fault.New(fault.NotFound, "skill_not_found", "there is no skill %.64q; the list of skills has the names", name)
}
