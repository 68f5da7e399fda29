package skills

import (
	"context"
	"maps"
	"slices"
	"strings"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/llm"
	"bulkhead/internal/textfile"
	"bulkhead/internal/tools"
	"bulkhead/profiles"
)

// Tools returns the toolset "skills" on the stage. Reading a skill there is not a use.
func (s *Stage) Tools() []tools.Tool {
	return []tools.Tool{stagedTool{s, listTool{}.Spec, s.list}, stagedTool{s, viewTool{}.Spec, s.view}, stagedTool{s, manageTool{}.Spec, s.manage}}
}

type stagedTool struct {
	stage *Stage
	spec  func(context.Context, *profiles.Scope) (llm.ToolSpec, bool)
	run   func(context.Context, tools.Call) (string, error)
}

func (stagedTool) Toolset() string { return toolset }

// Touches keeps a step's calls in order, since even a view decides what may follow.
func (stagedTool) Touches(tools.Call) tools.Footprint {
	return tools.Footprint{Writes: []string{toolset}}
}

func (t stagedTool) Spec(ctx context.Context, scope *profiles.Scope) (llm.ToolSpec, bool) {
	return t.spec(ctx, scope)
}

func (t stagedTool) Run(ctx context.Context, call tools.Call) (tools.Result, error) {
	t.stage.mu.Lock()
	defer t.stage.mu.Unlock()
	text, err := t.run(ctx, call)
	return tools.Result{Text: text}, err
}

func (s *Stage) list(_ context.Context, call tools.Call) (string, error) {
	names := slices.Collect(maps.Keys(s.drafts))
	for _, skill := range slices.Concat(s.survey.own, s.survey.shared) {
		names = append(names, skill.Name)
	}
	slices.Sort(names)
	var all []Skill
	for _, name := range slices.Compact(names) {
		if skill := s.find(name); skill.inUse() {
			all = append(all, *skill)
		}
	}
	result, err := listing(call, all, func(skill *Skill) bool { return s.whyNotEdit(skill) != "" })
	return result.Text, err
}

func (s *Stage) whyNotEdit(skill *Skill) string {
	if s.proposing || skill.Version == 0 {
		return skill.exemption()
	}
	return s.survey.protection(skill)
}

func (s *Stage) view(ctx context.Context, call tools.Call) (string, error) {
	var args viewing
	if err := call.Decode(&args); err != nil {
		return "", err
	}
	name, at := strings.TrimSpace(args.Name), pathIn(args.FilePath)
	skill := s.find(name)
	if !skill.inUse() {
		return "", gone(name, skill)
	}
	d, from, err := s.open(ctx, skill)
	if err != nil {
		return "", err
	}
	if _, found := d.manifest[at]; !found {
		return "", noSuchFile(name, at, d.manifest)
	}
	data, err := d.content(from, d.manifest[at])
	if err != nil {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", tools.Refuse("%s is not UTF-8 text (%d bytes), so it cannot be shown", at, len(data))
	}
	s.seen[sight{name: name, path: at}] = true
	if args.FilePath == "" {
		return text + fileList(d.manifest, place{}), nil
	} else if text == "" {
		return "The file is empty.", nil
	}
	return text, nil
}

func (s *Stage) manage(ctx context.Context, call tools.Call) (text string, err error) {
	var e edit
	if err := call.Decode(&e); err != nil {
		return "", err
	}
	if err := e.prepare(""); err != nil {
		return "", err
	}
	if e.scrubber, err = s.survey.library.options.Secrets.Scrubber(ctx); err != nil {
		return "", err
	}
	skill := s.find(e.Name)
	switch {
	case e.Action == "create" && skill != nil:
		return "", tools.Refuse("the name %s is taken; choose another", e.Name)
	case e.Action == "create" && e.Content == nil:
		return "", tools.Refuse("create needs content")
	case e.Action == "create":
		return s.write(e, &draft{manifest: manifest{}}, reader{})
	case !skill.inUse():
		return "", gone(e.Name, skill)
	case e.Action == "delete":
		return s.merge(ctx, skill, e.AbsorbedInto)
	case s.whyNotEdit(skill) != "":
		return "", tools.Refuse("%s is read-only in this review, since %s", e.Name, s.whyNotEdit(skill))
	}
	d, from, err := s.open(ctx, skill)
	if err != nil {
		return "", err
	}
	switch _, exists := d.manifest[e.sight.path]; {
	case !exists && e.Action != "write_file":
		return "", noSuchFile(e.Name, e.sight.path, d.manifest)
	case exists && e.Action != "patch" && !s.seen[e.sight]:
		return "", tools.Refuse("not saved: read %s of %s with skill_view first", e.sight.path, e.Name)
	}
	return s.write(e, d, from)
}

func (s *Stage) write(e edit, d *draft, from reader) (string, error) {
	if e.Action == "remove_file" {
		delete(d.manifest, e.sight.path)
	} else if err := e.write(from, d, d.manifest[e.sight.path]); err != nil {
		return "", err
	}
	for _, name := range s.namedIn(d) {
		if into := s.merged[name]; into != "" && into != e.Name {
			return "", tools.Refuse("not saved: it refers to %s, which this review has archived; refer to %s instead", name, into)
		}
	}
	s.drafts[e.Name], s.seen[e.sight] = d, s.seen[e.sight] || e.Action != "patch"
	return strings.Join(append([]string{"Saved " + e.Name + " in this review's change set."}, d.warnings...), "\nWarning: "), nil
}

func (s *Stage) merge(ctx context.Context, skill *Skill, into string) (string, error) {
	target := s.find(into)
	switch why := s.survey.protection(skill); {
	case why != "":
		return "", tools.Refuse("not archived: %s must stay, since %s", skill.Name, why)
	case !target.inUse() || target.shared() || into == skill.Name:
		return "", tools.Refuse("not archived: absorbed_into must name another of this profile's own skills, which has all that this one teaches")
	case !s.hasRead(skill.Name) && !s.hasRead(into):
		return "", tools.Refuse("not archived: read %s and %s with skill_view first, and see that the second has all that the first teaches", skill.Name, into)
	case skill.Version == 0 || slices.Contains(slices.Collect(maps.Values(s.merged)), skill.Name):
		return "", tools.Refuse("not archived: this review has made %s, or merged another skill into it", skill.Name)
	}
	for _, other := range slices.Sorted(maps.Keys(s.drafts)) {
		if other != skill.Name && other != into && slices.Contains(s.namedIn(s.drafts[other]), skill.Name) {
			return "", tools.Refuse("not archived: %s must stay, since this review's text of %s refers to it", skill.Name, other)
		}
	}
	source, _, err := s.open(ctx, skill)
	if err != nil {
		return "", err
	}
	absorber, _, err := s.open(ctx, target)
	if err != nil {
		return "", err
	}
	s.merged[skill.Name] = into
	delete(s.drafts, skill.Name)
	text := "Archived " + skill.Name + " in this review's change set."
	if left := slices.DeleteFunc(source.manifest.paths(), func(at string) bool { return absorber.manifest[at].Digest != "" }); len(left) > 0 {
		text += "\nWarning: " + into + " does not have its files " + excerpt.Chars(strings.Join(left, ", "), 2000)
	}
	return text, nil
}
