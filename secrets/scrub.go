package secrets

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	// Shorter values, such as a "true" or a port from a .env file, are too common in ordinary text.
	minScrubbed = 8
	// A stream is held back on this much of a secret's start and no more. If the pauses depended on
	// the rest, someone who can make the model repeat text could guess a secret byte by byte.
	streamClue = 3
	// Up to this many spellings, searching for each is quicker than an index, and much smaller.
	maxUnindexed = 24
)

// Scrubber replaces known secrets in a text with [redacted]. The zero value knows none.
type Scrubber struct {
	mu sync.RWMutex
	// One of these has each spelling, once for each time that it was added.
	few     []string
	byStart map[string][]string // under its first bytes
}

// Add makes a value known.
func (s *Scrubber) Add(value Value) { s.add(spellings(value)) }

func (s *Scrubber) add(spellings []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.few = slices.Concat(s.few, spellings); s.byStart == nil {
		if len(s.few) <= maxUnindexed {
			return
		}
		s.byStart = map[string][]string{}
	}
	for _, spelling := range s.few {
		start := spelling[:minScrubbed]
		s.byStart[start] = append(s.byStart[start], spelling)
	}
	s.few = nil
}

func (s *Scrubber) remove(spellings []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings {
		start := spelling[:minScrubbed]
		rest := s.candidates(start)
		if i := slices.Index(rest, spelling); i >= 0 {
			rest = slices.Delete(rest, i, i+1)
		}
		switch {
		case s.byStart == nil:
			s.few = rest
		case len(rest) == 0:
			delete(s.byStart, start)
		default:
			s.byStart[start] = rest
		}
	}
}

// candidates has at least the spellings that begin with start.
func (s *Scrubber) candidates(start string) []string {
	if s.byStart == nil {
		return s.few
	}
	return s.byStart[start]
}

func (s *Scrubber) each(visit func(spelling string)) {
	for _, spelling := range s.few {
		visit(spelling)
	}
	for _, group := range s.byStart {
		for _, spelling := range group {
			visit(spelling)
		}
	}
}

// spellings returns a value as it is, in a URL and in JSON.
func spellings(value Value) []string {
	text := strings.TrimSpace(value.Reveal())
	if len(text) < minScrubbed {
		return nil
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	_ = encoder.Encode(text) // a string always encodes
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text)
	all := []string{text}
	if escaped := url.QueryEscape(text); escaped != text {
		all = append(all, escaped)
	}
	for line := range strings.Lines(quoted.String()) {
		if escaped := line[1 : len(line)-len("\"\n")]; !slices.Contains(all, escaped) {
			all = append(all, escaped)
		}
	}
	return all
}

// Scrub returns text without any known secret, overlapping ones included.
func (s *Scrubber) Scrub(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.byStart) == 0 && !slices.ContainsFunc(s.few, func(secret string) bool { return strings.Contains(text, secret) }) {
		return text
	}
	var clean strings.Builder
	done := 0 // text before this is in clean
	for i := 0; i+minScrubbed <= len(text); i++ {
		for _, secret := range s.candidates(text[i : i+minScrubbed]) {
			if !strings.HasPrefix(text[i:], secret) {
				continue
			}
			if i >= done {
				clean.WriteString(text[done:i])
				clean.WriteString(redacted)
			}
			done = max(done, i+len(secret))
		}
	}
	if done == 0 {
		return text
	}
	return clean.String() + text[done:]
}

// Split divides the start of a stream into what is safe to show, scrubbed, and what must wait
// for more text because a secret may begin in it.
func (s *Scrubber) Split(text string) (safe, held string) {
	cut := len(text)
	s.mu.RLock()
	for moved := true; moved; {
		moved = false
		s.each(func(secret string) {
			for i := max(0, cut-len(secret)+1); i < cut; i++ {
				clue := text[i:min(len(text), i+streamClue)]
				unfinished := i+len(secret) > len(text) && strings.HasPrefix(secret, clue)
				if unfinished || strings.HasPrefix(text[i:], secret) {
					cut, moved = i, true
				}
			}
		})
	}
	s.mu.RUnlock()
	return s.Scrub(text[:cut]), text[cut:]
}
