// Package markup turns Markdown into a chat platform's own format, in parts that each fit one message.
//
// The syntax tree is first flattened into one text with runs of style. Marks are written only
// after that text has been cut, so every part is well formed wherever the cuts fall.
package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark/parser"

	"bulkhead/internal/channel"
)

// Renderer is safe for concurrent use.
type Renderer struct {
	parser parser.Parser
	dialect
}

// dialect is all that differs between platforms.
type dialect struct {
	maxUnits int    // UTF-16 units in a part
	special  string // what it treats specially within a line, and Markdown does not
	// keepsLink reports whether a web address can be a link's target, with room for text beside it.
	keepsLink func(target string) bool
	// linksAddresses makes links of the addresses in the text, which escaping would break.
	linksAddresses bool
	// write returns a part in both forms, and whether it is within every limit.
	write func(stretches []stretch) (part channel.Part, fits bool)
}

// Render returns no parts for blank text. Markdown that is too costly to format, or that would show nothing, goes out as written.
func (r *Renderer) Render(markdown string) []channel.Part {
	if r.isBareLine(markdown) {
		line := strings.TrimRightFunc(markdown, isBlank)
		return []channel.Part{{Formatted: line, Plain: line}}
	}
	if strings.TrimSpace(markdown) == "" {
		return nil
	}
	source := clean(markdown)
	if doc, ok := r.format(source); ok {
		if parts := r.split(doc); len(parts) > 0 {
			return parts
		}
	}
	if parts := r.split(document{source, []run{{end: len(source)}}}); len(parts) > 0 {
		return parts
	}
	// The platforms refuse a message of invisible characters alone.
	return []channel.Part{{Formatted: "…", Plain: "…"}}
}

// isBareLine reports whether the text is one short line that neither Markdown nor the platform would change.
func (d dialect) isBareLine(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return len(text) <= d.maxUnits && unicode.IsLetter(first) && !isBlank(first) && !strings.ContainsAny(text, d.special) &&
		!strings.ContainsFunc(text, func(r rune) bool {
			return r < ' ' || r == utf8.RuneError || strings.ContainsRune("*_~`[<>&\\", r)
		})
}

func clean(text string) string {
	text = strings.TrimPrefix(strings.ToValidUTF8(text, "\uFFFD"), "\uFEFF")
	text = strings.ReplaceAll(text, "\x00", "\uFFFD")
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
}

// isBlank reports whether r alone would make an empty message.
func isBlank(r rune) bool {
	if r < utf8.RuneSelf {
		return r <= ' '
	}
	return unicode.IsSpace(r) || '\u200B' <= r && r <= '\u200F' || '\u202A' <= r && r <= '\u202E' ||
		strings.ContainsRune("\u180E\u2800\uFEFF\uFFFC", r)
}
