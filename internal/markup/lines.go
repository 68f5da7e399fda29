package markup

import (
	"strings"

	"bulkhead/internal/lazy"
)

// apart is a zero-width space. It keeps characters from being read as one mark or mention.
const apart = "\u200B"

var fenceLike = lazy.Regexp("`{3,}")

// lineMarks is a format like Markdown, whose marks hold only within a line and may not enclose blanks.
type lineMarks struct {
	bold, italic, strike string
	namesLanguage        bool
	needsWordEdge        bool // a mark counts only at the edge of a word

	text, code, block func(text string) string
	link              func(label, target string) string
}

// lineWriter writes one part in lineMarks.
type lineWriter struct {
	lineMarks
	out       strings.Builder
	midLine   bool
	inQuote   bool // the current line is one
	afterMark bool
	afterWord bool // the last thing written was not blank
}

func (m lineMarks) write(stretches []stretch) string {
	w := lineWriter{lineMarks: m}
	for _, s := range stretches {
		if s.pre {
			w.fenced(s)
			continue
		}
		if s.href != "" {
			s.text = strings.ReplaceAll(s.text, "\n", " ")
		}
		for line := range strings.Lines(s.text) {
			text, ends := strings.CutSuffix(line, "\n")
			w.line(s.style, text)
			if ends {
				w.newLine()
			}
		}
	}
	return w.out.String()
}

func (w *lineWriter) newLine() {
	w.out.WriteByte('\n')
	w.midLine, w.inQuote, w.afterMark, w.afterWord = false, false, false, false
}

// fenced leaves a quote, where Slack would show the quote's marks as code.
func (w *lineWriter) fenced(s stretch) {
	if w.midLine {
		w.newLine()
	}
	if strings.TrimFunc(s.text, isBlank) == "" {
		return
	}
	w.out.WriteString("```")
	if w.namesLanguage {
		w.out.WriteString(s.language)
	}
	w.out.WriteString("\n" + fenceLike.ReplaceAllStringFunc(w.block(s.text), spread) + "\n```")
	w.midLine = true
}

func (w *lineWriter) line(s style, text string) {
	if s.quote && !w.inQuote && (text != "" || !w.midLine) {
		if w.midLine {
			w.newLine()
		}
		w.out.WriteString("> ")
		w.inQuote = true
	}
	w.midLine = true
	rest := strings.TrimLeftFunc(text, isBlank)
	core := strings.TrimRightFunc(rest, isBlank)
	w.blank(text[:len(text)-len(rest)])
	if core != "" {
		w.words(s, core)
	}
	w.blank(rest[len(core):])
}

func (w *lineWriter) blank(text string) {
	if text != "" {
		w.out.WriteString(text)
		w.afterMark, w.afterWord = false, !strings.HasSuffix(text, " ")
	}
}

func (w *lineWriter) words(s style, text string) {
	switch {
	case s.href != "":
		text = w.link(text, s.href)
	case s.code:
		text = w.code(text)
	default:
		text = w.text(text)
	}
	enclose := func(on bool, mark string) {
		if on {
			text = mark + text + mark
		}
	}
	enclose(s.italic, w.italic)
	enclose(s.bold, w.bold)
	enclose(s.strike, w.strike)
	marked := s.bold || s.italic || s.strike || s.code
	if marked && w.afterMark || w.needsWordEdge && w.afterWord && (marked || w.afterMark) {
		w.out.WriteString(apart)
	}
	w.out.WriteString(text)
	w.afterMark, w.afterWord = marked, true
}

func spread(marks string) string { return strings.Join(strings.Split(marks, ""), apart) }

func startsCrowd(name string) bool {
	for _, crowd := range [...]string{"everyone", "here", "channel"} {
		if len(name) >= len(crowd) && strings.EqualFold(name[:len(crowd)], crowd) {
			return true
		}
	}
	return false
}

// defuse breaks the mentions of crowds, roles and users. It runs on a finished part, code and all,
// so that no neighbouring stretches can add up to one.
func defuse(part string) string {
	var safe strings.Builder
	for {
		before, after, found := strings.Cut(part, "@")
		safe.WriteString(before)
		if !found {
			return safe.String()
		}
		safe.WriteByte('@')
		if strings.HasSuffix(before, "<") || startsCrowd(after) {
			safe.WriteString(apart)
		}
		part = after
	}
}

// emojiName matches the start of a :name: that a platform would show as a picture.
var emojiName = lazy.Regexp(`^:(?:[\w+-]{0,40}[a-zA-Z+-][\w+-]{0,40}|100|1234):`)
