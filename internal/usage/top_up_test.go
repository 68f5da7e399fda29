package usage

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/internal/fault"
	"bulkhead/profiles"
)

func (w *world) topUp(asked TopUp, byAdmin bool, wantCode string) {
	w.t.Helper()
	_, err := w.TopUp(w.owner(), asked, byAdmin)
	if refusal := fault.As(err); wantCode == "" {
		w.Must(err)
	} else if refusal == nil || refusal.Code != wantCode {
		w.t.Fatalf("%+v got %v, want %s", asked, err, wantCode)
	}
}

func TestATopUpOutlastsARestartAndEndsWithItsPeriod(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "timezone: Asia/Tokyo\nbudget: {daily_tokens: 2000, monthly_tokens: 7000}")
		w.setClock("2026-03-29T14:59:00Z")
		wantIn(t, w.spendAll(w.owner(), 2), "`bulkhead topup acme 1000`")
		for range 2 {
			w.topUp(TopUp{Tokens: 2000, ID: "once"}, true, "")
		}
		w.topUp(TopUp{Tokens: 9000, ID: "once"}, true, "id_reused")
		w.Must(w.spend(w.owner()))
		w.restart()
		wantIn(t, w.spendAll(w.owner(), 1), "4000 of 4000 tokens")
		w.setClock("2026-03-29T15:00:00Z")
		wantIn(t, w.spendAll(w.owner(), 2), "2000 of 2000 tokens")
		w.topUp(TopUp{Tokens: 50000}, true, "")
		wantIn(t, w.spendAll(w.owner(), 1), "7000 of 7000 tokens", "3500 month`")
		w.topUp(TopUp{Tokens: 1000, Period: "month"}, true, "")
		w.setClock("2026-03-31T14:59:00Z")
		wantIn(t, w.spendAll(w.owner(), 1), "8000 of 8000 tokens")
		w.setClock("2026-03-31T15:00:00Z")
		spends, _, err := w.Budget(w.owner())
		if err != nil || spends[0].Limit != 7000 || spends[1].Limit != 2000 {
			t.Errorf("the new month has %+v, %v", spends, err)
		}
	})
}

func TestOwnersAddToAProfilesCapOnlyTheirShare(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "budget: {daily_tokens: 2000}")
		w.topUp(TopUp{Tokens: 1}, false, "admin_only")
		w.Profile("acme", "budget: {daily_tokens: 2000, owner_top_up_percent: 50}")
		w.topUp(TopUp{Tokens: 4000}, true, "") // which neither uses nor widens their share
		var added atomic.Int64
		var all sync.WaitGroup
		owner := w.owner()
		for range 10 {
			all.Go(func() {
				if _, err := w.TopUp(owner, TopUp{Tokens: 500}, false); err == nil {
					added.Add(500)
				}
			})
		}
		if all.Wait(); added.Load() != 1000 {
			t.Errorf("the owners added %d", added.Load())
		}
		w.topUp(TopUp{Tokens: 1}, false, "top_up_too_large")
		wantIn(t, w.spendAll(owner, 7), "the server's admin can add")
		w.setClock("2026-03-11T00:00:00Z")
		wantIn(t, w.spendAll(owner, 2), "`/topup 1000`")
	})
}

func TestAPersonsTopUpIsTheirsAloneAndWithinTheProfilesCap(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "budget: {daily_tokens: 4000}\npeople: {members: {daily_tokens: 1000}}")
		child, sibling := w.as(profiles.Member, "telegram:2"), w.as(profiles.Member, "telegram:3")
		w.spendAll(child, 1)
		w.topUp(TopUp{Tokens: 1000, Person: "telegram:22"}, false, "no_allowance")
		w.topUp(TopUp{USD: 1}, true, "no_such_cap")
		w.topUp(TopUp{Tokens: -1, Person: "telegram:2"}, true, "invalid_top_up")
		w.topUp(TopUp{Tokens: 90000, Person: "telegram:2"}, false, "")
		w.spendAll(sibling, 1)
		if refusal := w.spendAll(child, 2); strings.Contains(refusal, "/topup") {
			t.Errorf("%q points to owners, who cannot help", refusal)
		}
	})
}

func TestTopUpsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]TopUp{
		"20000": {Tokens: 20000}, "20,000 tokens": {Tokens: 20000}, "1.5K slack:U1": {Tokens: 1500, Person: "slack:U1"}, "2m Month": {Tokens: 2e6, Period: "month"},
		"$0.50": {USD: 0.5}, "2usd today": {USD: 2, Period: "day"}, "2 USD": {USD: 2},
		"": {}, "0": {}, "-5": {}, "20.000": {}, "1,5": {}, "NaN": {}, "1e9": {}, "5 mum": {}, "$1 telegram:2": {}, "5 month telegram:2": {},
		strings.Repeat("9", 400): {}, "$" + strings.Repeat("9", 400): {},
	} {
		if got, err := ParseTopUp(strings.Fields(text)); (err != nil) != (want == TopUp{}) || err == nil && got != want {
			t.Errorf("%q is %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func FuzzParseTopUp(f *testing.F) {
	f.Add("1.5k telegram:2")
	f.Add("$2.25 month")
	f.Fuzz(func(t *testing.T, text string) {
		asked, err := ParseTopUp(strings.Fields(text))
		if err == nil && (asked.Tokens < 0 || asked.Tokens > maxTopUpTokens || asked.USD < 0 || asked.USD > maxTopUpDollars || (asked.Tokens > 0) == (asked.USD > 0)) {
			t.Errorf("%q is %+v", text, asked)
		}
	})
}
