package profiles

import (
	"context"
	"errors"
	"slices"
)

// Refresh puts in force what other nodes have stored.
func (r *Registry) Refresh(ctx context.Context) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	return r.refresh(ctx)
}

// changeFresh runs one change at a time, and again if another node's came first.
func (r *Registry) changeFresh(ctx context.Context, change func() error) error {
	r.changing.Lock()
	defer r.changing.Unlock()
	for {
		if err := r.refresh(ctx); err != nil {
			return err
		}
		if err := change(); !errors.Is(err, ErrStale) {
			return err
		}
	}
}

func (r *Registry) refresh(ctx context.Context) error {
	stored, err := r.storage.LoadProfiles(ctx, r.revision)
	if err != nil {
		return err
	}
	for _, id := range stored.Deleted {
		if p := r.byID[id]; p != nil { // only a holder of r.changing writes it
			r.remove(p)
		}
	}
	r.revision = stored.Revision
	r.announce(r.adopt(stored.Records))
	return nil
}

// adopt puts stored records in force, in their heirs too. One that no longer loads is set aside alone.
func (r *Registry) adopt(records []Record) (changes []change) {
	infos := make(map[string]*Info, len(records))
	for _, record := range records {
		info := &Info{Record: record, Broken: record.Rejected}
		if len(record.Document) > 0 {
			var err error
			if info.document, err = decodeDocument(record.Document); err != nil {
				info.Broken = "its stored document cannot be read; apply it again: " + err.Error()
			}
		}
		infos[record.Name] = info
	}
	if len(infos) == 0 {
		return nil
	}
	lookup := func(name string) *document {
		if info := infos[name]; info != nil {
			return info.document
		}
		return r.document(name)
	}
	for _, heir := range r.all() {
		info := heir.info.Load()
		if infos[heir.name] == nil && slices.ContainsFunc(ancestors(info.document, lookup), func(name string) bool { return infos[name] != nil }) {
			changes = append(changes, change{profile: heir, info: resolved(info.Record, info.document, lookup)})
		}
	}
	for _, record := range records {
		info, p := infos[record.Name], r.byID[record.ID]
		if info.document != nil {
			info = resolved(record, info.document, lookup)
		}
		if p == nil {
			p = r.newProfile(info)
		}
		changes = append(changes, change{profile: p, info: info})
	}
	r.publish(changes)
	return changes
}

func (r *Registry) publish(changes []change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range changes {
		c.profile.info.Store(c.info)
		r.byName[c.profile.name], r.byID[c.profile.id] = c.profile, c.profile
	}
}

func (r *Registry) announce(changes []change) {
	if r.hooks.Changed != nil {
		for _, c := range changes {
			r.hooks.Changed(c.profile.enter(r.root, Run{Kind: Upkeep}))
		}
	}
}

func (r *Registry) remove(p *profile) {
	r.mu.Lock()
	delete(r.byName, p.name)
	delete(r.byID, p.id)
	r.mu.Unlock()
	p.deleted.Store(true)
	p.close(ErrDeleted)
	if r.hooks.Deleted != nil {
		r.hooks.Deleted(p.info.Load())
	}
}
