package markup

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"bulkhead/internal/channel"
	"bulkhead/internal/lazy"
)

// slackUnits is what a section block takes, so that any part can stand above buttons. A message takes 4000.
const slackUnits = 3000

// Slack returns the renderer of Slack's mrkdwn. Its plain form is escaped too, and is for sending with mrkdwn off.
func Slack() *Renderer {
	return &Renderer{newParser(), dialect{
		maxUnits: slackUnits, special: "@:", linksAddresses: true, write: writeSlack,
		keepsLink: func(target string) bool {
			return len(escapeAngles(encodeTarget(target))) <= slackUnits*2/3 && len(slackPlain(target)) <= slackUnits*2/3
		},
	}}
}

func writeSlack(stretches []stretch) (channel.Part, bool) {
	marks := lineMarks{
		bold: "*", italic: "_", strike: "~", needsWordEdge: true,
		text: slackText, code: slackCode, link: slackLink, block: escapeAngles,
	}
	part := channel.Part{
		Formatted: defuse(marks.write(restyle(stretches, func(s style) style { return s }))),
		Plain:     slackPlain(plainText(stretches)),
	}
	return part, max(units(part.Formatted), units(part.Plain)) <= slackUnits
}

// handle matches the @ of a name, which Slack may look up among its user groups.
var handle = lazy.Regexp(`(^|[^\pL\pN/])@(?:\b|$)`)

func slackPlain(text string) string {
	if strings.Contains(text, "@") {
		text = handle.ReplaceAllString(text, "${1}@"+apart)
	}
	return defuse(escapeAngles(text))
}

// slackText has no escape for a mark. One that could count as such is put between soft hyphens, which
// show as nothing and take it off the edge of its word.
func slackText(text string) string {
	const softHyphen = "\u00AD"
	var guarded strings.Builder
	if strings.HasPrefix(text, ">") { // it starts a quote even when escaped
		guarded.WriteString(apart)
	}
	var before rune
	for i, r := range text {
		switch {
		case r == '`' || strings.ContainsRune("*_~", r) && !isInert(before, text[i+1:]):
			guarded.WriteString(softHyphen + string(r) + softHyphen)
		case r == ':' && emojiName.MatchString(text[i:]):
			guarded.WriteString(":" + apart)
		default:
			guarded.WriteRune(r)
		}
		before = r
	}
	return slackPlain(guarded.String())
}

// isInert reports whether a mark is inside a word or between spaces.
func isInert(before rune, rest string) bool {
	after, _ := utf8.DecodeRuneInString(rest)
	inWord := func(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	return inWord(before) && inWord(after) || before == ' ' && after == ' '
}

// slackCode gives up the font for code with a backtick, which Slack cannot hold within a line.
func slackCode(code string) string {
	if strings.Contains(code, "`") {
		return slackText(code)
	}
	return "`" + escapeAngles(code) + "`"
}

func slackLink(label, target string) string {
	address := escapeAngles(encodeTarget(target))
	if label == target {
		return "<" + address + ">"
	}
	return "<" + address + "|" + slackText(label) + ">"
}
