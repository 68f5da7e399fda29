package budgets

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

func TestReports(t *testing.T) {
	each(t, map[string]func(*world){"every view agrees with the model's own count": everyViewAgrees})
}

func everyViewAgrees(w *world) {
	var mu sync.Mutex
	var counted row
	fake := model.Start(w.t, func(r model.Request) model.Answer {
		mu.Lock()
		defer mu.Unlock()
		answer := e2e.Obey(r)
		answer.Usage = llm.Usage{Input: len(r.Body), Output: 7 + counted.Calls, Cached: 20}
		counted = row{Calls: counted.Calls + 1, Input: counted.Input + answer.Usage.Input, Output: counted.Output + answer.Usage.Output, Cached: counted.Cached + 20}
		return answer
	})
	w.PutProfile("acme", e2e.Midday()+fmt.Sprintf("toolsets: [memory]\nmodel: {provider: openai-compatible, name: '=cmd;@x', base_url: %q, price: {input: 1, output: 2, cached_input: 0.1}}", fake.URL))
	w.add("other", e2e.Midday())
	owner, ownerID := w.Issue("owner", "acme")
	owner.Use("acme", "s", "memory", e2e.Args{"action": "add", "target": "memory", "content": "a note"})
	w.Ask("acme", "s", "hello")
	w.Do(http.MethodPost, e2e.ProfilePath("acme", "check"), nil).Want(http.StatusOK, `"ok":true`)
	w.Ask("other", "s", "hello")

	mu.Lock()
	want := counted
	mu.Unlock()
	want.Profile, want.Cost = "acme", float64((want.Input-want.Cached)*1000+want.Cached*100+want.Output*2000)/1e9
	viewer, _ := w.Issue("viewer", "")
	all := e2e.Items[row](viewer.Do(http.MethodGet, "/api/v1/usage?by=profile", nil))
	equal(w, "every profile", [2]row(all), [2]row{want, {Profile: "other", Calls: 1, Input: 900, Output: 100, Cost: 0.0042}})
	equal(w, "the owner's view", [1]row(e2e.Items[row](owner.Do(http.MethodGet, e2e.ProfilePath("acme", "usage?by=profile"), nil))), [1]row{want})
	owner.Do(http.MethodGet, "/api/v1/usage", nil).Want(http.StatusForbidden)
	owner.Do(http.MethodGet, e2e.ProfilePath("other", "usage"), nil).Want(http.StatusNotFound)
	owner.Do(http.MethodGet, e2e.ProfilePath("acme", "usage?by=person"), nil).Want(http.StatusOK, `{"person":"token:`+ownerID+`","calls":2,`)

	var paged []string
	for cursor := new(""); cursor != nil; {
		page := e2e.Decode[struct {
			Items []row
			Next  *string
		}](w.Do(http.MethodGet, "/api/v1/usage?limit=1&cursor="+*cursor, nil).Want(http.StatusOK))
		paged, cursor = append(paged, fmt.Sprint(page.Items[0].Profile, " ", page.Items[0].Kind, " ", page.Items[0].Calls)), page.Next
	}
	w.wantEach(paged, "acme chat 3", "acme probe 1", "other chat 1")
	today := w.usage("acme", "day")[0].Day
	equal(w, "today", w.usage("acme", "profile&from="+today+"&to="+today)[0], want)
	equal(w, "an earlier month", len(w.usage("acme", "day&to=2020-01")), 0)
	w.Do(http.MethodGet, "/api/v1/usage?from=yesterday", nil).WantProblem(http.StatusUnprocessableEntity, "invalid_period", "2026-03-31")

	var printed struct{ Total row }
	if err := json.Unmarshal([]byte(w.CLI("", "usage", "--json").Stdout), &printed); err != nil {
		w.t.Fatal(err)
	}
	equal(w, "the printed total", printed.Total.Input, want.Input+900)
	equal(w, "the CSV", w.CLI("", "usage", "acme", "--by", "model", "--csv").Stdout,
		fmt.Sprintf("model,calls,input_tokens,output_tokens,cached_tokens,cache_write_tokens,cost_usd\n'=cmd;'@x,4,%d,%d,80,0,%v\n", want.Input, want.Output, want.Cost))
	w.wantEach(strings.Split(strings.TrimSpace(w.CLI("", "usage", "--by", "profile").Stdout), "\n"), "PROFILE|COST", "acme", "other|$0.0042", fmt.Sprint("TOTAL|", want.Input+900))
	w.PutProfile("unpriced", e2e.Midday()+"model: {provider: echo}")
	w.Ask("unpriced", "s", "hello")
	w.wantEach([]string{w.CLI("", "usage", "unpriced").Stdout}, " -\n")
	w.Do(http.MethodDelete, e2e.ProfilePath("unpriced"), nil).Want(http.StatusNoContent)
	equal(w, "the exit status of a wrong grouping", w.CLI("", "usage", "--by", "colour").Status, 2)

	equal(w, "the input metric", w.Metric(`bulkhead_tokens_total{direction="input",profile="acme"}`), float64(want.Input))
	equal(w, "the metric by kind", w.Metric(`bulkhead_model_tokens_total{direction="output",kind="chat",model="small",profile="other"}`), 100)
	equal(w, "the cost metric", w.Metric(`bulkhead_model_cost_usd_total{kind="chat",model="small",profile="other"}`), 0.0042)

	w.Do(http.MethodDelete, e2e.ProfilePath("other"), nil).Want(http.StatusNoContent)
	if strings.Contains(w.Do(http.MethodGet, "/metrics", nil).Body, `profile="other"`) {
		w.t.Error("a deleted profile still has series")
	}
	w.add("other", "")
	equal(w, "the usage after a deletion", len(e2e.Items[row](w.Do(http.MethodGet, "/api/v1/usage?by=profile", nil))), 1)
}
