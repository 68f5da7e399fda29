package cluster

import "github.com/prometheus/client_golang/prometheus"

type counts struct{ gains, lapses, catchUps prometheus.Counter }

func (n *Node) registerMetrics() counts {
	gauge := func(name, help string, value func() int) {
		n.options.Metrics.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(value()) }))
	}
	counter := func(name, help string) prometheus.Counter {
		c := prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
		n.options.Metrics.Register(c)
		return c
	}
	gauge("nodes", "The nodes that this one knows of, itself included.", func() int { return 1 + len(*n.peers.Load()) })
	gauge("profiles_held", "The profiles that run on this node.", func() (count int) {
		if !n.db.Shared() {
			return len(n.options.Registry.List())
		}
		for _, scope := range n.holdings() {
			if scope.Held() {
				count++
			}
		}
		return count
	})
	return counts{
		gains:    counter("profiles_gained_total", "Profiles whose lease this node took up."),
		lapses:   counter("lease_lapses_total", "Times that this node stopped its work because it could not renew its lease."),
		catchUps: counter("catch_ups_total", "Times that this node looked for stored work because a signal from another may have been lost."),
	}
}
