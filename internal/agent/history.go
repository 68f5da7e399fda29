package agent

import (
	"slices"

	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/tools"
)

const outcomeUnknown = "This call was interrupted, and its outcome is unknown: it may or may not have taken effect. Check before you repeat it."

// history is the part of a session that the model sees.
type history struct {
	session    string
	events     []sessions.Event
	messageSeq int64 // the running turn's first event
	after      int64 // the event that events follow
	storedAs   int64 // after, as the session has it
}

// loadHistory reads no more than fits the budget, so a turn costs the same however long its session is.
func loadHistory(tx *store.Tx, session string, messageSeq int64, budget int) (*history, error) {
	used := 0
	events, after, err := sessions.Context(tx, session, func(event sessions.Event) bool {
		used += tokens(event)
		return used > budget && event.Seq <= messageSeq
	})
	if err != nil {
		return nil, err
	}
	h := &history{session: session, events: events, messageSeq: messageSeq, after: after, storedAs: after}
	if used > budget {
		h.shorten()
	}
	return h, nil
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

func (h *history) conversation() tools.Conversation {
	return tools.Conversation{Session: h.session, After: h.after}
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
