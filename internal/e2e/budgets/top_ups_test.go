package budgets

import (
	"encoding/csv"
	"net/http"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/telegram"
)

func TestTopUps(t *testing.T) {
	each(t, map[string]func(*world){
		"a parent adds to an allowance from the chat": aParentAddsALittle,
		"a tenant cannot lift its host's cap":         aTenantCannotLiftItsCap,
		"the audit log exports whole, and as text":    theAuditLogExports,
	})
}

func (w *world) audited(profile, action string) (lines []string) {
	for _, e := range e2e.Items[struct{ Actor, Action, Target, Outcome, Code string }](w.Do(http.MethodGet, e2e.ProfilePath(profile, "audit"), nil)) {
		if e.Action == action {
			lines = append(lines, strings.Join([]string{e.Actor, e.Target, e.Outcome, e.Code}, " "))
		}
	}
	return lines
}

func aParentAddsALittle(w *world) {
	w.add("home", e2e.Midday()+w.channel(`owners: [1], members: [2]`)+"budget: {daily_tokens: 90000}\npeople: {members: {daily_tokens: 1500}}")
	bot := w.bot("home", 1)
	say := func(user int64, text string) []string { return w.write("home", bot, telegram.Private(user, text)) }
	w.wantEach(say(2, "hello"), "2: re:")
	w.wantEach(say(2, "more"), "1: Budget reached|/topup 750 telegram:2", "2: I could not answer|ask an owner")
	w.wantEach(say(2, "/topup 9000 telegram:2"), "2: |only an owner")
	w.wantEach(say(1, "/topup"), "1: |telegram:2|1000 tokens used")
	w.wantEach(say(1, "/topup lots"), "1: |give the amount")
	w.wantEach(say(1, "/topup 5k"), "1: |only the server's admin")
	w.wantEach(say(1, "/topup 2k telegram:2"), "1: Added 2000 tokens|telegram:2|until 00:00")
	w.wantEach(say(2, "more"), "2: re: more")
	w.wantEach(w.audited("home", "budget.top_up"), "telegram:1 telegram:2 daily_tokens +2000 done", "telegram:1  refused admin_only")
}

func aTenantCannotLiftItsCap(w *world) {
	fake := w.add("tenant", e2e.Midday()+"budget: {daily_usd: 0.005}")
	owner, _ := w.Issue("owner", "tenant")
	path := e2e.ProfilePath("tenant", "top-ups")
	owner.Ask("tenant", "s", "hello")
	owner.SendAndWait("tenant", "s", "", "more").WantProblem(http.StatusTooManyRequests, "budget_exceeded", "bulkhead topup tenant 0.0025usd")
	owner.Do(http.MethodPost, path, `{"usd": 1}`).WantProblem(http.StatusForbidden, "admin_only")
	w.wantEach([]string{w.CLI("", "topup", "tenant", "0.004usd").Stdout}, "Added $0.004 to the daily budget")
	owner.Ask("tenant", "s", "more")
	w.put("tenant", fake, e2e.Midday()+"budget: {daily_usd: 0.005, owner_top_up_percent: 100}")
	owner.Do(http.MethodPost, path, `{"usd": 1}`).WantProblem(http.StatusForbidden, "top_up_too_large", "$0.005 is left")
	owner.Do(http.MethodPost, path, `{"usd": 0.005}`).Want(http.StatusOK)
	owner.Ask("tenant", "s", "more")
	owner.Do(http.MethodGet, e2e.ProfilePath("tenant", "status"), nil).Want(http.StatusOK, `"limit":0.014`, `"added":0.009`)
}

func theAuditLogExports(w *world) {
	const formula = `=SUM(1,2)`
	for range 55 {
		w.Do(http.MethodDelete, e2e.ProfilePath(formula), nil)
	}
	rows, err := csv.NewReader(strings.NewReader(w.CLI("", "audit", "--profile", formula, "--csv").Stdout)).ReadAll()
	equal(w, "the error", err, nil)
	equal(w, "rows with the heading", len(rows), 56)
	equal(w, "the name", rows[1][slices.Index(rows[0], "profile")], "'"+formula)
}
