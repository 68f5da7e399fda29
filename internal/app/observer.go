package app

import (
	"context"
)

// observer puts goroutines in the metrics and their panics in the log.
type observer struct{ app *App }

func (o observer) Started(name string) { o.app.metrics.Goroutines.WithLabelValues(name).Inc() }

func (o observer) Ended(name string) {
	o.app.metrics.Goroutines.WithLabelValues(name).Dec()
	o.app.trimmer.workEnded(name)
}

func (o observer) Panicked(ctx context.Context, name string, err error) {
	o.app.metrics.Panics.Inc()
	o.app.log.ErrorContext(ctx, "a goroutine panicked; this is a bug in Bulkhead", "goroutine", name, "error", err)
}
