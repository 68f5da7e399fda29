package usage

import (
	"context"
	"errors"

	"bulkhead/internal/store"
)

// totals are a profile's settled calls as of one day, stored or not.
type totals struct {
	day              string
	today, thisMonth amount
	people           map[string]int64 // today's tokens
	alerted          map[mark]bool
	topUps           map[capKey]added
	stale            bool // a top-up has been written since
}

func monthOf(day string) string { return day[:len(monthLayout)] }

func (t *totals) add(e entry, used amount) {
	if monthOf(e.day) == monthOf(t.day) {
		t.thisMonth = t.thisMonth.plus(used)
	}
	if e.day == t.day {
		t.today = t.today.plus(used)
		t.people[e.person] += used.tokens()
	}
}

func (t *totals) spent(l limit) int64 {
	switch {
	case l.person != "":
		return t.people[l.person]
	case l.monthly:
		return l.measure(t.thisMonth)
	}
	return l.measure(t.today)
}

// withTotals calls use under the account's lock. It reads the database once a day, and after a top-up.
func (a *account) withTotals(ctx context.Context, day string, use func(*totals)) error {
	useIfLoaded := func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		loaded := a.totals != nil && a.totals.day == day && !a.totals.stale
		if loaded {
			use(a.totals)
		}
		return loaded
	}
	if useIfLoaded() {
		return nil
	}
	// With no write under way or in doubt, each call is either in the database or pending.
	a.saving.Lock()
	defer a.saving.Unlock()
	if useIfLoaded() {
		return nil
	}
	if err := a.writeUnsure(); err != nil {
		return err
	}
	loaded, err := readTotals(a.options.DB.Read(ctx), day)
	if err != nil {
		return err
	}
	learnt, err := readLessons(a.options.DB.Read(ctx), day)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lessons.recall(day, learnt)
	for e, c := range a.pending {
		loaded.add(e, c.used)
	}
	a.totals = loaded
	use(loaded)
	return nil
}

func readTotals(tx *store.Tx, day string) (*totals, error) {
	t, month := &totals{day: day, people: map[string]int64{}, alerted: map[mark]bool{}}, monthOf(day)
	sums := tx.Each(`SELECT day, CASE WHEN day = $2 THEN person ELSE '' END, CAST(sum(input) AS BIGINT), CAST(sum(output) AS BIGINT), CAST(sum(cost) AS BIGINT)
		FROM usage WHERE profile_id = $1 AND day BETWEEN $3 AND $4 GROUP BY 1, 2`, store.Args{day, month + "-01", month + "-31"}, func(row store.Row) (bool, error) {
		var e entry
		var used amount
		if err := row.Scan(&e.day, &e.person, &used.input, &used.output, &used.cost); err != nil {
			return false, err
		}
		t.add(e, used)
		return true, nil
	})
	marks, err := store.Collect(tx, `SELECT cap, person, level, period, amount FROM budget_alerts WHERE profile_id = $1 AND period IN ($2, $3)`,
		store.Args{day, month}, func(m *mark) []any { return []any{&m.name, &m.person, &m.level, &m.period, &m.most} })
	for _, m := range marks {
		t.alerted[m] = true
	}
	topUps, unread := readTopUps(tx, day)
	t.topUps = topUps
	return t, errors.Join(sums, err, unread)
}
