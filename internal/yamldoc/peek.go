package yamldoc

import (
	"strings"

	"bulkhead/internal/lazy"
)

var (
	// flowPart matches a bracket, or a word or quoted text with the simple value that it is the key of, if any.
	flowPart  = lazy.Regexp(`[{}\[\]]|("(?:[^"\\\n]|\\.)*"|[\w-]+)(?:\s*:\s*("[\w-]*"|'[\w-]*'|[\w-]+\s*[,}\n]))?`)
	blockPair = lazy.Regexp(`^(\S+?)[ \t]*:[ \t]+("[\w-]*"|'[\w-]*'|[\w-]+)\s*(?:\s#.*\n?)?$`)
)

// Peek finds the one-word value of a top-level key in a document that may not parse. It returns "" if there is none.
func (s Source) Peek(key string) string {
	text := s.Text[:min(len(s.Text), 2*MaxBytes)]
	if isFlow(text) {
		return peekFlow(text, key)
	}
	indent := text[:len(text)-len(strings.TrimLeft(text, " "))]
	for line := range strings.Lines(text) {
		line, _ = strings.CutPrefix(line, indent)
		if pair := blockPair.FindStringSubmatch(line); pair != nil && bare(pair[1]) == key {
			return bare(pair[2])
		}
	}
	return ""
}

func peekFlow(text, key string) string {
	depth := 0
	for _, part := range flowPart.FindAllStringSubmatch(text, maxValues) {
		if depth == 1 && part[2] != "" && bare(part[1]) == key {
			return bare(part[2])
		}
		switch part[0][len(part[0])-1] {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
	}
	return ""
}

func bare(word string) string { return strings.Trim(word, "\"',} \t\n") }
