// Package adopt is the server's side of an import: it stores each thing once, and holds back what would start by itself.
package adopt

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"bulkhead/curator"
	"bulkhead/gateway"
	"bulkhead/internal/cron"
	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
	"bulkhead/secrets"
)

// Profiles adds and changes profiles. See profiles.Registry.
type Profiles interface {
	Get(name string) (*profiles.Info, error)
	Import(ctx context.Context, id, name string, document []byte, dryRun bool) (*profiles.Settings, error)
	Put(ctx context.Context, name string, document []byte) (profiles.Outcome, error)
	SetPaused(ctx context.Context, name string, paused bool) error
}

// Importer stores what an import sends.
type Importer struct {
	DB       *store.DB
	Profiles Profiles
	Vault    *secrets.Vault
	Gateway  *gateway.Gateway
	Skills   *skills.Library
	Jobs     *cron.Jobs
}

// The kinds of imported item. The first two have one row each.
const (
	kindSource       = "source" // its state stands for the folder
	kindStage        = "stage"
	kindConversation = "conversation" // by its name, in whichever session it is

	Secrets  = "secrets"
	Notes    = "memories"
	Pairings = "pairings"
	Skills   = "skills"
	Jobs     = "jobs"
	Messages = "messages" // one row for each conversation
)

// The stages of a profile, and the states of a job that waits with it.
const (
	arriving = "arriving"
	held     = "held"
	started  = "started"
)

// ImportedProfile is the first part of a profile.
type ImportedProfile struct {
	Source   string `json:"source" minLength:"1" maxLength:"64" doc:"Stands for where it comes from"`
	Document string `json:"document"`
}

// ProfileArrival says where a profile came from.
type ProfileArrival struct {
	Name    string `json:"name"`
	Source  string `json:"source" doc:"Empty if it was not imported"`
	Started bool   `json:"started"`
}

// Arrivals lists every profile. The context must have no scope.
func (im *Importer) Arrivals(ctx context.Context) ([]ProfileArrival, error) {
	return store.Collect(im.DB.ReadAll(ctx), `SELECT p.name, coalesce(s.state, ''), coalesce(g.state, 'started') = 'started' FROM profiles p
		LEFT JOIN imported_items s ON s.profile_id = p.id AND s.kind = 'source' LEFT JOIN imported_items g ON g.profile_id = p.id AND g.kind = 'stage'
		WHERE p.name IS NOT NULL ORDER BY p.name`, nil, func(a *ProfileArrival) []any { return []any{&a.Name, &a.Source, &a.Started} })
}

// Create adds a profile unless there is one of that name. It stays paused until its first Add. The context must have no scope.
func (im *Importer) Create(ctx context.Context, name string, in ImportedProfile) (created bool, err error) {
	if _, err := im.Profiles.Get(name); err == nil {
		return false, nil
	}
	// The mark comes before the name, so that no interruption leaves a profile that seems to be someone's own.
	id := ids.New()
	if err := im.DB.BeginArrival(ctx, id); err != nil {
		return false, err
	}
	err = im.DB.WriteAll(ctx, func(tx *store.Tx) error {
		_, err := tx.Exec(`INSERT INTO imported_items (profile_id, kind, name, state) VALUES ($1, $2, '', $3), ($1, $4, '', $5)`, id, kindSource, in.Source, kindStage, arriving)
		return err
	})
	if err == nil {
		_, err = im.Profiles.Import(ctx, id, name, []byte(in.Document), false)
	}
	if err != nil {
		_, _ = im.DB.AbandonArrival(ctx, id) // or it is purged as one that stood still
	}
	return err == nil, err
}

// stateOf is empty for what has not been imported.
func stateOf(tx *store.Tx, kind, name string) (state string, err error) {
	err = tx.Get(`SELECT state FROM imported_items WHERE profile_id = $1 AND kind = $2 AND name = $3`, store.Args{kind, name}, &state)
	if errors.Is(err, store.ErrNoRows) {
		return "", nil
	}
	return state, err
}

func setState(tx *store.Tx, kind, name, state string) error {
	_, err := tx.Exec(`INSERT INTO imported_items (profile_id, kind, name, state) VALUES ($1, $2, $3, $4)
		ON CONFLICT (profile_id, kind, name) DO UPDATE SET state = $4`, kind, name, state)
	return err
}

// mark records an item, and reports whether that is its first time.
func mark(tx *store.Tx, kind, name, state string) (isNew bool, err error) {
	added, err := tx.Exec(`INSERT INTO imported_items (profile_id, kind, name, state) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`, kind, name, state)
	return added > 0, err
}

// admit refuses a profile of another source, and lets one that has just arrived answer through the API.
func (im *Importer) admit(ctx context.Context, name, source string) error {
	if from, err := stateOf(im.DB.Read(ctx), kindSource, ""); err != nil || from != source {
		return cmp.Or[error](err, fault.New(fault.Conflict, "profile_exists", "%s", Namesake(name)))
	}
	if stage, err := stateOf(im.DB.Read(ctx), kindStage, ""); err != nil || stage != arriving {
		return err
	}
	if err := im.Profiles.SetPaused(ctx, name, false); err != nil {
		return err
	}
	return im.DB.Write(ctx, func(tx *store.Tx) error { return cmp.Or(curator.Hold(tx), setState(tx, kindStage, "", held)) })
}

// Namesake says why a profile is not imported over another.
func Namesake(name string) string {
	return "there is a profile " + name + " already, which did not come from this folder and is kept; import this one under another name with --as " + name + "=NAME"
}

// addSecrets leaves alone those that were imported before, or that someone has set.
func (b *batch) addSecrets(ctx context.Context, values map[string]string) error {
	if len(values) == 0 {
		return nil
	}
	stored, err := b.Vault.List(ctx)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if state, err := stateOf(b.DB.Read(ctx), Secrets, name); err != nil {
			return err
		} else if state != "" {
			continue
		}
		if !slices.ContainsFunc(stored, func(l secrets.Listing) bool { return l.Name == name }) {
			value := secrets.NewValue(values[name])
			if err = b.Gateway.CheckSecrets(ctx, map[string]secrets.Value{profiles.HeldToken: value, name: value}); err == nil {
				err = b.Vault.Set(ctx, map[string]secrets.Value{name: value})
			}
		}
		if err == nil {
			err = b.DB.Write(ctx, func(tx *store.Tx) error { return setState(tx, Secrets, name, started) })
		}
		if err = b.count(Secrets, "the secret "+name, 1, err); err != nil {
			return err
		}
	}
	b.Gateway.Reconcile(ctx)
	return nil
}
