package usage

import (
	"context"
	"time"

	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// CountTurn counts a turn that is about to call a model for the first time. The count is stored with that call's usage,
// and so needs no write of its own.
func (l *Ledger) CountTurn(ctx context.Context, model profiles.Model) error {
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return err
	}
	day, run := l.todayOf(scope.Info()), scope.Run()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.note(entry{day, Call{Model: model}.subject().model, string(run.Kind), run.Person.ID}, change{turns: 1})
	return nil
}

func (l *Ledger) todayOf(info *profiles.Info) string {
	zone := time.UTC
	if info.Settings != nil {
		zone = info.Settings.Location()
	}
	return l.now().In(zone).Format(time.DateOnly)
}

// Day is what was done on one day.
type Day struct {
	Day     string  `json:"day" doc:"In each profile's time zone"`
	Turns   int64   `json:"turns" doc:"Messages and background runs that went to a model"`
	Tokens  int64   `json:"tokens"`
	CostUSD float64 `json:"cost_usd"`
}

const selectDays = `SELECT u.day, CAST(sum(u.turns) AS BIGINT), CAST(sum(u.input + u.output) AS BIGINT), CAST(sum(u.cost) AS BIGINT)
	FROM profiles p JOIN usage u ON u.profile_id = p.id WHERE p.name IS NOT NULL AND u.day BETWEEN $2 AND $3 AND `

// Activity returns the last days of ctx's profile, oldest first and with no gaps.
func (l *Ledger) Activity(ctx context.Context, days int) ([]Day, error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return nil, err
	}
	a, err := l.accounts.Get(ctx)
	if err != nil {
		return nil, err
	}
	if err := a.save(); err != nil {
		return nil, err
	}
	return readDays(l.options.DB.Read(ctx), `p.id = $1`, nil, l.todayOf(scope.Info()), days)
}

// ActivityOfAll is Activity over every profile. It ends on the latest day that any of them has reached.
func (l *Ledger) ActivityOfAll(ctx context.Context, all []*profiles.Info, days int) ([]Day, error) {
	if err := l.saveAll(); err != nil {
		return nil, err
	}
	last := l.todayOf(&profiles.Info{})
	for i, info := range all {
		if today := l.todayOf(info); i == 0 || today > last {
			last = today
		}
	}
	return readDays(l.options.DB.ReadAll(ctx), `$1`, store.Args{true}, last, days)
}

func readDays(tx *store.Tx, whose string, args store.Args, last string, count int) ([]Day, error) {
	end, err := time.Parse(time.DateOnly, last)
	if err != nil {
		return nil, err
	}
	days, byName := make([]Day, count), map[string]*Day{}
	for i := range days {
		days[i].Day = end.AddDate(0, 0, i+1-count).Format(time.DateOnly)
		byName[days[i].Day] = &days[i]
	}
	return days, tx.Each(selectDays+whose+` GROUP BY 1`, append(args, days[0].Day, last), func(row store.Row) (bool, error) {
		var d Day
		var cost money
		err := row.Scan(&d.Day, &d.Turns, &d.Tokens, &cost)
		if d.CostUSD = cost.dollars(); byName[d.Day] != nil {
			*byName[d.Day] = d
		}
		return true, err
	})
}
