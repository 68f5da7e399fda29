package kanban

import (
	"maps"
	"slices"
	"testing"
)

func FuzzARosterReadsBackTheSame(f *testing.F) {
	f.Add("lead=abc123 writer tester=")
	f.Add("=\ta=b=c\u00a0a")
	f.Fuzz(func(t *testing.T, stored string) {
		read := parseRoster(stored)
		if again := parseRoster(read.String()); !maps.Equal(again, read) || slices.Contains(slices.Collect(maps.Values(read)), "") {
			t.Errorf("%q is %v, and then %v", stored, read, again)
		}
	})
}
