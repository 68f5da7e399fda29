package markup

import (
	"sort"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"bulkhead/internal/channel"
	"bulkhead/internal/excerpt"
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

// split cuts a document into parts. Only blank space at the cuts is dropped.
func (d dialect) split(doc document) []channel.Part {
	if d.linksAddresses {
		doc = d.linkAddresses(doc)
	}
	var parts []channel.Part
	for start := doc.skipBlank(0); start < len(doc.text); {
		part, size := d.nextPart(doc, start)
		parts = append(parts, part)
		start = doc.skipBlank(start + size)
	}
	return parts
}

// nextPart measures parts as they are written, since marks and escapes count towards the limits.
func (d dialect) nextPart(doc document, start int) (part channel.Part, size int) {
	text := doc.text[start:]
	try := func(size int) (fits bool) {
		part, fits = d.write(doc.stretches(start, start+len(strings.TrimRightFunc(text[:size], isBlank))))
		return fits
	}
	visible := len(text) - len(strings.TrimLeftFunc(text, isBlank))
	_, first := utf8.DecodeRuneInString(text[visible:])
	least := visible + first // one character always fits
	size = bytesWithin(text, d.maxUnits)
	if size == len(text) && try(size) {
		return part, size
	}
	for {
		if size < len(text) {
			size = bestCut(text, size)
		}
		if try(size) || size <= least {
			return part, size
		}
		fitting := sort.Search(size-least, func(extra int) bool { return !try(excerpt.Boundary(text, least+extra)) })
		size = excerpt.Boundary(text, least+max(fitting-1, 0))
	}
}

func bytesWithin(text string, units int) int {
	for i, r := range text {
		if units -= utf16.RuneLen(r); units < 0 {
			return i
		}
	}
	return len(text)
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

// stretches returns the runs between two offsets.
func (d document) stretches(start, end int) []stretch {
	var found []stretch
	for i := d.runAt(start); start < end; i++ {
		stop := min(d.runs[i].end, end)
		found = append(found, stretch{d.runs[i].style, d.text[start:stop]})
		start = stop
	}
	return found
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
