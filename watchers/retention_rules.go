package watchers

import (
	"cmp"
	"context"
	"time"

	"bulkhead/profiles"
)

const (
	day = 24 * time.Hour
	// redeliveryWindow is how long a message's id is known at least. No platform repeats one after more than a day or so.
	redeliveryWindow = 7 * day
	bookkeepingAge   = 30 * day
)

// A rule describes rows that expire. Its SQL calls the table r.
type rule struct {
	kind    string // the metric's label
	table   string
	owner   string // the id of the profile whose setting counts; empty for r.profile_id
	age     string // a time
	settled string // nothing needs the row any more
	keep    func(profiles.Retention) time.Duration

	// session, if set, removes a row of sessions.
	session func(ctx context.Context, id string, before time.Time) (int64, error)
	// handOn, if set, runs with the id of each deleted row.
	handOn string
}

func transcripts(r profiles.Retention) time.Duration { return time.Duration(r.Transcripts) }

func runTranscripts(r profiles.Retention) time.Duration {
	return time.Duration(cmp.Or(r.Runs, r.Transcripts))
}

func history(r profiles.Retention) time.Duration { return time.Duration(r.Events) }

func bookkeeping(r profiles.Retention) time.Duration { return cmp.Or(history(r), bookkeepingAge) }

func receipts(r profiles.Retention) time.Duration { return max(bookkeeping(r), redeliveryWindow) }

const (
	sessionIdle = `NOT EXISTS (SELECT 1 FROM inbox i WHERE i.profile_id = r.profile_id AND i.session_id = r.session_id AND i.state = 'open')`
	// A sent row can still hold its chat's pace, and tell a streamed answer that it is no longer the last.
	deliveryAge  = `CASE WHEN r.not_before > r.created_at THEN r.not_before ELSE r.created_at END`
	deliverySent = `r.state = 'sent' AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.profile_id = r.profile_id AND o.state = 'streaming' AND o.id < r.id)`
	// A job's run shows its delivery's state, and SQLite may give the id to another.
	runWasDelivered = `UPDATE job_runs SET delivery = 'sent', delivery_id = 0 WHERE delivery_id = $2 AND delivery_id <> 0
		AND (profile_id = $1 OR profile_id IN (SELECT profile_id FROM routed_chats WHERE via_id = $1))`
	taskOwner      = `(SELECT coalesce(nullif(t.assignee_id, ''), t.maker_id) FROM tasks t WHERE t.id = r.task_id)`
	taskEventSpent = `r.kind NOT IN ('comment', 'attached') AND EXISTS (SELECT 1 FROM tasks t WHERE t.id = r.task_id AND t.status IN ('done', 'archived'))
		AND (r.board, r.seq) NOT IN (SELECT board, seq FROM task_notices)`
)

func retentionRules(s Sessions) []rule {
	return []rule{
		{kind: "inbox", table: "inbox", age: "r.received_at", keep: receipts, settled: `r.state = 'done'`},
		{kind: "outbox", table: "outbox", age: deliveryAge, keep: bookkeeping, handOn: runWasDelivered,
			settled: deliverySent + ` AND r.on_reply = '' AND r.approval_id = ''`},
		// These give a reply its meaning.
		{kind: "outbox", table: "outbox", age: deliveryAge, keep: receipts, handOn: runWasDelivered,
			settled: deliverySent + ` AND (r.on_reply <> '' OR r.approval_id <> '') AND r.approval_id NOT IN (SELECT id FROM approvals WHERE decision = '')`},
		{kind: "approvals", table: "approvals", age: "r.created_at", keep: bookkeeping,
			settled: `r.decision <> '' AND ` + sessionIdle},
		{kind: "transcript_events", table: "sessions", age: `CASE WHEN r.kept_since > 0 THEN r.kept_since ELSE r.created_at END`, keep: transcripts, session: s.ExpireTurns,
			settled: `r.realm NOT LIKE 'run:%' AND r.pruned_seq < r.last_seq`},
		// An empty session stays while a message's id points into it, or a job or task reports to it.
		{kind: "sessions", table: "sessions", age: "r.updated_at", keep: transcripts, session: s.ExpireSession,
			settled: `r.realm NOT LIKE 'run:%' AND r.pruned_seq = r.last_seq
			AND NOT EXISTS (SELECT 1 FROM inbox i WHERE i.profile_id = r.profile_id AND i.session_id = r.id)
			AND NOT EXISTS (SELECT 1 FROM task_subscriptions b WHERE b.profile_id = r.profile_id AND b.session_id = r.id)
			AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.profile_id = r.profile_id AND j.authority LIKE '%' || r.id || '%')`},
		{kind: "runs", table: "sessions", age: "r.updated_at", keep: runTranscripts, session: s.ExpireSession,
			settled: `r.realm LIKE 'run:%' AND r.realm NOT IN ('run:notice', 'run:completion')
			AND NOT EXISTS (SELECT 1 FROM job_runs j WHERE j.profile_id = r.profile_id AND j.id = r.name AND j.state = 'running')
			AND NOT EXISTS (SELECT 1 FROM task_runs w JOIN tasks t ON t.id = w.task_id WHERE w.id = r.name AND t.status NOT IN ('done', 'archived'))`},
		// A completion's answer serves a repeat of its request until then.
		{kind: "runs", table: "sessions", keep: runTranscripts, session: s.ExpireSession, settled: `r.realm = 'run:completion'`,
			age: `coalesce((SELECT o.expires_at FROM one_offs o WHERE o.profile_id = r.profile_id AND o.session_id = r.id), r.updated_at)`},
		{kind: "job_runs", table: "job_runs", age: "r.ended_at", keep: history,
			settled: `r.state <> 'running' AND r.session_id = ''
			AND NOT EXISTS (SELECT 1 FROM jobs j WHERE j.profile_id = r.profile_id AND j.id = r.job_id AND r.id IN (j.last_run, j.waits_for))
			AND NOT EXISTS (SELECT 1 FROM outbox o WHERE o.id = r.delivery_id AND r.profile_id IN (o.profile_id, o.routed_for) AND o.state <> 'sent')`},
		{kind: "board_events", table: "task_events", owner: taskOwner, age: "r.at", keep: history, settled: taskEventSpent + ` AND r.once = ''`},
		// These make a chat command's redelivery harmless.
		{kind: "board_events", table: "task_events", owner: taskOwner, age: "r.at", settled: taskEventSpent + ` AND r.once <> ''`,
			keep: func(r profiles.Retention) time.Duration {
				if r.Events == 0 {
					return 0
				}
				return receipts(r)
			}},
	}
}
