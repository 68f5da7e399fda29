package usage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"bulkhead/internal/audit"
	"bulkhead/internal/fault"
	"bulkhead/internal/llm"
	"bulkhead/internal/store"
	"bulkhead/internal/store/storetest"
	"bulkhead/profiles"
)

type withDatabase struct{ *testing.M }

func (m withDatabase) Run() int { return storetest.Run(m.M) }

func TestMain(m *testing.M) { goleak.VerifyTestMain(withDatabase{m}) }

// world is a ledger with a clock that the test sets.
type world struct {
	*storetest.World
	*Ledger
	t *testing.T

	mu      sync.Mutex
	clock   time.Time
	notices []string
}

func each(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	storetest.Each(t, func(t *testing.T, url string) {
		w := &world{World: storetest.NewWorld(t, url), t: t}
		w.setClock("2026-03-10T12:00:00Z")
		w.open()
		test(t, w)
	})
}

func (w *world) open() {
	o := w.Options
	ledger := New(Options{DB: w.DB, Metrics: o.Metrics, Log: o.Log, Audit: audit.New(w.DB, o.Metrics, o.Log, func(_ context.Context, text string) string { return text })})
	for _, info := range w.Registry.List() {
		w.Must(ledger.TakeOver(w.Ctx, map[string]bool{info.ID: true}))
	}
	w.Ledger, ledger.now = ledger, func() time.Time {
		w.mu.Lock()
		defer w.mu.Unlock()
		return w.clock
	}
	ledger.TellThrough(func(_ context.Context, text, _ string) (func(*store.Tx) error, error) {
		return func(tx *store.Tx) error {
			tx.OnCommit(func() {
				w.mu.Lock()
				defer w.mu.Unlock()
				w.notices = append(w.notices, text)
			})
			return nil
		}, nil
	})
}

func (w *world) restart() {
	w.Restart()
	w.open()
}

func (w *world) setClock(at string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var err error
	w.clock, err = time.Parse(time.RFC3339, at)
	w.Must(err)
}

func (w *world) as(role profiles.Role, id string) context.Context {
	ctx, err := w.Registry.EnterAs(w.Ctx, "acme", profiles.Run{Kind: profiles.Chat, Person: profiles.Person{ID: id, Role: role}})
	w.Must(err)
	return ctx
}

func (w *world) owner() context.Context { return w.as(profiles.Owner, "telegram:1") }

func callOf(input int) Call {
	return Call{Model: profiles.Model{Name: "m", Price: profiles.Price{Input: 1, Output: 2}}, Kind: "chat", Input: input}
}

// spend makes a call of 900 tokens in and 100 out, and returns its refusal, if any.
func (w *world) spend(ctx context.Context) error {
	r, err := w.Reserve(ctx, callOf(900))
	if err == nil {
		r.Settle(ctx, llm.Usage{Input: 900, Output: 100})
	}
	return err
}

// spendAll wants that many calls to pass and the next to be refused, and returns the refusal.
func (w *world) spendAll(ctx context.Context, calls int) string {
	w.t.Helper()
	for range calls {
		w.Must(w.spend(ctx))
	}
	refusal := fault.As(w.spend(ctx))
	if refusal == nil || refusal.Kind != fault.TooMany || refusal.Code != Exceeded {
		w.t.Fatalf("after %d calls the next got %v, want a refusal", calls, refusal)
	}
	return refusal.Message
}

func (w *world) report(from, to, by string) []Row {
	w.t.Helper()
	q, err := ParseQuery(from, to, by)
	w.Must(err)
	rows, err := w.ReportAll(w.Ctx, q, 0, 1000)
	w.Must(err)
	return rows
}

func (w *world) wantTotal(want Row) {
	w.t.Helper()
	if got := Total(w.report("", "", "")); got != want {
		w.t.Fatalf("the total is %+v, want %+v", got, want)
	}
}

func wantIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}

func TestCapsResetByTheProfilesCalendar(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "timezone: Asia/Tokyo\nbudget: {daily_tokens: 2000, monthly_tokens: 3000}")
		w.setClock("2026-03-29T14:59:00Z")
		wantIn(t, w.spendAll(w.owner(), 2), "2000 of 2000 tokens", "budget.daily_tokens", "00:00 on 30 March (Asia/Tokyo)")
		w.setClock("2026-03-29T15:00:00Z")
		wantIn(t, w.spendAll(w.owner(), 1), "3000 of 3000 tokens", "budget.monthly_tokens", "1 April")
		w.setClock("2026-03-31T15:00:00Z")
		w.spendAll(w.owner(), 2)

		var days []string
		for _, row := range w.report("2026-03-30", "2026-04", "day") {
			days = append(days, row.Day)
		}
		if want := []string{"2026-03-30", "2026-04-01"}; !slices.Equal(days, want) {
			t.Errorf("the days are %v, want %v", days, want)
		}
	})
}

func TestUsageFromBeforeACapCountsAndRaisingItActsAtOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "")
		w.Must(w.spend(w.owner()))
		w.restart() // a clean stop stores what was waiting
		w.Must(w.spend(w.owner()))
		w.Profile("acme", "budget: {daily_tokens: 3000}")
		w.spendAll(w.owner(), 1)
		w.Profile("acme", "budget: {daily_tokens: 5000}")
		w.spendAll(w.owner(), 2)
		w.wantTotal(Row{Calls: 5, InputTokens: 4500, OutputTokens: 500, CostUSD: 0.0055})
	})
}

func TestEachAlertIsSentOnceForACapAndPeriod(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		wantNotices := func(want ...string) {
			t.Helper()
			if len(w.notices) != len(want) {
				t.Fatalf("the notices are %q, want %q", w.notices, want)
			}
			for i, notice := range w.notices {
				wantIn(t, notice, strings.Split(want[i], "|")...)
			}
			w.notices = nil
		}
		w.Profile("acme", "budget: {daily_tokens: 5000}")
		w.spendAll(w.owner(), 5)
		wantNotices("Budget warning|80%|4000 of 5000", "Budget reached|5000 of 5000")
		w.spendAll(w.owner(), 0)
		w.restart()
		w.spendAll(w.owner(), 0)
		wantNotices()
		w.Profile("acme", "budget: {daily_tokens: 10000}")
		w.spendAll(w.owner(), 5)
		wantNotices("warning|8000 of 10000", "reached|10000 of 10000")
		w.setClock("2026-03-11T12:00:00Z")
		w.spendAll(w.owner(), 10)
		wantNotices("warning|12 March", "reached|12 March")
	})
}

func TestAPersonsAllowanceIsTheirOwn(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", `people: {members: {daily_tokens: 1000}, named: {"telegram:3": {daily_tokens: 2000}}}`)
		if got, want := w.spendAll(w.as(profiles.Member, "telegram:2"), 1), "the allowance is used up; it resets at 00:00 on 11 March (UTC), or ask an owner to add to it with `/topup`"; got != want {
			t.Errorf("a member is told %q, want %q", got, want)
		}
		w.spendAll(w.as(profiles.Member, "telegram:3"), 2)
		w.restart()
		w.spendAll(w.as(profiles.Member, "telegram:2"), 0)
		w.Must(w.spend(w.owner()))
		for i := range maxPeopleAlerts {
			w.spendAll(w.as(profiles.Member, "token:"+strings.Repeat("x", i+1)), 1)
		}
		if len(w.notices) != maxPeopleAlerts {
			t.Errorf("the owners got %d notices about people, want %d", len(w.notices), maxPeopleAlerts)
		}
	})
}

func TestParallelCallsCannotPassACapTogether(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "budget: {daily_tokens: 10000}")
		var all sync.WaitGroup
		for range 40 {
			all.Go(func() {
				if err := w.spend(w.owner()); err != nil && fault.As(err) == nil {
					t.Error(err)
				}
			})
		}
		all.Wait()
		// Fewer would mean that a call was refused for another's estimate.
		w.wantTotal(Row{Calls: 10, InputTokens: 9000, OutputTokens: 1000, CostUSD: 0.011})
		if len(w.notices) != 2 {
			t.Errorf("the notices are %q, want two", w.notices)
		}
	})
}

func TestAWaitingCallEndsWithItsContext(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "budget: {daily_tokens: 2500}")
		first, err := w.Reserve(w.owner(), callOf(900))
		w.Must(err)
		stopped := errors.New("stopped")
		ctx, cancel := context.WithTimeoutCause(w.owner(), time.Millisecond, stopped)
		defer cancel()
		if err := w.spend(ctx); !errors.Is(err, stopped) {
			t.Fatalf("the second call got %v, want it to wait until stopped", err)
		}
		first.Settle(ctx, llm.Usage{})
		w.spendAll(w.owner(), 2)
	})
}

func TestACallInFlightAtACrashCountsAtItsEstimate(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.Profile("acme", "budget: {daily_tokens: 3000}")
		w.Must(w.spend(w.owner()))
		_, err := w.Reserve(w.owner(), callOf(900))
		w.Must(err)
		w.wantTotal(Row{Calls: 1, InputTokens: 900, OutputTokens: 100, CostUSD: 0.0011})
		w.restart()
		w.restart()
		w.wantTotal(Row{Calls: 2, InputTokens: 1800, OutputTokens: 200, CostUSD: 0.0022})
		w.spendAll(w.owner(), 1)
	})
}

func TestUsageOutlastsADatabaseFailureAndIsCountedOnce(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		ctx := w.Profile("acme", "budget: {daily_tokens: 3000}")
		r, err := w.Reserve(ctx, callOf(900))
		w.Must(err)
		w.Exec(`ALTER TABLE usage RENAME TO away`)
		r.Settle(ctx, llm.Usage{Input: 900, Output: 100})
		if err := w.spend(ctx); !store.Failed(err) {
			t.Fatalf("a call whose estimate cannot be stored got %v", err)
		}
		w.Exec(`ALTER TABLE away RENAME TO usage`)
		// The write that was reported as failed went through after all.
		r.account.saving.Lock()
		if unsure := r.account.unsure; unsure != nil {
			err = w.DB.Write(ctx, unsure.write)
		}
		r.account.saving.Unlock()
		w.Must(err)
		w.restart()
		w.wantTotal(Row{Calls: 1, InputTokens: 900, OutputTokens: 100, CostUSD: 0.0011})
	})
}

func TestAnEstimateLearnsFromWhatIsReported(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		ctx := w.Profile("acme", "budget: {daily_tokens: 10000}")
		try := func(estimated, reported int) error {
			r, err := w.Reserve(ctx, callOf(estimated))
			if err == nil {
				r.Settle(ctx, llm.Usage{Input: reported, Output: 1})
			}
			return err
		}
		w.Must(try(10, 3000))
		w.Must(try(500, 3500)) // an overhead of 3000 is not a factor of 300
		if err := try(600, 3600); fault.As(err) == nil {
			t.Fatalf("a call that would pass the cap got %v", err)
		}
		w.restart()
		ctx = w.owner()
		if err := try(600, 3600); fault.As(err) == nil {
			t.Fatalf("after a restart the same call got %v", err)
		}
	})
}
