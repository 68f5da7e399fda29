package budgets

import (
	"net/http"
	"strings"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
)

func TestAnswersThatBreakOffUseUpTheBudget(t *testing.T) {
	each(t, map[string]func(*world){"with nothing to show": func(w *world) {
		fake := model.Start(w.t, func(model.Request) model.Answer {
			return model.Answer{Reasoning: strings.Repeat("word", 30_000), Cut: true}
		})
		w.put("broken", fake, e2e.Midday()+"budget: {daily_tokens: 20000}")
		w.SendAndWait("broken", "s", "", "hello").WantProblem(http.StatusTooManyRequests, "budget_exceeded")
		if used := w.usage("broken", "profile")[0]; len(fake.Requests()) != 1 || used.Input == 0 || used.Output < 30_000 {
			w.t.Fatalf("%d attempts are counted as %+v", len(fake.Requests()), used)
		}
	}})
}
