package cli

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A YAML library writes some texts in forms that read back changed. Here a text is bare or a block
// only where that is plainly safe, and is otherwise quoted as in JSON.
var (
	bareText    = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_./@-]|[:, ] ?[A-Za-z0-9/])*$`)
	yamlKeyword = regexp.MustCompile(`(?i)^(y|n|yes|no|on|off|true|false|null|nan|inf|infinity)$|: `)
)

// documentYAML writes a decoded JSON object as YAML.
func documentYAML(document map[string]any) string {
	var out strings.Builder
	writeMapping(&out, document, "", "")
	return out.String()
}

// writeMapping starts the first line with lead, and the others with indent.
func writeMapping(out *strings.Builder, fields map[string]any, lead, indent string) {
	rank := func(key string) int {
		return -slices.Index([]string{"model", "soul", "template", "extends", "description", "name", "provider"}, key)
	}
	for _, key := range slices.SortedFunc(maps.Keys(fields), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
		out.WriteString(lead + yamlScalar(key) + ":")
		writeValue(out, fields[key], indent+"  ")
		lead = indent
	}
}

func writeValue(out *strings.Builder, value any, indent string) {
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	text, _ := value.(string)
	switch {
	case len(fields) > 0:
		out.WriteString("\n")
		writeMapping(out, fields, indent, indent)
	case len(items) > 0:
		out.WriteString("\n")
		for _, item := range items {
			if fields, _ := item.(map[string]any); len(fields) > 0 {
				writeMapping(out, fields, indent+"- ", indent+"  ")
			} else {
				out.WriteString(indent + "- " + yamlScalar(item) + "\n")
			}
		}
	case fitsBlock(text):
		body, endsLine := strings.CutSuffix(text, "\n")
		out.WriteString(" |")
		if !endsLine {
			out.WriteString("-")
		}
		for line := range strings.SplitSeq(body, "\n") {
			out.WriteString(strings.TrimRight("\n"+indent+line, " "))
		}
		out.WriteString("\n")
	default:
		out.WriteString(" " + yamlScalar(value) + "\n")
	}
}

func fitsBlock(text string) bool {
	body := strings.TrimSuffix(text, "\n")
	return strings.Contains(text, "\n") && body != "" && body == strings.TrimSpace(body) && !strings.Contains(body, " \n") &&
		!strings.ContainsFunc(body, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) })
}

func yamlScalar(value any) string {
	if text, ok := value.(string); ok && bareText.MatchString(text) && !yamlKeyword.MatchString(text) {
		return text
	}
	return encodeJSON(value, "")
}
