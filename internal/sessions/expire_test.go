package sessions_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
)

// converse stores random turns with calls, summaries, undos, notices and resets. It returns the turn's message for each event inside one.
func converse(tx *store.Tx, session string, random *rand.Rand) (turnOf map[int64]int64, err error) {
	turnOf = map[int64]int64{}
	add := func(kind sessions.Kind, detail sessions.Detail) int64 {
		event := sessions.Event{Kind: kind, Detail: detail}
		if err == nil {
			err = sessions.Append(tx, session, &event)
		}
		if err == nil && kind == sessions.Summary {
			err = sessions.StartContext(tx, session, detail.Covers)
		} else if err == nil && kind == sessions.Reset {
			err = sessions.StartContext(tx, session, event.Seq)
		}
		return event.Seq
	}
	for range 60 {
		message := add(sessions.Message, sessions.Detail{})
		for range random.IntN(3) {
			add(sessions.Step, sessions.Detail{})
			if result := add(sessions.Result, sessions.Detail{}); random.IntN(12) == 0 {
				add(sessions.Summary, sessions.Detail{Covers: result, Keeps: message})
			}
		}
		reply := add(sessions.Reply, sessions.Detail{})
		for seq := message; seq <= reply; seq++ {
			turnOf[seq] = message
		}
		switch random.IntN(30) {
		case 0, 1, 2, 3:
			add(sessions.Undo, sessions.Detail{From: message})
		case 4, 5:
			add(sessions.Summary, sessions.Detail{Covers: reply})
		case 6, 7:
			add(sessions.Notice, sessions.Detail{})
		case 8:
			add(sessions.Reset, sessions.Detail{})
		}
	}
	return turnOf, err
}

func TestExpiryTakesWholeOldTurnsAndLeavesTheRestAsItWas(t *testing.T) {
	w := storetest.NewWorld(t, "")
	ctx := w.Profile("acme", "")
	type mark struct {
		seq           int64
		undone, shown bool
	}
	marks := func(session string) (all []mark) {
		shown := map[int64]bool{}
		_, err := sessions.Context(w.DB.Read(ctx), session, func(e sessions.Event) bool { shown[e.Seq] = true; return true })
		w.Must(err)
		events, _, err := sessions.After(w.DB.Read(ctx), session, 0, 10_000)
		w.Must(err)
		for _, e := range events {
			all = append(all, mark{e.Seq, e.Undone, shown[e.Seq]})
		}
		return all
	}
	for seed := range uint64(12) {
		random, ref := rand.New(rand.NewPCG(seed, 0)), sessions.NewRef("acme", "owners", string(rune('A'+seed)))
		var turnOf map[int64]int64
		w.Must(w.DB.Write(ctx, func(tx *store.Tx) (err error) {
			if err = sessions.Ensure(tx, ref, 100); err == nil {
				turnOf, err = converse(tx, ref.ID, random)
			}
			return err
		}))
		before := marks(ref.ID)
		firstYoung := int64(len(before) + 1 - random.IntN(len(before)/int(1+seed%4)))
		w.Exec(`UPDATE events SET created_at = 1 WHERE session_id = $1 AND seq < $2`, ref.ID, firstYoung)
		for more := true; more; {
			w.Must(w.DB.Write(ctx, func(tx *store.Tx) (err error) {
				_, more, err = sessions.Expire(tx, ref.ID, time.Now().Add(-time.Hour), nil)
				return err
			}))
		}
		if message, inTurn := turnOf[firstYoung]; inTurn {
			firstYoung = message
		}
		if got, want := marks(ref.ID), before[firstYoung-1:]; !slices.Equal(got, want) {
			t.Fatalf("seed %d left\n%v, want\n%v", seed, got, want)
		}
	}
}
