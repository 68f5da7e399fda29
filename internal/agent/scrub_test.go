package agent

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const secret = "sk/key"

func scrubSecret(text string) string { return strings.ReplaceAll(text, secret, "[redacted]") }

func TestEscapesHideNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "sk/key"}`:                     `{"a": "[redacted]"}`,
		`{"a": "\u0073k\/key", "b": "\/"}`:    `{"a": "[redacted]", "b": "\/"}`,
		`{"\"": "\\", "sk\/key": ["\u00e9"]}`: `{"\"": "\\", "[redacted]": ["\u00e9"]}`,
		`{"a": "sk\/key and`:                  `{"a": "[redacted] and`,
		`{"a": "sk\/key \u00`:                 `{"a": "[redacted] \u00`,
		`not JSON \ sk/key`:                   `not JSON \ [redacted]`,
	} {
		if got := scrubJSON(text, scrubSecret); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

func FuzzScrubJSON(f *testing.F) {
	f.Add(`{"a": "\u0073k\/key", "b\"": ["\\", "sk\/key"]}`)
	f.Add(`{"a": "sk\/key \u00`)
	f.Fuzz(func(t *testing.T, text string) {
		if same := scrubJSON(text, func(s string) string { return s }); same != text {
			t.Fatalf("with no secret, it became %s", same)
		}
		var value any
		if json.Unmarshal([]byte(text), &value) != nil {
			return
		}
		clean := scrubJSON(text, scrubSecret)
		if err := json.Unmarshal([]byte(clean), &value); err != nil || strings.Contains(fmt.Sprint(value), secret) {
			t.Fatalf("it became %s: %v", clean, err)
		}
	})
}
