package cost

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"bulkhead/internal/e2e"
)

// BenchmarkNodes spreads 50 bots with 4 chats each over the nodes of one PostgreSQL. After two turns that are
// not measured, every chat takes 8, or BULKHEAD_TEST_NODE_TURNS.
func BenchmarkNodes(b *testing.B) {
	for _, count := range []int{1, 2, 3} {
		b.Run(fmt.Sprint("nodes=", count), func(b *testing.B) { onNodes(b, count) })
	}
}

func onNodes(b *testing.B, count int) {
	const bots, chats = 50, 4
	database, nodes := ownPostgres(b), make([]*e2e.Server, count)
	for i := range nodes {
		nodes[i] = e2e.New(b, database)
		nodes[i].Args = []string{"--log-level", "info", "--node", fmt.Sprint("n", i)}
		nodes[i].Start()
	}
	w := newWorkload(b, nodes[0], bots, chats, 128_000)
	e2e.Eventually(b, "every node has its share", func() bool {
		level := 0
		for _, node := range e2e.Items[struct{ Profiles []string }](nodes[0].Do(http.MethodGet, "/api/v1/nodes", nil)) {
			if len(node.Profiles) >= bots/count {
				level++
			}
		}
		return level == count
	})
	w.each(b, 2, (*seat).chat)
	cpuOfAll := func() (seconds float64) {
		for _, node := range nodes {
			seconds += node.Metric(serverCPU)
		}
		return seconds
	}

	times := scaled(b, "BULKHEAD_TEST_NODE_TURNS", 8)
	before, cpu, began := readPostgresUse(b, database), cpuOfAll(), time.Now()
	w.each(b, times, (*seat).chat)
	turns := float64(times * len(w.seats))
	b.ReportMetric(turns/time.Since(began).Seconds(), "turns/s")
	b.ReportMetric(1000*(cpuOfAll()-cpu)/turns, "cpu-ms/turn")
	after := readPostgresUse(b, database)
	b.ReportMetric(1000*(after.cpu-before.cpu)/turns, "db-cpu-ms/turn")
	b.ReportMetric((after.statements-before.statements)/turns, "statements/turn")
	b.ReportMetric((after.commits-before.commits)/turns, "commits/turn")
	b.ReportMetric((after.notices-before.notices)/turns, "notifies/turn")
	b.ReportMetric((after.wal-before.wal)/turns/1000, "wal-kB/turn")
	b.ReportMetric(0, "ns/op")
}
