// Package tools is the contract between the agent and its tools.
package tools

import (
	"context"
	"encoding/json"
	"fmt"

	"bulkhead/internal/llm"
	"bulkhead/profiles"
)

// Tool is something that a model can call. It keeps no state, so one value serves every profile.
type Tool interface {
	Toolset() string
	// Spec describes the tool as this run may use it, or returns false if it may not.
	Spec(run profiles.Run) (llm.ToolSpec, bool)
	// Run returns the result for the model. Any error but a *Refusal is ours, and interrupts the turn.
	Run(ctx context.Context, call Call) (string, error)
}

// Prompter is a Tool that adds a section to the system prompt of the runs that have it.
type Prompter interface {
	// Prompt should stay the same through a conversation, since a change empties the provider's cache.
	Prompt(ctx context.Context, in Conversation) (string, error)
}

// Conversation is a session from one fresh start to the next.
type Conversation struct {
	Session string
	After   int64 // the event after which it starts
}

// Call is one use of a tool.
type Call struct {
	In        Conversation
	Arguments json.RawMessage // a JSON object
}

// Refusal is a failure that the model can act on.
type Refusal struct{ Reason string }

// Refuse makes a Refusal.
func Refuse(format string, args ...any) error { return &Refusal{Reason: fmt.Sprintf(format, args...)} }

func (r *Refusal) Error() string { return r.Reason }
