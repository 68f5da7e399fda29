package cron

import (
	"slices"
	"testing"

	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
)

func TestAChangeThatOutlastsAMoveIsToldToTheNextHolder(t *testing.T) {
	w := storetest.NewWorld(t, "")
	ctx := w.Profile("a", "")
	jobs := New(Options{DB: w.DB, Metrics: w.Options.Metrics, Log: w.Options.Log})
	var told []string
	jobs.TellThrough(func(id string) { told = append(told, id) })
	c, err := jobs.clocks.Get(ctx)
	w.Must(err)
	c.wake()
	w.Registry.Move(ctx, profiles.Elsewhere)
	c.wake()
	jobs.Wake(ctx) // as when it hears itself
	if !slices.Equal(told, []string{c.scope.ID()}) {
		t.Errorf("told %q, want the profile once", told)
	}
}
