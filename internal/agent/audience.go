package agent

import (
	"slices"

	"bulkhead/internal/sessions"
	"bulkhead/profiles"
)

// In a session that people share, a turn's calls and results are its own person's: they may hold
// an owner's files. Anyone else who is not an owner gets what the chat saw.

// showTo removes what a person may not see.
func (h *history) showTo(person profiles.Person) {
	if person.Role == profiles.Owner {
		return
	}
	if h.summaryFor != "" && h.summaryFor != person.ID {
		h.summary, h.summaryFor, h.altered = "", "", person.ID
	}
	if slices.ContainsFunc(h.events, func(e sessions.Event) bool { return e.Kind == sessions.Message && e.Person != person.ID }) {
		h.events, h.altered = asChatSaw(h.events, func(message sessions.Event) bool { return message.Person == person.ID }), person.ID
	}
}

// asChatSaw drops the steps, results and reasoning of every turn but those to keep whole.
func asChatSaw(events []sessions.Event, whole func(message sessions.Event) bool) (seen []sessions.Event) {
	keep := false
	for _, event := range events {
		if event.Kind == sessions.Message {
			keep = whole(event)
		}
		switch {
		case keep:
		case event.Kind == sessions.Step || event.Kind == sessions.Result || event.Kind == sessions.Skill:
			continue
		case event.Earlier != "":
			event.Text = event.Earlier + "\n\n" + event.Text
		}
		if !keep {
			event.Opaque, event.Usage.Input = nil, 0
		}
		seen = append(seen, event)
	}
	return seen
}

// toSummarise returns the events before a cut as a summary may have them, and whose alone that summary is.
// A shared session's summary is everyone's, unless it must carry on the running turn's work.
func (h *history) toSummarise(cut int) (events []sessions.Event, person string) {
	message := h.turn[0]
	if message.Speaker == "" {
		return h.events[:cut], ""
	}
	if h.summaryFor != "" || h.events[cut].Seq > message.Seq {
		person = message.Person
	}
	return asChatSaw(h.events[:cut], func(other sessions.Event) bool { return other.Seq == message.Seq }), person
}
