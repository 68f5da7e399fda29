package profiles

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"bulkhead/internal/yamldoc"
)

const maxProblems = 100

// validator turns a parsed document into a tree of the schema's types, and collects what does not fit.
type validator struct {
	lines    map[string]int
	problems Problems
	failures int // also counts those past maxProblems
}

// place is where a value stands in its file.
type place struct {
	path string
	line int
}

// validate returns the parts of a document that are valid, and the problems of the rest.
func validate(root *yamldoc.Node, line int, defaultName string) (*document, Problems) {
	v := validator{lines: map[string]int{"": line}}
	doc := &document{lines: v.lines}
	if root.Kind != yamldoc.Map {
		v.fail(place{line: line}, `want settings written as "key: value", such as name: acme, with a line of --- between profiles`)
		return doc, v.problems
	}
	doc.tree = v.section(schema(), root, place{line: line})
	if _, named := v.lines["name"]; !named {
		at := place{"name", line}
		if defaultName == "" {
			v.fail(at, "is required")
		} else {
			doc.tree["name"] = v.text(schema().field("name"), defaultName, at)
		}
	}
	slices.SortStableFunc(v.problems, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	if more := v.failures - len(v.problems); more > 0 {
		v.problems = append(v.problems, Problem{Message: fmt.Sprintf("and %d more problems", more)})
	}
	return doc, v.problems
}

// fail returns nil, which stands for a refused value.
func (v *validator) fail(at place, message string) any {
	if v.failures++; v.failures <= maxProblems {
		v.problems = append(v.problems, Problem{Path: at.path, Line: at.line, Message: message})
	}
	return nil
}

func (v *validator) value(s *setting, node *yamldoc.Node, at place) any {
	switch s.typ.Kind() {
	case reflect.Slice:
		return v.list(s, node, at)
	case reflect.Struct, reflect.Map:
		switch {
		case node.Kind == yamldoc.Null && s.optional:
			return v.fail(at, "is empty; write {} to turn it on with the defaults, or remove the key")
		case node.Kind == yamldoc.Scalar && strings.Contains(node.Text, "${"):
			return v.fail(at, notExpanded)
		case node.Kind == yamldoc.Scalar, node.Kind == yamldoc.List:
			return v.fail(at, wantSection(s))
		}
		return v.section(s, node, at)
	}
	return v.scalar(s, node, at)
}

func (v *validator) section(s *setting, node *yamldoc.Node, at place) map[string]any {
	before := v.failures
	tree, seen := map[string]any{}, map[string]int{}
	for _, field := range node.Fields {
		if at.path == "" && field.Key == "status" {
			continue // the API adds it, and what the API returns must be accepted back
		}
		here := place{joinPath(at.path, showKey(field.Key)), field.Line}
		if first, repeated := seen[field.Key]; repeated {
			v.fail(here, fmt.Sprintf("is already set on line %d; remove one", first))
			continue
		}
		seen[field.Key] = field.Line
		if child := v.key(s, field.Key, at.path, here); child != nil {
			v.lines[here.path] = here.line
			tree[field.Key] = v.value(child, field.Value, here)
		}
	}
	if v.failures == before {
		v.checkSection(s, tree, at)
	}
	return tree
}

// key returns the setting that a key of s stands for, or nil if it is refused.
func (v *validator) key(s *setting, key, parent string, at place) *setting {
	if s.item != nil {
		if message := textRule(s.keys, key, at.path); message != "" {
			v.fail(at, message)
			return nil
		}
		return s.item
	}
	child := s.field(key)
	if child == nil {
		v.fail(at, unknownSetting(s, key, parent))
	}
	return child
}

func (v *validator) list(s *setting, node *yamldoc.Node, at place) any {
	items := node.Items
	switch node.Kind {
	case yamldoc.Null:
		if s.check == "toolset" {
			return v.fail(at, "is empty; write [] for no tools, or remove the key for the default ones")
		}
	case yamldoc.Map:
		if s.item.fields == nil {
			return v.fail(at, wantList)
		}
		items = []*yamldoc.Node{node}
	case yamldoc.Scalar:
		var ok bool
		if strings.Contains(node.Text, "${") {
			return v.fail(at, notExpanded)
		} else if items, ok = listInText(s, node); !ok {
			return v.fail(at, wantList)
		}
	}
	list := make([]any, len(items))
	for i, item := range items {
		here := place{itemPath(at.path, i), max(item.Line, at.line)}
		v.lines[here.path] = here.line
		list[i] = v.value(s.item, item, here)
	}
	return list
}

const wantList = "want a list, written as [a, b] or with each item on a line after \"- \"; [] is an empty one"

var groupedDigits = regexp.MustCompile(`^\d{1,3}(,\d{3})+$`)

// listInText reads a list that was given as one text: quoted JSON, or items with commas between them.
func listInText(s *setting, node *yamldoc.Node) (items []*yamldoc.Node, ok bool) {
	text := strings.TrimSpace(node.Text)
	switch {
	case strings.HasPrefix(text, "["):
		inner, err := yamldoc.Source{Text: text, Line: node.Line}.Parse()
		if err != nil || inner.Kind != yamldoc.List {
			return nil, false
		}
		return inner.Items, true
	case s.check == "verbatim" && strings.ContainsAny(text, ", \t\n"), groupedDigits.MatchString(text):
		return nil, false // it could be one item or several
	}
	for part := range strings.SplitSeq(text, ",") {
		if part = strings.TrimSpace(part); part != "" {
			items = append(items, &yamldoc.Node{Kind: yamldoc.Scalar, Line: node.Line, Text: part})
		}
	}
	return items, len(items) > 0
}

// checkSection holds the rules between the keys of sections that are never inherited in part.
// The rest must wait for the templates, in checkSettings.
func (v *validator) checkSection(s *setting, tree map[string]any, at place) {
	has := func(key string) bool { return tree[key] != nil }
	missing := func(key, message string) { v.fail(place{joinPath(at.path, key), at.line}, message) }
	switch s.typ {
	case reflect.TypeFor[Grant]():
		if sources := slices.DeleteFunc([]string{"shared", "env", "file"}, func(key string) bool { return !has(key) }); len(sources) != 1 {
			v.fail(at, "want exactly one of shared, env and file")
		}
	case reflect.TypeFor[Install]():
		if !has("name") {
			missing("name", "is required")
		}
		if has("url") == has("github") {
			v.fail(at, "want exactly one of url and github")
		} else if has("github") && !has("asset") {
			missing("asset", "is required with github: the name of the release's file")
		}
	case reflect.TypeFor[Telegram]():
		if tree["mode"] == "webhook" && !has("webhook_secret") {
			missing("webhook_secret", "is required in webhook mode: the name of a secret that Telegram will send with each update")
		}
	}
}
