package skills

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"bulkhead/internal/llm"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

type manageTool struct{ tool }

func (manageTool) Spec(_ context.Context, scope *profiles.Scope) (llm.ToolSpec, bool) {
	if scope.Run().Person.Role != profiles.Owner {
		return llm.ToolSpec{}, false
	}
	return llm.ToolSpec{
		Name: "skill_manage",
		Description: "Save a procedure that worked as a skill, or correct one that proved wrong. Prefer patch to edit. " +
			"Everyone who uses this agent can read skills, so keep secrets and personal details out. Every version is kept, and delete only archives.",
		Parameters: json.RawMessage(`{"type":"object","properties":{` +
			`"action":{"type":"string","enum":["create","edit","patch","delete","write_file","remove_file"]},` +
			`"name":{"type":"string","description":"Lower case, such as release-notes."},` +
			`"content":{"type":"string","description":"For create and edit, the whole SKILL.md: YAML front matter between --- lines with name and description (when to use it), then Markdown."},` +
			`"old_string":{"type":"string"},"new_string":{"type":"string"},"replace_all":{"type":"boolean"},` +
			`"file_path":{"type":"string","description":"For write_file, remove_file and patch (default SKILL.md), such as scripts/run.sh."},` +
			`"file_content":{"type":"string","description":"For write_file. A new file that starts with #! is executable."},` +
			`"absorbed_into":{"type":"string","description":"For delete: the skill that now covers this one."}` +
			`},"required":["action","name"]}`),
	}, true
}

// Touches includes the workspace, so that a command of the same step finds the skill as the model left it.
func (manageTool) Touches(tools.Call) tools.Footprint {
	return tools.Footprint{Writes: []string{toolset, tools.Workspace}}
}

func (t manageTool) Run(ctx context.Context, call tools.Call) (result tools.Result, err error) {
	var e edit
	if err := call.Decode(&e); err != nil {
		return result, err
	}
	if err := e.prepare(call.In.Session); err != nil {
		return result, err
	}
	l := t.library
	if e.scrubber, err = l.options.Secrets.Scrubber(ctx); err != nil {
		return result, err
	}
	skill, err := l.find(ctx, e.Name)
	if err == nil && isLearning(ctx) {
		err = l.checkLearner(ctx, e, skill)
	}
	switch {
	case err != nil:
	case e.Action == "create":
		result.Text, err = l.create(ctx, e, skill)
	case skill.shared():
		err = tools.Refuse("%s is shared by a template and is read-only; action create with this name and no content makes a copy of your own, which wins and which you can change", e.Name)
	case e.Action == "delete":
		result.Text, err = l.retire(ctx, e)
	default:
		err = l.change(ctx, e.Name, func(c *change) (err error) {
			result.Text, err = e.apply(c)
			return err
		})
	}
	return result, err
}

// create starts from the files of a template's skill, if it takes the place of one.
func (l *Library) create(ctx context.Context, e edit, known *Skill) (text string, err error) {
	files := Files{}
	if known.shared() {
		if files, err = l.read(ctx, known.shelf).files(e.Name, known.Version); err != nil {
			return "", err
		}
	}
	before := files[MainFile].Data
	if e.Content != nil && *e.Content != "" {
		files[MainFile] = File{[]byte(*e.Content), 0o644}
	} else if !known.shared() {
		return "", tools.Refuse("create needs content")
	}
	if err := e.checkSecrets(before, files[MainFile].Data); err != nil {
		return "", err
	}
	d, err := newDraft(e.Name, files)
	if err != nil {
		return "", err
	}
	err = l.change(ctx, e.Name, func(c *change) error {
		if c.now.inUse() {
			return tools.Refuse("%s exists already; change it with patch or edit, or choose another name", e.Name)
		}
		saved, err := c.save(d, Agent, e.Action)
		if err != nil {
			return err
		}
		text = report(saved)
		return e.sight.record(c.tx, d.manifest[MainFile].Digest)
	})
	return text, err
}

func (l *Library) retire(ctx context.Context, e edit) (string, error) {
	var successor *Skill
	if e.AbsorbedInto != "" {
		var err error
		if successor, err = l.find(ctx, e.AbsorbedInto); err != nil {
			return "", err
		}
	}
	return "Archived " + e.Name + ". An owner can restore it.", l.change(ctx, e.Name, func(c *change) (err error) {
		if !c.now.inUse() {
			return gone(e.Name, c.now)
		}
		if c.now.Pinned {
			return tools.Refuse("%s is pinned; an owner can unpin it with `bulkhead curator unpin`", e.Name)
		}
		if successor.inUse() && !successor.shared() { // again, or two sessions could merge two skills into each other
			if successor, err = c.skill(c.id, e.AbsorbedInto); err != nil {
				return err
			}
		}
		if e.AbsorbedInto != "" && (!successor.inUse() || e.AbsorbedInto == e.Name) {
			return tools.Refuse("not archived: absorbed_into must name another skill that exists; save that one first")
		}
		return c.archive(e.AbsorbedInto)
	})
}

func report(saved Saved) string {
	text := fmt.Sprintf("Saved %s as version %d.", saved.Name, saved.Version)
	if saved.Outcome == unchanged {
		text = fmt.Sprintf("%s is like that already, as version %d.", saved.Name, saved.Version)
	}
	return strings.Join(append([]string{text}, saved.Warnings...), "\nWarning: ")
}
