package work

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/e2e"
	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// ofTokens returns a message of about that size, at four bytes a token.
func ofTokens(label string, tokens int) string { return label + strings.Repeat(" abc", tokens) }

func asksForSummary(r model.Request) bool { return strings.HasPrefix(r.LastUser(), "Summarise this") }

// smallModel reports no usage, and refuses requests over its window with the given words.
// "steps N" has it make N steps of parallel calls.
type smallModel struct {
	*agent
	window, refusals, summaries, stepsLeft atomic.Int64
	wording                                string
	summary                                atomic.Pointer[model.Answer]
}

func (m *smallModel) respond(r model.Request) model.Answer {
	var steps int64
	switch {
	case int64(len(r.Body)/4) > m.window.Load():
		m.refusals.Add(1)
		return model.Answer{Status: http.StatusBadRequest, Body: fmt.Sprintf(`{"error": {"message": %q}}`, m.wording)}
	case asksForSummary(r) && m.summary.Load() != nil:
		return *m.summary.Load()
	case asksForSummary(r):
		return model.Answer{Text: fmt.Sprint("summary ", m.summaries.Add(1), "; Ann is in it: ", strings.Contains(r.LastUser(), "Ann is in it: true") || strings.Contains(r.LastUser(), "I am Ann")), NoUsage: true}
	case r.LastMessage().Role == llm.User:
		_, _ = fmt.Sscanf(r.LastUser(), "steps %d", &steps)
		m.stepsLeft.Store(steps)
	}
	if left := m.stepsLeft.Add(-1); left >= 0 {
		note := func(action string) llm.Call {
			return e2e.Call("memory", e2e.Args{"action": action, "target": "memory", "content": "n", "old_text": "n", "padding": ofTokens(fmt.Sprint(left), 120)})
		}
		return model.Answer{Calls: []llm.Call{note("add"), note("remove")}, NoUsage: true}
	}
	return model.Answer{Text: "ok", NoUsage: true}
}

func newSmallModel(t *testing.T, s *e2e.Server, name, provider string, configured, window int64, wording string) *smallModel {
	m := &smallModel{wording: wording}
	m.window.Store(window)
	m.agent = newAgent(t, s, name, "", m.respond)
	s.SetSecret(name, "KEY", "key-of-"+name)
	s.PutProfile(name, fmt.Sprintf("toolsets: [memory]\ncurator: {learn: false}\nmodel: {provider: %s, name: m, base_url: %s, api_key_secret: KEY, context_window: %d}", provider, m.model.URL, configured))
	return m
}

func (m *smallModel) stored(role string) int {
	return len(slices.DeleteFunc(m.Messages(m.name, "s"), func(item e2e.Message) bool { return item.Role != role }))
}

func TestCompaction(t *testing.T) {
	e2e.EachSetUp(t, func(t *testing.T, s *e2e.Server) {
		s.Start()
		for name, test := range map[string]func(*testing.T, *e2e.Server){
			"estimate": historyIsSummarisedBeforeItOverflows, "refused": historyIsSummarisedWhenTheModelRefusesIt,
			"huge": messageLargerThanTheWindowCostsOnlyItsOwnTurn, "failed": failedSummaryLosesNothing,
			"tiny": historyIsSummarisedThoughThePromptFillsTheWindow,
		} {
			run(t, s, name, test)
		}
		run(t, s, "killed", turnGoesOnFromItsSummaryAfterACrash)
	})
}

// The turns grow, so that the cut falls at every position among steps and turns. The fake refuses an invalid history.
func historyIsSummarisedBeforeItOverflows(t *testing.T, s *e2e.Server) {
	const turns = 10
	providers := []string{"openai-compatible", "anthropic"}
	if s.Database != "" {
		providers = []string{"openai"}
	}
	for _, provider := range providers {
		m := newSmallModel(t, s, provider, provider, 3000, 3000, "prompt is too long")
		m.Ask(m.name, "s", "I am Ann")
		for i := range turns {
			e2e.Equal(t, "the reply", m.Ask(m.name, "s", fmt.Sprint("steps ", i, " please")), "ok")
			e2e.Has(t, string(m.lastRequest().Body), fmt.Sprint("steps ", i, " please"))
		}
		e2e.Equal(t, "the refusals", m.refusals.Load(), 0)
		e2e.Has(t, m.lastRequest().Messages[0].Text, fmt.Sprint("summary ", m.summaries.Load(), "; Ann is in it: true"))
		e2e.Equal(t, "the stored messages, results and summaries", fmt.Sprint(m.stored("user"), m.stored("tool"), m.stored("summary")), fmt.Sprint(turns+1, turns*(turns-1), m.summaries.Load()))
		for _, r := range m.model.Requests() {
			e2e.Equal(t, "the key", r.Key, "key-of-"+m.name)
		}
	}
}

func historyIsSummarisedWhenTheModelRefusesIt(t *testing.T, s *e2e.Server) {
	const turns = 8
	for i, wording := range []string{
		"This model's maximum context length is 8192 tokens. However, you requested more.",
		"prompt is too long: 24500 tokens > 8192 maximum",
		"the request exceeds the available context size, try increasing it", // it names no window
	} {
		m := newSmallModel(t, s, fmt.Sprint("refused", i), "openai-compatible", 128_000, 128_000, wording)
		for turn := range turns {
			m.Ask(m.name, "s", ofTokens(fmt.Sprint("I am Ann, turn ", turn, "."), 2500))
		}
		m.window.Store(8192)
		e2e.Equal(t, "the reply", m.Ask(m.name, "s", "now"), "ok")
		e2e.Has(t, string(m.lastRequest().Body), fmt.Sprint("turn ", turns-1, "."), "Ann is in it: true")
		refusals := m.refusals.Load()
		for range 4 {
			m.Ask(m.name, "s", ofTokens("later", 2000))
		}
		if named := i < 2; named {
			e2e.Equal(t, "the refusals, once the window is known", fmt.Sprint(refusals, m.refusals.Load()), "1 1")
		}
		e2e.Equal(t, "the stored messages", m.stored("user"), turns+5)
	}
}

func messageLargerThanTheWindowCostsOnlyItsOwnTurn(t *testing.T, s *e2e.Server) {
	m := newSmallModel(t, s, "huge", "openai-compatible", 4000, 4000, "prompt is too long")
	m.Ask(m.name, "s", "I am Ann")
	m.SendAndWait(m.name, "s", "", ofTokens("huge", 5000)).WantProblem(http.StatusBadGateway, "model_context_overflow")
	e2e.Equal(t, "the reply", m.Ask(m.name, "s", "who am I?"), "ok")
	e2e.Equal(t, "the first message", m.lastRequest().Messages[0].Text, "I am Ann")
	e2e.Equal(t, "the stored message", m.Messages(m.name, "s")[2].Text, ofTokens("huge", 5000))
}

func historyIsSummarisedThoughThePromptFillsTheWindow(t *testing.T, s *e2e.Server) {
	m := newSmallModel(t, s, "tiny", "openai-compatible", 2000, 128_000, "")
	s.PutProfile(m.name, strings.Replace(e2e.ModelAt(m.model), "}", ", context_window: 2000}", 1))
	e2e.Has(t, fmt.Sprint(s.Status(m.name).Warnings), "fewer toolsets")
	for _, text := range []string{"I am Ann", "two", "three"} {
		m.Ask(m.name, "s", ofTokens(text, 400))
	}
	e2e.Has(t, m.lastRequest().Messages[0].Text, "Ann is in it: true")
}

func failedSummaryLosesNothing(t *testing.T, s *e2e.Server) {
	m := newSmallModel(t, s, "failed", "openai-compatible", 4000, 4000, "prompt is too long")
	m.Ask(m.name, "s", ofTokens("I am Ann", 2000))
	m.summary.Store(&model.Answer{Status: http.StatusUnauthorized})
	m.SendAndWait(m.name, "s", "", ofTokens("more", 1000)).WantProblem(http.StatusBadGateway, "model_unauthorized")
	e2e.Equal(t, "the summaries while the model is away", m.stored("summary"), 0)
	m.summary.Store(&model.Answer{Text: " "})
	e2e.Equal(t, "the reply", m.Ask(m.name, "s", "who am I?"), "ok")
	e2e.Has(t, m.lastRequest().Messages[0].Text, "replaced by the summary", "User: I am Ann")
}

func turnGoesOnFromItsSummaryAfterACrash(t *testing.T, s *e2e.Server) {
	var held atomic.Bool
	m := newSmallModel(t, s, "killed", "openai-compatible", 3000, 3000, "prompt is too long")
	fake := model.Start(t, func(r model.Request) model.Answer {
		if m.summaries.Load() > 0 && held.CompareAndSwap(false, true) {
			<-r.Context.Done()
			return model.Answer{}
		}
		return m.respond(r)
	})
	s.PutProfile(m.name, e2e.Midday()+"toolsets: [memory]\nmax_steps: 12\n"+strings.Replace(e2e.ModelAt(fake), "}", ", context_window: 3000}", 1))
	m.Send(m.name, "s", "m", "steps 99")
	e2e.Eventually(t, "the turn has a summary", held.Load)
	before := fake.Requests()
	s.Kill()
	m.Client = s.Start().Client
	m.SendAndWait(m.name, "s", "m", "steps 99").WantProblem(http.StatusBadGateway, "max_steps")
	e2e.Equal(t, "the request after the restart", string(fake.Requests()[len(before)].Body), string(before[len(before)-1].Body))
	e2e.Equal(t, "the steps, summarised ones included", m.stored("assistant"), 12)
}
