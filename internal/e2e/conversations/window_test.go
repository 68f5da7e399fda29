package conversations

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"bulkhead/internal/fake/model"
	"bulkhead/internal/llm"
)

// ofTokens returns a message of about that size, at four bytes a token.
func ofTokens(label string, tokens int) string { return label + strings.Repeat(" abc", tokens) }

// smallModel reports no usage, and refuses requests over its window with the given words.
type smallModel struct {
	window, refusals atomic.Int64
	wording          string
}

func (m *smallModel) respond(r model.Request) model.Answer {
	if int64(len(r.Body)/4) > m.window.Load() {
		m.refusals.Add(1)
		return model.Answer{Status: http.StatusBadRequest, Body: asJSON(map[string]any{"error": map[string]string{"message": m.wording}})}
	}
	if r.LastMessage().Role == llm.User && strings.HasPrefix(r.LastUser(), "tools") {
		return model.Answer{Calls: []llm.Call{addNote("one"), addNote("two")}, NoUsage: true}
	}
	return model.Answer{Text: "ok", NoUsage: true}
}

func useSmallModel(b *bot, window int64, wording string) *smallModel {
	m := &smallModel{wording: wording}
	m.window.Store(window)
	b.useModel(m.respond)
	return m
}

func TestHistoryIsCutByEstimateBeforeItOverflows(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		const turns = 12
		m := useSmallModel(b, 4000, "prompt is too long")
		b.configure("context_window: 4000", "")
		for i := range turns {
			b.ask("s", ofTokens(fmt.Sprint("tools ", i, "."), 500))
			contains(t, string(b.lastRequest().Body), fmt.Sprint("tools ", max(0, i-1), "."))
		}
		equal(t, "the number of refusals", m.refusals.Load(), 0)
		lacks(t, string(b.lastRequest().Body), "tools 0.")
		contains(t, b.lastRequest().System, "- one\n- two")
		equal(t, "the items in the transcript", len(b.server.Messages(b.name, "s")), 5*turns)
	})
}

func TestHistoryIsCutWhenTheModelRefusesIt(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		const turns = 8
		for i, c := range []struct {
			wording  string
			refusals int64
		}{
			{"This model's maximum context length is 8192 tokens. However, you requested more.", 1},
			{"prompt is too long: 24500 tokens > 8192 maximum", 1},
			{"the request exceeds the available context size, try increasing it", 2}, // it names no window
		} {
			session, m := fmt.Sprint(i), useSmallModel(b, 128_000, c.wording)
			for turn := range turns {
				b.ask(session, ofTokens(fmt.Sprint("turn ", turn, "."), 3000))
			}
			m.window.Store(8192)
			b.wantReply(session, "now", "ok")
			contains(t, string(b.lastRequest().Body), fmt.Sprint("turn ", turns-1, "."))
			b.wantReply(session, "and later", "ok")
			equal(t, "the number of refusals for "+c.wording, m.refusals.Load(), c.refusals)
			equal(t, "the items in the transcript", len(b.server.Messages(b.name, session)), 2*turns+4)
		}
	})
}

func TestMessageLargerThanTheWindowCostsOnlyItsOwnTurn(t *testing.T) {
	eachAPI(t, func(t *testing.T, b *bot) {
		useSmallModel(b, 4000, "prompt is too long")
		b.configure("context_window: 4000", "")
		b.ask("s", "my name is Ann")
		b.server.SendAndWait(b.name, "s", "", ofTokens("huge", 5000)).WantProblem(http.StatusBadGateway, "model_context_overflow")
		b.wantReply("s", "what is my name?", "ok")
		contains(t, string(b.lastRequest().Body), "my name is Ann")
		equal(t, "the stored message", b.server.Messages(b.name, "s")[2].Text, ofTokens("huge", 5000))
	})
}
