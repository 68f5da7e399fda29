package gateway

import (
	"context"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// budgetNotice is a usage.Courier.
func (g *Gateway) budgetNotice(ctx context.Context, text, exceptChat string) (func(*store.Tx) error, error) {
	t, err := g.tenants.Get(ctx)
	if err != nil {
		return nil, err
	}
	notices, err := t.toOwners(ctx, text)
	return func(tx *store.Tx) error {
		for _, notice := range notices {
			if strings.TrimSuffix(notice.to.Platform+":"+notice.to.Chat+":"+notice.to.Thread, ":") == exceptChat {
				continue
			}
			if err := notice.enqueue(tx); err != nil {
				return err
			}
		}
		return nil
	}, err
}

// budgetCollector works the shares out when they are scraped, so that they follow a new day or cap with no timer.
type budgetCollector struct {
	gateway *Gateway
	used    *prometheus.Desc
}

func newBudgetCollector(g *Gateway) budgetCollector {
	return budgetCollector{g, prometheus.NewDesc("budget_used_ratio", "The share of a cap that is spent in its current day or month.", []string{"profile", "cap"}, nil)}
}

func (c budgetCollector) Describe(out chan<- *prometheus.Desc) { out <- c.used }

func (c budgetCollector) Collect(out chan<- prometheus.Metric) {
	options := &c.gateway.options
	limited, cancel := context.WithTimeout(c.gateway.root, 5*time.Second)
	defer cancel()
	for _, info := range options.Registry.List() {
		if info.Settings == nil || !info.Settings.Budget.Caps() {
			continue
		}
		ctx, err := options.Registry.Enter(limited, info.Name)
		if err != nil || !profiles.HeldIn(ctx) { // only the holder's totals follow the spending
			continue
		}
		spends, _, err := options.Usage.Budget(ctx)
		if store.Failed(err) {
			return // absent series are more honest than zeros
		}
		for _, spend := range spends {
			out <- prometheus.MustNewConstMetric(c.used, prometheus.GaugeValue, spend.Used/spend.Limit, info.Name, spend.Cap)
		}
	}
}
