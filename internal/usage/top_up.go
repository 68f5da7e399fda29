package usage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// TopUpAction is a top-up's action in the audit log.
const TopUpAction = "budget.top_up"

// These keep a raised cap from overflowing, and a profile's rows few.
const (
	maxTopUpTokens  = 1_000_000_000_000
	maxTopUpDollars = 1_000_000
	maxTopUps       = 2000 // in a month
)

// TopUp adds to one cap until it resets.
type TopUp struct {
	Tokens int64   `json:"tokens,omitempty" doc:"Give this or usd"`
	USD    float64 `json:"usd,omitempty"`
	Period string  `json:"period,omitempty" enum:"day,month" doc:"By default day"`
	Person string  `json:"person,omitempty" maxLength:"128" doc:"PLATFORM:USER_ID, for that person's allowance instead of the profile's cap"`
	ID     string  `json:"id,omitempty" maxLength:"128" doc:"The same id again adds nothing"`
}

// ToppedUp is a top-up that is in force.
type ToppedUp struct {
	Cap    string    `json:"cap"`
	Person string    `json:"person,omitempty"`
	Unit   string    `json:"unit" enum:"tokens,usd"`
	Added  float64   `json:"added"`
	EndsAt time.Time `json:"ends_at"`
	Text   string    `json:"text" doc:"The same for people"`
}

// Target is how the audit log names it.
func (t ToppedUp) Target() string {
	if t.Person != "" {
		return t.Person + " " + t.Cap + " +" + plain(t.Added)
	}
	return t.Cap + " +" + plain(t.Added)
}

// added is the sum of a cap's top-ups in its current period.
type added struct{ all, byOwners int64 }

type capKey struct{ name, person string }

func readTopUps(tx *store.Tx, day string) (map[capKey]added, error) {
	sums := map[capKey]added{}
	return sums, tx.Each(`SELECT cap, person, CAST(sum(amount) AS BIGINT), CAST(sum(CASE WHEN by_admin THEN 0 ELSE amount END) AS BIGINT)
		FROM top_ups WHERE profile_id = $1 AND period IN ($2, $3) GROUP BY 1, 2`, store.Args{day, monthOf(day)}, func(row store.Row) (bool, error) {
		var key capKey
		var sum added
		err := row.Scan(&key.name, &key.person, &sum.all, &sum.byOwners)
		sums[key] = sum
		return true, err
	})
}

// raised returns a cap with its top-ups.
func (t *totals) raised(l limit) limit {
	sum := t.topUps[capKey{l.name, l.person}]
	l.most, l.added, l.ownersMayAdd = l.most+sum.all, sum.all, max(0, l.ownersMayAdd-sum.byOwners)
	return l
}

// TopUp raises a cap of ctx's profile, which this node must hold. The caller has checked that an owner or an admin asks.
func (l *Ledger) TopUp(ctx context.Context, asked TopUp, byAdmin bool) (ToppedUp, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return ToppedUp{}, err
	}
	settings := scope.Info().Settings
	if settings == nil || settings.Template {
		return ToppedUp{}, scope.Info().Runnable()
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return ToppedUp{}, err
	}
	now := l.now().In(settings.Location())
	day := now.Format(time.DateOnly)
	c, amount, err := asked.measured(now)
	if err != nil {
		return ToppedUp{}, err
	}
	if c.person == "" {
		c, err = among(limitsOf(settings.Budget, now), c)
	} else {
		err = a.checkHasAllowance(ctx, settings.People, day, c.person)
	}
	if err != nil {
		return ToppedUp{}, err
	}
	request := cmp.Or(asked.ID, ids.New())

	a.saving.Lock() // no reading of the totals overlaps the write
	defer a.saving.Unlock()
	err = l.options.DB.WriteHeld(ctx, func(tx *store.Tx) error { return c.storeTopUp(tx, day, request, amount, byAdmin) })
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.totals != nil {
		a.totals.stale = true // even after an error, since the commit may have happened
	}
	if err != nil {
		return ToppedUp{}, err
	}
	return ToppedUp{Cap: c.name, Person: c.person, Unit: c.unit(), Added: c.value(amount), EndsAt: c.resets,
		Text: fmt.Sprintf("Added %s to the %s budget of %s, until %s.", c.show(amount), c.every(), cmp.Or(c.person, "profile "+scope.Name()), c.resetsAt())}, nil
}

func among(limits []limit, wanted limit) (limit, error) {
	if i := slices.IndexFunc(limits, func(l limit) bool { return l.name == wanted.name }); i >= 0 {
		return limits[i], nil
	}
	has := "; to add to a person's allowance, name the person"
	if len(limits) > 0 {
		has = ", but it has"
		for _, l := range limits {
			has += fmt.Sprintf(" `%s` (add to it as in `%s`)", l.setting(), l.topUpWords(l.suggestion()))
		}
	}
	return wanted, fault.New(fault.Invalid, "no_such_cap", "this profile has no `%s`%s", wanted.setting(), has)
}

// checkHasAllowance keeps a mistyped id from looking like a success.
func (a *account) checkHasAllowance(ctx context.Context, people profiles.People, day, person string) error {
	own := people.Named[person].DailyTokens
	has := isSet(own)
	err := a.withTotals(ctx, day, func(t *totals) {
		seen := t.people[person] > 0 || slices.Contains(t.peopleAlerted(), person)
		has = has || own == nil && seen && (isSet(people.Members.DailyTokens) || isSet(people.Guests.DailyTokens))
	})
	if err == nil && !has {
		err = fault.New(fault.Invalid, "no_allowance", "nobody with that id has an allowance in use today; give the id as the budget notice does, such as telegram:1001")
	}
	return err
}

func isSet(most *int64) bool { return most != nil && *most > 0 }

func (l limit) storeTopUp(tx *store.Tx, day, request string, amount int64, byAdmin bool) error {
	var same bool
	err := tx.Get(`SELECT cap = $3 AND person = $4 AND amount = $5 AND period = $6 FROM top_ups WHERE profile_id = $1 AND request = $2`,
		store.Args{request, l.name, l.person, amount, l.period}, &same)
	if err == nil && !same {
		return fault.New(fault.Conflict, "id_reused", "that id belongs to an earlier top-up; use a new one")
	} else if !errors.Is(err, store.ErrNoRows) {
		return err
	}
	if l.person == "" && !byAdmin {
		sums, err := readTopUps(tx, day)
		if err != nil {
			return err
		}
		if err := l.checkOwnersMayAdd(amount, sums[capKey{name: l.name}].byOwners); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(`DELETE FROM top_ups WHERE profile_id = $1 AND period < $2`, monthOf(day)); err != nil {
		return err
	}
	var count int
	if err := tx.Get(`SELECT count(*) FROM top_ups WHERE profile_id = $1`, nil, &count); err != nil {
		return err
	} else if count >= maxTopUps {
		return fault.New(fault.Conflict, "too_many_top_ups", "a profile takes at most %d top-ups in a month; raise the cap in its settings", maxTopUps)
	}
	_, err = tx.Exec(`INSERT INTO top_ups (profile_id, request, cap, person, period, amount, by_admin) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		request, l.name, l.person, l.period, amount, byAdmin)
	return err
}

func (l limit) checkOwnersMayAdd(amount, already int64) error {
	switch left := max(0, l.ownersMayAdd-already); {
	case l.ownersMayAdd == 0:
		return fault.New(fault.Forbidden, "admin_only", "only the server's admin can add to `%s`, unless they set `budget.owner_top_up_percent`", l.setting())
	case amount > left:
		return fault.New(fault.Forbidden, "top_up_too_large", "owners may add %s to `%s` %s, of which %s is left; the server's admin can add more",
			l.show(l.ownersMayAdd), l.setting(), l.current(), l.show(left))
	}
	return nil
}

// PersonSpend is the day of a person whose allowance has run low.
type PersonSpend struct {
	Person string `json:"person"`
	Used   int64  `json:"used_tokens"`
	Added  int64  `json:"added_tokens" doc:"By today's top-ups"`
}

func (t *totals) peopleAlerted() (people []string) {
	for m := range t.alerted {
		if m.person != "" {
			people = append(people, m.person)
		}
	}
	slices.Sort(people)
	return slices.Compact(people)
}

// RunningLow lists the people of ctx's profile who have come to 80% of their allowance today, or to its end, by id.
func (l *Ledger) RunningLow(ctx context.Context) (people []PersonSpend, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return nil, err
	}
	err = a.withTotals(ctx, l.todayOf(scope.Info()), func(t *totals) {
		for _, person := range t.peopleAlerted() {
			people = append(people, PersonSpend{person, t.people[person], t.topUps[capKey{"daily_tokens", person}].all})
		}
	})
	return people, err
}
