// Package kanban keeps the boards on which profiles work together.
//
// Every method takes its actor from the context: an admin if it has no scope, or else a profile and its run's person.
// A profile that is not a member gets the same answer as if there were no such board.
package kanban

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"bulkhead/internal/audit"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Options are what boards need.
type Options struct {
	DB    *store.DB
	Audit *audit.Log // for chat commands
	Log   *slog.Logger
	// Profile finds a profile by its name.
	Profile func(name string) (*profiles.Info, error)
	// Ready returns why the named profile can run nothing now, or nil.
	Ready func(name string) error
	// Current is runs.Host.Current in the named profile.
	Current func(name string, person profiles.Person) (profiles.Person, error)
	// Tell, if set, passes each change to the other nodes, for their Heard.
	Tell func(Change)
	// Scrub removes the secrets of ctx's profile from a text that other profiles will read.
	Scrub func(ctx context.Context, text string) (string, error)
}

// Boards has every board.
type Boards struct {
	*shared
	claim   *Claim // see With
	command string // the id of the chat command that a person typed
}

type shared struct {
	options   Options
	listeners []func(Change)

	mu     sync.Mutex
	joined map[string][]string // boards by profile id; nil until it is read
}

// New returns the boards in a database.
func New(options Options) *Boards { return &Boards{shared: &shared{options: options}} }

// With returns the boards as the holder of a claim uses them. Once the claim has ended, every change is refused.
func (b *Boards) With(claim *Claim) *Boards { return &Boards{shared: b.shared, claim: claim} }

// Change says that there may be work on a board.
type Change struct {
	Board    string
	Profiles []string // whom it concerns, those that have just left included
	Ended    []string // the runs whose claims it ended
	Members  bool     // they have changed
}

// Listen has fn told of each change after its commit, on the goroutine that made it. Call it before any other method.
func (b *Boards) Listen(fn func(Change)) { b.listeners = append(b.listeners, fn) }

func (s *shared) signal(change Change) {
	if s.options.Tell != nil {
		s.options.Tell(change)
	}
	s.tellListeners(change)
}

// Heard is told of another node's change.
func (b *Boards) Heard(ctx context.Context, change Change) {
	if change.Members {
		b.refreshJoined(ctx)
	}
	b.tellListeners(change)
}

func (s *shared) tellListeners(change Change) {
	for _, listener := range s.listeners {
		listener(change)
	}
}

// Joined returns the names of the boards of ctx's profile, from memory.
func (b *Boards) Joined(ctx context.Context) ([]string, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	return b.boardsOf(ctx, scope.ID())
}

func (s *shared) boardsOf(ctx context.Context, profileID string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.joined == nil {
		if err := s.readJoined(ctx); err != nil {
			return nil, err
		}
	}
	return slices.Clone(s.joined[profileID]), nil
}

// refreshJoined leaves a failure to the next reader, which tries again.
func (s *shared) refreshJoined(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readJoined(ctx) != nil {
		s.joined = nil
	}
}

func (s *shared) readJoined(ctx context.Context) error {
	joined := map[string][]string{}
	err := s.options.DB.ReadAll(ctx).Each(`SELECT profile_id, board FROM board_members ORDER BY board`, nil, func(row store.Row) (bool, error) {
		var profileID, board string
		err := row.Scan(&profileID, &board)
		joined[profileID] = append(joined[profileID], board)
		return true, err
	})
	if err == nil {
		s.joined = joined
	}
	return err
}
