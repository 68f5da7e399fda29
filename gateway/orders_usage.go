package gateway

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/sessions"
	"bulkhead/internal/usage"
	"bulkhead/profiles"
)

// usage shows the sender's own. Costs and the profile's totals are for an owner, where no one else reads them.
func (o order) usage(ctx context.Context) (sessions.Event, error) {
	now, private := time.Now().In(o.settings.Location()), o.Role == profiles.Owner && !o.InGroup
	var own, all []string
	for _, period := range []struct{ name, layout string }{{"today", time.DateOnly}, {"this month", "2006-01"}} {
		query, err := usage.ParseQuery(now.Format(period.layout), now.Format(period.layout), "person")
		if err != nil {
			return sessions.Event{}, err
		}
		rows, err := o.options.Usage.Report(ctx, query, 0, math.MaxInt32)
		if err != nil {
			return sessions.Event{}, err
		}
		if private {
			all = append(all, usageLine("This profile, "+period.name, rows, true))
		}
		rows = slices.DeleteFunc(rows, func(row usage.Row) bool { return row.Person != o.person })
		own = append(own, usageLine("You, "+period.name, rows, private))
	}
	return remark("%s", strings.Join(append(own, all...), "\n")), nil
}

func usageLine(title string, rows []usage.Row, withCost bool) string {
	total, calls := usage.Total(rows), "calls"
	if total.Calls == 1 {
		calls = "call"
	}
	line := fmt.Sprintf("- %s: %d model %s, %d tokens in, %d out", title, total.Calls, calls, total.InputTokens, total.OutputTokens)
	if withCost && total.CostUSD > 0 {
		line += fmt.Sprintf(", $%.4f", total.CostUSD)
	}
	return line
}
