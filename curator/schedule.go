package curator

import (
	"context"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// A profile's interval counts from its last run, or else from its first managed skill.
const selectSince = `SELECT p.name, COALESCE(max(c.last_run_at), min(s.created_at)) FROM skills s JOIN profiles p ON p.id = s.profile_id
	LEFT JOIN curator_schedules c ON c.profile_id = s.profile_id WHERE p.name IS NOT NULL AND ` + skills.IsManaged

func readSince(tx *store.Tx, query string) (map[string]time.Time, error) {
	found := map[string]time.Time{}
	return found, tx.Each(query, nil, func(row store.Row) (bool, error) {
		var name string
		var since time.Time
		err := row.Scan(&name, &since)
		found[name] = since
		return true, err
	})
}

// Scheduled returns, by name, each profile that has a managed skill and when its interval began.
func (c *Curator) Scheduled(ctx context.Context) (map[string]time.Time, error) {
	return readSince(c.options.DB.ReadAll(ctx), selectSince+` GROUP BY p.name`)
}

func markRun(tx *store.Tx, at time.Time) error {
	_, err := tx.Exec(`INSERT INTO curator_schedules (profile_id, last_run_at) VALUES ($1, $2) ON CONFLICT (profile_id) DO UPDATE SET last_run_at = $2`, at)
	return err
}

// due returns when the next scheduled run may start, or zero if the profile has no managed skill.
func (c *Curator) due(ctx context.Context, settings profiles.Curator) (time.Time, error) {
	found, err := readSince(c.options.DB.Read(ctx), selectSince+` AND s.profile_id = $1 GROUP BY p.name`)
	if err != nil || len(found) == 0 {
		return time.Time{}, err
	}
	at := found[profiles.NameIn(ctx)].Add(time.Duration(settings.Interval))
	if at.After(now()) {
		return at, nil
	}
	// Only conversations count, or an hourly job would keep the curator away for good.
	var lastTurn time.Time
	err = c.options.DB.Read(ctx).Get(`SELECT COALESCE(max(e.created_at), 0) FROM sessions s JOIN events e ON e.profile_id = s.profile_id AND e.session_id = s.id
		WHERE s.profile_id = $1 AND s.updated_at > $2 AND s.realm NOT LIKE 'run:%' AND e.seq > s.last_seq - 1000 AND e.kind <> 'notice'`,
		store.Args{now().Add(-time.Duration(settings.MinIdle))}, &lastTurn)
	if idle := lastTurn.Add(time.Duration(settings.MinIdle)); idle.After(at) {
		at = idle
	}
	return at, err
}

// Tick starts a run in ctx's profile if one is due. It returns when to tick again, which is
// never if the profile has no managed skill, or a fault if the profile may not start work.
func (c *Curator) Tick(ctx context.Context) (again time.Time, err error) {
	d, err := c.sit(ctx)
	if err != nil {
		return again, err
	}
	defer d.Unlock()
	settings, err := settingsOf(ctx)
	if err != nil {
		return again, err
	}
	if again, err = c.due(ctx, settings.Curator); err != nil || again.IsZero() || again.After(now()) {
		return again, err
	}
	if d.reviewing == nil {
		_, err = c.begin(ctx, d, settings.Curator, bySchedule, false)
	}
	return now().Add(max(time.Duration(settings.Curator.Interval), time.Second)), err
}

// Overview is the state of one profile's curator.
type Overview struct {
	Review    string        `json:"review" enum:"none,propose,apply"`
	NextRunAt time.Time     `json:"next_run_at,omitzero" doc:"The earliest time; left out if no run is scheduled"`
	Proposals []string      `json:"proposals" nullable:"false" doc:"The runs whose changes wait for an owner"`
	Skills    []skills.Care `json:"skills" nullable:"false"`
}

// Overview describes ctx's profile.
func (c *Curator) Overview(ctx context.Context) (o Overview, err error) {
	settings, err := settingsOf(ctx)
	if settings == nil || err != nil && fault.As(err) == nil {
		return o, err
	}
	if o.Review = settings.Curator.Review; err == nil {
		if o.NextRunAt, err = c.due(ctx, settings.Curator); err != nil {
			return o, err
		}
		if o.NextRunAt.After(now().AddDate(heldYears/2, 0, 0)) {
			o.NextRunAt = time.Time{}
		}
	}
	if o.Proposals, err = store.Column[string](c.options.DB.Read(ctx), `SELECT id FROM curator_runs WHERE profile_id = $1 AND change_set = $2 ORDER BY seq`,
		proposed); err != nil {
		return o, err
	}
	o.Skills, err = c.options.Skills.Cares(ctx)
	return o, err
}
