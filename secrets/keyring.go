package secrets

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Limits on what one profile, or the shared set, may hold.
const (
	maxValueBytes = 64 << 10
	maxSecrets    = 1000
)

// Listing describes a stored secret, without its value.
type Listing struct {
	Name       string    `json:"name"`
	UpdatedAt  time.Time `json:"updated_at"`
	Overridden bool      `json:"overridden,omitempty" doc:"A grant of the same name wins over it"`
}

type stored struct {
	updatedAt time.Time
	value     Value // zero if it could not be decrypted
}

// keyring is one profile's secrets, or the shared ones, in memory.
type keyring struct {
	profileID string // empty for the shared ones
	table     *table
	scrubber  Scrubber  // this profile's values alone, so that nobody can probe for or censor another's
	log       *Scrubber // every value in the process

	writing sync.Mutex // held across a write and the update of what follows; taken before mu
	dataKey key        // nil until the first secret is stored

	mu      sync.RWMutex
	entries byName[stored]
	known   byName[[2]Value] // the value in use and the one before it
}

// table is where a keyring is stored.
type table struct {
	write                func(ctx context.Context, fn func(*store.Tx) error) error
	list, upsert, remove string
}

func (k *keyring) load(tx *store.Tx) error {
	var entries byName[stored]
	err := tx.Each(k.table.list, nil, func(row store.Row) (bool, error) {
		var name string
		var sealed []byte
		var entry stored
		if err := row.Scan(&name, &sealed, &entry.updatedAt); err != nil {
			return false, err
		}
		if plain, err := k.dataKey.open(sealed, place(k.profileID, name)); err == nil {
			entry.value = NewValue(string(plain))
			k.remember(name, entry.value)
		}
		entries.set(name, entry)
		return true, nil
	})
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.entries = entries
	return nil
}

func (k *keyring) get(name string) (stored, bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.entries.get(name)
}

func (k *keyring) list() []Listing {
	k.mu.RLock()
	defer k.mu.RUnlock()
	listings := make([]Listing, len(k.entries))
	for i, entry := range k.entries {
		listings[i] = Listing{Name: entry.name, UpdatedAt: entry.item.updatedAt}
	}
	return listings
}

// remember has a value scrubbed. The one that it replaces stays known, since requests made with
// it may still come back with errors that quote it.
func (k *keyring) remember(name string, value Value) {
	k.mu.Lock()
	defer k.mu.Unlock()
	known, _ := k.known.get(name)
	if known[0].Reveal() == value.Reveal() {
		return
	}
	added := spellings(value)
	k.scrubber.add(added)
	k.log.add(added)
	k.forget(known[1])
	k.known.set(name, [2]Value{value, known[0]})
}

func (k *keyring) forget(values ...Value) {
	for _, value := range values {
		removed := spellings(value)
		k.scrubber.remove(removed)
		k.log.remove(removed)
	}
}

func (k *keyring) drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, known := range k.known {
		k.forget(known.item[:]...)
	}
	k.known = nil
}

// check returns a fault if a secret of this name and value could not be stored.
func check(name string, value Value) error {
	switch text := value.Reveal(); {
	case !profiles.ValidSecretName(name):
		// The name is not repeated: it may be the value, typed in the wrong place.
		return fault.New(fault.Invalid, "invalid_secret_name", "a secret's name has up to 128 letters, digits and underscores and does not start with a digit, as in MODEL_KEY")
	case strings.TrimSpace(text) == "":
		return fault.New(fault.Invalid, "empty_secret", "the value of %s is empty; to remove a secret, delete it", name)
	case len(text) > maxValueBytes:
		return fault.New(fault.TooLarge, "secret_too_large", "the value of %s has %d bytes, and the limit is %d", name, len(text), maxValueBytes)
	}
	return nil
}

// set stores all of the values or none.
func (k *keyring) set(ctx context.Context, master key, values map[string]Value) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	count := len(k.list())
	for name, value := range values {
		if err := check(name, value); err != nil {
			return err
		}
		if _, exists := k.get(name); !exists {
			count++
		}
	}
	if count > maxSecrets {
		return fault.New(fault.TooMany, "too_many_secrets", "that would make %d secrets, and the limit is %d; delete those that are not used", count, maxSecrets)
	}
	if err := k.ensureDataKey(ctx, master); err != nil {
		return err
	}
	now := time.Now().UTC().Truncate(time.Microsecond)
	err := k.table.write(ctx, func(tx *store.Tx) error {
		if err := k.announce(tx, slices.Collect(maps.Keys(values))...); err != nil {
			return err
		}
		for name, value := range values {
			sealed, err := k.dataKey.seal([]byte(value.Reveal()), place(k.profileID, name))
			if err != nil {
				return err
			}
			if _, err := tx.Exec(k.table.upsert, name, sealed, now); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for name, value := range values {
		k.remember(name, value)
		k.mu.Lock()
		k.entries.set(name, stored{updatedAt: now, value: value})
		k.mu.Unlock()
	}
	return nil
}

// announce has the other nodes read these secrets again.
func (k *keyring) announce(tx *store.Tx, names ...string) (err error) {
	if k.profileID == "" {
		_, err = tx.Announce(store.SharedChanged, names...)
	} else {
		_, err = tx.Announce(store.SecretsChanged, k.profileID)
	}
	return err
}

// reload reads the data key too, unless it is the shared one, which never changes.
func (k *keyring) reload(tx *store.Tx, master key) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	if k.profileID != "" {
		dataKey, err := k.readDataKey(tx, master)
		if err != nil {
			return err
		}
		k.dataKey = dataKey
	}
	return k.load(tx)
}

func (k *keyring) delete(ctx context.Context, name string) error {
	k.writing.Lock()
	defer k.writing.Unlock()
	if _, exists := k.get(name); !exists {
		return fault.New(fault.NotFound, "secret_not_found", "there is no stored secret of that name; `bulkhead secret list` shows the names")
	}
	err := k.table.write(ctx, func(tx *store.Tx) error {
		if err := k.announce(tx, name); err != nil {
			return err
		}
		_, err := tx.Exec(k.table.remove, name)
		return err
	})
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.entries.delete(name)
	// Without this, setting and deleting new names would grow the scrubbers for ever.
	if len(k.known) > maxSecrets {
		known, _ := k.known.get(name)
		k.forget(known[:]...)
		k.known.delete(name)
	}
	return nil
}

func (r *Reader) loadProfile(ctx context.Context) (*keyring, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	k := &keyring{profileID: scope.ID(), log: r.options.LogScrubber, table: r.ownTable}
	k.scrubber.add(r.serverSpellings)
	return k, k.reload(r.options.DB.Read(ctx), r.master)
}
