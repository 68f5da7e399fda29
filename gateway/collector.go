package gateway

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/internal/store"
)

// collector reads the queues, channels and jobs when they are scraped, so that idle ones cost nothing.
type collector struct {
	gateway                                            *Gateway
	depth, age, running, state, contact, profiles, lag *prometheus.Desc
}

func newCollector(g *Gateway) *collector {
	return &collector{
		gateway:  g,
		depth:    prometheus.NewDesc("queue_depth", "Messages that are not answered (inbox) or not delivered (outbox).", []string{"queue"}, nil),
		age:      prometheus.NewDesc("queue_oldest_age_seconds", "Age of the oldest of them.", []string{"queue"}, nil),
		running:  prometheus.NewDesc("turns_running", "Turns that hold a slot.", nil, nil),
		state:    prometheus.NewDesc("channel_state", "1 for the state that a bot is in.", []string{"profile", "platform", "state"}, nil),
		contact:  prometheus.NewDesc("channel_last_contact_timestamp_seconds", "When a bot last had good contact with its platform.", []string{"profile", "platform"}, nil),
		profiles: prometheus.NewDesc("profiles", "Profiles by state. One that waits for its model key counts as ready.", []string{"state"}, nil),
		lag:      prometheus.NewDesc("job_lag_seconds", "How long ago a profile's most overdue job should have started.", []string{"profile"}, nil),
	}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{c.depth, c.age, c.running, c.state, c.contact, c.profiles, c.lag} {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	g := c.gateway
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(g.root, 5*time.Second)
	defer cancel()
	for queue, query := range map[string]string{
		"inbox":  `SELECT count(*), COALESCE(min(received_at), 0) FROM inbox WHERE state = 'open'`,
		"outbox": `SELECT count(*), COALESCE(min(created_at), 0) FROM outbox WHERE state = 'pending'`,
	} {
		var depth int
		var oldest time.Time
		if err := g.options.DB.ReadAll(ctx).Get(query, nil, &depth, &oldest); err != nil {
			continue // an absent series is more honest than a zero
		}
		age := 0.0
		if depth > 0 {
			age = time.Since(oldest).Seconds()
		}
		gauge(c.depth, float64(depth), queue)
		gauge(c.age, age, queue)
	}

	total := 0
	for _, t := range g.allTenants() {
		if !t.held() {
			continue
		}
		_, running := g.scheduler.load(t.queue)
		total += running
		for _, ch := range t.channels {
			status := ch.currentStatus()
			if status.State != "" {
				gauge(c.state, 1, t.scope.Name(), ch.platform.Name(), status.State)
			}
			if !status.LastContact.IsZero() {
				gauge(c.contact, float64(status.LastContact.Unix()), t.scope.Name(), ch.platform.Name())
			}
		}
	}
	gauge(c.running, float64(total))

	due := c.nextJobs(ctx)
	counts := map[string]int{"ready": 0, "paused": 0, "template": 0, "broken": 0}
	for _, info := range g.options.Registry.List() {
		counts[stateOf(info)]++
		if at, scheduled := due[info.ID]; scheduled && info.Runnable() == nil {
			gauge(c.lag, max(0, time.Since(at).Seconds()), info.Name)
		}
	}
	for state, count := range counts {
		gauge(c.profiles, float64(count), state)
	}
}

// nextJobs returns when each profile, by id, has a job due. It reads the database, and covers profiles that are
// not held here, so that the lag grows even if no node runs them. A job that waits for its own last run is not late.
func (c *collector) nextJobs(ctx context.Context) map[string]time.Time {
	due := map[string]time.Time{}
	err := c.gateway.options.DB.ReadAll(ctx).Each(`SELECT profile_id, min(next_at) FROM jobs j WHERE state = 'active' AND (waits_for = '' OR NOT EXISTS
		(SELECT 1 FROM job_runs r WHERE r.profile_id = j.profile_id AND r.id = j.waits_for AND r.state = 'running')) GROUP BY profile_id`,
		nil, func(row store.Row) (bool, error) {
			var id string
			var at time.Time
			err := row.Scan(&id, &at)
			due[id] = at
			return true, err
		})
	if err != nil {
		return nil
	}
	return due
}
