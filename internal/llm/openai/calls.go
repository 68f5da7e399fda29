package openai

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// callDelta is a piece of a tool call. Servers leave out any of its fields.
type callDelta struct {
	Index    *int
	ID       string
	Function struct {
		Name      string
		Arguments json.RawMessage // a string of JSON, or from some servers the object itself
	}
	ExtraContent json.RawMessage `json:"extra_content"`
}

type partialCall struct {
	index     *int
	id, name  string
	arguments []byte
	signature json.RawMessage
}

// callList puts calls together from their pieces.
type callList []*partialCall

// add takes one piece and returns how many bytes it brought.
func (l *callList) add(delta callDelta) int {
	name, arguments := delta.Function.Name, ""
	if raw := delta.Function.Arguments; isSet(raw) && json.Unmarshal(raw, &arguments) != nil {
		arguments = string(raw)
	}
	if delta.ID == "" && name == "" && arguments == "" && !isSet(delta.ExtraContent) {
		return 0
	}
	call := l.latest(delta)
	if call == nil || call.endedBy(delta, arguments) {
		call = &partialCall{index: delta.Index}
		*l = append(*l, call)
	}
	before := call.size()
	call.id = cmp.Or(call.id, delta.ID)
	if name != call.name { // some servers repeat the name in every piece, and a few split it
		call.name += name
	}
	if opensObject(arguments) && call.hasWholeArguments() {
		call.arguments = call.arguments[:0] // they were a placeholder, or are now sent again in full
	}
	call.arguments = append(call.arguments, arguments...)
	if isSet(delta.ExtraContent) {
		call.signature = delta.ExtraContent
	}
	return max(call.size()-before, 0)
}

// latest finds the call that a piece may continue: the last at its index, preferring one with its id.
func (l callList) latest(delta callDelta) *partialCall {
	var found *partialCall
	for _, call := range slices.Backward(l) {
		if delta.Index != nil && call.index != nil && *delta.Index != *call.index {
			continue
		}
		if delta.ID == "" || delta.ID == call.id {
			return call
		}
		found = cmp.Or(found, call)
	}
	return found
}

// endedBy reports whether a piece in this call's place starts another call.
func (c *partialCall) endedBy(delta callDelta, arguments string) bool {
	name := delta.Function.Name
	switch {
	case delta.ID != "" && c.id != "" && delta.ID != c.id:
		// A new id alone is not enough: some servers make one up for every piece.
		return name != "" || c.hasWholeArguments()
	case delta.ID != "" && c.id == "" && name == "":
		return opensObject(arguments) && c.hasWholeArguments() && string(c.arguments) != "{}" && arguments != string(c.arguments)
	case name == "" || c.name == "":
		return false
	case name != c.name:
		return delta.Index == nil || len(c.arguments) > 0
	default:
		resent := delta.ID != "" && (arguments == string(c.arguments) || string(c.arguments) == "{}")
		return opensObject(arguments) && c.hasWholeArguments() && !resent
	}
}

func (c *partialCall) hasWholeArguments() bool {
	return bytes.HasSuffix(bytes.TrimSpace(c.arguments), []byte("}")) && json.Valid(c.arguments)
}

func (c *partialCall) size() int {
	return len(c.id) + len(c.name) + len(c.arguments) + len(c.signature)
}

func opensObject(arguments string) bool { return strings.HasPrefix(strings.TrimSpace(arguments), "{") }
