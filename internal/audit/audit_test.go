package audit_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"bulkhead/internal/audit"
	"bulkhead/internal/store/storetest"
)

func TestMain(m *testing.M) { os.Exit(storetest.Run(m)) }

func scrub(_ context.Context, text string) string {
	return strings.ReplaceAll(text, "acme-shop", "[redacted]")
}

func TestASecretThatSpellsAProfilesNameDoesNotHideItsEntries(t *testing.T) {
	storetest.Each(t, func(t *testing.T, url string) {
		w := storetest.NewWorld(t, url)
		log := audit.New(w.DB, w.Options.Metrics, w.Options.Log, scrub)
		w.Must(log.Record(w.Ctx, &audit.Entry{ProfileID: "an-id", Profile: "acme-shop"}, &audit.Entry{Profile: "acme-shop", Target: "acme-shop"}))
		entries, err := log.List(w.Ctx, "", "", 0, 10)
		w.Must(err)
		if typed, known := entries[0], entries[1]; known.Profile != "acme-shop" || typed.Profile != "[redacted]" || typed.Target != "[redacted]" {
			t.Errorf("recorded %+v", entries)
		}
	})
}

func TestAFloodOfRefusalsIsCountedButNotStoredAndHidesNobodyElses(t *testing.T) {
	w := storetest.NewWorld(t, "")
	log := audit.New(w.DB, w.Options.Metrics, w.Options.Log, scrub)
	const flood = 5000
	for range flood {
		log.Refuse(w.Ctx, "flooder", audit.Entry{Actor: "flooder", Code: "forbidden"})
	}
	log.Refuse(w.Ctx, "another", audit.Entry{Actor: "another", Code: "forbidden"})
	entries, err := log.List(w.Ctx, "", "", 0, flood)
	w.Must(err)
	counted := testutil.ToFloat64(w.Options.Metrics.Refusals.WithLabelValues("forbidden"))
	if len(entries) <= 1000 || len(entries) > flood/2 || entries[0].Actor != "another" || counted != flood+1 {
		t.Errorf("stored %d, the last by %s, and counted %v", len(entries), entries[0].Actor, counted)
	}
}
