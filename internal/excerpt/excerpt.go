// Package excerpt cuts texts between characters.
package excerpt

import "unicode/utf8"

const mark = "…"

// Chars returns at most limit characters of a text, the last of which marks a cut.
func Chars(text string, limit int) string {
	count, end := 0, 0
	for at := range text {
		if count++; count == limit {
			end = at
		} else if count > limit {
			return text[:end] + mark
		}
	}
	return text
}

// Bytes returns at most limit bytes of a text, with the three that mark a cut.
func Bytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return text[:Boundary(text, limit-len(mark))] + mark
}

// Boundary returns where the character at an offset starts. An offset outside the text gives the nearer end.
func Boundary(text string, offset int) int {
	if offset >= len(text) {
		return len(text)
	}
	for offset > 0 && !utf8.RuneStart(text[offset]) {
		offset--
	}
	return max(offset, 0)
}
