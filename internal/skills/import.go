package skills

import (
	"cmp"
	"context"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
)

// ImportedSkill is a skill with the life that it had elsewhere.
type ImportedSkill struct {
	Name string `json:"name"`
	Bundle
	Origin     string    `json:"origin" enum:"user,agent"`
	State      string    `json:"state" enum:"active,stale,archived"`
	Pinned     bool      `json:"pinned,omitempty"`
	Uses       int64     `json:"uses,omitempty" minimum:"0"`
	LastUsedAt time.Time `json:"last_used_at,omitzero" required:"false"`
	CreatedAt  time.Time `json:"created_at,omitzero" required:"false"`
	UpdatedAt  time.Time `json:"updated_at,omitzero" required:"false"`
}

// Check returns why a library would refuse the files as the named skill.
func (f Files) Check(name string) error {
	_, err := newDraft(name, f)
	return err
}

// Import adds a skill to ctx's profile if isNew, which is asked inside the transaction, agrees. It never replaces one.
func (l *Library) Import(ctx context.Context, skill ImportedSkill, isNew func(*store.Tx) (bool, error)) error {
	files, err := skill.Files()
	if err != nil {
		return err
	}
	d, err := newDraft(skill.Name, files)
	if err != nil {
		return err
	}
	return l.change(ctx, skill.Name, func(c *change) error {
		if wanted, err := isNew(c.tx); err != nil || !wanted {
			return err
		}
		if c.now != nil {
			return fault.New(fault.Conflict, "skill_exists", "the profile has its own skill of that name, which is kept")
		}
		if _, err := c.save(d, skill.Origin, "put"); err != nil {
			return err
		}
		if _, err := c.tx.Announce(store.SkillsChanged, c.scope.ID()); err != nil { // another node may hold the profile
			return err
		}
		created := cmp.Or(skill.CreatedAt, time.Now())
		if _, err := c.tx.Exec(`UPDATE skills SET state = $3, pinned = $4, created_at = $5, updated_at = $6 WHERE profile_id = $1 AND name = $2`,
			skill.Name, skill.State, skill.Pinned, created, cmp.Or(skill.UpdatedAt, created)); err != nil {
			return err
		}
		_, err := c.tx.Exec(`INSERT INTO skill_uses (profile_id, holder_id, name, uses, last_used_at) VALUES ($1, $1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			skill.Name, skill.Uses, skill.LastUsedAt)
		return err
	})
}

// CallCurator has this node look at whether ctx's profile has skills to care for.
func (l *Library) CallCurator(ctx context.Context) { l.onManaged(ctx) }
