package cost

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

// BenchmarkProfiles starts a server that has BULKHEAD_TEST_PROFILES (10,000) profiles, each with a key and no bot, and leaves it alone.
func BenchmarkProfiles(b *testing.B) {
	const settling, rest = 10 * time.Second, 30 * time.Second
	count := scaled(b, "BULKHEAD_TEST_PROFILES", 10_000)
	provider := model.Start(b, func(r model.Request) model.Answer { return model.Answer{Text: strings.ToUpper(r.Key)} })
	s := e2e.New(b, "")
	s.Args = []string{"--log-level", "info"}
	seedProfiles(b, s.Start(), count, provider.URL)
	s.Stop()

	began := time.Now()
	s.Start().Do(http.MethodGet, "/readyz", nil).Want(http.StatusOK)
	ready, last := time.Since(began), fmt.Sprint("p", count-1)
	if reply := s.Ask(last, "s", "hello"); reply != strings.ToUpper("key-of-"+last) {
		b.Fatalf("%s answered %q", last, reply)
	}
	answered, started := time.Since(began), footprintOf(b, s.PID())
	if loaded := s.Metric(`bulkhead_profiles{state="ready"}`); loaded != float64(count) {
		b.Fatalf("%v of %d profiles are ready", loaded, count)
	}

	time.Sleep(settling)
	const counter = "bulkhead_database_statements_total"
	first, second := s.Metric(counter), s.Metric(counter) // a scrape makes statements of its own
	if first == 0 {
		b.Fatalf("%s has counted nothing", counter)
	}
	time.Sleep(time.Second)
	before := footprintOf(b, s.PID())
	time.Sleep(rest)
	after := footprintOf(b, s.PID())

	b.ReportMetric(ready.Seconds(), "ready-s")
	b.ReportMetric(answered.Seconds(), "answered-s")
	b.ReportMetric(started.cpu.Seconds(), "start-cpu-s")
	b.ReportMetric((after.cpu-before.cpu).Seconds()*1000, "cpu-ms-in-30s")
	b.ReportMetric(s.Metric(counter)-second-(second-first), "statements-in-30s")
	b.ReportMetric(started.resident/(1<<20), "MiB-at-start")
	b.ReportMetric(after.resident/(1<<20), "MiB")
	b.ReportMetric(0, "ns/op")
}

func seedProfiles(b *testing.B, s *e2e.Server, count int, modelURL string) {
	const workers = 32
	var file strings.Builder
	for i := range count {
		fmt.Fprintf(&file, "---\n%s\n", profileOn(modelURL, fmt.Sprintf("name: p%d, soul: You answer the customers of shop %[1]d.", i)))
	}
	s.Do(http.MethodPost, "/api/v1/apply", file.String()).Want(http.StatusOK)
	var all sync.WaitGroup
	for worker := range workers {
		own := s.As(e2e.AdminToken)
		all.Go(func() {
			for i := worker; i < count; i += workers {
				name := fmt.Sprint("p", i)
				if r, err := own.Try(http.MethodPut, e2e.ProfilePath(name, "secrets", "KEY"), map[string]string{"value": "key-of-" + name}); r.Status != http.StatusNoContent {
					b.Errorf("the key of %s: %v %s", name, err, r.Body)
					return
				}
			}
		})
	}
	all.Wait()
}
