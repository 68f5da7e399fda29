package kanban

import (
	"cmp"
	"context"

	"bulkhead/internal/fault"
	"bulkhead/internal/ids"
	"bulkhead/internal/media"
	"bulkhead/internal/store"
	"bulkhead/profiles"
)

// Address is where a profile's notices go. Its fields are those of a runs.Notice.
type Address struct{ Chat, Session string }

// Subscribe has a chat of ctx's profile told of a task, and of the tasks that workers and the orchestrator make from it:
// each block, and each result that no other of them waits for. A task that is blocked or done already is reported at once.
func (b *Boards) Subscribe(ctx context.Context, board, id string, to Address) error {
	return b.write(ctx, board, func(v *visit) error {
		if err := v.fence(); err != nil {
			return err
		}
		t, err := v.task(id)
		if err != nil {
			return err
		}
		subscription, err := v.subscribe(t, to)
		if err != nil || subscription == "" || t.Status != Blocked && t.Status != Done {
			return err
		}
		v.stirred = true
		return v.exec(`INSERT INTO task_notices (subscription_id, profile_id, board, seq) SELECT $1, $2, board, seq FROM task_events
			WHERE task_id = $3 AND kind IN ('completed', 'blocked', 'gave_up') ORDER BY seq DESC LIMIT 1`, subscription, v.profileID, id)
	})
}

// subscribe returns the id of a subscription that is new.
func (v *visit) subscribe(t *Task, to Address) (string, error) {
	if v.profileID == "" {
		return "", invalid("profile_needed", "name the member profile whose chat is to be told")
	}
	id := ids.New()
	added, err := v.tx.Exec(`INSERT INTO task_subscriptions (id, task_id, profile_id, chat, session_id, person, told) VALUES ($1, $2, $3, $4, $5, $6, 0)
		ON CONFLICT DO NOTHING`, id, t.ID, v.profileID, to.Chat, to.Session, v.person.ID)
	if err != nil || added == 0 {
		return "", err
	}
	if count, err := v.count(`SELECT count(*) FROM task_subscriptions WHERE task_id = $1`, t.ID); err != nil || count > maxSubscriptions {
		return "", cmp.Or(err, conflict("too_many_subscriptions", "task %s has %d subscribers, which is the most", t.ID, maxSubscriptions))
	}
	return id, nil
}

// Unsubscribe ends what Subscribe began.
func (b *Boards) Unsubscribe(ctx context.Context, board, id string, to Address) error {
	return b.write(ctx, board, func(v *visit) error {
		if _, err := v.task(id); err != nil {
			return err
		}
		removed, err := v.tx.Exec(`DELETE FROM task_subscriptions WHERE task_id = $1 AND profile_id = $2 AND chat = $3 AND (session_id = $4 OR chat NOT IN ('', 'api'))`,
			id, v.profileID, to.Chat, to.Session)
		if err == nil && removed == 0 {
			return fault.New(fault.NotFound, "subscription_not_found", "that chat does not follow task %s", id)
		}
		return err
	})
}

// tell logs an event and queues a notice of it for each subscription to the task or its root.
func (v *visit) tell(t *Task, kind, text string) (err error) {
	if err := v.log(t, kind, text); err != nil {
		return err
	}
	root := t.Root
	if kind == EventCompleted {
		if handedOn, err := v.exists(`SELECT 1 FROM task_links JOIN tasks ON id = child_id WHERE parent_id = $1 AND root_id = $2 AND status NOT IN ('done', 'archived')`, t.ID, root); err != nil {
			return err
		} else if handedOn {
			root = t.ID
		}
	}
	return v.exec(`INSERT INTO task_notices (subscription_id, profile_id, board, seq)
		SELECT id, profile_id, $3, CAST($4 AS BIGINT) FROM task_subscriptions WHERE task_id IN ($1, $2)`, t.ID, root, t.Board, v.seq)
}

// wasTold reports whether the actor, in person, is in a chat that was told of the task's latest block.
// A guest in someone else's chat only talks.
func (v *visit) wasTold(t *Task) (bool, error) {
	if v.command == "" {
		return false, nil
	}
	return v.exists(`SELECT 1 FROM task_subscriptions WHERE task_id IN ($1, $2) AND profile_id = $3 AND chat = $4 AND ($5 OR person = $6)
		AND told >= (SELECT max(seq) FROM task_events WHERE task_id = $1 AND kind IN ('blocked', 'gave_up'))`,
		t.ID, t.Root, v.profileID, v.person.Chat, v.person.Role == profiles.Member && v.person.Chat != "api", v.person.ID)
}

// Notice is an event that a chat has yet to be told of.
type Notice struct {
	Address
	Event        TaskEvent
	Board, Title string
	Person       string // who subscribed

	subscription string
}

// Notices returns the first of those that are due to the chats of ctx's profile, in order.
func (b *Boards) Notices(ctx context.Context, board string) ([]Notice, error) {
	return store.Collect(b.options.DB.Read(ctx), `SELECT s.id, s.chat, s.session_id, s.person, n.board, t.title, `+eventColumns+`
		FROM task_notices n JOIN task_subscriptions s ON s.id = n.subscription_id
		JOIN task_events e ON e.board = n.board AND e.seq = n.seq JOIN tasks t ON t.id = e.task_id
		WHERE n.profile_id = $1 AND n.board = $2 ORDER BY n.seq, s.id LIMIT $3`, store.Args{board, maxNotices}, func(n *Notice) []any {
		return append([]any{&n.subscription, &n.Chat, &n.Session, &n.Person, &n.Board, &n.Title}, n.Event.columns()...)
	})
}

// NoticeFiles returns the artifacts that go with a notice of a result.
func (b *Boards) NoticeFiles(ctx context.Context, n Notice) ([]media.File, error) {
	if n.Event.Kind != EventCompleted && n.Event.Kind != EventReviewRequested {
		return nil, nil
	}
	return store.Collect(b.options.DB.Read(ctx), `SELECT name, media_type, data FROM task_artifacts
		WHERE task_id = $2 AND EXISTS (SELECT 1 FROM task_subscriptions WHERE profile_id = $1 AND id = $3) ORDER BY name`,
		store.Args{n.Event.Task, n.subscription}, func(f *media.File) []any { return []any{&f.Name, &f.Type, &f.Data} })
}

// Advance moves the chat's cursor past the notice, in the transaction of its profile that posts it.
// It reports false if that has been done, perhaps for another subscription of the same chat, or if the subscription has ended.
func (n Notice) Advance(tx *store.Tx) (fresh bool, err error) {
	const due = `FROM task_notices WHERE profile_id = $1 AND board = $2 AND seq = $3 AND EXISTS (SELECT 1 FROM task_subscriptions s
		WHERE s.id = subscription_id AND s.profile_id = $1 AND s.chat = $4 AND (s.session_id = $5 OR s.chat NOT IN ('', 'api')))`
	args := store.Args{n.Board, n.Event.Seq, n.Chat, n.Session}
	if _, err := tx.Exec(`UPDATE task_subscriptions SET told = $3 WHERE told < $3 AND id IN (SELECT subscription_id `+due+`)`, args...); err != nil {
		return false, err
	}
	taken, err := tx.Exec(`DELETE `+due, args...)
	return taken > 0, err
}
