package hermes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// parseJSON also takes control characters inside strings, as Hermes does. Its error quotes nothing.
func parseJSON(text string) (value any, err error) {
	var strict bytes.Buffer
	var inString, escaped bool
	var lineStarts []int // in strict
	for _, c := range []byte(text) {
		if inString && !escaped && c < ' ' {
			fmt.Fprintf(&strict, `\u%04x`, c)
		} else {
			strict.WriteByte(c)
		}
		if c == '\n' {
			lineStarts = append(lineStarts, strict.Len())
		}
		inString, escaped = inString != (c == '"' && !escaped), inString && !escaped && c == '\\'
	}
	if fault, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(strict.Bytes(), new(json.RawMessage))); ok {
		before, _ := slices.BinarySearch(lineStarts, int(fault.Offset))
		cause := "this is not valid JSON; look here and just before for a comment, a missing or spare comma, or a wrong quote or backslash"
		if strings.Contains(fault.Error(), "unexpected end") {
			cause = "the JSON ends too early; the file may be cut off, or lack a closing quote or bracket"
		}
		return nil, fmt.Errorf("line %d: %s", before+1, cause)
	}
	decoder := json.NewDecoder(&strict)
	decoder.UseNumber()
	return value, decoder.Decode(&value)
}
