// Package textfile turns a saved text file into a string.
package textfile

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Error says why a file is not text that Decode reads. It holds nothing of the file.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

// Decode reads UTF-8, or UTF-16 with a byte-order mark, and ends each line with LF. Its error is an *Error.
func Decode(data []byte) (string, error) {
	text := string(bytes.TrimPrefix(data, []byte("\ufeff")))
	isUTF16 := bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
	if isUTF16 {
		var err error
		if text, _, err = transform.String(unicode.BOMOverride(encoding.Nop.NewDecoder()), text); err != nil {
			return "", &Error{1, damagedUTF16}
		}
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)

	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == 0:
			return "", &Error{line, "has a NUL byte, so it is binary, UTF-32 or UTF-16 without a byte-order mark; save the file as UTF-8"}
		case r == utf8.RuneError && isUTF16:
			// The decoder puts this rune in place of what it cannot read.
			return "", &Error{line, damagedUTF16}
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			return "", &Error{line, "is not valid UTF-8 (it may be in an encoding such as Windows-1252); save the file as UTF-8"}
		}
	}
	return text, nil
}

const damagedUTF16 = "is not valid UTF-16, though the file starts as UTF-16; save the file as UTF-8"
