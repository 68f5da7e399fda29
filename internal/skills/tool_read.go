package skills

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/llm"
	"bulkhead/internal/store"
	"bulkhead/internal/textfile"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

// Tools returns the toolset "skills".
func (l *Library) Tools() []tools.Tool {
	return []tools.Tool{listTool{tool{l}}, viewTool{tool{l}}, manageTool{tool{l}}}
}

type tool struct{ library *Library }

func (tool) Toolset() string { return toolset }

func (tool) Touches(tools.Call) tools.Footprint { return tools.Footprint{Reads: []string{toolset}} }

type listTool struct{ tool }

func (listTool) Spec(context.Context, *profiles.Scope) (llm.ToolSpec, bool) {
	return llm.ToolSpec{
		Name: "skills_list", Description: "List the skills: saved instructions for kinds of task.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"query":{"type":"string","description":"Only skills with all these words in their name or description."}}}`),
	}, true
}

func (t listTool) Run(ctx context.Context, call tools.Call) (result tools.Result, err error) {
	all, err := t.library.List(ctx)
	if err != nil {
		return result, err
	}
	return listing(call, all, (*Skill).shared)
}

func listing(call tools.Call, all []Skill, readOnly func(*Skill) bool) (result tools.Result, err error) {
	var args struct {
		Query string `json:"query"`
	}
	if err := call.Decode(&args); err != nil {
		return result, err
	}
	if len(all) == 0 {
		return tools.Result{Text: "There are no skills."}, nil
	}
	var lines []string
	words := strings.Fields(strings.ToLower(args.Query))
	for _, skill := range all {
		if !hasAll(strings.ToLower(skill.Name+" "+skill.Description), words) {
			continue
		}
		line := "- " + skill.Name
		if readOnly(&skill) {
			line += " (read-only)"
		}
		lines = append(lines, line+": "+skill.Description)
	}
	if len(lines) == 0 {
		return tools.Result{Text: fmt.Sprintf("None of the %d skills has all of those words.", len(all))}, nil
	}
	return tools.Result{Text: strings.Join(lines, "\n")}, nil
}

func hasAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

type viewTool struct{ tool }

func (viewTool) Spec(context.Context, *profiles.Scope) (llm.ToolSpec, bool) {
	return llm.ToolSpec{
		Name: "skill_view", Description: "Load a skill's instructions and the list of its files, or read one of those files.",
		Parameters: json.RawMessage(`{"type":"object","properties":{"name":{"type":"string"},` +
			`"file_path":{"type":"string","description":"Such as references/api.md. SKILL.md gives the instructions as stored, for editing."}},"required":["name"]}`),
	}, true
}

func (t viewTool) Prompt(ctx context.Context, _ tools.Conversation) (string, error) {
	return t.library.prompt(ctx)
}

// pathIn is the file that a call names, as models write it.
func pathIn(argument string) string {
	if argument == "" {
		return MainFile
	}
	return strings.TrimPrefix(argument, "./")
}

// viewing is one call of skill_view.
type viewing struct {
	Name     string `json:"name"`
	FilePath string `json:"file_path"`
}

func (t viewTool) Run(ctx context.Context, call tools.Call) (result tools.Result, err error) {
	var args viewing
	if err := call.Decode(&args); err != nil {
		return result, err
	}
	name, at := strings.TrimSpace(args.Name), pathIn(args.FilePath)
	skill, err := t.library.find(ctx, name)
	isUse := !isLearning(ctx)
	if err == nil && isUse && skill.dormant() {
		skill, err = t.library.revive(ctx, name)
	}
	if err != nil {
		return result, err
	}
	if !skill.inUse() {
		return result, gone(name, skill)
	}
	from := t.library.read(ctx, skill.shelf)
	files, err := from.manifest(name, skill.Version)
	if err != nil {
		return result, err
	}
	if _, found := files[at]; !found {
		return result, noSuchFile(name, at, files)
	}
	data, err := from.blob(files[at])
	if err != nil {
		return result, err
	}
	where, err := t.library.placeOf(ctx, name)
	if err != nil {
		return result, err
	}
	switch result.Text, err = textfile.Decode(data); {
	case err != nil && where.dir != "":
		return result, tools.Refuse("%s is not UTF-8 text (%d bytes); the terminal can read it at %s/%[1]s", at, len(data), where.dir)
	case err != nil:
		return result, tools.Refuse("%s is not UTF-8 text (%d bytes), so it cannot be shown", at, len(data))
	case args.FilePath == "":
		result.Text = present(result.Text, files, where, call.In.Session)
	case result.Text == "":
		result.Text = "The file is empty."
	}
	return result, t.library.options.DB.Write(ctx, func(tx *store.Tx) error {
		if err := (sight{call.In.Session, name, at}).record(tx, files[at].Digest); err != nil || !isUse {
			return err
		}
		loads := 0
		if args.FilePath == "" {
			loads = 1
		}
		_, err := tx.Exec(`INSERT INTO skill_uses (profile_id, holder_id, name, uses, last_used_at) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (profile_id, holder_id, name) DO UPDATE SET uses = skill_uses.uses + $4, last_used_at = $5`,
			skill.shelf.id, name, loads, time.Now())
		return err
	})
}

// present is the instructions as a run should follow them.
func present(text string, files manifest, where place, session string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "${HERMES_SESSION_ID}", session)
	if where.dir != "" {
		text = strings.ReplaceAll(text, "${HERMES_SKILL_DIR}", where.dir)
	}
	return text + fileList(files, where)
}

func fileList(files manifest, where place) string {
	if len(files) == 1 {
		return ""
	}
	var list strings.Builder
	list.WriteString("\n\n---\nThis skill's files, which skill_view reads by file_path")
	if where.dir != "" {
		list.WriteString(", and the terminal has read-only in " + where.dir)
	}
	if where.noRoom {
		list.WriteString(" once the workspace has room for them, which it has not now")
	}
	list.WriteString(":")
	for _, at := range files.paths() {
		if at != MainFile {
			fmt.Fprintf(&list, "\n- %s (%d bytes)", at, files[at].Size)
		}
	}
	return list.String()
}

// gone refuses a skill that is archived or nil.
func gone(name string, skill *Skill) error {
	switch {
	case name == "":
		return tools.Refuse("name is required; skills_list has the names")
	case skill == nil:
		return tools.Refuse("there is no skill %.64q; skills_list has the names", name)
	case skill.AbsorbedInto != "":
		return tools.Refuse("%s was merged into %s; use that", name, skill.AbsorbedInto)
	}
	return tools.Refuse("%s is archived; an owner can bring it back with `bulkhead skill restore`", name)
}

func noSuchFile(name, at string, files manifest) error {
	return tools.Refuse("%s has no file %.255q; it has %s", name, at, excerpt.Chars(strings.Join(files.paths(), ", "), 2000))
}
