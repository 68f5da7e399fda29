package profiles

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"bulkhead/internal/yamldoc"
)

// yaml writes the document for a person to edit, in the order of Settings.
// The rare one that would not read back the same is written as JSON.
func (d *document) yaml() string {
	var out strings.Builder
	writeSection(&out, schema(), d.tree, "", "")
	if root, err := (yamldoc.Source{Text: out.String(), Line: 1}).Parse(); err == nil && readsAs(root, d.tree) {
		return out.String()
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, d.encode(), "", "  ") // encode gives valid JSON
	return indented.String() + "\n"
}

// writeSection starts its first line with lead. s is nil under a key that this version does not know.
func writeSection(out *strings.Builder, s *setting, tree map[string]any, lead, indent string) {
	if s == nil {
		s = new(setting)
	}
	keys, order := slices.Sorted(maps.Keys(tree)), s.fieldNames()
	slices.SortStableFunc(keys, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	for _, key := range keys {
		child := s.item
		if child == nil {
			child = s.field(key)
		}
		out.WriteString(lead + inline(key, plainWord) + ":")
		writeValue(out, child, tree[key], indent+"  ")
		lead = indent
	}
}

func writeValue(out *strings.Builder, s *setting, value any, indent string) {
	switch value := value.(type) {
	case map[string]any:
		if len(value) > 0 {
			out.WriteString("\n")
			writeSection(out, s, value, indent, indent)
			return
		}
	case []any:
		if s != nil && len(value) > 0 && !slices.ContainsFunc(value, isNoSection) {
			out.WriteString("\n")
			for _, item := range value {
				writeSection(out, s.item, item.(map[string]any), indent+"- ", indent+"  ")
			}
			return
		}
	case string:
		if fitsBlock(value) {
			text, endsLine := strings.CutSuffix(value, "\n")
			out.WriteString(map[bool]string{true: " |\n", false: " |-\n"}[endsLine])
			for line := range strings.SplitSeq(text, "\n") {
				out.WriteString(strings.TrimRight(indent+line, " ") + "\n")
			}
			return
		}
	}
	out.WriteString(" " + inline(value, plainText) + "\n")
}

func isNoSection(value any) bool {
	section, _ := value.(map[string]any)
	return len(section) == 0
}

// fitsBlock is whether text has several lines, and no space or character that a block would hide.
func fitsBlock(text string) bool {
	return strings.Contains(text, "\n") && strings.TrimSpace(text) == strings.TrimSuffix(text, "\n") && text != "\n" &&
		!strings.Contains(text, " \n") && !strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\u200d' && !unicode.IsGraphic(r) })
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	plainText = regexp.MustCompile(`^(\pL|\d+[smhd])([ :]?[\pL\pN_.,'!?/@()-])*$`)
	// Other programs would take these for something else than text.
	reservedWord = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// inline writes a value on one line. Text that plain matches needs no quotes.
func inline(value any, plain *regexp.Regexp) string {
	switch value := value.(type) {
	case string:
		if plain.MatchString(value) && !reservedWord.MatchString(value) {
			return value
		}
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = inline(item, plainWord)
		}
		return "[" + strings.Join(items, ", ") + "]"
	}
	return string(encodeJSON(value))
}

func readsAs(node *yamldoc.Node, value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return node.Kind == yamldoc.Map && len(node.Fields) == len(value) &&
			!slices.ContainsFunc(node.Fields, func(f yamldoc.Field) bool { return !readsAs(f.Value, value[f.Key]) })
	case []any:
		return node.Kind == yamldoc.List && slices.EqualFunc(node.Items, value, readsAs)
	case string:
		return node.Kind == yamldoc.Scalar && node.Text == value
	}
	return node.Kind == yamldoc.Scalar && node.Text == string(encodeJSON(value))
}
