package backup

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"bulkhead/internal/store"
)

const (
	batchBytes    = 1 << 20 // rows are handled in batches of about this size
	batchRows     = 500
	maxChunkBytes = 256 << 20 // a batch can end with one very large row
)

// lasts is false for what a server makes again by itself, or what only a running one can use.
func lasts(t store.Table) bool {
	return !slices.Contains([]string{"nodes", "node_calls", "leases", "changes", "revision", "search_entries", "search_progress", "browser_sessions", "sign_ins"}, t.Name)
}

// lastingTables returns every other table of a schema version, so that none is left out by mistake.
func lastingTables(ctx context.Context, schema int64) ([]store.Table, error) {
	if schema > store.LatestSchema() {
		return nil, newer("schema", schema, store.LatestSchema())
	}
	tables, err := store.Tables(ctx, schema)
	return slices.DeleteFunc(tables, func(t store.Table) bool { return !lasts(t) }), err
}

// selection is some rows of a table.
type selection struct {
	table  store.Table
	clause string
	args   store.Args
	edit   func(record) (keep bool, err error) // may be nil
}

// record is a row whose columns go by name.
type record struct {
	table  store.Table
	values []any
}

func (r record) get(column string) any        { return r.values[r.table.Index(column)] }
func (r record) set(column string, value any) { r.values[r.table.Index(column)] = value }

func (r record) text(column string) string {
	text, _ := r.get(column).(string)
	return text
}

func (s selection) batches(from *store.Bulk, take func(rows [][]any) error) error {
	var rows [][]any
	size := 0
	err := from.Rows(s.table, s.clause, s.args, func(row []any) error {
		if s.edit != nil {
			if keep, err := s.edit(record{s.table, row}); !keep || err != nil {
				return err
			}
		}
		for _, value := range row {
			switch value := value.(type) {
			case string:
				size += len(value)
			case []byte:
				size += len(value)
			}
		}
		if rows = append(rows, row); size < batchBytes && len(rows) < batchRows {
			return nil
		}
		full := rows
		rows, size = nil, 0
		return take(full)
	})
	if err != nil || len(rows) == 0 {
		return err
	}
	return take(rows)
}

func (w *writer) addRows(from *store.Bulk, s selection) error {
	chunks := 0
	return s.batches(from, func(rows [][]any) error {
		var chunk bytes.Buffer
		encoder := json.NewEncoder(&chunk)
		encoder.SetEscapeHTML(false)
		err := encoder.Encode(s.table.Names())
		for _, row := range rows {
			err = errors.Join(err, encoder.Encode(row))
		}
		if err != nil {
			return err
		}
		if chunk.Len() > maxChunkBytes {
			return fmt.Errorf("a row of %s is larger than a backup can hold", s.table.Name)
		}
		chunks++
		w.summary.Rows[s.table.Name] += int64(len(rows))
		return w.addBytes(fmt.Sprintf("%s/%s/%d.jsonl", tablesFolder, s.table.Name, chunks), chunk.Bytes())
	})
}

func decodeRows(t store.Table, chunk io.Reader) (rows [][]any, err error) {
	decoder := json.NewDecoder(chunk)
	var names []string
	if decoder.Decode(&names) != nil || !slices.Equal(names, t.Names()) {
		return nil, damaged("the columns of " + t.Name + " are not those of its schema")
	}
	unreadable := damaged("a row of " + t.Name + " cannot be read")
	for {
		var cells []json.RawMessage
		if err := decoder.Decode(&cells); errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil || len(cells) != len(names) || len(rows) == batchRows {
			return nil, unreadable
		}
		row := make([]any, len(cells))
		for i, cell := range cells {
			if row[i], err = decodeCell(t.Columns[i], cell); err != nil {
				return nil, unreadable
			}
		}
		rows = append(rows, row)
	}
}

func decodeCell(column store.Field, cell json.RawMessage) (any, error) {
	if string(cell) == "null" {
		return nil, nil //nolint:nilnil // SQL's NULL
	}
	switch column.Type {
	case "TEXT":
		return decodeAs[string](cell)
	case "BOOLEAN":
		return decodeAs[bool](cell)
	case "BYTEA":
		return decodeAs[[]byte](cell)
	default:
		return decodeAs[int64](cell)
	}
}

func decodeAs[T any](cell json.RawMessage) (any, error) {
	var value T
	err := json.Unmarshal(cell, &value)
	return value, err
}
