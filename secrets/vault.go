package secrets

import (
	"context"
	"errors"
	"log/slog"

	"bulkhead/internal/metrics"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// ErrWrongMasterKey means that the database was set up with another master key.
var ErrWrongMasterKey = errors.New("wrong master key")

// Options configure a vault.
type Options struct {
	DB        *store.DB
	MasterKey Value
	// Getenv is asked only for variables that a profile has been granted by name.
	Getenv func(name string) string
	// ServerSecrets and ServerFiles can never be granted.
	ServerSecrets []Value
	ServerFiles   []string
	// LogScrubber is told of every value that the vault decrypts or reads.
	LogScrubber *Scrubber
	Metrics     *metrics.Metrics
	Log         *slog.Logger
}

// Vault stores secrets. What only needs to read them gets its Reader.
type Vault struct{ *Reader }

// Verify checks a master key against a database, before any migration, and changes nothing.
func Verify(ctx context.Context, db *store.DB, masterKey Value) error {
	master, err := parseMasterKey(masterKey)
	if err != nil {
		return err
	}
	if exists, err := db.Exists(ctx); err != nil || !exists {
		return err
	}
	if _, err := sharedKey(db.ReadAll(ctx), master); !errors.Is(err, store.ErrNoRows) {
		return err
	}
	return nil
}

func sharedKey(tx *store.Tx, master key) (key, error) {
	var wrapped []byte
	if err := tx.Get(`SELECT proof FROM master_key`, nil, &wrapped); err != nil {
		return nil, err
	}
	shared, err := master.open(wrapped, place("", ""))
	if err != nil {
		return nil, ErrWrongMasterKey
	}
	return shared, nil
}

// Open opens the vault of a migrated database. The first master key to open it is its key until Rotate.
func Open(ctx context.Context, options Options) (*Vault, error) {
	master, err := parseMasterKey(options.MasterKey)
	if err != nil {
		return nil, err
	}
	wrapped, err := master.seal(newKey(), place("", ""))
	if err != nil {
		return nil, err
	}
	shared := &keyring{log: options.LogScrubber, table: &table{
		write:  options.DB.WriteAll,
		list:   `SELECT name, sealed, updated_at FROM shared_secrets`,
		upsert: `INSERT INTO shared_secrets (name, sealed, updated_at) VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET sealed = $2, updated_at = $3`,
		remove: `DELETE FROM shared_secrets WHERE name = $1`,
	}}
	err = options.DB.WriteAll(ctx, func(tx *store.Tx) (err error) {
		if _, err := tx.Exec(`INSERT INTO master_key (id, proof) VALUES (1, $1) ON CONFLICT DO NOTHING`, wrapped); err != nil {
			return err
		}
		if shared.dataKey, err = sharedKey(tx, master); err != nil {
			return err
		}
		return shared.load(tx)
	})
	if err != nil {
		return nil, err
	}
	reader := &Reader{options: options, master: master, shared: shared, ownTable: &table{
		write:  options.DB.Write,
		list:   `SELECT name, sealed, updated_at FROM secrets WHERE profile_id = $1`,
		upsert: `INSERT INTO secrets (profile_id, name, sealed, updated_at) VALUES ($1, $2, $3, $4) ON CONFLICT (profile_id, name) DO UPDATE SET sealed = $3, updated_at = $4`,
		remove: `DELETE FROM secrets WHERE profile_id = $1 AND name = $2`,
	}}
	for _, own := range options.ServerSecrets {
		reader.serverSpellings = append(reader.serverSpellings, spellings(own)...)
	}
	reader.keyrings = profiles.Local[*keyring]{Build: reader.loadProfile, Drop: (*keyring).drop, Lasting: true}
	return &Vault{Reader: reader}, nil
}

// Set stores secrets of ctx's profile: all of them or none.
func (v *Vault) Set(ctx context.Context, values map[string]Value) error {
	_, ring, err := v.enter(ctx)
	if err != nil {
		return err
	}
	return ring.set(ctx, v.master, values)
}

// Delete removes a secret of ctx's profile.
func (v *Vault) Delete(ctx context.Context, name string) error {
	_, ring, err := v.enter(ctx)
	if err != nil {
		return err
	}
	return ring.delete(ctx, name)
}

// List describes the stored secrets of ctx's profile.
func (v *Vault) List(ctx context.Context) ([]Listing, error) {
	scope, ring, err := v.enter(ctx)
	if err != nil {
		return nil, err
	}
	listings := ring.list()
	for i := range listings {
		_, listings[i].Overridden = grants(scope)[listings[i].Name]
	}
	return listings, nil
}

// SetShared stores a secret that only a grant makes readable.
func (v *Vault) SetShared(ctx context.Context, name string, value Value) error {
	return v.shared.set(ctx, v.master, map[string]Value{name: value})
}

// DeleteShared removes a shared secret.
func (v *Vault) DeleteShared(ctx context.Context, name string) error {
	return v.shared.delete(ctx, name)
}

// ListShared describes the shared secrets.
func (v *Vault) ListShared() []Listing { return v.shared.list() }

// Reload reads the secrets of ctx's profile again, after another node has changed them.
func (v *Vault) Reload(ctx context.Context) error {
	if ring, built := v.keyrings.Built(ctx); built {
		return ring.reload(v.options.DB.Read(ctx), v.master)
	}
	return nil
}

// ReloadShared is Reload for the shared secrets.
func (v *Vault) ReloadShared(ctx context.Context) error {
	return v.shared.reload(v.options.DB.ReadAll(ctx), v.master)
}
