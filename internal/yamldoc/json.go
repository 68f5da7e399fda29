package yamldoc

import (
	"encoding/json"
	"fmt"
	"strings"
)

type jsonReader struct {
	decoder *json.Decoder
	text    string
	offset  int // how much of text line accounts for
	line    int
	tally
}

func parseJSON(s Source) (*Node, error) {
	r := jsonReader{decoder: json.NewDecoder(strings.NewReader(s.Text)), text: s.Text, line: s.Line}
	r.decoder.UseNumber()
	return r.value(1)
}

func (r *jsonReader) next() (json.Token, error) {
	token, err := r.decoder.Token()
	if err != nil {
		return nil, &Error{r.line, "not valid JSON"}
	}
	offset := int(r.decoder.InputOffset())
	r.line += strings.Count(r.text[r.offset:offset], "\n")
	r.offset = offset
	return token, nil
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, err := r.next()
	if err != nil {
		return nil, err
	}
	if err := r.add(r.line, tally{values: 1}); err != nil {
		return nil, err
	}
	node := &Node{Line: r.line}
	switch token {
	case nil:
		return node, nil
	case json.Delim('['):
		node.Kind = List
	case json.Delim('{'):
		node.Kind = Map
	default:
		node.Kind, node.Text = Scalar, fmt.Sprint(token)
		return node, nil
	}
	if depth > maxDepth {
		return nil, overLimit(r.line, maxDepth, "levels of nesting")
	}
	for r.decoder.More() {
		if err := r.member(node, depth+1); err != nil {
			return nil, err
		}
	}
	_, err = r.next()
	return node, err
}

func (r *jsonReader) member(parent *Node, depth int) error {
	if parent.Kind == List {
		item, err := r.value(depth)
		parent.Items = append(parent.Items, item)
		return err
	}
	key, err := r.next()
	if err != nil {
		return err
	}
	field := Field{Key: fmt.Sprint(key), Line: r.line}
	if err := r.addKey(field.Line, field.Key); err != nil {
		return err
	}
	field.Value, err = r.value(depth)
	parent.Fields = append(parent.Fields, field)
	return err
}
