package yamldoc

import (
	"errors"
	"strings"

	"github.com/goccy/go-yaml"

	"bulkhead/internal/lazy"
)

const (
	genericSyntax  = "not valid YAML or JSON; check the indentation, quotes and colons on this line and the one before"
	tabSyntax      = "YAML cannot be indented with tabs; use spaces"
	maxTabsPerLine = 256
	maxBlankLines  = 100
)

// checkText refuses what would make the library's lexer slow, or what unmask would change.
func (s Source) checkText() error {
	number, blanks := s.Line, 0
	for line := range strings.Lines(s.Text) {
		if blanks++; strings.TrimSpace(line) != "" {
			blanks = 0
		}
		switch {
		case blanks > maxBlankLines:
			return overLimit(number, maxBlankLines, "blank lines in a row")
		case strings.Count(line, "\t") > maxTabsPerLine:
			return overLimit(number, maxTabsPerLine, "tabs on a line")
		case strings.ContainsFunc(line, isMask):
			return &Error{number, "private-use characters from U+10FF00 to U+10FF7F are not supported in YAML; use JSON"}
		}
		number++
	}
	return nil
}

var (
	tabIndent = lazy.Regexp(`^ *\t`)
	bareStar  = lazy.Regexp(`[\[,:-]\s*\*\s*([\],#]|$)`)
	wideSpace = lazy.Regexp(`(^[ \t]*|:)[\x{a0}\x{2000}-\x{200b}\x{3000}]`)
)

// syntaxError says what is wrong in words of our own, because the library's messages can quote the source.
func (s Source) syntaxError(err error) error {
	var cause yaml.Error
	if !errors.As(err, &cause) || cause.GetToken() == nil {
		return &Error{s.Line, genericSyntax}
	}
	lines := strings.Split(strings.TrimSuffix(s.Text, "\n"), "\n")
	index := min(max(cause.GetToken().Position.Line, 1), len(lines)) - 1
	said := func(part string) bool { return strings.Contains(cause.GetMessage(), part) }
	message := genericSyntax
	switch line := lines[index]; {
	case said("tab character"), said(`'\t'`), tabIndent.MatchString(line) && !isFlow(s.Text):
		message = tabSyntax
	case wideSpace.MatchString(line):
		message = "a no-break or wide space is in the indentation or after a colon; use plain spaces"
	case strings.HasPrefix(line, "```"):
		message = "remove the Markdown code fence"
	case strings.HasPrefix(strings.TrimSpace(line), "//"):
		message = "a comment starts with #, not //"
	case said("end character of"):
		message = "a quote opens here and is never closed"
	case said("escape"), said("surrogate"):
		message = `a backslash in double quotes starts no valid escape; write \\ or use single quotes`
	case said("reserved character"):
		message = "put text that starts with @ or ` in quotes; lists of users take ids, not @names"
	case bareStar.MatchString(line):
		message = `put * in quotes ("*")`
	case strings.Contains(line, "${"):
		message = "not valid YAML or JSON, and ${...} is not expanded; to use a variable's value, grant it under secret_sources"
	case said("must be specified"), said("end token"), said("corresponding to"), said("flow map"):
		message = "a comma, quote or bracket is missing or misplaced, on this line or before it"
	case said("mapping value is not allowed"):
		message = `a second ": " follows the key; put text that holds ": " in quotes, and check the indentation of the next line`
	}
	return &Error{s.Line + index, message}
}

func isFlow(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "{") }
