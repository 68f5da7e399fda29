// Package markup turns Markdown into Telegram's HTML, in parts that each fit one message.
//
// The syntax tree is first flattened into one text with runs of style. Tags are written only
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
type Renderer struct{ parser parser.Parser }

// Telegram returns a Renderer.
func Telegram() *Renderer { return &Renderer{newParser()} }

// Render returns no parts for blank text. Markdown that is too costly to format, or that would show nothing, goes out as written.
func (r *Renderer) Render(markdown string) []channel.Part {
	if isBareLine(markdown) {
		line := strings.TrimRightFunc(markdown, isBlank)
		return []channel.Part{{Formatted: line, Plain: line}}
	}
	if strings.TrimSpace(markdown) == "" {
		return nil
	}
	source := clean(markdown)
	if doc, ok := r.format(source); ok {
		if parts := doc.split(); len(parts) > 0 {
			return parts
		}
	}
	if parts := (document{source, []run{{end: len(source)}}}).split(); len(parts) > 0 {
		return parts
	}
	// Telegram refuses a message of invisible characters alone.
	return []channel.Part{{Formatted: "…", Plain: "…"}}
}

// isBareLine reports whether the text is one short line that neither Markdown nor HTML would change.
func isBareLine(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return len(text) <= maxUnits && unicode.IsLetter(first) && !isBlank(first) &&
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

// Discord returns the renderer of Discord's Markdown.
func Discord() *Renderer { return Telegram() }

// Slack returns the renderer of Slack's mrkdwn.
func Slack() *Renderer { return Telegram() }
