package agent

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
)

// randomSession returns turns that ended in every way, then a running one, and that one's message.
func randomSession(random *rand.Rand) (events []sessions.Event, running sessions.Event) {
	add := func(kind sessions.Kind, detail sessions.Detail) sessions.Event {
		seq := int64(len(events) + 1)
		text := fmt.Sprint(seq, strings.Repeat(" word", random.IntN(1<<random.IntN(9))))
		events = append(events, sessions.Event{Seq: seq, Kind: kind, Text: text, Detail: detail})
		return events[len(events)-1]
	}
	for left := random.IntN(12); ; left-- {
		running = add(sessions.Message, sessions.Detail{})
		interrupted := false
		for steps := random.IntN(4); steps > 0 && !interrupted; steps-- {
			calls := make([]llm.Call, 1+random.IntN(3))
			for i := range calls {
				calls[i] = llm.Call{ID: fmt.Sprint("call", len(events), "_", i), Name: "memory", Arguments: "{}"}
			}
			add(sessions.Step, sessions.Detail{Calls: calls})
			for _, call := range calls {
				if interrupted = random.IntN(8) == 0; interrupted {
					break
				}
				add(sessions.Result, sessions.Detail{CallID: call.ID})
			}
		}
		switch {
		case left == 0:
			return events, running
		case interrupted || random.IntN(4) == 0:
			add(sessions.Error, sessions.Detail{Code: []string{"stopped", string(llm.Overflow)}[random.IntN(2)]})
		default:
			add(sessions.Reply, sessions.Detail{})
		}
	}
}

func read(events []sessions.Event, messageSeq int64, budget int) *history {
	reader := &historyReader{messageSeq: messageSeq, budget: budget}
	for _, event := range slices.Backward(events) {
		if !reader.take(event) {
			break
		}
	}
	return reader.history("session", 0)
}

func checkHistory(t *testing.T, h *history, all []sessions.Event, running sessions.Event) {
	t.Helper()
	if first := h.events[0].Seq; h.after != first-1 || first > running.Seq || len(h.events) != len(all[first-1:]) {
		t.Fatalf("the history has %d events from %d and claims to follow %d; the running turn is %d to %d", len(h.events), first, h.after, running.Seq, len(all))
	}
	resumed := *h
	resumed.events = slices.Clone(h.events)
	for _, call := range h.unanswered() {
		resumed.events = append(resumed.events, result(call, outcomeUnknown, true))
	}
	messages := resumed.messages("")
	if messages[0].Role != llm.User || !slices.ContainsFunc(messages, func(m llm.Message) bool { return m.Text == running.Text }) {
		t.Fatalf("the messages must start with the user's and hold the running one: %+v", messages)
	}
	var open []llm.Call
	for i, m := range messages {
		switch {
		case m.Role != llm.Tool && len(open) == 0:
			open = m.Calls
		case m.Role == llm.Tool && len(open) > 0 && open[0].ID == m.CallID:
			open = open[1:]
		default:
			t.Fatalf("message %d is %+v while the open calls are %+v", i, m, open)
		}
	}
	if len(open) > 0 {
		t.Fatalf("calls %+v have no result", open)
	}
}

func TestHistoryIsValidWhateverTheEventsAndTheBudget(t *testing.T) {
	for seed := range uint64(500) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			events, running := randomSession(random)
			budget, window := random.IntN(1<<random.IntN(15)), 1+random.IntN(4000)
			h := read(events, running.Seq, budget)
			check := func(budget int) {
				checkHistory(t, h, events, running)
				if h.size() > budget && h.events[0].Seq != running.Seq {
					t.Fatalf("%d tokens are over the budget of %d, though earlier turns are left", h.size(), budget)
				}
			}
			check(budget)
			h.shortenFor(window)
			check(budgetIn(window))
			for before := len(h.events); h.shorten(); before = len(h.events) {
				check(budgetIn(window))
				if len(h.events) >= before {
					t.Fatal("shorten reported progress and made none")
				}
			}
			check(0)
		})
	}
}

func TestHistoryWithinItsBudgetIsKeptWhole(t *testing.T) {
	events := []sessions.Event{
		{Seq: 1, Kind: sessions.Message, Text: "one"}, {Seq: 2, Kind: sessions.Reply, Text: "two"}, {Seq: 3, Kind: sessions.Message, Text: "three"},
	}
	size := (&history{events: events}).size()
	if exact, short := read(events, 3, size), read(events, 3, size-1); len(exact.events) != 3 || len(short.events) != 1 {
		t.Fatalf("kept %d events at the budget and %d just below it, want 3 and 1", len(exact.events), len(short.events))
	}
}

func TestReasoningGoesBackOnlyUnderItsOwnPrompt(t *testing.T) {
	h := &history{events: []sessions.Event{{Kind: sessions.Reply, Detail: sessions.Detail{Opaque: []byte(`"signed"`), Prompt: "old"}}}}
	if same, other := h.messages("old")[0].Opaque, h.messages("new")[0].Opaque; string(same) != `"signed"` || other != nil {
		t.Fatalf("got %s under the same prompt and %s under another", same, other)
	}
}
