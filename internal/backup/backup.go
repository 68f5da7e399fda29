package backup

import (
	"context"
	"io"

	"bulkhead/internal/store"
)

// Write writes a backup of a database at one moment, and then of its profiles' workspaces unless that folder is "".
func Write(ctx context.Context, out io.Writer, db *store.DB, workspaces string) error {
	var w *writer
	var profileIDs []string
	err := db.Snapshot(ctx, func(from *store.Bulk) error {
		schema, err := from.Schema()
		if err != nil {
			return err
		}
		tables, err := lastingTables(ctx, schema)
		if err != nil {
			return err
		}
		if profileIDs, err = store.Column[string](from.Tx, `SELECT id FROM profiles WHERE name IS NOT NULL`); err != nil {
			return err
		}
		w, err = newWriter(out, Manifest{Schema: schema})
		for i := 0; i < len(tables) && err == nil; i++ {
			err = w.addRows(from, selection{table: tables[i]})
		}
		return err
	})
	if err == nil && workspaces != "" {
		err = w.addWorkspaces(workspaces, profileIDs, true)
	}
	if err != nil {
		return err
	}
	return w.finish()
}
