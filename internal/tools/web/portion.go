package web

import (
	"fmt"
	"sort"
	"unicode/utf8"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/llm"
	"bulkhead/internal/tools"
)

const (
	maxResultBytes = 1 << 20
	noticeTokens   = 40
)

// portion returns the text from an offset, up to room tokens. If that is not all of it, its first line says so.
func portion(text string, offset tools.Number, room int) (string, error) {
	if text == "" {
		return "The answer is empty.", nil
	}
	if offset < 0 || offset >= tools.Number(len(text)) {
		return "", tools.Refuse("the text has %d bytes, so offset must be from 0 to %d", len(text), len(text)-1)
	}
	start := excerpt.Boundary(text, int(offset))
	size := min(len(text)-start, maxResultBytes)
	if llm.EstimateTokens(text[start:start+size]) > room {
		size = sort.Search(size, func(n int) bool { return llm.EstimateTokens(text[start:start+n+1]) > room })
	}
	_, first := utf8.DecodeRuneInString(text[start:]) // or the model would be sent to the same offset for ever
	end := excerpt.Boundary(text, start+max(size, first))
	switch {
	case end < len(text):
		return fmt.Sprintf("[Bytes %d to %d of %d. Go on with offset %d.]\n%s", start, end, len(text), end, text[start:end]), nil
	case start > 0:
		return fmt.Sprintf("[Bytes %d to the end at %d.]\n%s", start, end, text[start:]), nil
	}
	return text, nil
}
