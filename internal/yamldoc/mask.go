package yamldoc

import (
	"strings"

	"bulkhead/internal/lazy"
)

// The library's lexer mishandles a few ASCII characters in places where they are only text.
// mask moves those into a private-use block, and unmask moves them back in keys and scalars.
const maskBase = 0x10ff00

func isMask(r rune) bool { return r >= maskBase && r < maskBase+0x80 }

var (
	tabbedBlank = lazy.Regexp(`(?m)^\t[ \t]*(#|$)`)
	hexEscape   = lazy.Regexp(`^(x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
)

func mask(text string) string {
	text = tabbedBlank.ReplaceAllString(text, "$1")
	var out strings.Builder
	previous := byte('\n') // the last byte that is no space or tab
	escaped := false
	for i := range len(text) {
		c, rest := text[i], text[i+1:]
		hide := false
		switch c {
		case '\t': // dropped from plain text, and loses the lexer's place in double quotes
			next := strings.TrimLeft(rest, " \t")
			hide = !escaped && next != "" && !among(previous, "\n:,-[{") && !among(next[0], "\n#:,]}")
		case ':': // splits host:port in a list inside braces
			hide = i > 0 && !among(text[i-1], " \t\n\"'") && rest != "" && !among(rest[0], " \t\n\"',[]{}")
		case '<': // a run takes quadratic time
			hide = strings.HasPrefix(rest, "<<")
		case 'x', 'u', 'U': // "C:\users" is read as a character code, where it should be refused
			hide = escaped && !hexEscape.MatchString(text[i:min(i+9, len(text))])
		}
		if hide {
			out.WriteRune(maskBase + rune(c))
		} else {
			out.WriteByte(c)
		}
		escaped = c == '\\' && !escaped
		if !among(c, " \t") {
			previous = c
		}
	}
	return out.String()
}

func unmask(text string) string {
	return strings.Map(func(r rune) rune {
		if isMask(r) {
			return r - maskBase
		}
		return r
	}, text)
}

func among(c byte, set string) bool { return strings.IndexByte(set, c) >= 0 }
