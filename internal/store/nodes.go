package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// clock is PostgreSQL's, in Unix microseconds. Leases go by it, so that the nodes' own need not agree.
const clock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

// SilentAfter is more than two heartbeats. A node that is not heard from for so long keeps its profiles, but is not waited for or given more.
const SilentAfter = 2500 * time.Millisecond

// nobody holds a lease until it is placed.
const nobody = ""

// Node is the id of this run of this server.
func (db *DB) Node() string { return db.node }

// Member is how a node joins.
type Member struct {
	Name, Version string
	Serving       bool   // else it holds profiles only while no other node does
	Succeeds      string // a node that is known to be dead, so that its leases need not run out first
}

// Join adds this node, and places the profiles that no live node holds. On SQLite, the lock on the data folder entitles it to all.
func (db *DB) Join(ctx context.Context, m Member) error {
	if !db.Shared() {
		return db.WriteAll(ctx, func(tx *Tx) error {
			if _, err := tx.Exec(`DELETE FROM nodes`); err != nil {
				return err
			}
			if _, err := tx.Exec(`INSERT INTO nodes (id, name, version, serving, started_at, heartbeat_at) VALUES ($1, $2, $3, $4, $5, $5)`,
				db.node, m.Name, m.Version, m.Serving, time.Now()); err != nil {
				return err
			}
			_, err := tx.Exec(`UPDATE leases SET node_id = $1, epoch = epoch + 1`, db.node)
			return err
		})
	}
	db.engine.(*postgresEngine).nameSessions(db.node)
	return db.replace(ctx, func(tx *Tx) error {
		if _, err := tx.Exec(`DELETE FROM nodes WHERE id = $1 OR expires_at < `+clock, m.Succeeds); err != nil {
			return err
		}
		_, err := tx.Exec(`INSERT INTO nodes (id, name, version, serving, started_at, heartbeat_at, expires_at)
			VALUES ($1, $2, $3, $4, `+clock+`, `+clock+`, `+clock+` + $5) ON CONFLICT DO NOTHING`, db.node, m.Name, m.Version, m.Serving, db.ttl.Microseconds())
		return err
	})
}

// Heartbeat renews this node's leases, and returns the latest revision and whether a call waits for it. It fails with ErrNoRows once the node has been taken for dead.
func (db *DB) Heartbeat(ctx context.Context, signals int64) (revision int64, called bool, err error) {
	err = db.Control(ctx).Get(`UPDATE nodes SET heartbeat_at = `+clock+`, expires_at = `+clock+` + $2, signals = $3 WHERE id = $1
		RETURNING (SELECT latest FROM revision), EXISTS (SELECT 1 FROM node_calls WHERE node_id = $1 AND NOT taken)`,
		Args{db.node, db.ttl.Microseconds(), signals}, &revision, &called)
	return revision, called, err
}

// Peer is a node as its heartbeat shows it.
type Peer struct {
	ID, Name, Version string
	Serving, Expired  bool
	StartedAt         time.Time
	Silence           time.Duration
	Revision, Signals int64
}

// Peers returns every node, this one too, oldest first.
func (db *DB) Peers(ctx context.Context) ([]Peer, error) {
	tx, liveness := db.ReadAll(ctx), `FALSE, 0`
	if db.Shared() {
		tx, liveness = db.Control(ctx), `expires_at < `+clock+`, (`+clock+` - heartbeat_at) * 1000`
	}
	return Collect(tx, `SELECT id, name, version, serving, started_at, revision, signals, `+liveness+` FROM nodes ORDER BY started_at, id`, nil,
		func(p *Peer) []any {
			return []any{&p.ID, &p.Name, &p.Version, &p.Serving, &p.StartedAt, &p.Revision, &p.Signals, &p.Expired, &p.Silence}
		})
}

// Reap removes the nodes whose heartbeat has run out, and places their profiles.
func (db *DB) Reap(ctx context.Context) error {
	// A frozen node's transactions time out only one after another if they wait for each other. That is also
	// what remains if the nodes are different users of the database, who may not end each other's sessions.
	_, _ = db.Control(ctx).Exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE xact_start IS NOT NULL AND application_name IN
		(SELECT $1::text || id FROM nodes WHERE id <> $2 AND expires_at < `+clock+`)`, sessionPrefix, db.node)
	return db.replace(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`DELETE FROM nodes WHERE expires_at < ` + clock)
		return err
	})
}

// Retire keeps new profiles from this node.
func (db *DB) Retire(ctx context.Context) error {
	return db.replace(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`UPDATE nodes SET serving = FALSE WHERE id = $1`, db.node)
		return err
	})
}

// Release places profiles that this node has stopped running.
func (db *DB) Release(ctx context.Context, profileIDs []string) error {
	return db.replace(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`UPDATE leases SET node_id = $3 WHERE node_id = $1 AND profile_id = ANY($2)`, db.node, profileIDs, nobody)
		return err
	})
}

// Leave removes this node, which runs nothing any more, and places its profiles.
func (db *DB) Leave(ctx context.Context) error {
	return db.replace(ctx, func(tx *Tx) error {
		_, err := tx.Exec(`DELETE FROM nodes WHERE id = $1`, db.node)
		return err
	})
}

// replace changes the nodes or their leases, one change at a time, and then places the profiles.
func (db *DB) replace(ctx context.Context, change func(tx *Tx) error) error {
	return db.WriteAll(ctx, func(tx *Tx) error {
		if _, err := tx.Announce(LeasesChanged, ""); err != nil {
			return err
		}
		if err := change(tx); err != nil {
			return err
		}
		if _, err := tx.Exec(`DELETE FROM node_calls WHERE asker NOT IN (SELECT id FROM nodes)`); err != nil {
			return err
		}
		return db.place(tx)
	})
}

// Load is how many profiles a node holds.
type Load struct {
	Node     string
	Profiles int
	Silent   bool
}

// Loads returns those of the live nodes that take profiles.
func (db *DB) Loads(ctx context.Context) ([]Load, error) { return loads(db.ReadAll(ctx)) }

func loads(tx *Tx) ([]Load, error) {
	return Collect(tx, `SELECT n.id, (SELECT count(*) FROM leases WHERE node_id = n.id), heartbeat_at < `+clock+` - $1
		FROM nodes n WHERE serving AND expires_at >= `+clock+` ORDER BY started_at`, Args{SilentAfter.Microseconds()},
		func(l *Load) []any { return []any{&l.Node, &l.Profiles, &l.Silent} })
}

// place gives each profile that no node holds to the one that holds the fewest. The transaction has announced a change.
func (db *DB) place(tx *Tx) error {
	unheld, err := Column[string](tx, `SELECT profile_id FROM leases WHERE node_id NOT IN (SELECT id FROM nodes) ORDER BY profile_id`)
	if err != nil || len(unheld) == 0 {
		return err
	}
	takers, err := loads(tx)
	if heard := slices.DeleteFunc(slices.Clone(takers), func(l Load) bool { return l.Silent }); len(heard) > 0 {
		takers = heard
	}
	if err == nil && len(takers) == 0 { // a command, then, or a node that is leaving
		takers, err = Collect(tx, `SELECT id FROM nodes WHERE id = $1 OR expires_at >= `+clock+` ORDER BY id = $1 DESC, started_at DESC LIMIT 1`, Args{db.node},
			func(l *Load) []any { return []any{&l.Node} })
	}
	if err != nil || len(takers) == 0 {
		return err
	}
	given := map[string][]string{}
	for _, id := range unheld {
		least := slices.MinFunc(takers, func(a, b Load) int { return cmp.Compare(a.Profiles+len(given[a.Node]), b.Profiles+len(given[b.Node])) })
		given[least.Node] = append(given[least.Node], id)
	}
	for node, ids := range given {
		if _, err := tx.Exec(`UPDATE leases SET node_id = $1, epoch = epoch + 1 WHERE profile_id = ANY($2)`, node, ids); err != nil {
			return err
		}
	}
	return nil
}

// Lease says who holds a profile.
type Lease struct {
	ProfileID, Profile, Node string
	Epoch                    int64
}

// Leases returns those of one node, or of all if that is empty, by the profile's name.
func (db *DB) Leases(ctx context.Context, node string) ([]Lease, error) {
	return Collect(db.ReadAll(ctx), `SELECT p.id, p.name, l.node_id, l.epoch FROM leases l JOIN profiles p ON p.id = l.profile_id
		WHERE p.name IS NOT NULL AND $1 IN ('', l.node_id) ORDER BY p.name`, Args{node},
		func(l *Lease) []any { return []any{&l.ProfileID, &l.Profile, &l.Node, &l.Epoch} })
}
