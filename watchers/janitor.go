package watchers

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
	"bulkhead/internal/tools/browser"
	"bulkhead/profiles"
)

// errScopedJanitor refuses a janitor that would carry one profile's scope into every other's teardown.
var errScopedJanitor = errors.New("the janitor must start from a context with no profile scope")

// Janitor closes the browser sessions of every profile. It is the one piece of background work that has no scope:
// for each teardown it enters that session's own owner.
type Janitor struct {
	registry *profiles.Registry
	browsers *browser.Browsers
	log      *slog.Logger
	root     context.Context
	group    *spawn.Group
	wake     chan struct{}

	mu      sync.Mutex
	chores  map[*browser.Session]*chore
	leaving map[string]bool // the profiles that are being deleted, by name
	stopped bool
}

// chore is one session's teardown.
type chore struct {
	started bool // guarded by Janitor.mu
	hurry   chan struct{}
	done    chan struct{}
}

// StartJanitor starts the process's janitor, which has no timer while there is no session.
func StartJanitor(ctx context.Context, registry *profiles.Registry, browsers *browser.Browsers, log *slog.Logger) (*Janitor, error) {
	if _, err := profiles.From(ctx); !errors.Is(err, profiles.ErrNoScope) {
		return nil, errScopedJanitor
	}
	j := &Janitor{
		registry: registry, browsers: browsers, log: log, group: spawn.NewGroup(ctx, nil),
		wake: make(chan struct{}, 1), chores: map[*browser.Session]*chore{}, leaving: map[string]bool{},
	}
	j.root = j.group.Context(ctx)
	registry.BeforeDelete(j.Clear)
	return j, spawn.Go(j.root, "watchers.janitor", j.patrol)
}

// Watch implements browser.Janitor. It takes no context, so that it cannot keep a caller's scope.
func (j *Janitor) Watch(s *browser.Session) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.stopped || j.leaving[s.Owner().Name()] {
		return fault.New(fault.Unavailable, "stopping", "no browser can start, because the server or this profile is stopping")
	}
	j.add(s)
	return nil
}

// add needs j.mu.
func (j *Janitor) add(s *browser.Session) {
	j.chores[s] = &chore{hurry: make(chan struct{}, 1), done: make(chan struct{})}
	j.Wake()
}

// Wake implements browser.Janitor.
func (j *Janitor) Wake() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

func (j *Janitor) patrol(ctx context.Context) {
	for {
		var due <-chan time.Time
		if next := j.closeExpired(); !next.IsZero() {
			due = time.After(time.Until(next))
		}
		select {
		case <-j.wake:
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

// closeExpired returns when the next session is due, or zero.
func (j *Janitor) closeExpired() (earliest time.Time) {
	for _, s := range j.sessions() {
		if expired, next := s.Expire(time.Now()); expired {
			j.begin(s)
		} else if earliest.IsZero() || next.Before(earliest) {
			earliest = next
		}
	}
	return earliest
}

func (j *Janitor) sessions() []*browser.Session {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Collect(maps.Keys(j.chores))
}

// Reap closes what earlier holders left in the named profiles.
func (j *Janitor) Reap(ctx context.Context, names []string) error {
	untidy, err := j.browsers.Untidy(ctx)
	for _, name := range untidy {
		if slices.Contains(names, name) {
			j.adopt(name)
		}
	}
	return err
}

func (j *Janitor) adopt(profile string) {
	var left []*browser.Session
	limited, cancel := context.WithTimeout(j.root, farewell)
	defer cancel()
	ctx, err := j.registry.Enter(limited, profile)
	if err == nil && profiles.HeldIn(ctx) {
		left, err = j.browsers.Adopt(ctx)
	}
	if err != nil {
		j.log.ErrorContext(j.root, "cannot look for the browser sessions that an earlier server left", "profile", profile, "error", err)
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, s := range left {
		j.add(s)
	}
}

// Clear closes the sessions of a profile that is about to be deleted or to move, and lets it open none until done is called.
func (j *Janitor) Clear(info *profiles.Info) (done func()) {
	j.mu.Lock()
	j.leaving[info.Name] = true
	j.mu.Unlock()
	j.adopt(info.Name) // a command that has opened the data folder itself has not reaped
	j.closeNow(slices.DeleteFunc(j.sessions(), func(s *browser.Session) bool { return s.Owner().Name() != info.Name }))
	return func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		delete(j.leaving, info.Name)
	}
}

// Stop closes every session while the profiles can still be entered. What it cannot release stays on record for the next start.
func (j *Janitor) Stop() {
	j.mu.Lock()
	j.stopped = true
	j.mu.Unlock()
	j.closeNow(j.sessions())
	j.group.Stop(nil)
}
