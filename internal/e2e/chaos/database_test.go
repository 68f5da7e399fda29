package chaos_test

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"time"

	"bulkhead/internal/e2e"
)

// unfinished has the rows of each kind of work that has been accepted and has not ended.
func unfinished() map[string]string {
	return map[string]string{
		"a message that waits":    `inbox WHERE state = 'open' AND message_seq = 0`,
		"a turn under way":        `inbox WHERE state = 'open' AND message_seq <> 0`,
		"a turn that had resumed": `inbox WHERE state = 'open' AND deaths > 0`,
		"a reply that waits":      `outbox WHERE state = 'pending' AND NOT sending`,
		"a send under way":        `outbox WHERE state = 'pending' AND sending`,
		"a stream under way":      `outbox WHERE state = 'streaming'`,
		"a job's run under way":   `job_runs WHERE state = 'running'`,
		"a task that waits":       `tasks WHERE status NOT IN ('running', 'done')`,
		"a task's run under way":  `task_runs WHERE outcome = 'running'`,
	}
}

func (w *world) openDatabase(n *node, sqliteMode string) *sql.DB {
	driver, source := "pgx", n.Database
	if source == "" {
		driver, source = "sqlite", "file:"+filepath.Join(n.Data, "bulkhead.db")+"?_pragma=busy_timeout(60000)&mode="+sqliteMode
	}
	db, err := sql.Open(driver, source)
	w.must(err)
	return db
}

func (w *world) rowsOf(db *sql.DB, from string) (n int) {
	w.t.Helper()
	w.must(db.QueryRow(`SELECT count(*) FROM ` + from).Scan(&n))
	return n
}

// countInFlight notes what a kill has cut. It only reads, so that SQLite's log is left for the server to recover.
func (w *world) countInFlight(n *node, launched time.Time) {
	db := w.openDatabase(n, "ro")
	defer db.Close()
	for kind, rows := range unfinished() {
		w.count("kills that found "+kind, min(1, w.rowsOf(db, rows)))
	}
	calls := fmt.Sprint(`begun_calls JOIN audit ON audit.id = audit_id WHERE audit.at > `, launched.UnixMicro())
	w.count("kills that found a tool call under way", min(1, w.rowsOf(db, calls)))
}

// awaitResumed returns once the turns and job runs that earlier kills cut have ended, or the process has.
func (w *world) awaitResumed(n *node, ended <-chan struct{}) {
	const cut = ` AND (deaths > 0 OR running_on NOT IN ('', (SELECT id FROM nodes ORDER BY started_at DESC LIMIT 1)))`
	db := w.openDatabase(n, "ro") // which connects at the first query, when the server has
	defer db.Close()
	for deadline := time.After(e2e.Patience + w.lease); n.url.Load() == "" ||
		w.rowsOf(db, `inbox WHERE state = 'open'`+cut)+w.rowsOf(db, `job_runs WHERE state = 'running'`+cut) > 0; {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ended:
			return
		case <-deadline:
			w.t.Error("stuck: work that a kill cut never ended")
			return
		}
	}
}

// auditDatabase wants no work left behind and no damage, once the server has stopped.
func (w *world) auditDatabase(n *node) {
	db := w.openDatabase(n, "rw")
	defer db.Close()
	for kind, rows := range unfinished() {
		if left := w.rowsOf(db, rows); left > 0 {
			w.t.Errorf("stuck: %d rows of %s", left, kind)
		}
	}
	faults := map[string]string{
		"sessions whose last_seq is not their last event's": `sessions s WHERE last_seq <>
			(SELECT coalesce(max(seq), 0) FROM events e WHERE e.profile_id = s.profile_id AND e.session_id = s.id)`,
		"sessions with a gap in their events": `(SELECT 1 FROM events GROUP BY profile_id, session_id HAVING count(*) <> max(seq) - min(seq) + 1) AS gaps`,
		// A turn that was given up leaves the mark of its last call, and so may a run that the call itself ended.
		"marks of calls that an answered turn left behind": `begun_calls b WHERE 'reply' = (SELECT kind FROM events e
			WHERE e.profile_id = b.profile_id AND e.session_id = b.session_id AND e.seq > b.step_seq AND kind IN ('reply', 'error') ORDER BY seq LIMIT 1)`,
		"answered messages with no outcome": `inbox i WHERE state = 'done' AND message_seq <> 0 AND NOT EXISTS
			(SELECT 1 FROM events e WHERE e.profile_id = i.profile_id AND e.session_id = i.session_id AND e.seq = i.outcome_seq)`,
	}
	if n.Database == "" {
		faults["findings of integrity_check"] = `pragma_integrity_check WHERE integrity_check <> 'ok'`
		faults["findings of foreign_key_check"] = `pragma_foreign_key_check`
		faults["search entries that are not in the index"] = `search_entries WHERE id NOT IN (SELECT rowid FROM search_terms)`
		faults["indexed texts with no search entry"] = `search_terms WHERE rowid NOT IN (SELECT id FROM search_entries)`
		_, err := db.Exec(`INSERT INTO search_terms (search_terms) VALUES ('integrity-check')`)
		w.must(err)
	} else if w.rowsOf(db, `pg_available_extensions WHERE name = 'amcheck' AND default_version >= '1.3'`) > 0 {
		const ours = ` c.relnamespace = 'public'::regnamespace`
		_, err := db.Exec(`CREATE EXTENSION amcheck;
			SELECT bt_index_parent_check(c.oid, true) FROM pg_class c JOIN pg_am a ON a.oid = c.relam WHERE a.amname = 'btree' AND` + ours)
		w.must(err)
		faults["findings of verify_heapam"] = `(SELECT verify_heapam(c.oid, check_toast => true) FROM pg_class c WHERE c.relkind = 'r' AND` + ours + `) AS findings`
		w.count("databases checked with amcheck", 1)
	}
	for what, rows := range faults {
		if found := w.rowsOf(db, rows); found > 0 {
			w.t.Errorf("damaged: %d %s", found, what)
		}
	}
	w.count("marks of calls left by work that has ended", w.rowsOf(db, `begun_calls`))
	w.count("search entries", w.rowsOf(db, `search_entries`))
}
