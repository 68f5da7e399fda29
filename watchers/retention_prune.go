package watchers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"bulkhead/internal/store"
)

// Rows are found by a read, so that the writer is held only for a short batch of deletions by key.
const (
	prunePage  = 10_000
	pruneBatch = 100
)

func (r rule) ownerID() string { return cmp.Or(r.owner, "r.profile_id") }

// due picks a profile's rows that are older than $2.
func (r rule) due() string {
	return r.table + ` AS r WHERE ` + r.ownerID() + ` = $1 AND ` + r.age + ` < $2 AND ` + r.settled
}

// oldest is the age of one profile's oldest row that may expire.
type oldest struct {
	profileID string
	at        time.Time
}

// survey asks about all profiles at once.
func (r rule) survey(tx *store.Tx, before time.Time) ([]oldest, error) {
	return store.Collect(tx, `SELECT `+r.ownerID()+`, min(`+r.age+`) FROM `+r.table+` AS r WHERE `+r.age+` < $1 AND `+r.settled+` GROUP BY 1`,
		store.Args{before}, func(o *oldest) []any { return []any{&o.profileID, &o.at} })
}

func (p *Pruner) pruneSessions(ctx context.Context, r rule, before time.Time) error {
	for after := ""; ; {
		found, err := store.Column[string](p.options.DB.Read(ctx), `SELECT r.id FROM `+r.due()+` AND r.id > $3 ORDER BY r.id LIMIT $4`, before, after, prunePage)
		if err != nil {
			return err
		}
		for _, after = range found {
			removed, err := r.session(ctx, after, before)
			if p.count(r.kind, removed); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
		if len(found) < prunePage {
			return nil
		}
	}
}

func (p *Pruner) pruneRows(ctx context.Context, r rule, before time.Time) error {
	key := "r.rowid"
	if p.options.DB.Shared() {
		key = "r.ctid"
	}
	// The key may name another row by now, so the conditions are checked again.
	statement := `DELETE FROM ` + r.due() + ` AND ` + key + ` = $3`
	for {
		keys, err := store.Column[string](p.options.DB.Read(ctx), `SELECT CAST(`+key+` AS TEXT) FROM `+r.due()+` LIMIT $3`, before, prunePage)
		if err != nil {
			return err
		}
		for batch := range slices.Chunk(keys, pruneBatch) {
			err := p.options.DB.WriteHeld(ctx, func(tx *store.Tx) error {
				var total int64
				for _, key := range batch {
					removed, err := r.remove(tx, statement, before, key)
					if total += removed; err != nil {
						return err
					}
				}
				tx.OnCommit(func() { p.count(r.kind, total) })
				return nil
			})
			if err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
		}
		if len(keys) < prunePage {
			return nil
		}
	}
}

func (r rule) remove(tx *store.Tx, statement string, before time.Time, key string) (int64, error) {
	if r.handOn == "" {
		return tx.Exec(statement, before, key)
	}
	removed, err := store.Column[int64](tx, statement+` RETURNING id`, before, key)
	if err == nil && len(removed) > 0 {
		_, err = tx.Exec(r.handOn, removed[0])
	}
	return int64(len(removed)), err
}

// pruneAudit is any node's work, since the log belongs to no profile. An entry with no outcome may be of something that still runs.
func (p *Pruner) pruneAudit(ctx context.Context) error {
	const due = ` FROM audit WHERE at < $1 AND (outcome <> 'started' OR at < $2)`
	before, abandoned := time.Now().Add(-p.options.Audit), time.Now().Add(-day)
	for ctx.Err() == nil {
		found, err := store.Column[int64](p.options.DB.ReadAll(ctx), `SELECT id`+due+` ORDER BY id LIMIT $3`, before, abandoned, pruneBatch)
		if err != nil || len(found) == 0 {
			return err
		}
		err = p.options.DB.WriteAll(ctx, func(tx *store.Tx) error {
			removed, err := tx.Exec(`DELETE`+due+` AND id BETWEEN $3 AND $4`, before, abandoned, found[0], found[len(found)-1])
			tx.OnCommit(func() { p.count("audit", removed) })
			return err
		})
		if err != nil || len(found) < pruneBatch {
			return err
		}
	}
	return nil
}
