package profiles

import (
	"context"
	"errors"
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

// Storage keeps a registry's records, which other nodes change too. Its revision grows with each change.
type Storage interface {
	// LoadProfiles returns what has changed after a revision.
	LoadProfiles(ctx context.Context, after int64) (Stored, error)
	// SaveProfiles stores all of the records or none. It fails with ErrStale if any profile has changed after seen.
	SaveProfiles(ctx context.Context, records []Record, seen int64) (revision int64, err error)
	// DeleteProfile removes the profile and every way into it, at once and for good. It fails as SaveProfiles does.
	DeleteProfile(ctx context.Context, id string, seen int64) (revision int64, err error)
}

// FromTheStart is the revision before all others.
const FromTheStart int64 = -1

// Stored is what a Storage has.
type Stored struct {
	Records  []Record
	Deleted  []string // ids
	Revision int64
}

// ErrStale refuses a change that was worked out without knowing of another.
var ErrStale = errors.New("the profiles have changed meanwhile")

// Info is a profile at one moment. A published value never changes.
type Info struct {
	Record
	Settings *Settings // nil if the profile is broken
	Broken   string    // why it is set aside

	document *storedDocument // nil if it has none that can be read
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
