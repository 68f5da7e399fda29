package cli

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestReadValueStripsOneLineEndingAndNothingElse(t *testing.T) {
	for input, want := range map[string]string{
		"k": "k", "k\n": "k", "k\r\n": "k", "k\n\n": "k\n", "k\r\n\r\n": "k\r\n", "k\r": "k\r", " k \t\n": " k \t", "\ufeffa\r\nb\n": "a\r\nb",
	} {
		v := &invocation{input: newInput(strings.NewReader(input))}
		if got, err := v.readValue(t.Context(), "KEY"); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", input, got, err, want)
		}
	}
}

func FuzzHarmless(f *testing.F) {
	for _, seed := range []string{"plain\n\t", "\x1b[2J", "\x9b2J", "\u009b", "\xc2\r\x9b", "a\rb\x7f"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		safe := harmless(text)
		if !utf8.ValidString(safe) || strings.ContainsFunc(safe, func(r rune) bool { return r < ' ' && r != '\n' && r != '\t' || r >= 0x7f && r <= 0x9f }) {
			t.Errorf("%q became %q", text, safe)
		}
	})
}
