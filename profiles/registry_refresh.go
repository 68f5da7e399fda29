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
		infos[record.Name] = load(record)
	}
	if len(infos) == 0 {
		return nil
	}
	lookup := func(name string) *document {
		if info := infos[name]; info != nil {
			return info.document.forHeirs()
		}
		return r.document(name)
	}
	for _, heir := range r.all() {
		info := heir.info.Load()
		if infos[heir.name] == nil && slices.ContainsFunc(ancestors(info.document.extends(), lookup), func(name string) bool { return infos[name] != nil }) {
			changes = append(changes, change{profile: heir, info: info.resolved(lookup)})
		}
	}
	for _, record := range records {
		info, p := infos[record.Name], r.byID[record.ID]
		if info.document.extends() != "" {
			info = info.resolved(lookup)
		}
		if p == nil {
			p = r.newProfile(info)
		}
		changes = append(changes, change{profile: p, info: info})
	}
	r.publish(changes)
	return changes
}

// load leaves a profile that extends another to be resolved.
func load(record Record) *Info {
	info := &Info{Record: record, Broken: record.Rejected}
	if len(record.Document) == 0 {
		return info
	}
	doc, err := decodeDocument(record.Document)
	if err != nil {
		info.Broken = "its stored document cannot be read; apply it again: " + err.Error()
		return info
	}
	if info.document = (&storedDocument{data: record.Document, parent: doc.extends()}); doc.extends() != "" {
		return info
	}
	return info.resolvedAs(doc, nil)
}

// shareZone needs r.mu. It changes no settings that have been published, since those have the shared zone.
func (r *Registry) shareZone(s *Settings) {
	if known := r.zones[s.location.String()]; known == nil {
		r.zones[s.location.String()] = s.location
	} else if known != s.location {
		s.location = known
	}
}

func (r *Registry) publish(changes []change) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range changes {
		if c.info.Settings != nil {
			r.shareZone(c.info.Settings)
		}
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
