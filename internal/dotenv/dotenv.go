// Package dotenv reads .env files. It expands nothing, and its messages never hold a value.
package dotenv

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"bulkhead/internal/lazy"
	"bulkhead/internal/textfile"
)

// MaxBytes is the size limit of a file.
const MaxBytes = 1 << 20

const maxWarnings = 1000

// Entry is one variable. Its name may hold dots and dashes, or start with a digit.
type Entry struct {
	Name  string
	Value string
	Line  int
}

// Warning tells of a line that was skipped, or that other programs read differently.
type Warning struct {
	Line    int
	Message string
}

var (
	assignment = lazy.Regexp(`^(?:export[\s\p{Zs}]+)?([\pL\d_.-]+)[\s\p{Zs}]*=`)
	// Any other lone word may be the rest of a value that wrapped, which must not pass as a mere warning.
	bareName      = lazy.Regexp(`^(?:export\s+(\w+)|([A-Z][A-Z\d]*(?:_[A-Z\d]+)+))\s*(?:\s#.*)?$`)
	reference     = lazy.Regexp(`\$\{[A-Za-z_][^{}]*\}`)
	shellValue    = lazy.Regexp(`^\$([A-Z_][A-Z\d_]*|\(.*\))$`)
	inlineComment = lazy.Regexp(`[\s\p{Zs}]#`)
	encodedRun    = lazy.Regexp(`[A-Za-z\d]{24}`)
)

type parser struct {
	rest     string // the text after the current line
	line     int
	entries  map[string]Entry // with an empty value if the name's last line was skipped
	warnings []Warning
}

// Parse returns the variables that have a usable value, in the order of their lines. On an error it returns none.
func Parse(data []byte) ([]Entry, []Warning, error) {
	if len(data) > MaxBytes {
		return nil, nil, fmt.Errorf("the file is over the limit of %d MiB", MaxBytes>>20)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, nil, err
	}
	p := parser{rest: text, entries: map[string]Entry{}}
	for p.rest != "" {
		if err := p.statement(); err != nil {
			return nil, nil, err
		}
	}
	var entries []Entry
	for _, entry := range p.entries {
		if entry.Value != "" {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Line, b.Line) })
	return entries, p.warnings, nil
}

func (p *parser) nextLine() (line string) {
	p.line++
	line, p.rest, _ = strings.Cut(p.rest, "\n")
	return line
}

func (p *parser) warn(entry Entry, message string) {
	if len(p.warnings) >= maxWarnings {
		p.warnings = append(p.warnings[:maxWarnings], Warning{entry.Line, "this is the last of more warnings than can be listed"})
		return
	}
	name := entry.Name
	if encodedRun.MatchString(name) {
		name = "the name on this line" // it may be a stray line of base64
	}
	p.warnings = append(p.warnings, Warning{entry.Line, name + " " + message})
}

func (p *parser) statement() error {
	// Files joined with cat keep their byte-order marks.
	line := strings.TrimLeftFunc(strings.TrimPrefix(p.nextLine(), "\ufeff"), unicode.IsSpace)
	if isBlank(line) {
		return nil
	}
	if name := bareName.FindStringSubmatch(line); name != nil {
		p.warn(Entry{Name: name[1] + name[2], Line: p.line}, "has no = and no value on this line, which is skipped")
		return nil
	}
	head := assignment.FindStringSubmatch(line)
	if head == nil {
		return fmt.Errorf("line %d: want NAME=VALUE; start a comment with #, and put a value of several lines in quotes", p.line)
	}
	entry := Entry{Name: head[1], Line: p.line}
	value, quote, err := p.value(line[len(head[0]):])
	if err != nil {
		return err
	}
	if earlier, repeated := p.entries[entry.Name]; repeated {
		p.warn(entry, fmt.Sprintf("is also set on line %d; the last one counts", earlier.Line))
	}
	if reason := reasonToSkip(value, quote); reason != "" {
		p.warn(entry, "is skipped: "+reason)
	} else {
		entry.Value = value
		if quote == '`' || quote != '\'' && shellValue.MatchString(value) {
			p.warn(entry, "is taken as text, though a shell would expand or run it; if the text is meant, put it in single quotes")
		}
	}
	p.entries[entry.Name] = entry
	return nil
}

func reasonToSkip(value string, quote byte) string {
	switch {
	case strings.TrimSpace(value) == "":
		return "its value is empty"
	case quote != '\'' && reference.MatchString(value):
		return "${...} is not expanded; write the value itself, or put it in single quotes if that text is meant"
	case quote == 0 && strings.IndexAny(value, "“”‘’„«") == 0:
		return "its value starts with a typographic quote; use straight quotes or none"
	}
	return ""
}

// value reads what follows the =. The quote is 0 if there was none.
func (p *parser) value(text string) (value string, quote byte, err error) {
	if trimmed := strings.TrimLeftFunc(text, unicode.IsSpace); strings.IndexAny(trimmed, "\"'`") == 0 {
		value, err = p.quoted(trimmed[1:], trimmed[0])
		return value, trimmed[0], err
	}
	if comment := inlineComment.FindStringIndex(text); comment != nil {
		text = text[:comment[0]]
	}
	return strings.TrimSpace(text), 0, nil
}

func (p *parser) quoted(line string, quote byte) (string, error) {
	var value strings.Builder
	for start := p.line; ; line = p.nextLine() {
		for i := 0; i < len(line); i++ {
			c := line[i]
			if c == quote {
				if !isBlank(line[i+1:]) {
					return "", fmt.Errorf("line %d: the quote that opens here is not closed at the end of its value; close it, or escape the quotes inside", start)
				}
				return value.String(), nil
			}
			if c == '\\' {
				if escaped, ok := unescape(line[i+1:], quote); ok {
					c = escaped
					i++
				}
			}
			value.WriteByte(c)
		}
		if p.rest == "" {
			return "", fmt.Errorf("line %d: the quote that opens here is never closed", start)
		}
		value.WriteByte('\n')
	}
}

// unescape reads the start of what follows a backslash. If that is no escape, the backslash is text.
func unescape(after string, quote byte) (byte, bool) {
	switch {
	case after == "":
	case quote == '"':
		if i := strings.IndexByte(`nrt"\$`, after[0]); i >= 0 {
			return "\n\r\t\"\\$"[i], true
		}
	case quote == '\'' && after[0] == '\'':
		return '\'', !isBlank(after[1:]) // 'C:\dir\' ends in a backslash
	}
	return 0, false
}

func isBlank(text string) bool {
	text = strings.TrimLeftFunc(text, unicode.IsSpace)
	return text == "" || text[0] == '#'
}
