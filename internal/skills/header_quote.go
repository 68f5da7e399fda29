package skills

import (
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/internal/yamldoc"
)

var keyLine = lazy.Regexp(`^( *(?:- +)?)([\w.-]+) *:(?:[ \t]+(.*))?$`)

// quotePlainText puts in quotes the values that people write as prose and YAML does not read as that,
// such as "Use when: ..." or "[file] [options]". Every key stays on its line.
func quotePlainText(text string) string {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		match := keyLine.FindStringSubmatch(lines[i])
		if match == nil {
			continue
		}
		lead, key, value := match[1], match[2], strings.TrimSpace(match[3])
		isDescription := lead == "" && strings.EqualFold(key, "description")
		if (value == "" || value[0] == '#') && !isDescription {
			continue // what is below has keys of its own
		}
		end := i + 1
		for end < len(lines) && continues(lines[end], len(lead)) {
			end++
		}
		whole := strings.TrimSpace(strings.Join(append([]string{value}, lines[i+1:end]...), "\n"))
		node, err := yamldoc.Source{Text: "key: " + strings.Join(append([]string{value}, lines[i+1:end]...), "\n"), Line: 1}.Parse()
		misread := err != nil || isDescription && len(node.Fields) == 1 && node.Fields[0].Value.Kind == yamldoc.Map
		if misread && isProse(whole) {
			lines[i] = lead + key + ": '" + strings.ReplaceAll(oneLine(whole), "'", "''") + "'"
			for below := i + 1; below < end; below++ {
				lines[below] = "#"
			}
		}
		i = end - 1
	}
	return strings.Join(lines, "\n")
}

func continues(line string, indent int) bool {
	rest := strings.TrimLeft(line, " ")
	return rest == "" || len(line)-len(rest) > indent
}

// isProse tells text from a block, or from a quote or bracket that was meant as YAML and has a fault.
func isProse(value string) bool {
	if value == "" || value[0] == '|' || value[0] == '>' {
		return false
	}
	if i := strings.IndexByte(`"'[{`, value[0]); i >= 0 {
		closer := `"']}`[i]
		last := strings.LastIndexByte(value[1:], closer) + 1
		return last > 0 && (last < len(value)-1 || closer == ']' && strings.Count(value, "[") > 1)
	}
	return true
}
