package agent

import (
	"encoding/json"
	"strings"

	"bulkhead/internal/lazy"
	"bulkhead/internal/store"
	"bulkhead/secrets"
)

// jsonString matches a string of JSON, or as much of one as came before a cut.
var jsonString = lazy.Regexp(`"(?:[^"\\]|\\u[[:xdigit:]]{4}|\\[^u])*"?`)

// scrubJSON also finds the secrets that escapes hide from a search of the text, but not from
// whoever decodes it. The text need not be valid, and is unchanged if it holds none.
func scrubJSON(text string, scrub func(string) string) string {
	if strings.Contains(text, `\`) {
		text = jsonString.ReplaceAllStringFunc(text, func(literal string) string {
			var value, closing string
			if !json.Valid([]byte(literal)) {
				closing = `"`
			}
			if json.Unmarshal([]byte(literal+closing), &value) != nil || scrub(value) == value {
				return literal
			}
			clean, _ := json.Marshal(scrub(value)) // a string always encodes
			return strings.TrimSuffix(string(clean), closing)
		})
	}
	return scrub(text)
}

// scrubbedStream passes deltas on, holding back any that a secret might begin in.
type scrubbedStream struct {
	scrubber *secrets.Scrubber
	listener Listener
	held     string
	shown    bool
}

func (s *scrubbedStream) write(text string) {
	var safe string
	if safe, s.held = s.scrubber.Split(s.held + text); safe != "" {
		s.shown = true
		s.listener.Delta(store.CleanText(safe))
	}
}

func (s *scrubbedStream) flush() {
	if s.held != "" {
		s.listener.Delta(store.CleanText(s.scrubber.Scrub(s.held)))
	}
}

func (s *scrubbedStream) restart() {
	s.held, s.shown = "", false
	s.listener.Restart()
}

// withdraw takes back what a call streamed before it failed.
func (s *scrubbedStream) withdraw() {
	if s.shown {
		s.restart()
	}
}
