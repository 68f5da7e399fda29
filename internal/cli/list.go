package cli

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
)

type page[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}

// list follows a list's cursors to its end, or to limit items if limit is not 0.
func list[T any](ctx context.Context, c *client, path string, limit int) (page[T], error) {
	all, separator := page[T]{Items: []T{}}, "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	for cursor := ""; ; cursor = *all.Next {
		size := maxPageItems
		if limit > 0 {
			size = min(size, limit-len(all.Items))
		}
		var part page[T]
		if err := c.get(ctx, path+separator+url.Values{"limit": {number(size)}, "cursor": {cursor}}.Encode(), &part); err != nil {
			return all, err
		}
		all.Items, all.Next = append(all.Items, part.Items...), part.Next
		if all.Next == nil || limit > 0 && len(all.Items) >= limit {
			return all, nil
		}
		if *all.Next == cursor {
			return all, errors.New("the server sent the same page twice; check that no proxy drops the query")
		}
	}
}

func limitFlag(cmd *cobra.Command) *uint32 {
	return cmd.Flags().Uint32("limit", 50, "show at most this `number` of entries; 0 is all")
}

func (v *invocation) noteOlder(next *string) {
	if next != nil && !v.json {
		v.note("There are older entries; raise --limit to see them.")
	}
}

// showList prints a list as a table, or with --json as it is.
func showList[T any](ctx context.Context, v *invocation, path string, limit int, none, heading string, row func(T) []string) error {
	found, err := list[T](ctx, v.api, path, limit)
	if err != nil {
		return err
	}
	printTable(v.printer, found.Items, none, heading, row)
	v.noteOlder(found.Next)
	v.result(found)
	return nil
}
