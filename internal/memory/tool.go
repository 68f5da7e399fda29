package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/store"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

// The notes go into every prompt, so they are kept short.
const (
	maxProfileChars = 8000
	maxPersonChars  = 4000
)

// Toolset implements tools.Tool.
func (*Memory) Toolset() string { return "memory" }

// Spec implements tools.Tool.
func (*Memory) Spec(_ context.Context, scope *profiles.Scope) (llm.ToolSpec, bool) {
	allowed := targets(scope)
	return llm.ToolSpec{
		Name: "memory",
		Description: "Keep short notes that last across conversations: preferences, corrections and lasting facts, never passing details or secrets. " +
			`Target "user" is about the person you are talking to, and only they see it; target "memory" is for your own work. ` +
			"Saved notes appear in your instructions in later conversations.",
		Parameters: json.RawMessage(`{"type":"object","properties":{` +
			`"action":{"type":"string","enum":["add","replace","remove"]},` +
			`"target":{"type":"string","enum":["` + strings.Join(allowed, `","`) + `"]},` +
			`"content":{"type":"string","description":"The note, for add and replace."},` +
			`"old_text":{"type":"string","description":"For replace and remove: text that is in exactly one note."}` +
			`},"required":["action","target"]}`),
	}, len(allowed) > 0
}

type edit struct {
	Action  string `json:"action"`
	Target  string `json:"target"`
	Content string `json:"content"`
	OldText string `json:"old_text"`
}

// Touches implements tools.Ordered.
func (*Memory) Touches(tools.Call) tools.Footprint {
	return tools.Footprint{Writes: []string{"memory"}}
}

// Run implements tools.Tool.
func (m *Memory) Run(ctx context.Context, call tools.Call) (result tools.Result, err error) {
	scope, err := profiles.From(ctx)
	if err != nil {
		return result, err
	}
	var e edit
	if err := call.Decode(&e); err != nil {
		return result, err
	}
	if allowed := targets(scope); e.Target != profileTarget && e.Target != personTarget {
		return result, tools.Refuse("target must be one of %q", allowed)
	} else if !slices.Contains(allowed, e.Target) {
		return result, tools.Refuse("target must be one of %q here: personal notes stay out of group chats, and only owners reach the profile's notes", allowed)
	}
	e.Content = store.CleanText(strings.TrimSpace(e.Content))
	err = m.db.WriteHeld(ctx, func(tx *store.Tx) error {
		if _, err := lock(tx, holder(scope, e.Target)); err != nil {
			return err
		}
		current, err := load(tx, scope)
		if err != nil {
			return err
		}
		prompt, err := shown(tx, scope, call.In, current)
		if err != nil {
			return err
		}
		if current[e.Target], result.Text, err = e.apply(current[e.Target]); err != nil {
			return err
		}
		if err := save(tx, holder(scope, e.Target), current[e.Target]); err != nil {
			return err
		}
		_, err = tx.Exec(`INSERT INTO note_views (profile_id, session_id, digest, shown) VALUES ($1, $2, $3, $4)
			ON CONFLICT (profile_id, session_id) DO UPDATE SET digest = $3, shown = $4`, call.In.Session, digest(scope, call.In, current), prompt)
		return err
	})
	return result, err
}

// apply never quotes a note: its result joins a history that others may share.
func (e edit) apply(entries []string) ([]string, string, error) {
	if e.Content == "" && (e.Action == "add" || e.Action == "replace") {
		return nil, "", tools.Refuse("%s needs content", e.Action)
	}
	switch e.Action {
	case "add":
		if slices.Contains(entries, e.Content) {
			return entries, "That note was saved already.", nil
		}
		entries = append(entries, e.Content)
	case "replace", "remove":
		i, err := e.match(entries)
		if err != nil {
			return nil, "", err
		}
		if e.Action == "remove" {
			return slices.Delete(entries, i, i+1), "Removed.", nil
		}
		entries[i] = e.Content
	default:
		return nil, "", tools.Refuse("action must be add, replace or remove")
	}
	size, limit := sizeOf(entries), maxProfileChars
	if e.Target == personTarget {
		limit = maxPersonChars
	}
	if size > limit {
		return nil, "", tools.Refuse("not saved: these notes would have %d characters, and the limit is %d; shorten this one, or replace or remove others first", size, limit)
	}
	return entries, fmt.Sprintf("Saved. These notes use %d of %d characters.", size, limit), nil
}

func (e edit) match(entries []string) (int, error) {
	old := strings.TrimSpace(e.OldText)
	if old == "" {
		return 0, tools.Refuse("%s needs old_text", e.Action)
	}
	if exact := slices.Index(entries, old); exact >= 0 {
		return exact, nil
	}
	var found []int
	for i, entry := range entries {
		if strings.Contains(entry, old) {
			found = append(found, i)
		}
	}
	if len(found) != 1 {
		return 0, tools.Refuse("old_text is in %d notes of target %q, and must be in exactly one", len(found), e.Target)
	}
	return found[0], nil
}
