package hermes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/internal/yamldoc"
	"bulkhead/profiles"
)

// settingsFile is a file of settings. It knows which of them have been carried over.
type settingsFile struct {
	name    string
	env     map[string]variable
	carried map[string]bool // by path
}

// setting is a value in such a file. The zero value is one that is not set.
type setting struct {
	file *settingsFile
	path string
	node *yamldoc.Node
}

// readSettings gives a setting that is not set for a file that is not there.
func (p *Profile) readSettings(name string) (setting, error) {
	text, err := p.text(name)
	if err != nil {
		return setting{}, err
	}
	root := setting{file: &settingsFile{name: p.at(name), env: p.env, carried: map[string]bool{}}}
	for source := range yamldoc.Split(text) {
		if root.node != nil {
			return setting{}, fmt.Errorf("%s line %d: a second document starts here; remove the --- before it", p.at(name), source.Line)
		}
		if root.node, err = source.Parse(); err != nil {
			return setting{}, fmt.Errorf("%s %w", p.at(name), err)
		}
		if root.isSet() && root.node.Kind != yamldoc.Map {
			return setting{}, fmt.Errorf(`%s line %d: want lines such as "model: NAME", with a space after the colon`, p.at(name), root.node.Line)
		}
	}
	p.settings = append(p.settings, root)
	return root, nil
}

func (s setting) is(kind yamldoc.Kind) bool { return s.node != nil && s.node.Kind == kind }

func (s setting) isSet() bool {
	return s.node != nil && s.node.Kind != yamldoc.Null && (s.node.Kind != yamldoc.Scalar || s.node.Text != "")
}

// where is the start of a message.
func (s setting) where() string {
	return fmt.Sprintf("%s line %d: %s", s.file.name, s.node.Line, s.path)
}

// key takes the last of two keys of one name, as Hermes does.
func (s setting) key(name string) (found setting) {
	if !s.is(yamldoc.Map) {
		return found
	}
	for _, field := range s.node.Fields {
		if shown := name; field.Key == name {
			if profiles.LooksLikeKey(name) {
				shown = "(line " + strconv.Itoa(field.Line) + ")"
			}
			found = setting{s.file, strings.TrimPrefix(s.path+"."+shown, "."), field.Value}
		}
	}
	return found
}

// get returns the first of the dotted paths that is set.
func (s setting) get(paths ...string) setting {
	for _, path := range paths {
		found := s
		for name := range strings.SplitSeq(path, ".") {
			found = found.key(name)
		}
		if found.isSet() {
			return found
		}
	}
	return setting{}
}

func (s setting) keys() (names []string) {
	if s.is(yamldoc.Map) {
		for _, field := range s.node.Fields {
			if !slices.Contains(names, field.Key) {
				names = append(names, field.Key)
			}
		}
	}
	return names
}

// items takes a lone map for a list of one.
func (s setting) items() (items []setting) {
	if s.is(yamldoc.Map) {
		return []setting{s}
	} else if s.is(yamldoc.List) {
		for i, item := range s.node.Items {
			items = append(items, setting{s.file, fmt.Sprintf("%s[%d]", s.path, i), item})
		}
	}
	return items
}

// carry takes a setting, and all inside it, off the list of those that were not carried over.
func (s setting) carry() {
	if s.node != nil {
		s.file.carried[s.path] = true
	}
}

// raw is a scalar as it is written.
func (s setting) raw() string {
	if s.is(yamldoc.Scalar) {
		return s.node.Text
	}
	return ""
}

var configReference = lazy.Regexp(`\$\{(?:env:)?(\w+)\}`)

// peek is a scalar with its variables filled in. One that is not set stays as it is written.
func (s setting) peek() string {
	size := 0
	return strings.TrimSpace(configReference.ReplaceAllStringFunc(s.raw(), func(reference string) string {
		v, found := s.file.env[configReference.FindStringSubmatch(reference)[1]]
		if size += len(v.value); found && size <= maxEnvBytes {
			return v.value
		}
		return reference
	}))
}

// text is peek for a setting that is carried over.
func (s setting) text() string {
	if s.is(yamldoc.Scalar) {
		s.carry()
	}
	return s.peek()
}

// list reads a list, or a text with commas.
func (s setting) list() (texts []string) {
	if !s.is(yamldoc.List) {
		return splitList(s.text())
	}
	for _, item := range s.items() {
		texts = append(texts, splitList(item.text())...)
	}
	return texts
}

// flag is nil unless the setting is a boolean.
func (s setting) flag() any {
	value, known := truth(s.peek())
	if !known {
		return nil
	}
	s.carry()
	return value
}

// count is nil unless the setting is a whole number above 0.
func (s setting) count() any {
	number, err := strconv.Atoi(strings.ReplaceAll(s.peek(), "_", ""))
	if err != nil || number <= 0 {
		return nil
	}
	s.carry()
	return number
}

// duration is nil unless the setting is a number above 0.
func (s setting) duration(unit string) any {
	number, err := strconv.ParseFloat(s.peek(), 64)
	if err != nil || !(number > 0 && number < 1e9) {
		return nil
	}
	s.carry()
	return strconv.FormatFloat(number, 'f', -1, 64) + unit
}

// oneOf is nil unless the setting is one of the words.
func (s setting) oneOf(words ...string) any {
	word := strings.ToLower(s.peek())
	if !slices.Contains(words, word) {
		return nil
	}
	s.carry()
	return word
}

// leftOver lists what is set inside s and was not carried over. It names no value.
func (s setting) leftOver() (paths []string) {
	switch {
	case !s.isSet() || s.file.carried[s.path]:
	case s.is(yamldoc.Map):
		for _, name := range s.keys() {
			paths = append(paths, s.key(name).leftOver()...)
		}
	case s.is(yamldoc.List):
		whole := true
		for _, item := range s.items() {
			rest := item.leftOver()
			paths, whole = append(paths, rest...), whole && len(rest) == 1 && rest[0] == item.path
		}
		if whole && len(paths) > 0 {
			return []string{s.path}
		}
	default:
		return []string{s.path}
	}
	return paths
}
