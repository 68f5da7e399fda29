package markup

import (
	"html"
	"slices"
	"strings"

	"bulkhead/internal/channel"
)

// The limits of one Telegram message.
const (
	telegramUnits = 4096  // of text
	maxBytes      = 32768 // of HTML
	maxTags       = 90    // Telegram ignores entities past 100, and finds some of its own in the text
)

// Telegram returns the renderer of Telegram's HTML.
func Telegram() *Renderer {
	return &Renderer{newParser(), dialect{
		maxUnits: telegramUnits, write: writeTelegram,
		keepsLink: func(target string) bool { return len(target) <= telegramUnits/2 },
	}}
}

func writeTelegram(stretches []stretch) (channel.Part, bool) {
	var (
		formatted strings.Builder
		open      []tag
		count     int
	)
	switchTo := func(tags []tag) {
		kept := shared(open, tags)
		for _, t := range slices.Backward(open[kept:]) {
			formatted.WriteString(t.close)
		}
		for _, t := range tags[kept:] {
			formatted.WriteString(t.open)
			count++
		}
		open = tags
	}
	for _, s := range stretches {
		switchTo(s.tags())
		formatted.WriteString(escapeAngles(s.text))
	}
	switchTo(nil)
	part := channel.Part{Formatted: formatted.String(), Plain: plainText(stretches)}
	return part, units(part.Plain) <= telegramUnits && len(part.Formatted) <= maxBytes && count <= maxTags
}

type tag struct {
	open, close string
}

// tags returns the style's elements, outermost first.
func (s style) tags() []tag {
	var tags []tag
	add := func(on bool, t tag) {
		if on {
			tags = append(tags, t)
		}
	}
	add(s.quote, tag{open: "<blockquote>", close: "</blockquote>"})
	if s.href != "" {
		href := html.EscapeString(s.href)
		tags = append(tags, tag{`<a href="` + href + `">`, "</a>"})
	}
	add(s.bold, tag{open: "<b>", close: "</b>"})
	add(s.italic, tag{open: "<i>", close: "</i>"})
	add(s.strike, tag{open: "<s>", close: "</s>"})
	add(s.pre, tag{open: "<pre>", close: "</pre>"})
	add(s.code && !s.pre, tag{open: "<code>", close: "</code>"})
	if s.language != "" {
		tags = append(tags, tag{open: `<code class="language-` + s.language + `">`, close: "</code>"})
	}
	return tags
}

// shared returns how many outer tags stay open from one run to the next.
func shared(a, b []tag) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
