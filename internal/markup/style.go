package markup

import (
	"html"
)

// style is all the formatting of a stretch of text.
type style struct {
	quote, bold, italic, strike, code, pre bool
	href, language                         string
}

func (s style) takesLinks() bool { return s.href == "" && !s.pre }

type tag struct {
	open, close string
	href        string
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
		tags = append(tags, tag{`<a href="` + href + `">`, "</a>", s.href})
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

// escaped returns how r is written in HTML, or "" if as itself.
func escaped(r rune) string {
	switch r {
	case '&':
		return "&amp;"
	case '<':
		return "&lt;"
	case '>':
		return "&gt;"
	}
	return ""
}
