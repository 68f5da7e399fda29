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
)

// Scrubber replaces known secrets in a text with [redacted]. The zero value knows none.
type Scrubber struct {
	mu sync.RWMutex
	// byStart has each spelling under its first bytes, once for each time that it was added.
	byStart map[string][]string
}

// Add makes a value known.
func (s *Scrubber) Add(value Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings(value) {
		if s.byStart == nil {
			s.byStart = map[string][]string{}
		}
		start := spelling[:minScrubbed]
		s.byStart[start] = append(s.byStart[start], spelling)
	}
}

func (s *Scrubber) remove(value Value) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, spelling := range spellings(value) {
		start := spelling[:minScrubbed]
		if i := slices.Index(s.byStart[start], spelling); i >= 0 {
			s.byStart[start] = slices.Delete(s.byStart[start], i, i+1)
		}
		if len(s.byStart[start]) == 0 {
			delete(s.byStart, start)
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
	all := []string{text, url.QueryEscape(text)}
	for line := range strings.Lines(quoted.String()) {
		all = append(all, line[1:len(line)-len("\"\n")])
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Scrub returns text without any known secret, overlapping ones included.
func (s *Scrubber) Scrub(text string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.byStart) == 0 {
		return text
	}
	var clean strings.Builder
	done := 0 // text before this is in clean
	for i := 0; i+minScrubbed <= len(text); i++ {
		for _, secret := range s.byStart[text[i:i+minScrubbed]] {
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
		for _, group := range s.byStart {
			for _, secret := range group {
				for i := max(0, cut-len(secret)+1); i < cut; i++ {
					clue := text[i:min(len(text), i+streamClue)]
					unfinished := i+len(secret) > len(text) && strings.HasPrefix(secret, clue)
					if unfinished || strings.HasPrefix(text[i:], secret) {
						cut, moved = i, true
					}
				}
			}
		}
	}
	s.mu.RUnlock()
	return s.Scrub(text[:cut]), text[cut:]
}
