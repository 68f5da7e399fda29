package gateway

import (
	"errors"
	"testing"

	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
	"bulkhead/internal/store"
)

func TestAPanicAfterAMessagesCommitLeaksNoSlot(t *testing.T) {
	r := newKeyedRig(t, 0)
	own, starts := r.tenant, 0
	own.queue.start = func(*line, int) error {
		starts++
		return errors.ErrUnsupported
	}
	in, err := own.newIntake(own.ctx)
	r.world.Must(err)
	err = spawn.Try(func() error {
		return in.commit(own.ctx, func(tx *store.Tx) error {
			tx.OnCommit(func() {
				if own.scheduler.free == 0 {
					panic("a bug")
				}
			})
			_, err := in.enqueue(tx, sessions.NewRef(own.scope.ID(), "api", "s"), &message{externalID: "m", body: body{Text: "hi"}})
			return err
		})
	})
	if err == nil || starts == 0 || own.scheduler.free != 1 || !own.queue.claims.isIdle() {
		t.Errorf("%v, with %d starts and %d slots free", err, starts, own.scheduler.free)
	}
}
