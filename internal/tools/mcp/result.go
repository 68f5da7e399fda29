package mcp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/media"
	"bulkhead/internal/tools"
	"bulkhead/secrets"
)

const (
	maxResultBytes = 1 << 20
	maxPictures    = 8
)

// presenter turns a server's answer into text and pictures.
type presenter struct {
	parts    []string
	pictures []media.File
	tried    int // pictures, good or not: decoding one is slow
}

func present(answer *sdk.CallToolResult, scrubber *secrets.Scrubber) tools.Result {
	if answer.NeedsInput() {
		return tools.Result{Failed: true, Text: "The tool asked its client for sampling, roots or a person's input, and this client gives none of them."}
	}
	var p presenter
	for _, content := range answer.Content {
		p.add(content)
	}
	p.addStructured(answer.StructuredContent)
	text := scrubber.Scrub(strings.Join(p.parts, "\n"))
	switch {
	case len(text) > maxResultBytes:
		text = excerpt.Bytes(text, maxResultBytes) + fmt.Sprintf("\n[cut: the result has %d bytes, and the limit is %d; ask for less]", len(text), maxResultBytes)
	case strings.TrimSpace(text) != "":
	case answer.IsError:
		text = "The tool failed and gave no reason."
	default:
		text = "The tool succeeded and returned nothing."
	}
	return tools.Result{Text: text, Failed: answer.IsError, Show: p.pictures}
}

func (p *presenter) note(format string, args ...any) {
	p.parts = append(p.parts, "["+fmt.Sprintf(format, args...)+"]")
}

func (p *presenter) add(content sdk.Content) {
	switch c := content.(type) {
	case *sdk.TextContent:
		p.parts = append(p.parts, c.Text)
	case *sdk.ImageContent:
		p.addPicture(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		p.note("audio, %s, %d bytes: not shown", c.MIMEType, len(c.Data))
	case *sdk.ResourceLink:
		p.note("link: %s", oneLine(strings.Join([]string{c.URI, cmp.Or(c.Title, c.Name), c.MIMEType, c.Description}, " ")))
	case *sdk.EmbeddedResource:
		if c.Resource != nil {
			p.addResource(c.Resource)
		}
	default:
		p.parts = append(p.parts, unreadableContent)
	}
}

func (p *presenter) addResource(r *sdk.ResourceContents) {
	p.note("resource: %s", r.URI)
	switch {
	case len(r.Blob) == 0:
		p.parts = append(p.parts, r.Text)
	case utf8.Valid(r.Blob) && !slices.Contains(r.Blob, 0):
		p.parts = append(p.parts, string(r.Blob))
	case strings.HasPrefix(r.MIMEType, "image/"):
		p.addPicture(r.MIMEType, r.Blob)
	default:
		p.note("binary data, %s, %d bytes: not shown", cmp.Or(r.MIMEType, "of no stated type"), len(r.Blob))
	}
}

func (p *presenter) addPicture(kind string, data []byte) {
	if p.tried++; p.tried > maxPictures {
		p.note("image %d: not shown, since a result may have %d", p.tried, maxPictures)
		return
	}
	file := media.New(fmt.Sprintf("image-%d", p.tried), data)
	if file.Picture == nil {
		p.note("image %d, %s, %d bytes: not shown, since it cannot be read as a picture", p.tried, kind, len(data))
		return
	}
	p.pictures = append(p.pictures, file)
	p.note("image %d", p.tried)
}

// addStructured adds structured content unless the text repeats it, as it usually does.
func (p *presenter) addStructured(value any) {
	if value == nil {
		return
	}
	text, mended := value.(string)
	if !mended || json.Unmarshal([]byte(text), &value) != nil {
		data, _ := json.Marshal(value) // it came from JSON
		text = string(data)
	}
	for _, part := range p.parts {
		var parsed any = part
		_ = json.Unmarshal([]byte(part), &parsed) // or else it stays text
		// Python's SDK wraps whatever is not an object.
		for _, same := range []any{parsed, map[string]any{"result": parsed}, map[string]any{"result": part}} {
			if reflect.DeepEqual(value, same) {
				return
			}
		}
	}
	p.parts = append(p.parts, text)
}
