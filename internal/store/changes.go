package store

import "context"

// Kind is a kind of thing that every node keeps in memory.
type Kind string

// The kinds of Change, each with what its subject is.
const (
	ProfileChanged Kind = "profile" // its id
	SecretsChanged Kind = "secrets" // their profile's id
	SharedChanged  Kind = "shared"  // a shared secret's name
	SkillsChanged  Kind = "skills"  // their template's id
	TokenRevoked   Kind = "token"   // its id
	LeasesChanged  Kind = "leases"  // none
)

// Change tells the other nodes to read something again.
type Change struct {
	Kind     Kind
	Subject  string
	Revision int64
}

// Announce records changes under the next revision. It must come first in its transaction, which then waits for any other that has one.
func (tx *Tx) Announce(kind Kind, subjects ...string) (revision int64, err error) {
	all := tx.unscoped()
	if err := all.Get(`UPDATE revision SET latest = latest + 1 RETURNING latest`, nil, &revision); err != nil {
		return 0, err
	}
	for _, subject := range subjects {
		if _, err := all.Exec(`INSERT INTO changes (kind, subject, revision) VALUES ($1, $2, $3) ON CONFLICT (kind, subject) DO UPDATE SET revision = $3`,
			string(kind), subject, revision); err != nil {
			return 0, err
		}
	}
	tx.announced = revision
	if tx.dialect == postgresDialect {
		_, err = all.Exec(`NOTIFY ` + notifyChannel)
	}
	return revision, err
}

func (tx *Tx) unscoped() *Tx {
	all := *tx
	all.scope = nil
	return &all
}

// Announced is the highest revision that this node has committed.
func (db *DB) Announced() int64 { return db.announced.Load() }

// Revision returns the latest.
func (db *DB) Revision(ctx context.Context) (latest int64, err error) {
	err = db.ReadAll(ctx).Get(`SELECT latest FROM revision`, nil, &latest)
	return latest, err
}

// Changes returns those after a revision, in order.
func (db *DB) Changes(ctx context.Context, after int64) ([]Change, error) {
	return Collect(db.ReadAll(ctx), `SELECT kind, subject, revision FROM changes WHERE revision > $1 ORDER BY revision`, Args{after},
		func(c *Change) []any { return []any{&c.Kind, &c.Subject, &c.Revision} })
}
