package gateway

import (
	"context"
	"fmt"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/sessions"
	"bulkhead/internal/usage"
)

const (
	topUpHelp = "Add to a budget until it resets:\n\n- `/topup 20k PERSON`: tokens for one person, today\n" +
		"- `/topup 50k` or `/topup 2usd`: for the whole profile, today\n- `/topup 2usd month`: the same for this month"
	maxPeopleListed = 20
)

func (o order) topUp(ctx context.Context) (sessions.Event, error) {
	words := strings.Fields(argumentsOf(o.Text))
	if len(words) == 0 {
		return o.explainTopUp(ctx)
	}
	asked, err := usage.ParseTopUp(words)
	if err != nil {
		return sessions.Event{}, err
	}
	asked.ID = o.session + ":" + o.externalID // a crash can run the order again
	entry := &audit.Entry{Actor: o.person, Action: usage.TopUpAction, ProfileID: o.scope.ID(), Profile: o.scope.Name(), Outcome: audit.Started}
	if err := o.options.Audit.Record(ctx, entry); err != nil {
		return sessions.Event{}, err
	}
	done, err := o.options.Usage.TopUp(ctx, asked, false)
	if refusal := fault.As(err); refusal != nil {
		entry.Outcome, entry.Code = audit.Refused, refusal.Code
	} else if entry.Outcome = audit.Failed; err == nil {
		entry.Outcome, entry.Target = audit.Done, done.Target()
	}
	o.options.Audit.Finish(ctx, entry)
	return remark("%s A message that was refused needs sending again.", done.Text), err
}

// explainTopUp names people only where no one else reads it.
func (o order) explainTopUp(ctx context.Context) (sessions.Event, error) {
	people, err := o.options.Usage.RunningLow(ctx)
	lines := []string{topUpHelp}
	if len(people) > 0 && !o.InGroup {
		lines = append(lines, "\nThese have run low today:\n")
		for _, p := range people[:min(len(people), maxPeopleListed)] {
			lines = append(lines, fmt.Sprintf("- `%s`: %d tokens used, %d added", p.Person, p.Used, p.Added))
		}
	}
	return remark("%s", strings.Join(lines, "\n")), err
}
