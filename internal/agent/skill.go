package agent

import (
	"context"
	"errors"
	"slices"

	"bulkhead/internal/sessions"
	"bulkhead/internal/tools"
)

// ErrNoSkill says that a Turn's Skill is required, and is not one that its person can read.
var ErrNoSkill = errors.New("there is no such skill")

// Skill is one that a message asks for by name.
type Skill struct {
	Name     string
	Required bool // else, without it, the message is an ordinary one
}

// invoker is the tool skill_view, so only a run that may read skills has one.
type invoker interface {
	Invoke(ctx context.Context, name string, in tools.Conversation) (instructions string, err error)
}

// loadSkill saves the instructions after the message, so that later turns still have them.
func (t *turn) loadSkill(ctx context.Context) (err error) {
	wanted := t.given.Skill
	if wanted.Name == "" || slices.ContainsFunc(t.history.turn, func(e sessions.Event) bool { return e.Kind == sessions.Skill || e.Kind == sessions.Step }) {
		return nil
	}
	var text string
	if library, ok := t.prompt.tools["skill_view"].(invoker); ok {
		if text, err = library.Invoke(ctx, wanted.Name, t.history.conversation()); err != nil {
			return err
		}
	}
	switch {
	case text != "":
		return t.save(ctx, sessions.Event{Kind: sessions.Skill, Text: clip(t.scrubber.Scrub(text), t.room(t.models[0])/2)})
	case wanted.Required:
		return ErrNoSkill
	}
	return nil
}
