package sessions_test

import (
	"errors"
	"strconv"
	"testing"

	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
)

func TestAMessageIsFoundHoweverFarBackItIs(t *testing.T) {
	const messages = 70 // over two pages
	storetest.Each(t, func(t *testing.T, url string) {
		w := storetest.NewWorld(t, url)
		ctx, ref := w.Profile("acme", ""), sessions.NewRef("acme", "owners", "long")
		w.Must(w.DB.Write(ctx, func(tx *store.Tx) error {
			err := sessions.Ensure(tx, ref, 1)
			for seq := 1; seq <= messages; seq++ {
				err = errors.Join(err, sessions.Append(tx, ref.ID, &sessions.Event{Kind: sessions.Message, Detail: sessions.Detail{MessageID: strconv.Itoa(seq)}}))
			}
			return err
		}))
		for seq := range messages + 1 { // no message has the id 0
			found, err := sessions.LastOf(w.DB.Read(ctx), ref.ID, strconv.Itoa(seq))
			if w.Must(err); found.Seq != int64(seq) {
				t.Errorf("message %d was found at %d", seq, found.Seq)
			}
		}
	})
}
