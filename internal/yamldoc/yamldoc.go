// Package yamldoc reads YAML and JSON documents into trees that keep each value's text and line.
// It gives scalars no type, so that 0123 and off reach the caller as written, and its errors never quote the source.
package yamldoc

import (
	"encoding/json"
	"fmt"
	"iter"
	"strings"
)

// The limits on one document. Size and values are counted with aliases expanded.
const (
	MaxBytes  = 1 << 20
	maxValues = 50_000
	maxKeys   = 5_000
	maxKeyLen = 256
	maxDepth  = 16
)

// Kind is the shape of a Node.
type Kind int

// The kinds of node.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

// Node is one value. Aliases share nodes, so callers must not change one.
type Node struct {
	Kind   Kind
	Line   int
	Text   string  // of a Scalar
	Items  []*Node // of a List
	Fields []Field // of a Map, in order and with any duplicates
}

// Field is one key of a Map.
type Field struct {
	Key   string
	Line  int
	Value *Node
}

// Error says why a document cannot be read.
type Error struct {
	Line    int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Message) }

func overLimit(line, limit int, what string) error {
	return &Error{line, fmt.Sprintf("the document is over the limit of %d %s", limit, what)}
}

// Source is the text of one document, and the line of the file on which it starts.
type Source struct {
	Text string
	Line int
}

// Split yields the documents of a file whose lines end in LF, and skips empty ones.
// It looks only at the markers, so one document's faults cannot reach the next.
func Split(text string) iter.Seq[Source] {
	return func(yield func(Source) bool) {
		start, startLine := -1, 0 // start is negative between documents
		end, number := 0, 0
		for line := range strings.Lines(text) {
			number++
			end += len(line)
			// Files joined with cat keep their byte-order marks.
			rest, isMarker := cutMarker(strings.TrimPrefix(line, "\ufeff"))
			if isMarker && start >= 0 {
				if !yield(Source{text[start : end-len(line)], startLine}) {
					return
				}
				start = -1
			}
			if start < 0 && !isBlank(rest) && !strings.HasPrefix(rest, "%YAML ") {
				start, startLine = end-len(rest), number
			}
		}
		if start >= 0 {
			yield(Source{text[start:], startLine})
		}
	}
}

func cutMarker(line string) (rest string, found bool) {
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return line, false
	}
	if rest = line[3:]; rest != "" && !strings.ContainsAny(rest[:1], " \t\n") {
		return line, false
	}
	return strings.TrimLeft(rest, " \t"), true
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}

// Parse reads the document. Its error is an *Error.
func (s Source) Parse() (*Node, error) {
	if len(s.Text) > MaxBytes {
		return nil, overLimit(s.Line, MaxBytes>>20, "MiB")
	}
	// The YAML library refuses or misreads some valid JSON.
	if json.Valid([]byte(s.Text)) {
		return parseJSON(s)
	}
	return parseYAML(s)
}

// tally counts a document against the limits.
type tally struct{ values, keys, bytes int }

func (t *tally) add(line int, more tally) error {
	t.values += more.values
	t.keys += more.keys
	t.bytes += more.bytes
	switch {
	case t.values > maxValues:
		return overLimit(line, maxValues, "values")
	case t.keys > maxKeys:
		return overLimit(line, maxKeys, "keys")
	case t.bytes > MaxBytes:
		return overLimit(line, MaxBytes>>20, "MiB once its aliases are expanded")
	}
	return nil
}

func (t *tally) addKey(line int, key string) error {
	if len(key) > maxKeyLen {
		return overLimit(line, maxKeyLen, "bytes in a key")
	}
	return t.add(line, tally{keys: 1, bytes: len(key)})
}
