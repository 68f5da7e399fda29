package gateway

import (
	"strconv"
	"testing"
	"time"

	"bulkhead/internal/fault"
	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
)

func TestCodesAndTheirLimitsEndWithTime(t *testing.T) {
	w := storetest.NewWorld(t, "")
	ctx, from := w.Profile("a", ""), origin{Platform: "telegram", User: "9"}
	write := func(fn func(tx *store.Tx) error) { t.Helper(); w.Must(w.DB.Write(ctx, fn)) }
	pass := func(d time.Duration) {
		w.Exec(`UPDATE pairings SET told_at = told_at - $1, expires_at = expires_at - $1`, d.Microseconds())
		w.Exec(`UPDATE pairing_rates SET began_at = began_at - $1`, d.Microseconds())
	}
	wantDue := func(wantCode string, wantAny bool) {
		t.Helper()
		if code, whyNot, err := codeDue(w.DB.Read(ctx), from); err != nil || code != wantCode || (whyNot == "") != wantAny {
			t.Fatalf("got %q, %q, %v", code, whyNot, err)
		}
	}
	wantDenial := func(code, wantRefusal string) {
		t.Helper()
		write(func(tx *store.Tx) error {
			_, err := new(tenant).decidePairing(tx, "an owner", code, "")
			if refusal := fault.As(err); (err != nil || wantRefusal != "") && (refusal == nil || refusal.Code != wantRefusal) {
				t.Errorf("%s: got %v, want %q", code, err, wantRefusal)
			}
			return nil
		})
	}
	ask := func(who origin, code string) {
		write(func(tx *store.Tx) error { return saveRequest(tx, who, Pairing{Code: code}, true) })
	}

	ask(from, "FIRST")
	wantDue("", false)
	pass(reminderGap)
	wantDue("FIRST", true)
	pass(codeLifetime)
	wantDenial("FIRST", "pairing_expired")
	wantDue("", true)

	for i := range codesPerHour {
		ask(origin{Platform: "telegram", User: "1" + strconv.Itoa(i)}, "C"+strconv.Itoa(i))
		wantDenial("c-"+strconv.Itoa(i), "")
	}
	wantDue("", false)
	pass(time.Hour)
	wantDue("", true)

	ask(from, "SECOND")
	for range 5 {
		wantDenial("WRONG", "pairing_not_found")
	}
	wantDenial("SECOND", "too_many_wrong_codes")
	pass(10 * time.Minute)
	wantDenial("SECOND", "")
	wantDue("", false)
	pass(deniedFor)
	wantDue("", true)
}
