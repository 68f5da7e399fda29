package kanban

import (
	"context"
	"errors"
	"slices"
	"time"

	"bulkhead/internal/store"
)

// visit is one actor's read of a board, or one transaction on it.
type visit struct {
	*shared
	actor
	tx    *store.Tx
	board Board
	now   time.Time

	seq        int64    // of the board's last event
	ended      []string // runs
	freed      []member // whose runs those were
	left       []member
	newMembers bool
	stirred    bool // there is something to signal, though no event
}

// read refuses an actor that is not a member.
func (b *Boards) read(ctx context.Context, board string) (*visit, error) {
	a, err := b.actorOf(ctx)
	if err != nil {
		return nil, err
	}
	v := &visit{shared: b.shared, actor: a, tx: b.options.DB.ReadAll(ctx)}
	return v, v.admit(board, selectBoard)
}

// write runs fn with the board locked, so that changes to one board happen one at a time on either database.
func (b *Boards) write(ctx context.Context, board string, fn func(v *visit) error) error {
	return b.writeAfter(ctx, board, nil, fn)
}

func (b *Boards) writeAfter(ctx context.Context, board string, first, fn func(v *visit) error) error {
	a, err := b.actorOf(ctx)
	if err != nil {
		return err
	}
	return b.options.DB.WriteAll(ctx, func(tx *store.Tx) error {
		v := &visit{shared: b.shared, actor: a, tx: tx}
		if first != nil {
			if err := first(v); err != nil {
				return err
			}
		}
		if err := v.admit(board, tx.Locking(selectBoard)); err != nil {
			return err
		}
		before := v.seq
		if err := fn(v); err != nil {
			return err
		}
		if v.seq == before && !v.stirred && !v.newMembers {
			return nil
		}
		tx.OnPossibleCommit(func() { v.announce(ctx) })
		_, err := tx.Exec(`UPDATE boards SET last_seq = $2 WHERE name = $1`, board, v.seq)
		return err
	})
}

// change is write for one task, which it saves afterwards.
func (b *Boards) change(ctx context.Context, board, id string, fn func(v *visit, t *Task) error) (changed *Task, err error) {
	err = b.write(ctx, board, func(v *visit) error {
		if err := v.fence(); err != nil {
			return err
		}
		if changed, err = v.task(id); err != nil {
			return err
		}
		return v.apply(changed, fn)
	})
	if err != nil {
		return nil, b.lostWith(board, err)
	}
	return changed, nil
}

func (v *visit) apply(t *Task, fn func(v *visit, t *Task) error) error {
	if v.command != "" {
		// A crash can make a chat command run again.
		if repeated, err := v.exists(`SELECT 1 FROM task_events WHERE task_id = $1 AND once = $2`, t.ID, v.command); err != nil || repeated {
			return err
		}
	}
	if err := fn(v, t); err != nil {
		return err
	}
	if err := v.save(t); err != nil {
		return err
	}
	return v.detail(t)
}

func (v *visit) admit(board, query string) error {
	err := v.tx.Get(query, store.Args{board}, append(v.board.columns(), &v.seq)...)
	if errors.Is(err, store.ErrNoRows) {
		return noBoard(board)
	}
	if err != nil {
		return err
	}
	v.now = time.Now().UTC().Truncate(time.Microsecond)
	if err := v.board.readMembers(v.tx); err != nil {
		return err
	}
	if v.profileID != "" && !v.board.has(v.profileID) {
		return noBoard(board)
	}
	return nil
}

func (v *visit) announce(ctx context.Context) {
	if v.newMembers {
		v.refreshJoined(ctx)
	}
	change := Change{Board: v.board.Name, Profiles: slices.Clone(v.board.Members), Ended: v.ended, Members: v.newMembers}
	for _, m := range v.left {
		change.Profiles = append(change.Profiles, m.name)
	}
	v.signal(change)
	// A profile's cap counts its tasks on all boards.
	for _, m := range v.freed {
		boards, _ := v.boardsOf(ctx, m.id) // from memory, which the claim has filled
		for _, board := range boards {
			if board != v.board.Name {
				v.signal(Change{Board: board, Profiles: []string{m.name}})
			}
		}
	}
}

func (v *visit) exists(query string, args ...any) (bool, error) {
	var one int
	err := v.tx.Get(query, args, &one)
	if errors.Is(err, store.ErrNoRows) {
		return false, nil
	}
	return err == nil, err
}

func (v *visit) count(query string, args ...any) (count int, err error) {
	err = v.tx.Get(query, args, &count)
	return count, err
}

func (v *visit) exec(statement string, args ...any) error {
	_, err := v.tx.Exec(statement, args...)
	return err
}
