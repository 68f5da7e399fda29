package store

import (
	"cmp"
	"context"
	"time"

	"bulkhead/profiles"
)

// How many rows one commit purges, so that other profiles' writes get through between.
const (
	purgeBatch      = 500
	largePurgeBatch = 4 // of rows that can hold megabytes
)

// LoadProfiles implements profiles.Storage.
func (db *DB) LoadProfiles(ctx context.Context, after int64) (stored profiles.Stored, err error) {
	tx := db.ReadAll(ctx)
	if after == profiles.FromTheStart {
		if stored.Revision, err = db.Revision(ctx); err != nil {
			return stored, err
		}
		stored.Records, err = Collect(tx, `SELECT id, name, document, managed, rejected, paused, created_at FROM profiles WHERE name IS NOT NULL`, nil, func(r *profiles.Record) []any {
			return []any{&r.ID, &r.Name, &r.Document, &r.Managed, &r.Rejected, &r.Paused, &r.Created}
		})
		return stored, err
	}
	// One statement, so that a name cannot be seen in two profiles. The || keeps the planner to the index on revision.
	stored.Revision = after
	err = tx.Each(`SELECT c.revision, c.subject, COALESCE(p.name, ''), COALESCE(p.document, ''), COALESCE(p.managed, FALSE), COALESCE(p.rejected, ''),
		COALESCE(p.paused, FALSE), COALESCE(p.created_at, 0) FROM changes c LEFT JOIN profiles p ON p.id = c.subject
		WHERE c.revision > $1 AND c.kind || '' = 'profile' ORDER BY c.revision`, Args{after}, func(row Row) (bool, error) {
		var r profiles.Record
		err := row.Scan(&stored.Revision, &r.ID, &r.Name, &r.Document, &r.Managed, &r.Rejected, &r.Paused, &r.Created)
		if r.Name == "" {
			stored.Deleted = append(stored.Deleted, r.ID)
		} else {
			stored.Records = append(stored.Records, r)
		}
		return true, err
	})
	return stored, err
}

// changeProfiles runs fn unless a profile has changed after the revision seen.
func (db *DB) changeProfiles(ctx context.Context, ids []string, seen int64, fn func(tx *Tx) error) (revision int64, err error) {
	err = db.WriteAll(ctx, func(tx *Tx) (err error) {
		if _, err := tx.Announce(ProfileChanged); err != nil {
			return err
		}
		var missed int
		if err := tx.Get(`SELECT count(*) FROM changes WHERE revision > $1 AND kind || '' = 'profile'`, Args{seen}, &missed); err != nil || missed > 0 {
			return cmp.Or(err, profiles.ErrStale)
		}
		if revision, err = tx.Announce(ProfileChanged, ids...); err != nil {
			return err
		}
		return fn(tx)
	})
	return revision, err
}

// SaveProfiles implements profiles.Storage. New ones go to the nodes that hold the fewest.
func (db *DB) SaveProfiles(ctx context.Context, records []profiles.Record, seen int64) (int64, error) {
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.ID
	}
	return db.changeProfiles(ctx, ids, seen, func(tx *Tx) error {
		holder, fresh := db.node, int64(0)
		if db.Shared() {
			holder = nobody
		}
		for _, r := range records {
			if _, err := tx.Exec(`INSERT INTO profiles (id, name, document, managed, rejected, paused, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)
				ON CONFLICT (id) DO UPDATE SET name = $2, document = $3, managed = $4, rejected = $5, paused = $6`,
				r.ID, r.Name, string(r.Document), r.Managed, r.Rejected, r.Paused, r.Created); err != nil {
				return err
			}
			added, err := tx.Exec(`INSERT INTO leases (profile_id, node_id, epoch) VALUES ($1, $2, 1) ON CONFLICT DO NOTHING`, r.ID, holder)
			if fresh += added; err != nil {
				return err
			}
		}
		if fresh == 0 || !db.Shared() {
			return nil
		}
		return db.place(tx)
	})
}

// DeleteProfile implements profiles.Storage. It leaves the bulk of the rows to Purge.
func (db *DB) DeleteProfile(ctx context.Context, id string, seen int64) (int64, error) {
	return db.changeProfiles(ctx, []string{id}, seen, func(tx *Tx) error {
		for _, table := range []string{"tokens", "secrets", "data_keys", "bot_claims"} {
			if _, err := tx.Exec(`DELETE FROM `+table+` WHERE profile_id = $1`, id); err != nil {
				return err
			}
		}
		_, err := tx.Exec(`UPDATE profiles SET name = NULL, document = '' WHERE id = $1`, id)
		return err
	})
}

// Deleted returns the ids of the deleted profiles that are not purged yet.
func (db *DB) Deleted(ctx context.Context) ([]string, error) {
	return Column[string](db.ReadAll(ctx), `SELECT id FROM profiles WHERE name IS NULL AND (rejected <> $1 OR created_at < $2)`,
		arriving, time.Now().Add(-arrivalPatience))
}

// Purge removes what deleted profiles left. If it is cut short, the next call goes on.
func (db *DB) Purge(ctx context.Context) error {
	deleted, err := db.Deleted(ctx)
	if err != nil {
		return err
	}
	row := "rowid"
	if db.dialect == postgresDialect {
		row = "ctid"
	}
	for _, id := range deleted {
		for _, table := range []struct {
			name  string
			batch int64
		}{
			{"files", largePurgeBatch}, {"skill_blobs", largePurgeBatch}, {"curator_runs", largePurgeBatch},
			{"imported_items", purgeBatch}, {"one_offs", purgeBatch}, {"routed_chats", purgeBatch}, {"skill_versions", purgeBatch}, {"usage", purgeBatch}, {"message_rates", purgeBatch}, {"approvals", purgeBatch}, {"job_runs", purgeBatch},
			{"search_entries", purgeBatch}, {"events", purgeBatch}, {"inbox", purgeBatch}, {"outbox", purgeBatch}, {"sessions", purgeBatch},
		} {
			statement := `DELETE FROM ` + table.name + ` WHERE ` + row + ` IN (SELECT ` + row + ` FROM ` + table.name + ` WHERE profile_id = $1 LIMIT $2)`
			if err := db.deleteInBatches(ctx, statement, id, table.batch); err != nil {
				return err
			}
		}
		// The small tables follow by cascade.
		if err := db.deleteInBatches(ctx, `DELETE FROM profiles WHERE id IN (SELECT id FROM profiles WHERE id = $1 LIMIT $2)`, id, purgeBatch); err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) deleteInBatches(ctx context.Context, statement, profileID string, batch int64) error {
	for removed := batch; removed == batch; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err := db.WriteAll(ctx, func(tx *Tx) (err error) {
			removed, err = tx.Exec(statement, profileID, batch)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
