package skills

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// The outcomes of a save.
const (
	created   = "created"
	updated   = "updated"
	unchanged = "unchanged"
)

// Saved is a skill after a save.
type Saved struct {
	Skill
	Outcome  string
	Warnings []string
}

// change is a transaction on one of a profile's own skills. No other change of that profile runs beside it.
type change struct {
	reader
	scope *profiles.Scope
	name  string
	now   *Skill // nil if the profile never had it

	onManaged func()
}

// turnTo makes another skill the subject of the transaction, or reads the same one again.
func (c *change) turnTo(name string) (err error) {
	c.name = name
	c.now, err = c.skill(c.id, name)
	return err
}

// reread follows any write that may leave the skill in the curator's care.
func (c *change) reread() error {
	err := c.turnTo(c.name)
	if c.now.managed() {
		c.tx.OnPossibleCommit(c.onManaged)
	}
	return err
}

func (l *Library) change(ctx context.Context, name string, fn func(*change) error) error {
	return l.changeAny(ctx, func(c *change) error {
		if err := c.turnTo(name); err != nil {
			return err
		}
		return fn(c)
	})
}

func (l *Library) changeAny(ctx context.Context, fn func(*change) error) error {
	scope, err := profiles.From(ctx)
	if err != nil {
		return err
	}
	// Also after a failure, since a commit whose answer was lost may have happened.
	defer l.Changed(scope.ID())
	return l.options.DB.Write(ctx, func(tx *store.Tx) error {
		if settings := scope.Info().Settings; settings != nil && settings.Template { // its heirs may run on other nodes
			if _, err := tx.Announce(store.SkillsChanged, scope.ID()); err != nil {
				return err
			}
		}
		if _, err := tx.Exec(`INSERT INTO skill_totals (profile_id, bytes) VALUES ($1, 0)
			ON CONFLICT (profile_id) DO UPDATE SET bytes = skill_totals.bytes`); err != nil {
			return err
		}
		return fn(&change{reader: reader{tx, shelf{id: scope.ID()}}, scope: scope, onManaged: func() { l.onManaged(ctx) }})
	})
}

// Put makes these files the skill of ctx's profile, in place of any template's of that name.
// An empty origin keeps that of a skill in use, and is User for another.
func (l *Library) Put(ctx context.Context, name string, files Files, origin string) (saved Saved, err error) {
	d, err := newDraft(name, files)
	if err != nil {
		return saved, err
	}
	err = l.change(ctx, name, func(c *change) (err error) {
		if origin == "" && c.now.inUse() {
			origin = c.now.Origin
		}
		saved, err = c.save(d, cmp.Or(origin, User), "put")
		return err
	})
	return saved, err
}

// save makes a checked draft the current version, unless that is the same already.
func (c *change) save(d *draft, origin, action string) (Saved, error) {
	encoded, err := json.Marshal(d.manifest)
	if err != nil {
		return Saved{}, err
	}
	var before Skill
	saved := Saved{Outcome: created, Warnings: d.warnings}
	if c.now != nil {
		before, saved.Outcome = *c.now, updated
	}
	digest, version, at := digestOf(encoded), before.Version, time.Now()
	if before.State == Active && digest == before.digest && origin == before.Origin {
		saved.Skill, saved.Outcome = before, unchanged
		return saved, nil
	}
	if !c.now.inUse() {
		if err := c.checkRoomForOneMore(); err != nil {
			return saved, err
		}
	}
	if digest != before.digest {
		version++
		if err := c.store(d.blobs, len(encoded)+len(d.description)); err != nil {
			return saved, err
		}
		if _, err := c.tx.Exec(`INSERT INTO skill_versions (profile_id, name, version, digest, origin, action, author, created_at, description, manifest)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
			c.name, version, digest, origin, action, c.scope.Run().Person.ID, at, d.description, string(encoded)); err != nil {
			return saved, err
		}
	}
	if _, err := c.tx.Exec(`INSERT INTO skills (profile_id, name, version, state, origin, absorbed_into, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, '', $6, $6)
		ON CONFLICT (profile_id, name) DO UPDATE SET version = $3, state = $4, origin = $5, absorbed_into = '', aged = FALSE, updated_at = $6`,
		c.name, version, Active, origin, at); err != nil {
		return saved, err
	}
	if err = c.reread(); err == nil {
		saved.Skill = *c.now
	}
	return saved, err
}

func (c *change) checkRoomForOneMore() error {
	var count int
	err := c.tx.Get(`SELECT count(*) FROM skills WHERE profile_id = $1 AND state <> $2`, store.Args{Archived}, &count)
	if err == nil && count >= maxSkills {
		return fault.New(fault.Conflict, "too_many_skills", "the profile is at its limit of %d skills; delete or merge some first", maxSkills)
	}
	return err
}

// store adds the contents that the profile does not have yet, and counts them and a version's record against its limit.
func (c *change) store(blobs map[string][]byte, added int) error {
	for digest, data := range blobs {
		if data == nil {
			data = []byte{} // not NULL
		}
		rows, err := c.tx.Exec(`INSERT INTO skill_blobs (profile_id, digest, data) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, digest, data)
		if err != nil {
			return err
		}
		added += int(rows) * len(data)
	}
	var total int64
	if err := c.tx.Get(`UPDATE skill_totals SET bytes = bytes + $2 WHERE profile_id = $1 RETURNING bytes`, store.Args{added}, &total); err != nil {
		return err
	}
	info := c.scope.Info()
	if info.Settings == nil {
		return info.Runnable()
	}
	if limit := info.Settings.Limits.WorkspaceMB; total > limit<<20 {
		return fault.New(fault.Conflict, "skills_full", "the profile's skills, with all their versions, would be over the limit of %d MiB; an admin can raise limits.workspace_mb", limit)
	}
	return nil
}

// Archive puts a skill of ctx's profile out of use, and keeps all of it. Archiving it again changes nothing.
func (l *Library) Archive(ctx context.Context, name string) error {
	skill, err := l.find(ctx, name)
	switch {
	case err != nil:
		return err
	case skill == nil:
		return notFound(name)
	case skill.shared():
		return readOnly(skill)
	}
	return l.change(ctx, name, func(c *change) error { return c.archive("") })
}

func (c *change) archive(absorbedInto string) error {
	_, err := c.tx.Exec(`UPDATE skills SET state = $3, absorbed_into = $4, aged = FALSE, updated_at = $5 WHERE profile_id = $1 AND name = $2 AND (state <> $3 OR aged)`,
		c.name, Archived, absorbedInto, time.Now())
	return err
}

func readOnly(skill *Skill) error {
	return fault.New(fault.Conflict, "skill_read_only", "%s is shared by the template %s, which alone has its history and can change it; "+
		"for a copy of this profile's own, which wins, PUT it here under the same name, or export and import it", skill.Name, skill.Template)
}
