package agent

import (
	"slices"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/tools"
)

const (
	outcomeUnknown = "This call was interrupted, and its outcome is unknown: it may or may not have taken effect. Check before you repeat it."
	tooLong        = "(This message is left out, because it was too long for you.)"
)

// history is the part of a session that the model sees.
type history struct {
	session    string
	events     []sessions.Event
	messageSeq int64 // the running turn's first event
	after      int64 // the event that events follow
	storedAs   int64 // after, as the session has it
}

// budgetIn leaves a quarter of a window for the system prompt, the answer and the estimate's error.
func budgetIn(window int) int { return window * 3 / 4 }

// loadHistory reads no more than fits the budget, so a turn costs the same however long its session is.
func loadHistory(tx *store.Tx, session string, messageSeq int64, budget int) (*history, error) {
	r := &historyReader{messageSeq: messageSeq, budget: budget}
	after, err := sessions.Context(tx, session, r.take)
	if err != nil {
		return nil, err
	}
	return r.history(session, after), nil
}

// historyReader collects a session's events from the newest back.
type historyReader struct {
	messageSeq   int64
	budget, used int
	events       []sessions.Event
}

func (r *historyReader) take(event sessions.Event) (more bool) {
	// A message that overflowed the window by itself would push out all that came before it.
	if n := len(r.events); event.Kind == sessions.Message && n > 0 && r.events[n-1].Code == string(llm.Overflow) {
		event.Text = tooLong
	}
	r.events, r.used = append(r.events, event), r.used+tokens(event)
	return r.used <= r.budget || event.Seq > r.messageSeq
}

func (r *historyReader) history(session string, after int64) *history {
	slices.Reverse(r.events)
	h := &history{session: session, events: r.events, messageSeq: r.messageSeq, after: after, storedAs: after}
	if r.used > r.budget {
		h.shorten()
	}
	return h
}

func tokens(event sessions.Event) int {
	const overhead = 8
	count := overhead + llm.EstimateTokens(event.Text) + len(event.Opaque)/4
	for _, call := range event.Calls {
		count += overhead + llm.EstimateTokens(call.Arguments)
	}
	return count
}

// shorten drops whole turns, about the older half of those before the running one, and reports
// whether the history got shorter. Dropping many at once keeps the prompt's start still for long.
func (h *history) shorten() bool {
	earlier := 0
	for _, event := range h.events {
		if event.Seq < h.messageSeq {
			earlier += tokens(event)
		}
	}
	dropped := 0
	for i, event := range h.events {
		if event.Seq == h.messageSeq || event.Kind == sessions.Message && dropped > earlier/2 {
			h.events, h.after = h.events[i:], event.Seq-1
			return i > 0
		}
		dropped += tokens(event)
	}
	return false
}

// shortenFor is shorten for a provider that has refused the history. If it named its window, the
// history is cut to that at once, which saves a refused request for each halving.
func (h *history) shortenFor(window int) bool {
	shorter := h.shorten()
	for window > 0 && h.size() > budgetIn(window) {
		if !h.shorten() {
			break
		}
	}
	return shorter
}

func (h *history) size() (count int) {
	for _, event := range h.events {
		count += tokens(event)
	}
	return count
}

func (h *history) conversation() tools.Conversation {
	return tools.Conversation{Session: h.session, After: h.after}
}

// saidInSteps returns the text that came with the running turn's tool calls.
func (h *history) saidInSteps() string {
	var said []string
	for _, event := range h.events {
		if text := strings.TrimSpace(event.Text); event.Kind == sessions.Step && event.Seq > h.messageSeq && text != "" {
			said = append(said, text)
		}
	}
	return strings.Join(said, "\n\n")
}

// steps counts the running turn's model calls so far.
func (h *history) steps() (count int) {
	for _, event := range h.events {
		if event.Kind == sessions.Step && event.Seq > h.messageSeq {
			count++
		}
	}
	return count
}

// unanswered returns the last step's calls that have no result. Results are saved in the calls' order.
func (h *history) unanswered() []llm.Call {
	results := 0
	for _, event := range slices.Backward(h.events) {
		if event.Kind != sessions.Result {
			return event.Calls[min(results, len(event.Calls)):]
		}
		results++
	}
	return nil
}

// messages returns the history for a model. Every call has a result and every turn an answer,
// however it ended. Reasoning goes back only under the prompt that it was made for.
func (h *history) messages(promptID string) []llm.Message {
	messages := make([]llm.Message, 0, len(h.events))
	var open []llm.Call
	for _, event := range h.events {
		if event.Kind == sessions.Result {
			messages = append(messages, llm.Message{Role: llm.Tool, CallID: event.CallID, Text: event.Text, IsError: event.Failed})
			open = open[min(1, len(open)):]
			continue
		}
		for _, call := range open {
			messages = append(messages, llm.Message{Role: llm.Tool, CallID: call.ID, Text: outcomeUnknown, IsError: true})
		}
		open = event.Calls

		message := llm.Message{Role: llm.Assistant, Text: event.Text, Calls: event.Calls}
		switch {
		case event.Kind == sessions.Message && event.Speaker != "":
			message = llm.Message{Role: llm.User, Text: "[" + event.Speaker + "] " + event.Text}
		case event.Kind == sessions.Message:
			message.Role = llm.User
		case event.Kind == sessions.Error:
			message.Text = "(This turn ended without an answer: " + event.Code + ".)"
		case event.Prompt == promptID:
			message.Opaque = event.Opaque
		}
		messages = append(messages, message)
	}
	return messages
}
