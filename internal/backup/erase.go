package backup

import (
	"context"
	"path/filepath"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// EraseAction is the one action whose audit entries an erasure leaves.
const EraseAction = "profile.erase"

// Erase deletes a profile and then the traces that a deletion leaves, also those of earlier profiles of that name.
// Calling it again finishes what a failure or a crash cut short.
func (k *Keeper) Erase(ctx context.Context, name string) error {
	profileIDs, err := store.Column[string](k.DB.ReadAll(ctx),
		`SELECT profile_id FROM audit WHERE profile = $1 AND profile_id <> '' UNION SELECT id FROM profiles WHERE name = $1`, name)
	if err != nil {
		return err
	} else if len(profileIDs) == 0 {
		return profiles.NotFound(name)
	}
	if err := k.Registry.Delete(ctx, name); err != nil && (fault.As(err) == nil || fault.As(err).Kind != fault.NotFound) {
		return err
	}
	for _, id := range profileIDs {
		if err := RemoveAll(filepath.Join(k.Workspaces, id)); err != nil {
			return err
		}
		if err := k.DB.WriteAll(ctx, func(tx *store.Tx) error { return eraseTraces(tx, id, name) }); err != nil {
			return err
		}
	}
	if err := k.DB.Purge(ctx); err != nil {
		return err
	}
	if err := k.DB.Shred(ctx); err != nil {
		return fault.New(fault.Unavailable, "erase_unfinished", "%s is deleted, but its text may remain in the database's files (%v); erase it again", name, err)
	}
	return nil
}

// eraseTraces removes the tasks that the profile made. Others' tasks stay, without its words and its name.
func eraseTraces(tx *store.Tx, id, name string) error {
	const (
		made   = `(SELECT id FROM tasks WHERE maker_id = $1)`
		worked = `(SELECT task_id FROM task_runs WHERE worker_id = $1)`
	)
	byID := []string{
		`UPDATE boards SET orchestrator_id = '' WHERE orchestrator_id = $1`,
		`UPDATE tasks SET status = 'blocked', reason = 'a task that it waited for was erased'
			WHERE status = 'todo' AND id IN (SELECT child_id FROM task_links WHERE parent_id IN ` + made + `)`,
		`DELETE FROM tasks WHERE maker_id = $1`,
		`DELETE FROM task_artifacts WHERE task_id IN (SELECT task_id FROM task_runs WHERE worker_id = $1 AND NOT review)`,
		`UPDATE tasks SET summary = '', reason = '' WHERE id IN ` + worked,
		`UPDATE task_events SET text = '' WHERE kind <> 'comment' AND task_id IN ` + worked,
		// Later workers' prompts quote what it reported.
		`UPDATE task_prompts SET prompt = '' WHERE run_id IN (SELECT id FROM task_runs WHERE outcome <> 'running'
			AND (task_id IN ` + worked + ` OR task_id IN (SELECT child_id FROM task_links WHERE parent_id IN ` + worked + `)))`,
		`UPDATE task_runs SET worker = '(erased)', note = '', error = '', summary = '' WHERE worker_id = $1`,
		`UPDATE tasks SET assignee = '(erased)' WHERE assignee_id = $1`,
		`UPDATE tasks SET reviewer = '(erased)' WHERE reviewer_id = $1`,
		`DELETE FROM outbox WHERE routed_for = $1`,
	}
	for _, statement := range byID {
		if _, err := tx.Exec(statement, id); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(`UPDATE task_events SET actor = '(erased)', text = '' WHERE actor = $1 AND actor <> 'admin' OR substr(actor, 1, length($1) + 1) = $1 || '/'`, name); err != nil {
		return err
	}
	_, err := tx.Exec(`DELETE FROM audit WHERE profile = $1 AND action <> $2`, name, EraseAction)
	return err
}
