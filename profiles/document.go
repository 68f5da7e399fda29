package profiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // zones must load on hosts that have no zone files

	"bulkhead/internal/textfile"
	"bulkhead/internal/yamldoc"
)

// MaxFileBytes is the size limit of a file of documents. Each document in it may be 1 MiB.
const MaxFileBytes = 16 << 20

const maxDocuments = 50_000

// document is what a user set for one profile, checked key by key. It never changes.
type document struct {
	tree  map[string]any // of string, bool, json.Number, []any and map[string]any
	lines map[string]int // path to line in the file; nil for a stored document

	loadZone sync.Once
	zone     *time.Location
}

func (d *document) name() string    { return d.text("name") }
func (d *document) extends() string { return d.text("extends") }

func (d *document) text(key string) string {
	text, _ := d.tree[key].(string)
	return text
}

// location loads the document's own timezone, once for all the profiles that extend it. It is nil if that fails.
func (d *document) location() *time.Location {
	d.loadZone.Do(func() { d.zone, _ = time.LoadLocation(d.text("timezone")) })
	return d.zone
}

// problem places a message at the line of path, or of the nearest section around it that the document has.
func (d *document) problem(path, message string) Problem {
	near := path
	for near != "" && d.lines[near] == 0 {
		near = near[:max(strings.LastIndexAny(near, ".["), 0)]
	}
	return Problem{Profile: d.name(), Path: path, Line: d.lines[near], Message: message}
}

// encode gives the document as JSON with sorted keys, so equal documents have equal bytes.
func (d *document) encode() []byte { return encodeJSON(d.tree) }

func encodeJSON(value any) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // a tree holds only JSON's own types
	return bytes.TrimSpace(out.Bytes())
}

// decodeDocument reads what encode wrote.
func decodeDocument(stored []byte) (*document, error) {
	doc := new(document)
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.UseNumber()
	if decoder.Decode(&doc.tree) != nil || !ValidName(doc.name()) {
		return nil, errors.New("the stored document is damaged; apply the profile again")
	}
	return doc, nil
}

// parsedDocument is one document of a file. It has either doc or problems.
type parsedDocument struct {
	name     string // known even after most syntax errors; "" if there is no valid one
	line     int
	doc      *document
	problems Problems
}

// parseFile reads YAML or JSON documents with --- between them, each on its own. One with no name gets defaultName.
// The error, of type Problems, is for a fault of the whole file.
func parseFile(data []byte, defaultName string) ([]parsedDocument, error) {
	if len(data) > MaxFileBytes {
		return nil, Problems{{Message: fmt.Sprintf("the file is over the limit of %d MiB; split it", MaxFileBytes>>20)}}
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, Problems{readProblem(err)}
	}
	var parsed []parsedDocument
	for source := range yamldoc.Split(text) {
		if len(parsed) == maxDocuments {
			return nil, Problems{{Line: source.Line, Message: fmt.Sprintf("the file is over the limit of %d documents; split it", maxDocuments)}}
		}
		parsed = append(parsed, parseDocument(source, defaultName))
	}
	if len(parsed) == 0 {
		return nil, Problems{{Message: "there is no profile document; one needs at least name and model"}}
	}
	refuseNamesakes(parsed)
	return parsed, nil
}

func parseDocument(source yamldoc.Source, defaultName string) parsedDocument {
	parsed := parsedDocument{line: source.Line}
	if root, err := source.Parse(); err != nil {
		parsed.problems = Problems{readProblem(err)}
		if parsed.name = source.Peek("name"); parsed.name == "" {
			parsed.name = defaultName
		}
	} else {
		var doc *document
		doc, parsed.problems = validate(root, source.Line, defaultName)
		if parsed.name = doc.name(); len(parsed.problems) == 0 {
			parsed.doc = doc
		}
	}
	if !ValidName(parsed.name) {
		parsed.name = ""
	}
	for i := range parsed.problems {
		parsed.problems[i].Profile = parsed.name
	}
	return parsed
}

func readProblem(err error) Problem {
	if cause, ok := errors.AsType[*yamldoc.Error](err); ok {
		return Problem{Line: cause.Line, Message: cause.Message}
	}
	if cause, ok := errors.AsType[*textfile.Error](err); ok {
		return Problem{Line: cause.Line, Message: cause.Message}
	}
	return Problem{Message: err.Error()}
}

// refuseNamesakes refuses every document of a repeated name, since either could be the one that was meant.
func refuseNamesakes(parsed []parsedDocument) {
	refuse := func(p, other *parsedDocument) {
		message := fmt.Sprintf("the document at line %d has the same name; rename or remove one", other.line)
		p.doc = nil
		p.problems = append(Problems{{Profile: p.name, Path: "name", Line: p.line, Message: message}}, p.problems...)
	}
	firsts, refused := map[string]*parsedDocument{}, map[string]bool{}
	for i := range parsed {
		p := &parsed[i]
		first := firsts[p.name]
		if first == nil || p.name == "" {
			firsts[p.name] = p
			continue
		}
		refuse(p, first)
		if !refused[p.name] {
			refused[p.name] = true
			refuse(first, p)
		}
	}
}
