package app

import (
	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/watchers"
)

func (a *App) wireRetention() {
	pruner := watchers.NewPruner(a.ctx, watchers.PrunerOptions{
		Registry: a.registry, DB: a.db, Sessions: a.gateway, Audit: a.config.AuditRetention, Metrics: a.metrics, Log: a.log,
	})
	a.resumers, a.reconcilers = append(a.resumers, pruner.Resume), append(a.reconcilers, pruner.Reconcile)
	a.metrics.Register(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "disk_full", Help: "1 while new work is refused for want of disk space."}, func() float64 {
		if a.db.Room(a.ctx) != nil {
			return 1
		}
		return 0
	}))
}
