package profiles

import (
	"context"
	"strings"

	"bulkhead/internal/fault"
)

// SetPaused pauses or resumes the named profile. Applying a document does neither.
func (r *Registry) SetPaused(ctx context.Context, name string, paused bool) error {
	return r.changeFresh(ctx, func() error {
		p, err := r.find(name)
		if err != nil {
			return err
		}
		info := *p.info.Load()
		info.Paused = paused
		return r.commit(ctx, []change{{profile: p, info: &info}})
	})
}

// BeforeDelete has prepare called while a profile that is about to be deleted can still be entered and has its secrets.
// What it returns is called once the deletion has happened or failed.
func (r *Registry) BeforeDelete(prepare func(info *Info) (done func())) {
	r.changing.Lock()
	defer r.changing.Unlock()
	r.deleting = append(r.deleting, prepare)
}

// Delete removes the named profile and returns once its goroutines have ended.
func (r *Registry) Delete(ctx context.Context, name string) error {
	return r.changeFresh(ctx, func() error { return r.delete(ctx, name) })
}

func (r *Registry) delete(ctx context.Context, name string) error {
	p, err := r.find(name)
	if err != nil {
		return err
	}
	info := p.info.Load()
	if info.Managed {
		return managed(name)
	}
	var heirs []string
	for _, other := range r.List() {
		if other.document.extends() == name {
			heirs = append(heirs, other.Name)
		}
	}
	if len(heirs) > 0 {
		return fault.New(fault.Conflict, "template_in_use", "%s is extended by %s (%d in all); change or delete those first",
			name, strings.Join(heirs[:min(len(heirs), 5)], ", "), len(heirs))
	}
	for _, prepare := range r.deleting {
		defer prepare(info)()
	}
	revision, err := r.storage.DeleteProfile(ctx, p.id, r.revision)
	if err != nil {
		return err
	}
	r.revision = revision
	r.remove(p)
	return nil
}

func managed(name string) error {
	return fault.New(fault.Conflict, "profile_managed",
		"profile %s is managed by the server's --config file; change it there and send the server SIGHUP", name)
}

// change is a profile's next state.
type change struct {
	profile   *profile
	info      *Info
	inherited bool // only a template changed, so there is nothing to store
}

// commit stores the changes and then puts them in force. The caller holds r.changing.
func (r *Registry) commit(ctx context.Context, changes []change) error {
	var records []Record
	for _, c := range changes {
		if !c.inherited {
			records = append(records, c.info.Record)
		}
	}
	if len(records) > 0 {
		revision, err := r.storage.SaveProfiles(ctx, records, r.revision)
		if err != nil {
			return err
		}
		r.revision = revision
	}
	r.publish(changes)
	r.announce(changes)
	return nil
}
