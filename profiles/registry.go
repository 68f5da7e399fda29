package profiles

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/spawn"
)

// Registry holds the live profiles and is the only maker of scopes. Only entry points hold it.
type Registry struct {
	root    context.Context // unscoped; its owner owns every profile
	storage Storage
	hooks   Hooks

	changing sync.Mutex // one change at a time, held across storage and hooks; taken before mu
	mu       sync.RWMutex
	byName   map[string]*profile
	byID     map[string]*profile
	zones    map[string]*time.Location // one of each, since a zone takes more memory than the rest of the settings

	// Guarded by changing.
	deleting []func(info *Info) (done func())
	revision int64 // of the storage, when it was last read or written
}

// Hooks connect a registry to what runs its profiles. Each may be nil.
type Hooks struct {
	// Check may refuse settings. Its scope shows them as if they were in force.
	Check func(ctx context.Context) Problems
	// Changed is called in the profile's scope before the change is answered.
	Changed func(ctx context.Context)
	// Deleted is called once the profile's goroutines have ended.
	Deleted func(info *Info)
	// Leased makes every profile start as held Elsewhere.
	Leased bool
}

type profile struct {
	id, name string
	group    *spawn.Group
	info     atomic.Pointer[Info]
	deleted  atomic.Bool

	kept   shelf
	tenure atomic.Pointer[tenure]

	moving sync.Mutex
	closed bool
}

// Open loads the stored profiles. One that no longer loads is set aside alone.
// The profiles' goroutines end with ctx's owner.
func Open(ctx context.Context, storage Storage, hooks Hooks) (*Registry, error) {
	r := &Registry{root: ctx, storage: storage, hooks: hooks, byName: map[string]*profile{}, byID: map[string]*profile{}, zones: map[string]*time.Location{}}
	stored, err := storage.LoadProfiles(ctx, FromTheStart)
	if err != nil {
		return nil, fmt.Errorf("load the profiles: %w", err)
	}
	r.revision = stored.Revision
	r.adopt(stored.Records)
	return r, nil
}

func (r *Registry) newProfile(info *Info) *profile {
	p := &profile{id: info.ID, name: info.Name, group: spawn.NewGroup(r.root, nil)}
	p.info.Store(info)
	epoch := Unleased
	if r.hooks.Leased {
		epoch = Elsewhere
	}
	p.beginTenure(r.root, epoch)
	return p
}

// resolved returns what a profile that has a document is under the templates that lookup finds.
func (i *Info) resolved(lookup func(string) *document) *Info {
	return i.resolvedAs(i.document.decode(), lookup)
}

func (i *Info) resolvedAs(doc *document, lookup func(string) *document) *Info {
	settings, problems := resolve(doc, lookup)
	info := &Info{Record: i.Record, Settings: settings, document: i.document}
	if len(problems) > 0 {
		info.Broken = problems.Error()
	}
	return info
}

// Close ends every profile's goroutines and drops what the profiles keep.
func (r *Registry) Close() {
	for _, p := range r.all() {
		p.close(spawn.ErrStopped)
	}
}

// Enter returns ctx scoped to the named profile alone, acting for nobody.
func (r *Registry) Enter(ctx context.Context, name string) (context.Context, error) {
	return r.EnterAs(ctx, name, Run{Kind: Upkeep})
}

// EnterID is Enter for the profile with that id, and never for a namesake.
func (r *Registry) EnterID(ctx context.Context, id string) (context.Context, error) {
	r.mu.RLock()
	p := r.byID[id]
	r.mu.RUnlock()
	if p == nil {
		return nil, ErrDeleted
	}
	return r.Reenter(ctx, Reentry{p})
}

// EnterAs returns ctx scoped to a run in the named profile.
func (r *Registry) EnterAs(ctx context.Context, name string, run Run) (context.Context, error) {
	p, err := r.find(name)
	if err != nil {
		return nil, err
	}
	if current, ok := ctx.Value(scopeKey{}).(*Scope); ok && current.profile != p {
		return nil, ErrOtherProfile
	}
	run.Toolsets = slices.Clone(run.Toolsets)
	return p.enter(ctx, run), nil
}

// Get returns the named profile as it is now.
func (r *Registry) Get(name string) (*Info, error) {
	p, err := r.find(name)
	if err != nil {
		return nil, err
	}
	return p.info.Load(), nil
}

// List returns every profile, by name.
func (r *Registry) List() []*Info {
	all := r.all()
	infos := make([]*Info, len(all))
	for i, p := range all {
		infos[i] = p.info.Load()
	}
	slices.SortFunc(infos, func(a, b *Info) int { return strings.Compare(a.Name, b.Name) })
	return infos
}

// Explain returns each effective setting of the named profile with its source.
func (r *Registry) Explain(name string) ([]Value, error) {
	info, err := r.Get(name)
	if err != nil || info.Settings == nil {
		return nil, err
	}
	return explain(info.document.decode(), r.document), nil
}

// NotFound is the fault for a profile that does not exist, or that the caller may not know of.
func NotFound(name string) error {
	return fault.New(fault.NotFound, "profile_not_found", "there is no profile %q; `bulkhead profile list` shows the names", name)
}

func (r *Registry) find(name string) (*profile, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if p := r.byName[name]; p != nil {
		return p, nil
	}
	return nil, NotFound(name)
}

func (r *Registry) all() []*profile {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return slices.Collect(maps.Values(r.byName))
}

func (r *Registry) document(name string) *document {
	if info, err := r.Get(name); err == nil {
		return info.document.forHeirs()
	}
	return nil
}
