package curator

import (
	"cmp"
	"context"
	"slices"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/runs"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Accept applies the changes that a run proposed. If skills are named it applies only theirs, and the rest become a proposal of their own.
func (c *Curator) Accept(ctx context.Context, id string, only ...string) (Curation, error) {
	run, err := c.decide(ctx, id, proposed, applied, func(run Curation, set skills.ChangeSet) (Curation, error) {
		if err := run.checkTouches(only); err != nil {
			return run, err
		}
		chosen, left := set.Split(only)
		if len(only) == 0 || len(left.Steps) == 0 {
			return c.apply(ctx, run, set, true, func(*store.Tx) error { return nil })
		}
		rest := run
		rest.ID, rest.Transitions, rest.Changes = ids.New(), []skills.Transition{}, changesIn(left, run.Changes)
		run.Rest, run.Changes = rest.ID, changesIn(chosen, run.Changes)
		return c.apply(ctx, run, chosen, true, func(tx *store.Tx) error {
			if err := c.insert(tx, &rest); err != nil {
				return err
			}
			return save(tx, rest, left)
		})
	})
	if err == nil { // a run that was applied before may have left these out
		err = run.checkTouches(only)
	}
	return run, err
}

func changesIn(set skills.ChangeSet, all []skills.Revision) []skills.Revision {
	return slices.DeleteFunc(slices.Clone(all), func(change skills.Revision) bool { return !set.Touches(change.Skill) })
}

func (r Curation) checkTouches(names []string) error {
	for _, name := range names {
		if name == "" || !slices.ContainsFunc(r.Changes, func(change skills.Revision) bool { return change.Skill == name || change.Into == name }) {
			return fault.New(fault.Invalid, "not_in_change_set", "the run %s has no change to a skill of that name; see the report of %s", r.ID, cmp.Or(r.Rest, "the run"))
		}
	}
	return nil
}

// Reject closes a proposal. Its skills are no news to the next review.
func (c *Curator) Reject(ctx context.Context, id string) (Curation, error) {
	return c.decide(ctx, id, proposed, rejected, func(run Curation, _ skills.ChangeSet) (Curation, error) {
		run.ChangeSet = rejected
		return run, c.options.DB.Write(ctx, func(tx *store.Tx) error { return save(tx, run, skills.ChangeSet{}) })
	})
}

// Undo takes back the changes that a run applied. With force it does so over later changes to the same skills.
func (c *Curator) Undo(ctx context.Context, id string, force bool) (Curation, error) {
	return c.decide(ctx, id, applied, undone, func(run Curation, set skills.ChangeSet) (Curation, error) {
		run.ChangeSet = undone
		tell := c.compose(ctx, othersThan(ctx), run)
		return run, c.options.Skills.Undo(ctx, set, force, func(tx *store.Tx) error {
			if err := save(tx, run, set); err != nil {
				return err
			}
			return tell(tx)
		})
	})
}

// decide moves a change set from one state to another. The same decision again changes nothing.
func (c *Curator) decide(ctx context.Context, id, from, to string, move func(Curation, skills.ChangeSet) (Curation, error)) (Curation, error) {
	d, err := c.sit(ctx)
	if err != nil {
		return Curation{}, err
	}
	defer d.Unlock()
	run, set, err := c.load(ctx, id)
	switch {
	case err != nil || run.ChangeSet == to:
		return run, err
	case run.ChangeSet == "":
		return run, fault.New(fault.Conflict, "no_change_set", "the run %s is %s and has no merges or edits; to bring back a skill that it archived, restore that skill", id, run.Status)
	case run.ChangeSet != from:
		return run, fault.New(fault.Conflict, "change_set_not_"+from, "the changes of the run %s were %s, and only %s ones can be %s", id, run.ChangeSet, from, to)
	}
	return move(run, set)
}

func (c *Curator) apply(ctx context.Context, run Curation, set skills.ChangeSet, accepted bool, also func(*store.Tx) error) (Curation, error) {
	run.ChangeSet = applied
	chat := runs.Owners
	if accepted {
		chat = othersThan(ctx)
	}
	tell := c.compose(ctx, chat, run)
	err := c.options.Skills.Apply(ctx, set, accepted, func(tx *store.Tx, set skills.ChangeSet) error {
		run.References = set.Relisted
		if err := save(tx, run, set); err != nil {
			return err
		}
		return cmp.Or(also(tx), tell(tx))
	})
	return run, err
}

// othersThan is where to tell of a decision. One that was made in a chat has its answer there.
func othersThan(ctx context.Context) string {
	if scope, err := profiles.From(ctx); err == nil && scope.Run().Person.Chat != "api" {
		return ""
	}
	return runs.Owners
}

// compose prepares a run's report as a notice. A chat that cannot be reached does not hold up the run.
func (c *Curator) compose(ctx context.Context, chat string, run Curation) func(*store.Tx) error {
	post, err := c.options.Host.Compose(ctx, runs.Notice{Chat: chat, Text: run.Describe(inChat)})
	if err != nil {
		c.options.Log.WarnContext(ctx, "cannot tell the owners of the curator's run", "run", run.ID, "error", err)
		return func(*store.Tx) error { return nil }
	}
	return func(tx *store.Tx) error {
		_, err := post(tx)
		return err
	}
}
