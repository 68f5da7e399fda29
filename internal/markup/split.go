package markup

import (
	"iter"
	"slices"
	"sort"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"bulkhead/internal/channel"
)

// The limits of one message.
const (
	maxUnits = 4096  // UTF-16 units of text
	maxBytes = 32768 // of HTML
	maxTags  = 90    // Telegram ignores entities past 100, and finds some of its own in the text
)

// document is a text and the styles of its consecutive stretches.
type document struct {
	text string
	runs []run
}

type run struct {
	style style
	end   int // a byte offset in the text
}

// split cuts the document into parts. Only blank space at the cuts is dropped.
func (d document) split() []channel.Part {
	var parts []channel.Part
	for start := d.skipBlank(0); start < len(d.text); {
		end := d.fit(start)
		if end < len(d.text) {
			end = start + bestCut(d.text[start:], end-start)
		}
		parts = append(parts, d.part(start, start+len(strings.TrimRightFunc(d.text[start:end], isBlank))))
		start = d.skipBlank(end)
	}
	return parts
}

// skipBlank returns where the next part starts: at the next visible character, or at the indentation of its line.
func (d document) skipBlank(from int) int {
	const maxIndent = 256
	visible := len(d.text) - len(strings.TrimLeftFunc(d.text[from:], isBlank))
	lineStart := from + strings.LastIndexByte(d.text[from:visible], '\n') + 1
	indented := visible < len(d.text) && visible-lineStart <= maxIndent && (lineStart == 0 || d.text[lineStart-1] == '\n')
	if indented && d.runAt(lineStart) == d.runAt(visible) {
		return lineStart
	}
	return visible
}

func (d document) runAt(offset int) int {
	return sort.Search(len(d.runs), func(i int) bool { return d.runs[i].end > offset })
}

// stretches yields the tags and text of each run between two offsets.
func (d document) stretches(start, end int) iter.Seq2[[]tag, string] {
	return func(yield func([]tag, string) bool) {
		for i := d.runAt(start); start < end; i++ {
			stop := min(d.runs[i].end, end)
			if !yield(d.runs[i].style.tags(), d.text[start:stop]) {
				return
			}
			start = stop
		}
	}
}

// fit returns the furthest end of a part from start, in both its forms.
func (d document) fit(start int) int {
	var (
		open               []tag
		units, size, count int
	)
	for tags, text := range d.stretches(start, len(d.text)) {
		for _, t := range tags[shared(open, tags):] {
			count++
			size += len(t.open) + len(t.close)
			if t.href != "" {
				units += len(plainTarget(t.href))
			}
		}
		open = tags
		for i, r := range text {
			units += utf16.RuneLen(r)
			size += max(utf8.RuneLen(r), len(escaped(r)))
			if units > maxUnits || size > maxBytes || count > maxTags {
				return start + i
			}
		}
		start += len(text)
	}
	return start
}

// bestCut returns where to cut text, at or before limit: the best kind of break that leaves the part half full.
func bestCut(text string, limit int) int {
	visible := len(text) - len(strings.TrimLeftFunc(text, isBlank))
	floor := max(limit/2, visible+1)
	for _, separator := range [...]string{"\n\n", "\n", " "} {
		if i := strings.LastIndex(text[:min(limit+len(separator), len(text))], separator); i >= floor {
			return i
		}
	}
	// Keep accents and the pieces of a composed emoji together.
	for cut := limit; cut >= floor; {
		next, _ := utf8.DecodeRuneInString(text[cut:])
		previous, size := utf8.DecodeLastRuneInString(text[:cut])
		const joiner, firstSkinTone, lastSkinTone = '\u200D', 0x1F3FB, 0x1F3FF
		if previous != joiner && next != joiner && !unicode.IsMark(next) && (next < firstSkinTone || next > lastSkinTone) {
			return cut
		}
		cut -= size
	}
	return limit
}

func (d document) part(start, end int) channel.Part {
	var (
		formatted, plain strings.Builder
		open             []tag
		labelStart       int
	)
	formatted.Grow(end - start)
	plain.Grow(end - start)
	switchTo := func(tags []tag) {
		kept := shared(open, tags)
		for _, t := range slices.Backward(open[kept:]) {
			formatted.WriteString(t.close)
			if t.href != "" && plain.String()[labelStart:] != t.href {
				plain.WriteString(plainTarget(t.href))
			}
		}
		for _, t := range tags[kept:] {
			formatted.WriteString(t.open)
			if t.href != "" {
				labelStart = plain.Len()
			}
		}
		open = tags
	}
	for tags, text := range d.stretches(start, end) {
		switchTo(tags)
		plain.WriteString(text)
		for _, r := range text {
			if entity := escaped(r); entity != "" {
				formatted.WriteString(entity)
			} else {
				formatted.WriteRune(r)
			}
		}
	}
	switchTo(nil)
	return channel.Part{Formatted: formatted.String(), Plain: plain.String()}
}

// plainTarget follows a link's label where there are no anchors.
func plainTarget(href string) string { return " (" + href + ")" }
