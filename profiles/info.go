package profiles

import (
	"context"
	"time"

	"bulkhead/internal/fault"
)

// Record is a profile as it is stored.
type Record struct {
	ID       string
	Name     string
	Document []byte // JSON; empty if no valid document has been given yet
	Managed  bool   // by the --config file
	Rejected string // why that file's latest version of the document was refused
	Paused   bool
	Created  time.Time
}

// Storage keeps a registry's records.
type Storage interface {
	LoadProfiles(ctx context.Context) ([]Record, error)
	// SaveProfiles stores all of the records or none.
	SaveProfiles(ctx context.Context, records []Record) error
	// DeleteProfile removes the profile and every way into it, at once and for good.
	DeleteProfile(ctx context.Context, id string) error
}

// Info is a profile at one moment. A published value never changes.
type Info struct {
	Record
	Settings *Settings // nil if the profile is broken
	Broken   string    // why it is set aside

	document *document
}

// Runnable returns nil if the profile may start work, or else a fault that says why not.
func (i *Info) Runnable() error {
	switch {
	case i.Settings == nil:
		return fault.New(fault.Conflict, "profile_broken", "profile %s is set aside until its settings are fixed: %s", i.Name, i.Broken)
	case i.Settings.Template:
		return fault.New(fault.Conflict, "profile_is_template", "%s is a template, which does not run; make a profile with `extends: %s`", i.Name, i.Name)
	case i.Paused:
		return fault.New(fault.Conflict, "profile_paused", "profile %s is paused; run `bulkhead profile resume %s`", i.Name, i.Name)
	}
	return nil
}
