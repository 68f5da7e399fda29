package profiles

import (
	"context"
	"time"

	"bulkhead/internal/fault"
)

// Import adds a paused profile under an id whose rows are stored already, and returns its settings. It never replaces one.
func (r *Registry) Import(ctx context.Context, id, name string, document []byte, dryRun bool) (settings *Settings, err error) {
	documents, err := parseFile(document, name)
	if err != nil {
		return nil, err
	}
	if documents[0].doc == nil {
		return nil, documents[0].problems
	}
	err = r.changeFresh(ctx, func() error {
		if _, err := r.find(name); err == nil {
			return fault.New(fault.Conflict, "profile_exists", "there is a profile %s already; give the copy another name with --as, or delete that one first", name)
		}
		p := &plan{registry: r, fresh: map[string]*profile{name: r.newProfile(&Info{Record: Record{ID: id, Name: name, Paused: true, Created: time.Now()}})}}
		defer p.dropUnused()
		next, problems := p.draft(name, &candidate{doc: documents[0].doc, result: &Applied{}})
		if len(problems) > 0 {
			return problems
		}
		if settings = next.info.Settings; dryRun {
			return nil
		}
		return r.commit(ctx, []change{next})
	})
	return settings, err
}
