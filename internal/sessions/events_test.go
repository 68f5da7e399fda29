package sessions_test

import (
	"encoding/json"
	"errors"
	"math/rand"
	"reflect"
	"strconv"
	"testing"
	"testing/quick"
	"time"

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

// One library writes an event's detail and a faster one reads it.
func TestEveryDetailReadsBackTheSame(t *testing.T) {
	storetest.Each(t, func(t *testing.T, url string) {
		w, random := storetest.NewWorld(t, url), rand.New(rand.NewSource(1))
		ctx, ref := w.Profile("acme", ""), sessions.NewRef("acme", "owners", "details")
		for range 40 {
			event := sessions.Event{Kind: sessions.Step, Detail: anyDetail(t, random)}
			w.Must(w.DB.Write(ctx, func(tx *store.Tx) error {
				return errors.Join(sessions.Ensure(tx, ref, 1), sessions.Append(tx, ref.ID, &event))
			}))
			read, err := sessions.Last(w.DB.Read(ctx), ref.ID)
			w.Must(err)
			got, _ := json.Marshal(read.Detail)
			if want, _ := json.Marshal(event.Detail); string(got) != string(want) {
				t.Fatalf("wrote %s\nread %s", want, got)
			}
		}
	})
}

func anyDetail(t *testing.T, random *rand.Rand) (d sessions.Detail) {
	for _, field := range reflect.ValueOf(&d).Elem().Fields() {
		switch field.Interface().(type) {
		case time.Time:
			field.Set(reflect.ValueOf(time.UnixMicro(random.Int63n(1 << 52)).UTC()))
		case json.RawMessage:
			field.SetBytes([]byte(`[{"signature":"a\u0000\"<b>","n":12345678901234567890}]`))
		default:
			value, ok := quick.Value(field.Type(), random)
			if !ok {
				t.Fatalf("no value can be made for a %s", field.Type())
			}
			field.Set(value)
		}
	}
	return d
}
