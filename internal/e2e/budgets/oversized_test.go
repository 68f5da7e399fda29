package budgets

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestACapIsReachedOnlyWhenLittleIsLeft(t *testing.T) {
	alerts := func(w *world, profile string) int {
		return strings.Count(w.Do(http.MethodGet, "/api/v1/profiles/"+profile+"/audit", nil).Body, `"budget.reached"`)
	}
	each(t, map[string]func(*world){
		"one large message does not reach it": func(w *world) {
			w.add("paste", e2e.Midday()+"budget: {daily_tokens: 3000}")
			member, _ := w.Issue("chat", "paste")
			large := strings.Repeat("word", 5000)
			w.SendAndWait("paste", "large", "", large).WantProblem(http.StatusTooManyRequests, "budget_exceeded", "too large", "needs about 5", "0 of 3000 tokens", "budget.daily_tokens")
			told := member.SendAndWait("paste", "large", "", large)
			told.WantProblem(http.StatusTooManyRequests, "budget_exceeded", "too large", "new conversation")
			equal(w, "whether a member learns the cap", strings.Contains(told.Body, "daily_tokens"), false)
			w.wantEach(w.Status("paste").Warnings)
			equal(w, "alerts with nothing spent", alerts(w, "paste"), 0)

			for _, session := range []string{"a", "b", "c"} {
				w.Ask("paste", session, "hello")
			}
			w.SendAndWait("paste", "d", "", "hello").WantProblem(http.StatusTooManyRequests, "budget_exceeded", "too little")
			equal(w, "alerts at the cap", alerts(w, "paste"), 1)
		},
		"a prompt that cannot fit does": func(w *world) {
			fake := model.Start(w.t, func(model.Request) model.Answer { return model.Answer{Text: "ok"} })
			w.put("wordy", fake, e2e.Midday()+"budget: {daily_tokens: 900}\nsoul: "+strings.Repeat("word", 1000))
			w.SendAndWait("wordy", "s", "", "hello").WantProblem(http.StatusTooManyRequests, "budget_exceeded", "needs about 1", "900 tokens", "budget.daily_tokens", "toolsets")
			equal(w, "alerts", alerts(w, "wordy"), 1)
			w.wantEach(w.Status("wordy").Warnings, "too small")
		},
	})
}
