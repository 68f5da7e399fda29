package backup

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"

	"bulkhead/internal/store"
)

// Copy replaces all that a PostgreSQL database holds, in one transaction that commits only if every table reads back
// as it is in the source. Both have today's schema. It returns each table's count, and leaves a mark for store.Marked.
func Copy(ctx context.Context, source, target *store.DB, mark string) (counts map[string]int64, err error) {
	all, err := store.Tables(ctx, store.LatestSchema())
	if err != nil {
		return nil, err
	}
	counts = map[string]int64{}
	tables := slices.DeleteFunc(slices.Clone(all), func(t store.Table) bool { return !lasts(t) })
	return counts, source.Snapshot(ctx, func(from *store.Bulk) error {
		return target.Load(ctx, func(into *store.Bulk) error {
			if err := into.Empty(all); err != nil {
				return err
			}
			for _, t := range tables {
				if err := (selection{table: t}).batches(from, func(rows [][]any) error { return into.Insert(t, rows) }); err != nil {
					return fmt.Errorf("copy %s: %w", t.Name, err)
				}
				count, same, err := compare(t, from, into)
				if err != nil {
					return err
				} else if !same {
					return fmt.Errorf("the copy of %s differs from its source", t.Name)
				}
				counts[t.Name] = count
			}
			if err := into.Settle(tables); err != nil {
				return err
			}
			return into.Mark(mark)
		})
	})
}

// Same reports whether two databases of today's schema hold the same.
func Same(ctx context.Context, a, b *store.DB) (same bool, err error) {
	tables, err := lastingTables(ctx, store.LatestSchema())
	if err != nil {
		return false, err
	}
	err = a.Snapshot(ctx, func(one *store.Bulk) error {
		return b.Snapshot(ctx, func(other *store.Bulk) (err error) {
			for _, t := range tables {
				if _, same, err = compare(t, one, other); err != nil || !same {
					break
				}
			}
			return err
		})
	})
	return same, err
}

// tally stands for a table's rows in any order, since the two databases sort text differently.
type tally struct {
	rows int64
	sum  [4]uint64
}

func compare(t store.Table, a, b *store.Bulk) (count int64, same bool, err error) {
	var tallies [2]tally
	for side, from := range []*store.Bulk{a, b} {
		own := &tallies[side]
		err := from.Rows(t, "", nil, func(row []any) error {
			data, err := json.Marshal(row)
			digest := sha256.Sum256(data)
			for i := range own.sum {
				own.sum[i] += binary.BigEndian.Uint64(digest[8*i:])
			}
			own.rows++
			return err
		})
		if err != nil {
			return 0, false, err
		}
	}
	return tallies[0].rows, tallies[0] == tallies[1], nil
}
