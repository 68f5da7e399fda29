package files

import (
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bulkhead/secrets"
)

func TestASecretIsFoundInAFileOfEitherEncoding(t *testing.T) {
	var scrubber secrets.Scrubber
	scrubber.Add(secrets.NewValue("a-secret-value"))
	for text, want := range map[string]bool{"key: a-secret-value": true, "key: none": false} {
		wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		for _, file := range []string{text, wide, "\x00" + text} {
			if got := holdsSecret([]byte(file), &scrubber); got != want {
				t.Errorf("%q: got %t", file, got)
			}
		}
	}
}
