package budgets

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/fake/telegram"
)

func TestCaps(t *testing.T) {
	each(t, map[string]func(*world){
		"a burst stops at the cap, and the neighbour goes on": aBurstStopsAtTheCap,
		"the owners hear once, and others learn no figures":   theOwnersHearOnce,
		"a model that reports nothing is capped by estimate":  aSilentModelIsCapped,
		"an open bot is warned of until something limits it":  anOpenBotIsWarnedOf,
	})
}

func aBurstStopsAtTheCap(w *world) {
	fake := w.add("burst", e2e.Midday()+"budget: {daily_usd: 0.042}")
	w.add("neighbour", "")
	w.Ask("burst", "first", "hello")
	var answered atomic.Int64
	var all sync.WaitGroup
	for i := range 30 {
		all.Go(func() {
			r, err := w.Try(http.MethodPost, e2e.ProfilePath("burst", "sessions", fmt.Sprint(i), "messages?wait=true"), map[string]string{"text": "hello"})
			if r.Status == http.StatusOK {
				answered.Add(1)
			} else if r.Status != http.StatusTooManyRequests {
				w.t.Errorf("got %d %s, %v", r.Status, r.Body, err)
			}
		})
	}
	all.Wait()
	equal(w, "answers", answered.Load(), 9)
	equal(w, "model calls", len(fake.Requests()), 10)
	w.SendAndWait("burst", "s", "", "more").WantProblem(http.StatusTooManyRequests, "budget_exceeded", "$0.042 of $0.042", "budget.daily_usd", "resets at 00:00")
	w.Do(http.MethodPost, e2e.ProfilePath("burst", "check"), nil).Want(http.StatusOK, `"ok":false`, "budget.daily_usd")
	w.Do(http.MethodGet, e2e.ProfilePath("burst", "status"), nil).Want(http.StatusOK, `"cap":"daily_usd","unit":"usd","used":0.042,"limit":0.042`)
	equal(w, "the share", w.Metric(`bulkhead_budget_used_ratio{cap="daily_usd",profile="burst"}`), 1)
	w.wantEach([]string{w.CLI("", "status").Stdout, w.CLI("", "profile", "show", "burst").Stdout}, "$0.042 of $0.042 daily", "daily_usd:|$0.042 of $0.042, until|sandbox:")
	equal(w, "the neighbour's reply", w.Ask("neighbour", "s", "hello"), "re: hello")

	w.put("burst", fake, e2e.Midday()+"budget: {daily_usd: 1}")
	equal(w, "the reply under a raised cap", w.Ask("burst", "new", "hello"), "re: hello")
	w.wantEach(w.Status("burst").Warnings)
}

func theOwnersHearOnce(w *world) {
	w.add("shop", e2e.Midday()+w.channel("owners: [1, 5], members: [2]")+"budget: {monthly_tokens: 5500}")
	bot := w.bot("shop", 1, 5)
	hello := telegram.Private(2, "hello")
	w.wantEach(w.write("shop", bot, hello, hello, hello, hello), "2: re:", "2: re:", "2: re:", "2: re:")
	w.wantEach(w.write("shop", bot, hello), "1: Budget warning|5000 of 5500 tokens", "2: re:", "5: Budget warning")
	w.wantEach(w.Status("shop").Warnings, "90%|budget.monthly_tokens")
	w.wantEach(w.write("shop", bot, telegram.Private(1, "hello")), "1: I could not answer|5000 of 5500 tokens|budget.monthly_tokens", "5: Budget reached")

	for _, m := range []telegram.Message{hello, telegram.Group(-100, 1, bot.Mention()+" hello")} {
		refusal := w.write("shop", bot, m)
		w.wantEach(refusal, fmt.Sprint(m.Chat, ": |the allowance is used up; it resets at 00:00 on 1 "))
		if strings.Contains(refusal[0], "5000") || strings.Contains(refusal[0], "budget.") {
			w.t.Fatalf("the refusal has the owner's figures: %q", refusal)
		}
	}
	log := w.Do(http.MethodGet, e2e.ProfilePath("shop", "audit"), nil).Body
	equal(w, "audited alerts", [2]int{strings.Count(log, `"budget.warning"`), strings.Count(log, `"budget.reached"`)}, [2]int{1, 1})
	w.AwaitLog(0, `budget reached.*budget.monthly_tokens`)
}

func aSilentModelIsCapped(w *world) {
	fake := model.Start(w.t, func(model.Request) model.Answer {
		return model.Answer{Text: strings.Repeat("word", 400), NoUsage: true}
	})
	w.put("local", fake, e2e.Midday()+"budget: {daily_tokens: 3000}")
	for i := 0; w.SendAndWait("local", fmt.Sprint(i), "", "hello").Status == http.StatusOK; i++ {
		if i > 3000/400 {
			w.t.Fatal("the cap did not stop a model that reports no usage")
		}
	}
	used := w.usage("local", "profile")[0]
	if used.Output != 400*len(fake.Requests()) || used.Input == 0 || used.Input+used.Output > 3000 || used.Calls < 3 {
		w.t.Fatalf("%d calls are counted as %+v", len(fake.Requests()), used)
	}
}

func anOpenBotIsWarnedOf(w *world) {
	open := w.channel(`owners: [1], guests: ["*"]`)
	fake := w.add("open", open+"people: {members: {messages_per_hour: 5}}")
	w.wantEach(w.Status("open").Warnings, `open to "*"|people.guests`)
	for _, limit := range []string{"budget: {daily_tokens: 100000}", "people: {guests: {messages_per_hour: 5}}", "people: {guests: {daily_tokens: 5000}}"} {
		w.put("open", fake, open+limit)
		w.wantEach(w.Status("open").Warnings)
	}
	w.put("open", fake, "sandbox: none\nmcp_servers: {crm: {command: crm-server}}")
	w.wantEach(w.Status("open").Warnings, "sandbox is none|MCP server crm")
	w.put("open", fake, "sandbox: none")
	w.wantEach(w.Status("open").Warnings)
}

func TestSpendAndLimitsSurviveRestarts(t *testing.T) {
	each(t, map[string]func(*world){"a kill, then a clean stop": func(w *world) {
		capped := w.add("capped", e2e.Midday()+"budget: {daily_tokens: 2500}")
		w.add("free", e2e.Midday())
		w.add("paced", "people: {members: {messages_per_hour: 1}}")
		member, _ := w.Issue("chat", "paced")
		member.Ask("paced", "s", "hello")
		w.Ask("capped", "s", "hello")
		w.Send("capped", "t", "m1", "hang").Want(http.StatusAccepted)
		capped.Await(w.t, func(r model.Request) bool { return r.LastUser() == "hang" })
		w.Kill()
		w.Start()

		// The interrupted turn goes on, and finds that its first attempt has used up the cap.
		w.SendAndWait("capped", "t", "m1", "hang").WantProblem(http.StatusTooManyRequests, "budget_exceeded")
		if used := w.usage("capped", "profile")[0]; used.Calls != 2 || used.Output != 200 || used.Input < 1700 {
			w.t.Fatalf("a call and one in flight are counted as %+v", used)
		}
		w.As(member.Token).Send("paced", "s", "", "again").WantProblem(http.StatusTooManyRequests, "rate_limited")

		w.Ask("free", "s", "hello")
		w.Stop()
		w.wantEach([]string{w.CLI("", "usage", "free", "--csv").Stdout}, "\nfree,small,chat,1,900,100,0,0,0.0042\n")
	}})
}
