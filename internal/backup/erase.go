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
	profileIDs, known, err := idsOf(k.DB.ReadAll(ctx), name)
	if err != nil {
		return err
	} else if !known {
		return profiles.NotFound(name)
	}
	if err := k.Registry.Delete(ctx, name); err != nil && (fault.As(err) == nil || fault.As(err).Kind != fault.NotFound) {
		return err
	}
	for _, id := range profileIDs {
		if err := RemoveAll(filepath.Join(k.Workspaces, id)); err != nil {
			return err
		}
	}
	if err := k.DB.WriteAll(ctx, func(tx *store.Tx) error { return eraseTraces(tx, name, profileIDs) }); err != nil {
		return err
	}
	if err := k.DB.Purge(ctx); err != nil {
		return err
	}
	if err := k.DB.Shred(ctx); err != nil {
		return fault.New(fault.Unavailable, "erase_unfinished", "%s is deleted, but its text may remain in the database's files (%v); erase it again", name, err)
	}
	return nil
}

// idsOf returns the ids that a name has had, and whether any trace of it is left. Boards remember for longer than the audit log.
func idsOf(tx *store.Tx, name string) (profileIDs []string, known bool, err error) {
	profileIDs, err = store.Column[string](tx, `SELECT id FROM (SELECT id FROM profiles WHERE name = $1
		UNION SELECT profile_id FROM audit WHERE profile = $1
		UNION SELECT maker_id FROM tasks WHERE id = root_id AND (created_by = $1 OR `+namedIn("created_by")+`)
		UNION SELECT assignee_id FROM tasks WHERE assignee = $1
		UNION SELECT reviewer_id FROM tasks WHERE reviewer = $1
		UNION SELECT worker_id FROM task_runs WHERE worker = $1) found WHERE id <> '' AND $1 <> $2`, name, erased)
	if known = len(profileIDs) > 0; !known && err == nil && name != erased {
		err = tx.Get(`SELECT EXISTS (`+touchedTasks()+`)`, store.Args{name}, &known)
	}
	return profileIDs, known, err
}

// eraseTraces removes the tasks that the profile made. Others' tasks stay, without its words and its name.
func eraseTraces(tx *store.Tx, name string, profileIDs []string) error {
	// Every change to a task locks its board first.
	if _, err := tx.Exec(`UPDATE boards SET last_seq = last_seq`); err != nil {
		return err
	}
	touched, err := store.Column[string](tx, touchedTasks(), name)
	if err != nil {
		return err
	}
	execAll := func(arg string, statements ...string) {
		for i := 0; i < len(statements) && err == nil; i++ {
			_, err = tx.Exec(statements[i], arg)
		}
	}
	for _, task := range touched {
		// Workers' prompts quote a task and its parents.
		execAll(task, `UPDATE task_prompts SET prompt = '' WHERE run_id IN (SELECT id FROM task_runs WHERE outcome <> 'running'
			AND task_id IN (SELECT child_id FROM task_links WHERE parent_id = $1 UNION SELECT id FROM tasks WHERE id = $1))`)
		if err == nil {
			err = eraseWords(tx, name, task)
		}
	}
	removeTasks := func(arg, condition string) {
		execAll(arg, `UPDATE tasks SET status = 'blocked', reason = 'a task that it waited for was erased' WHERE status = 'todo'
			AND id IN (SELECT child_id FROM task_links WHERE parent_id IN (SELECT id FROM tasks WHERE `+condition+`))`,
			`DELETE FROM tasks WHERE `+condition)
	}
	for _, id := range profileIDs {
		removeTasks(id, `maker_id = $1`)
		execAll(id, `UPDATE boards SET orchestrator_id = '' WHERE orchestrator_id = $1`, `DELETE FROM outbox WHERE routed_for = $1`)
	}
	// What it made in the course of another's task stays only to hold a result that is not its own.
	execAll(name, `UPDATE tasks SET created_by = '`+erased+`', title = '`+erased+`', body = '', skills = ''
		WHERE `+namedIn("created_by")+` AND status IN ('done', 'archived') AND summary <> ''`)
	removeTasks(name, namedIn("created_by"))
	execAll(name,
		`UPDATE task_runs SET worker = '`+erased+`', note = '', error = '', summary = '' WHERE worker = $1`,
		`UPDATE tasks SET assignee = '`+erased+`' WHERE assignee = $1`,
		`UPDATE tasks SET reviewer = '`+erased+`' WHERE reviewer = $1`,
		`UPDATE task_events SET actor = '`+erased+`' WHERE `+namedIn("actor"),
		`DELETE FROM audit WHERE profile = $1 AND action <> '`+EraseAction+`'`)
	return err
}
