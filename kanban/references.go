package kanban

import (
	"strings"

	"bulkhead/internal/skills"
	"bulkhead/internal/store"
)

// SkillReferences implements skills.Referrer, with the open tasks that tx's profile has, reviews or may yet be given.
func (*Boards) SkillReferences(tx *store.Tx) (found []skills.Reference, err error) {
	err = tx.Each(`SELECT id, assignee_id = $1, skills, title || ' ' || body FROM tasks
		WHERE board IN (SELECT board FROM board_members WHERE profile_id = $1) AND `+unfinished+`
		AND (assignee_id IN ($1, '') OR reviewer_id = $1) ORDER BY board, seq`, nil, func(row store.Row) (bool, error) {
		r, assigned, listed := skills.Reference{Kind: "task"}, false, ""
		err := row.Scan(&r.ID, &assigned, &listed, &r.Text)
		if assigned {
			r.Skills = strings.Fields(listed)
		} else { // the list is not this profile's to rewrite
			r.Text += " " + listed
		}
		found = append(found, r)
		return true, err
	})
	return found, err
}

// RelistSkills implements skills.Referrer.
func (*Boards) RelistSkills(tx *store.Tx, was skills.Reference, now []string) (bool, error) {
	if _, err := store.Column[string](tx, tx.Locking(`SELECT name FROM boards WHERE name IN (SELECT board FROM tasks WHERE assignee_id = $1 AND id = $2)`), was.ID); err != nil {
		return false, err
	}
	changed, err := tx.Exec(`UPDATE tasks SET skills = $4 WHERE assignee_id = $1 AND id = $2 AND skills = $3`, was.ID, strings.Join(was.Skills, " "), strings.Join(now, " "))
	return changed == 1, err
}
