package markup

import (
	"strings"
	"unicode"

	"bulkhead/internal/channel"
	"bulkhead/internal/lazy"
)

const discordUnits = 2000

// Discord returns the renderer of Discord's Markdown.
func Discord() *Renderer {
	return &Renderer{newParser(), dialect{
		maxUnits: discordUnits, special: "@|:", linksAddresses: true, write: writeDiscord,
		keepsLink: func(target string) bool {
			return strings.HasPrefix(target, "http") && len(encodeTarget(target)) <= discordUnits*3/4
		},
	}}
}

// writeDiscord escapes the plain form too, as Discord reads every message as Markdown.
func writeDiscord(stretches []stretch) (channel.Part, bool) {
	marks := lineMarks{
		bold: "**", italic: "*", strike: "~~", namesLanguage: true,
		text: discordText, code: discordCode, link: discordLink, block: func(code string) string { return code },
	}
	part := channel.Part{
		Formatted: defuse(marks.write(restyle(stretches, func(s style) style { return s }))),
		Plain:     defuse(marks.write(restyle(stretches, linkOnly))),
	}
	return part, max(units(part.Formatted), units(part.Plain)) <= discordUnits
}

func discordText(text string) string {
	var escaped strings.Builder
	digits := len(text) - len(strings.TrimLeft(text, "0123456789"))
	for i := range len(text) {
		c := text[i]
		startsBlock := i == 0 && strings.IndexByte("#>-", c) >= 0 || i == digits && i > 0 && c == '.' && (i+1 == len(text) || text[i+1] == ' ')
		startsName := c == ':' && (strings.HasPrefix(text[i:], "://") || emojiName.MatchString(text[i:]))
		if startsBlock || startsName || strings.IndexByte("\\*_~`|[]<", c) >= 0 {
			escaped.WriteByte('\\')
		}
		escaped.WriteByte(c)
	}
	return escaped.String()
}

var backticks = lazy.Regexp("`{2,}")

func discordCode(code string) string {
	if !strings.Contains(code, "`") {
		return "`" + code + "`"
	}
	code = backticks.ReplaceAllStringFunc(code, spread)
	if strings.HasPrefix(code, "`") {
		code = " " + code
	}
	if strings.HasSuffix(code, "`") {
		code += " "
	}
	return "``" + code + "``"
}

// discordLink puts the target in angle brackets, which also keeps Discord from fetching a preview.
// A label with an escape, an address or an emoji does not work as one, so it stands before the target.
func discordLink(label, target string) string {
	address, escaped := "<"+encodeTarget(target)+">", discordText(label)
	switch {
	case label == target:
		return address
	case escaped != label || strings.ContainsFunc(label, func(r rune) bool { return unicode.Is(unicode.So, r) }):
		return escaped + " (" + address + ")"
	}
	return "[" + label + "](" + address + ")"
}
