// Package browser drives Chromium for a model: one that it starts, one at a CDP address, or one rented from Browserbase.
//
// A profile's pool has a Session for each conversation. A Session holds what must be given back, and is closed
// only by the janitor. Its window is the browser context that the tools act on.
package browser

import (
	"context"

	"bulkhead/internal/egress"
	"bulkhead/internal/ids"
	"bulkhead/internal/sandbox"
	"bulkhead/internal/store"
	"bulkhead/internal/workspace"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Options are what the browsers stand on.
type Options struct {
	DB      *store.DB
	Secrets *secrets.Reader
	Clients *egress.Clients
	Sandbox *sandbox.Launcher
	Folders *workspace.Folders
}

// Janitor closes sessions.
type Janitor interface {
	// Watch takes charge of a session before it opens. It refuses one whose profile or server is on its way out.
	Watch(*Session) error
	// Wake says that a session may have expired.
	Wake()
}

// Browsers has the sessions of every profile.
type Browsers struct {
	Options
	process string // tells this server's records from those that an earlier one left
	pools   profiles.Local[*pool]
}

// New makes no session and no query.
func New(options Options) *Browsers {
	b := &Browsers{Options: options, process: ids.New()}
	b.pools.Build = func(ctx context.Context) (*pool, error) {
		return &pool{browsers: b, profile: ctx, sessions: map[seat]*Session{}, changed: make(chan struct{})}, nil
	}
	return b
}
