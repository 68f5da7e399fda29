package usage

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"bulkhead/profiles"
)

const monthLayout = "2006-01"

// limit is one cap in its current period.
type limit struct {
	name    string // the key under budget, or under people
	person  string // empty for the profile's
	monthly bool
	dollars bool
	most    int64 // tokens or money
	period  string
	resets  time.Time

	added        int64 // the part of most that is from top-ups
	ownersMayAdd int64 // to a cap of the profile
}

// limitsOf returns the caps of a profile at a moment in its time zone, the monthly ones first.
func limitsOf(budget profiles.Budget, now time.Time) (limits []limit) {
	if !budget.Caps() {
		return nil
	}
	inMoney := func(usd float64) int64 {
		if usd > 0 {
			return max(1, int64(fromDollars(usd)))
		}
		return 0
	}
	for _, l := range []limit{
		{name: "monthly_usd", monthly: true, dollars: true, most: inMoney(budget.MonthlyUSD)},
		{name: "monthly_tokens", monthly: true, most: budget.MonthlyTokens},
		{name: "daily_usd", dollars: true, most: inMoney(budget.DailyUSD)},
		{name: "daily_tokens", most: budget.DailyTokens},
	} {
		if l.most > 0 {
			l.ownersMayAdd = int64(min(float64(l.most)*float64(budget.OwnerTopUpPercent)/100, math.MaxInt64/2))
			l.most = min(l.most, math.MaxInt64/2) // which leaves room for top-ups
			limits = append(limits, l.at(now))
		}
	}
	return limits
}

// limitsOn returns the caps on a run, and the day that it is for its profile.
func (l *Ledger) limitsOn(scope *profiles.Scope) (limits []limit, day string, err error) {
	info := scope.Info()
	if info.Settings == nil {
		return nil, "", info.Runnable()
	}
	now := l.now().In(info.Settings.Location())
	limits = limitsOf(info.Settings.Budget, now)
	if most := scope.Access().DailyTokens; most > 0 {
		limits = append(limits, limit{name: "daily_tokens", person: scope.Run().Person.ID, most: min(most, math.MaxInt64/2)}.at(now))
	}
	return limits, now.Format(time.DateOnly), nil
}

func (l limit) at(now time.Time) limit {
	year, month, day := now.Date()
	layout := time.DateOnly
	if l.monthly {
		layout, month, day = monthLayout, month+1, 0
	}
	l.period, l.resets = now.Format(layout), time.Date(year, month, day+1, 0, 0, 0, 0, now.Location())
	if l.resets.Format(layout) == l.period { // the clocks go forward at midnight, so there is none
		l.resets = l.resets.Add(time.Hour)
	}
	return l
}

func (l limit) measure(a amount) int64 {
	if l.dollars {
		return int64(a.cost)
	}
	return a.tokens()
}

func (l limit) nearlyUsed(spent int64) bool { return spent >= l.most-l.most/5 }

func (l limit) setting() string {
	if l.person != "" {
		return fmt.Sprintf("people.named.%q.%s", l.person, l.name)
	}
	return "budget." + l.name
}

func (l limit) unit() string {
	if l.dollars {
		return "usd"
	}
	return "tokens"
}

func (l limit) every() string {
	if l.monthly {
		return "monthly"
	}
	return "daily"
}

func (l limit) current() string {
	if l.monthly {
		return "this month"
	}
	return "today"
}

func (l limit) value(n int64) float64 {
	if l.dollars {
		return money(n).dollars()
	}
	return float64(n)
}

func (l limit) resetsAt() string {
	return l.resets.Format("15:04 on 2 January") + " (" + l.resets.Location().String() + ")"
}

// standing says how much of the cap is used.
func (l limit) standing(profile string, spent int64) string {
	who := "profile " + profile
	if l.person != "" {
		who = l.person + " in " + who
	}
	return fmt.Sprintf("%s has used %d%% of the %s budget (%s)", who, int64(100*float64(spent)/float64(l.most)), l.every(), share(l.unit(), l.value(spent), l.value(l.most)))
}

func (l limit) warning(profile string, spent int64) string {
	return fmt.Sprintf("%s; model calls stop at the cap, `%s`, which resets at %s", l.standing(profile, spent), l.setting(), l.resetsAt())
}

func (l limit) reached(profile string, spent int64) string {
	if spent == 0 {
		return fmt.Sprintf("%s, but it is too small for one model call; raise `%s`, or give the profile fewer `toolsets`; %s",
			l.standing(profile, spent), l.setting(), l.howToTopUp(profile))
	}
	return fmt.Sprintf("%s, which leaves too little for the next model call; it resets at %s, or raise `%s`; %s",
		l.standing(profile, spent), l.resetsAt(), l.setting(), l.howToTopUp(profile))
}

// Spend is how much of one of a profile's caps is used.
type Spend struct {
	Cap      string    `json:"cap" enum:"daily_tokens,monthly_tokens,daily_usd,monthly_usd"`
	Unit     string    `json:"unit" enum:"tokens,usd"`
	Used     float64   `json:"used"`
	Limit    float64   `json:"limit" doc:"With its top-ups"`
	ResetsAt time.Time `json:"resets_at"`

	Added        float64 `json:"added,omitempty" doc:"By top-ups, until it resets"`
	OwnersMayAdd float64 `json:"owners_may_add,omitempty" doc:"What is left of budget.owner_top_up_percent"`
}

// String is for people, such as "$1.25 of $5.00".
func (s Spend) String() string { return share(s.Unit, s.Used, s.Limit) }

func share(unit string, used, most float64) string {
	if unit == "usd" {
		return Dollars(used) + " of " + Dollars(most)
	}
	return fmt.Sprintf("%.0f of %.0f tokens", used, most)
}

// Dollars shows a sum to the cent, or a small one with all that it takes to tell it from nothing.
func Dollars(usd float64) string {
	text := strconv.FormatFloat(usd, 'f', 9, 64)
	cents := len(text) - 7
	if usd >= 1 {
		return "$" + strconv.FormatFloat(usd, 'f', 2, 64)
	}
	return "$" + text[:cents] + strings.TrimRight(text[cents:], "0")
}

// Budget returns the spend of ctx's profile against each of its caps, with a warning for each that
// is nearly used or has been reached.
func (l *Ledger) Budget(ctx context.Context) (spends []Spend, warnings []string, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, nil, err
	}
	settings := scope.Info().Settings
	if settings == nil || settings.Template || !settings.Budget.Caps() {
		return nil, nil, nil
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return nil, nil, err
	}
	now := l.now().In(settings.Location())
	err = a.withTotals(ctx, now.Format(time.DateOnly), func(t *totals) {
		for _, c := range limitsOf(settings.Budget, now) {
			c = t.raised(c)
			spent := t.spent(c)
			spends = append(spends, Spend{
				Cap: c.name, Unit: c.unit(), Used: c.value(spent), Limit: c.value(c.most), ResetsAt: c.resets,
				Added: c.value(c.added), OwnersMayAdd: c.value(c.ownersMayAdd),
			})
			if spent >= c.most || t.alerted[c.mark(levelReached)] {
				warnings = append(warnings, c.reached(scope.Name(), spent))
			} else if c.nearlyUsed(spent) {
				warnings = append(warnings, c.warning(scope.Name(), spent))
			}
		}
	})
	return spends, warnings, err
}
