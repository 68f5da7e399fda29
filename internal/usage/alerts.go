package usage

import (
	"context"
	"strings"

	"bulkhead/internal/audit"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// The levels of an alert, which are also its actions in the audit log.
const (
	levelWarning = "budget.warning"
	levelReached = "budget.reached"
)

// maxPeopleAlerts is how many alerts about single people reach the owners' chats in a day, since an open bot can have thousands.
const maxPeopleAlerts = 20

// Courier prepares a notice for the owners of ctx's profile in any chat but the one named, and
// returns the step that queues it.
type Courier func(ctx context.Context, text, exceptChat string) (queue func(*store.Tx) error, err error)

// TellThrough sets the way to the owners. Call it before the first Reserve.
func (l *Ledger) TellThrough(courier Courier) { l.courier = courier }

type alert struct {
	limit
	level string
	spent int64
}

// mark is what makes two alerts the same.
type mark struct {
	name, person, level, period string
	most                        int64
}

func (l limit) mark(level string) mark { return mark{l.name, l.person, level, l.period, l.most} }

func (a *account) warnIfNearlyUsed(ctx context.Context, scope *profiles.Scope, day string, limits []limit) {
	var alerts []alert
	// If the totals cannot be read, the next call warns.
	_ = a.withTotals(ctx, day, func(t *totals) {
		for _, l := range limits {
			l = t.raised(l)
			if spent := t.spent(l); l.nearlyUsed(spent) {
				alerts = append(alerts, alert{l, levelWarning, spent})
			}
		}
	})
	a.raise(ctx, scope, alerts)
}

// raise reports the alerts that are new. One that cannot be stored is left for the next call.
func (a *account) raise(ctx context.Context, scope *profiles.Scope, alerts []alert) {
	for _, next := range alerts {
		m := next.mark(next.level)
		fresh, toOwners := a.claim(m)
		if !fresh {
			continue
		}
		if err := a.announce(ctx, scope, next, toOwners); err != nil {
			a.options.Log.ErrorContext(ctx, "cannot store a budget alert", "cap", next.setting(), "error", err)
			a.mu.Lock()
			delete(a.totals.alerted, m)
			a.mu.Unlock()
		}
	}
}

func (a *account) claim(m mark) (fresh, toOwners bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.totals.alerted[m] {
		return false, false
	}
	aboutPeople := 0
	for earlier := range a.totals.alerted {
		if earlier.person != "" {
			aboutPeople++
		}
	}
	a.totals.alerted[m] = true
	return true, m.person == "" || aboutPeople < maxPeopleAlerts
}

// announce stores the alert and its notice in one commit, so that no crash repeats or loses either.
func (a *account) announce(ctx context.Context, scope *profiles.Scope, alert alert, toOwners bool) (err error) {
	person := scope.Run().Person
	text, heading, refusedChat := alert.warning(scope.Name(), alert.spent), "Budget warning", ""
	if alert.level == levelReached {
		text, heading, refusedChat = alert.reached(scope.Name(), alert.spent), "Budget reached", person.Chat
	}
	queue := func(*store.Tx) error { return nil }
	if toOwners && a.courier != nil {
		if queue, err = a.courier(ctx, heading+": "+text+".", refusedChat); err != nil {
			return err
		}
	}
	var changed int64
	err = a.options.DB.WriteHeld(ctx, func(tx *store.Tx) (err error) {
		changed, err = tx.Exec(`INSERT INTO budget_alerts (profile_id, cap, person, level, period, amount) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (profile_id, cap, person, level) DO UPDATE SET period = $5, amount = $6 WHERE budget_alerts.period <> $5 OR budget_alerts.amount <> $6`,
			alert.name, alert.person, alert.level, alert.period, alert.most)
		if err != nil || changed == 0 {
			return err
		}
		return queue(tx)
	})
	if err != nil || changed == 0 {
		return err
	}
	a.options.Log.WarnContext(ctx, strings.ToLower(heading), "cap", alert.setting(), "detail", text)
	return a.options.Audit.Record(ctx, &audit.Entry{
		Actor: person.ID, Action: alert.level, ProfileID: scope.ID(), Profile: scope.Name(), Target: alert.setting(), Outcome: audit.Done,
	})
}
