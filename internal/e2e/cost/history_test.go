package cost

import (
	"fmt"
	"testing"

	"bulkhead/internal/e2e"
)

const serverCPU = "bulkhead_process_cpu_seconds_total"

// BenchmarkHistory measures each kind of turn beside 1,000,000 stored messages, or BULKHEAD_TEST_HISTORY, and beside a tenth of that.
// The history belongs to the very profiles, chats and board that are measured.
func BenchmarkHistory(b *testing.B) {
	most := scaled(b, "BULKHEAD_TEST_HISTORY", 1_000_000)
	for _, messages := range []int{most / 10, most} {
		b.Run(fmt.Sprint("sqlite/messages=", messages), func(b *testing.B) { besideHistory(b, "", messages) })
	}
	for _, messages := range []int{most / 10, most} {
		b.Run(fmt.Sprint("postgres/messages=", messages), func(b *testing.B) { besideHistory(b, ownPostgres(b), messages) })
	}
}

func besideHistory(b *testing.B, database string, messages int) {
	s := e2e.New(b, database)
	s.Args = []string{"--log-level", "info"}
	w := newWorkload(b, s.Start(), 4, 2, 128_000)
	w.each(b, 1, (*seat).chat)
	s.Stop()
	seedHistory(b, s, messages)
	s.Start()
	w.awaitSweep(b)
	b.ReportMetric(1000*s.Metric(serverCPU), "cpu-ms/start")
	w.each(b, 2, (*seat).everyKind)
	rounds := scaled(b, "BULKHEAD_TEST_HISTORY_ROUNDS", 10)
	for _, kind := range []struct {
		name  string
		times int // in a round
		turn  func(*seat)
	}{{"chat", 8, (*seat).chat}, {"new-chat", 4, (*seat).newChat}, {"tool", 2, (*seat).tool}, {"job", 2, (*seat).job}, {"task", 1, (*seat).task}} {
		var before postgresUse
		if database != "" {
			before = readPostgresUse(b, database)
		}
		cpu, turns := s.Metric(serverCPU), float64(rounds*kind.times*len(w.seats))
		w.each(b, rounds*kind.times, kind.turn)
		b.ReportMetric(1000*(s.Metric(serverCPU)-cpu)/turns, "cpu-ms/"+kind.name)
		if database != "" {
			after := readPostgresUse(b, database)
			b.ReportMetric(1000*(after.cpu-before.cpu)/turns, "db-cpu-ms/"+kind.name)
			b.ReportMetric((after.buffers-before.buffers)/turns, "db-pages/"+kind.name)
		}
	}
	b.ReportMetric(0, "ns/op")
}
