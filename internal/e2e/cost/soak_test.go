package cost

import (
	"fmt"
	"testing"
	"time"

	"bulkhead/internal/e2e"
	"bulkhead/internal/store/storetest"
)

// BenchmarkSoak takes 200,000 turns, or BULKHEAD_TEST_SOAK, and reports what the server holds at five points.
// Of each 25 turns, 12 are in chats that go on and 10 in new ones; one calls tools, one is a job and one a task.
func BenchmarkSoak(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { soak(b, "") })
	b.Run("postgres", func(b *testing.B) { soak(b, storetest.Postgres(b)) })
}

func soak(b *testing.B, database string) {
	const turnsInRound, points = 25, 5
	s := e2e.New(b, database)
	s.Args = []string{"--log-level", "warn"}
	w := newWorkload(b, s.Start(), 10, 2, 8000) // a window that the chats soon fill, so that they are summarised again and again
	rounds := max(1, scaled(b, "BULKHEAD_TEST_SOAK", 200_000)/(points*turnsInRound*len(w.seats)))
	for point := 1; point <= points; point++ {
		for range rounds {
			w.each(b, 1, func(s *seat) {
				s.everyKind()
				s.chat()
				s.chat()
				for range 9 {
					s.chat()
					s.newChat()
				}
			})
		}
		time.Sleep(3 * time.Second) // a server collects its garbage after a second without work
		at := fmt.Sprintf("@%06d", point*rounds*turnsInRound*len(w.seats))
		b.ReportMetric(s.Metric("bulkhead_process_resident_memory_bytes")/(1<<20), "rss-MiB"+at)
		b.ReportMetric(s.Metric("bulkhead_go_memstats_heap_alloc_bytes")/(1<<20), "heap-MiB"+at)
		b.ReportMetric(s.Metric("bulkhead_go_goroutines"), "goroutines"+at)
		b.ReportMetric(s.Metric("bulkhead_process_open_fds"), "descriptors"+at)
	}
	b.ReportMetric(0, "ns/op")
}
