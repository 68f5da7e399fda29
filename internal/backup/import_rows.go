package backup

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/internal/sessions"
	"bulkhead/internal/skills"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

var sessionID = lazy.Regexp(`\b[0-9a-f]{32}\b`)

// arrival turns a profile's rows into those of its copy.
type arrival struct {
	oldID, newID string
	transfer     *secrets.Transfer // nil without secrets
	leftOut      []string          // names of secrets
	sessions     map[string]string // a session's id depends on its profile's
}

func (a *arrival) copyRows(ctx context.Context, source, target *store.DB) error {
	tables, err := lastingTables(ctx, store.LatestSchema())
	if err != nil {
		return err
	}
	a.sessions = map[string]string{}
	return source.Snapshot(ctx, func(from *store.Bulk) error {
		err := from.Each(`SELECT id, realm, name FROM sessions WHERE profile_id = $1`, store.Args{a.oldID}, func(row store.Row) (bool, error) {
			var id, realm, name string
			err := row.Scan(&id, &realm, &name)
			a.sessions[id] = sessions.NewRef(a.newID, realm, name).ID
			return true, err
		})
		for _, t := range tables {
			if err != nil || !exported(t) || t.Name == "bot_claims" {
				continue
			}
			t.Columns = slices.DeleteFunc(t.Columns, func(f store.Field) bool { return f.Serial }) // the target numbers them
			s := selection{table: t, clause: "WHERE profile_id = $1 ORDER BY rowid", args: store.Args{a.oldID}, edit: a.adapt}
			err = s.batches(from, func(rows [][]any) error { return target.Arrive(ctx, a.newID, t, rows) })
		}
		return err
	})
}

func (a *arrival) session(old string) string { return cmp.Or(a.sessions[old], old) }

func (a *arrival) adapt(r record) (keep bool, err error) {
	r.set("profile_id", a.newID)
	for i, column := range r.table.Columns {
		if text, isText := r.values[i].(string); isText && slices.Contains([]string{"session_id", "detail", "report", "chat"}, column.Name) {
			r.values[i] = sessionID.ReplaceAllStringFunc(text, a.session)
		}
	}
	switch r.table.Name {
	case "sessions":
		r.set("id", a.session(r.text("id")))
	case "inbox":
		return r.text("state") == "done", nil
	case "approvals":
		return r.text("decision") != "", nil
	case "standing_approvals": // the id of one for a single session depends on the session's
		return r.get("session_id") == nil, nil
	case "secrets":
		return !slices.Contains(a.leftOut, r.text("name")) && reseal(a.transfer, r), nil
	case "skills", "skill_versions": // a name becomes a folder's
		if !skills.ValidName(r.text("name")) {
			return false, damaged("a skill has a name that none can have")
		}
	case "skill_uses":
		own := r.text("holder_id") == a.oldID
		r.set("holder_id", a.newID)
		return own, nil
	case "jobs":
		r.set("waits_for", "")
		r.set("authority", strings.ReplaceAll(r.text("authority"), `"`+a.oldID+`"`, `"`+a.newID+`"`))
	case "job_runs":
		r.set("delivery_id", int64(0))
		if r.text("state") == "running" {
			r.set("state", "failed")
			r.set("ended_at", r.get("started_at"))
			r.set("error", "it was still running when the profile was copied")
		}
	}
	return !encrypted(r.table) || reseal(a.transfer, r), nil
}
