// Package metrics holds the server's Prometheus instruments.
package metrics

import (
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics are one server's instruments. Only counters and gauges carry a profile label,
// since a histogram for each of a thousand profiles would be tens of thousands of series.
type Metrics struct {
	Turns         *prometheus.CounterVec // profile, outcome
	TurnSeconds   prometheus.Histogram
	QueueSeconds  prometheus.Histogram
	ModelSeconds  *prometheus.HistogramVec // provider
	Tokens        *prometheus.CounterVec   // profile, direction
	ModelTokens   *prometheus.CounterVec   // profile, model, kind, direction
	ModelCost     *prometheus.CounterVec   // profile, model, kind
	Deliveries    *prometheus.CounterVec   // platform, outcome
	Refusals      *prometheus.CounterVec   // code
	Goroutines    *prometheus.GaugeVec     // name
	Panics        prometheus.Counter
	UnscopedReads *prometheus.CounterVec // resource
	Sockets       prometheus.Gauge
	SlowSockets   prometheus.Counter
	Commits       prometheus.Counter
	Writes        prometheus.Counter
	Statements    prometheus.Counter

	registry *prometheus.Registry
	prefixed prometheus.Registerer

	mu     sync.Mutex
	models map[string][]string // by profile: those with a label of their own
}

// A profile's model can be changed any number of times, and each name would leave series behind.
const (
	maxModels   = 8
	otherModels = "(other)"
)

// New makes the instruments in a registry of their own.
func New() *Metrics {
	registry := prometheus.NewRegistry()
	m := &Metrics{registry: registry, prefixed: prometheus.WrapRegistererWithPrefix("bulkhead_", registry), models: map[string][]string{}}
	seconds := []float64{.001, .005, .025, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 180, 600}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return register(m, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, labels))
	}
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return register(m, prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels))
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return register(m, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
	}

	m.Turns = counter("turns_total", "Turns that ended.", "profile", "outcome")
	m.TurnSeconds = histogram("turn_duration_seconds", "Time from storing a message to storing its outcome.").WithLabelValues().(prometheus.Histogram)
	m.QueueSeconds = histogram("queue_wait_seconds", "Time from storing a message to starting its turn.").WithLabelValues().(prometheus.Histogram)
	m.ModelSeconds = histogram("model_call_duration_seconds", "Time of a model call, retries included.", "provider")
	m.Tokens = counter("tokens_total", "Model tokens.", "profile", "direction")
	m.ModelTokens = counter("model_tokens_total", "Model tokens, by model and kind of run.", "profile", "model", "kind", "direction")
	m.ModelCost = counter("model_cost_usd_total", "The cost of model calls, by model.price.", "profile", "model", "kind")
	m.Deliveries = counter("deliveries_total", "Attempts to send a message part.", "platform", "outcome")
	m.Refusals = counter("refusals_total", "Requests and chat messages that were refused.", "code")
	m.Goroutines = gauge("goroutines", "Running goroutines that the server started.", "name")
	m.Panics = counter("panics_total", "Recovered panics. Each is a bug.").WithLabelValues()
	m.UnscopedReads = counter("unscoped_reads_total", "Refused reads with no profile scope. Each is a bug.", "resource")
	m.Sockets = gauge("websockets", "Open WebSockets.").WithLabelValues()
	m.SlowSockets = counter("websockets_dropped_total", "WebSockets dropped for reading too slowly.").WithLabelValues()
	m.Commits = counter("database_commits_total", "Database commits.").WithLabelValues()
	m.Statements = counter("database_statements_total", "Database statements, without those that begin and end transactions.").WithLabelValues()
	m.Writes = counter("database_writes_total", "Database writes. On SQLite several share a commit.").WithLabelValues()

	// An alert on an increase needs the series to exist at zero.
	m.UnscopedReads.WithLabelValues("secrets")
	m.UnscopedReads.WithLabelValues("store")
	m.Register(collectors.NewGoCollector())
	m.Register(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func register[C prometheus.Collector](m *Metrics, collector C) C {
	m.Register(collector)
	return collector
}

// Register adds a collector, whose names get the prefix bulkhead_.
func (m *Metrics) Register(collector prometheus.Collector) { m.prefixed.MustRegister(collector) }

// CountCall counts what a model call used.
func (m *Metrics) CountCall(profile, model, kind string, input, output int64, usd float64) {
	model = m.modelLabel(profile, model)
	count := func(direction string, tokens int64) {
		m.Tokens.WithLabelValues(profile, direction).Add(float64(tokens))
		m.ModelTokens.WithLabelValues(profile, model, kind, direction).Add(float64(tokens))
	}
	count("input", input)
	count("output", output)
	if usd > 0 {
		m.ModelCost.WithLabelValues(profile, model, kind).Add(usd)
	}
}

func (m *Metrics) modelLabel(profile, model string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if known := m.models[profile]; !slices.Contains(known, model) {
		if len(known) == maxModels {
			return otherModels
		}
		m.models[profile] = append(known, model)
	}
	return model
}

// Forget drops a deleted profile's series. One that has only moved keeps them, or its last counts would never be scraped.
func (m *Metrics) Forget(profile string) {
	m.mu.Lock()
	delete(m.models, profile)
	m.mu.Unlock()
	for _, counter := range []*prometheus.CounterVec{m.Turns, m.Tokens, m.ModelTokens, m.ModelCost} {
		counter.DeletePartialMatch(prometheus.Labels{"profile": profile})
	}
}

// Handler serves the exposition.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}
