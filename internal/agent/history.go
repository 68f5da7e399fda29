package agent

import (
	"fmt"
	"slices"

	"bulkhead/internal/llm"
	"bulkhead/internal/sessions"
	"bulkhead/internal/store"
	"bulkhead/internal/tools"
)

const (
	outcomeUnknown = "This call was interrupted, and its outcome is unknown: it may or may not have taken effect. Check before you repeat it."
	tooLong        = "(This message is left out, because it was too long for you.)"
	noticeHeading  = "(This notice was sent to the chat by a job or a board. It is a record, not a request.)\n"
	skillHeading   = "(The message above asks for this skill by name. Follow its instructions.)\n\n"
	summaryHeading = "(The earlier part of this conversation is replaced by the summary below. It is a record, not a new request.)\n\n"
)

// history is the part of a session that the model sees: a summary, if there is one, and what follows it.
type history struct {
	session    string
	summary    string
	summarySeq int64
	summaryFor string           // the one person besides owners who may see it, if it is not for all
	after      int64            // the last event that is left out or summarised
	events     []sessions.Event // those after it; and before them a message, if the summary ends inside its turn
	turn       progress
	altered    string // not empty once events differ from what a later turn will show
}

// loadHistory reads no more than limit tokens of earlier turns, so a turn costs the same however long its session is.
func loadHistory(tx *store.Tx, session string, state sessions.State, messageSeq int64, limit int) (*history, error) {
	const mostAhead = 512 // events to make room for
	r := &historyReader{messageSeq: messageSeq, limit: limit, events: make([]sessions.Event, 0, min(max(state.Last-state.After, 0), mostAhead))}
	err := state.Visit(tx, r.take)
	if err != nil {
		return nil, err
	}
	if r.summary.Keeps > 0 && !r.full() {
		if r.summarised, err = readSummarised(tx, session, r.summary, messageSeq); err != nil {
			return nil, err
		}
	}
	return r.history(session, state.After), nil
}

// readSummarised returns the message that a summary keeps, and, if that is the running turn's, the rest of what the summary covers.
func readSummarised(tx *store.Tx, session string, summary sessions.Event, messageSeq int64) (events []sessions.Event, err error) {
	last := summary.Keeps
	if summary.Keeps == messageSeq {
		last = summary.Covers
	}
	for seq, more := summary.Keeps-1, true; more && seq < last && err == nil; {
		var page []sessions.Event
		page, more, err = sessions.After(tx, session, seq, int(last-seq))
		events, seq = append(events, page...), seq+int64(len(page))
	}
	return events, err
}

// historyReader collects a session's events from the newest back.
type historyReader struct {
	messageSeq  int64
	limit, used int
	events      []sessions.Event
	summary     sessions.Event   // the newest
	summarised  []sessions.Event // from its kept message on, oldest first
}

func (r *historyReader) full() bool { return r.used > r.limit }

func (r *historyReader) take(event sessions.Event) (more bool) {
	if event.Kind == sessions.Summary && r.summary.Seq == 0 {
		r.summary = event
	}
	if event.Kind == sessions.Notice {
		event.Text = clip(event.Text, previewTokens)
	}
	// A message that overflowed the window by itself would push out all that came before it.
	if n := len(r.events); event.Kind == sessions.Message && n > 0 && r.events[n-1].Code == string(llm.Overflow) {
		event.Text, event.Files = tooLong, nil
	}
	if r.events = append(r.events, event); event.Seq < r.messageSeq {
		r.used += tokens(event)
	}
	return !r.full()
}

func (r *historyReader) history(session string, after int64) *history {
	slices.Reverse(r.events)
	h := &history{session: session, summary: r.summary.Text, summarySeq: r.summary.Seq, summaryFor: r.summary.Person, after: after}
	if r.full() {
		r.events = r.events[1+slices.IndexFunc(r.events[1:], func(e sessions.Event) bool { return e.Kind == sessions.Message }):]
		h.after = r.events[0].Seq - 1
	}
	all := r.events
	if h.events = all[:0]; len(r.summarised) > 0 { // without a summary they are filtered in place
		all, h.events = slices.Concat(r.summarised, r.events), r.summarised[:1:1]
	}
	for _, event := range all {
		if event.Seq >= r.messageSeq {
			h.turn = append(h.turn, event)
		}
		if event.Seq > after && forModel(event) {
			h.events = append(h.events, event)
		}
	}
	return h
}

func forModel(event sessions.Event) bool {
	switch event.Kind {
	case sessions.Summary, sessions.Asked, sessions.Decided, sessions.Undo, sessions.Choice, sessions.Remark:
		return false
	}
	return true
}

// add takes an event that the running turn has saved.
func (h *history) add(event sessions.Event) {
	h.turn = append(h.turn, event)
	if forModel(event) {
		h.events = append(h.events, event)
	} else if event.Kind == sessions.Summary {
		h.summary, h.summarySeq, h.summaryFor, h.after = event.Text, event.Seq, event.Person, event.Covers
		h.events = slices.DeleteFunc(h.events, func(e sessions.Event) bool { return e.Seq <= event.Covers && e.Seq != event.Keeps })
	}
}

func (h *history) conversation() tools.Conversation {
	return tools.Conversation{Session: h.session, After: h.after}
}

// view changes whenever a message that the model has seen is shown differently.
func (h *history) view() string { return fmt.Sprint(h.after, " ", h.altered) }

// messages returns the history for a model. Every call has a result, in the calls' order, and every
// turn an answer, however it ended. Reasoning goes back only under the prompt that it was made for.
func (h *history) messages(promptID string, show func(*llm.Message, []sessions.File)) []llm.Message {
	messages := make([]llm.Message, 0, len(h.events)+1)
	if h.summary != "" {
		messages = append(messages, llm.Message{Role: llm.User, Text: summaryHeading + h.summary})
	}
	var results []llm.Message // of the last step, within messages
	for _, event := range h.events {
		if event.Kind == sessions.Result {
			if i := slices.IndexFunc(results, func(m llm.Message) bool { return m.CallID == event.CallID }); i >= 0 {
				results[i].Text, results[i].IsError = event.Text, event.Failed
				show(&results[i], event.Shown)
			}
			continue
		}
		message := llm.Message{Role: llm.Assistant, Text: event.Text, Calls: event.Calls}
		switch {
		case event.Kind == sessions.Message || event.Kind == sessions.Steer:
			if message.Role = llm.User; event.Speaker != "" {
				message.Text = "[" + event.Speaker + "] " + event.Text
			}
			show(&message, event.Files)
		case event.Kind == sessions.Skill:
			message.Role, message.Text = llm.User, skillHeading+event.Text
		case event.Kind == sessions.Notice:
			message.Role, message.Text = llm.User, noticeHeading+event.Text
		case event.Kind == sessions.Error:
			message.Text = "(This turn ended without an answer: " + event.Code + ".)"
		case event.Prompt == promptID:
			message.Opaque = event.Opaque
		}
		messages = append(messages, message)
		for _, call := range event.Calls {
			messages = append(messages, llm.Message{Role: llm.Tool, CallID: call.ID, Text: outcomeUnknown, IsError: true})
		}
		results = messages[len(messages)-len(event.Calls):]
	}
	return messages
}
