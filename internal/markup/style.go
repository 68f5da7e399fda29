package markup

import (
	"strings"
	"unicode/utf16"
)

// style is all the formatting of a stretch of text.
type style struct {
	quote, bold, italic, strike, code, pre bool
	href, language                         string
}

func (s style) takesLinks() bool { return s.href == "" && !s.pre }

// stretch is a text in one style.
type stretch struct {
	style
	text string
}

// restyle changes each stretch's style, and joins neighbours that then share a style or a link.
func restyle(stretches []stretch, change func(style) style) []stretch {
	var joined []stretch
	for i := 0; i < len(stretches); {
		s := change(stretches[i].style)
		var text strings.Builder
		for ; i < len(stretches); i++ {
			if next := change(stretches[i].style); next != s && (s.href == "" || next.href != s.href) {
				break
			}
			text.WriteString(stretches[i].text)
		}
		joined = append(joined, stretch{s, text.String()})
	}
	return joined
}

func linkOnly(s style) style { return style{href: s.href} }

// plainText puts each link's target after its label.
func plainText(stretches []stretch) string {
	var plain strings.Builder
	for _, s := range restyle(stretches, linkOnly) {
		plain.WriteString(s.text)
		if s.href != "" && s.href != s.text {
			plain.WriteString(" (" + s.href + ")")
		}
	}
	return plain.String()
}

// escapeAngles is all the escaping that Telegram's HTML and Slack know.
func escapeAngles(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;")
}

// units counts in UTF-16, which never gives less than a count of characters.
func units(text string) (n int) {
	for _, r := range text {
		n += utf16.RuneLen(r)
	}
	return n
}
