package yamldoc

import (
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

type yamlReader struct {
	Source
	anchors map[string]anchor
	tally
}

type anchor struct {
	node *Node
	size tally
}

func parseYAML(s Source) (node *Node, err error) {
	// A panic in the library must cost one document, not the server.
	defer func() {
		if recover() != nil {
			node, err = nil, &Error{s.Line, genericSyntax}
		}
	}()
	if err := s.checkText(); err != nil {
		return nil, err
	}
	tokens, err := s.tokenize()
	if err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, s.syntaxError(err)
	}
	if len(file.Docs) != 1 || file.Docs[0].Body == nil {
		return nil, &Error{s.Line, genericSyntax}
	}
	r := yamlReader{Source: s, anchors: map[string]anchor{}}
	return r.value(file.Docs[0].Body)
}

func (s Source) lineOf(t *token.Token) int { return s.Line + t.Position.Line - 1 }

func (r *yamlReader) value(from ast.Node) (*Node, error) {
	node := &Node{Line: r.lineOf(from.GetToken())}
	switch from := from.(type) {
	case *ast.AnchorNode:
		return r.define(from)
	case *ast.AliasNode:
		target, found := r.anchors[from.Value.GetToken().Value]
		if !found {
			return nil, &Error{node.Line, `* starts an alias, and no anchor of that name comes before it in this document; put text that starts with * in quotes ("*")`}
		}
		return target.node, r.add(node.Line, target.size)
	case *ast.TagNode:
		if from.Start.Value != "!!str" {
			return nil, &Error{node.Line, "YAML tags are not supported; put text that starts with ! in quotes"}
		}
		return r.value(from.Value)
	case *ast.NullNode:
	case *ast.LiteralNode:
		node.Kind, node.Text = Scalar, unmask(from.Value.Value)
	case *ast.SequenceNode:
		node.Kind = List
		for _, entry := range from.Values {
			item, err := r.value(entry)
			if err != nil {
				return nil, err
			}
			node.Items = append(node.Items, item)
		}
	case *ast.MappingNode:
		return r.mapping(node, from.Values)
	case *ast.MappingValueNode:
		return r.mapping(node, []*ast.MappingValueNode{from})
	case ast.ScalarNode:
		node.Kind, node.Text = Scalar, unmask(from.GetToken().Value)
	default:
		return nil, &Error{node.Line, genericSyntax}
	}
	return node, r.add(node.Line, tally{values: 1, bytes: len(node.Text)})
}

// define records an anchor only once its value is whole, so an alias can never make a cycle.
func (r *yamlReader) define(from *ast.AnchorNode) (*Node, error) {
	before := r.tally
	node, err := r.value(from.Value)
	size := tally{r.values - before.values, r.keys - before.keys, r.bytes - before.bytes}
	r.anchors[from.Name.GetToken().Value] = anchor{node, size}
	return node, err
}

func (r *yamlReader) mapping(node *Node, pairs []*ast.MappingValueNode) (*Node, error) {
	node.Kind = Map
	var merged []*Node
	for _, pair := range pairs {
		field := Field{Key: unmask(pair.Key.GetToken().Value), Line: r.lineOf(pair.Key.GetToken())}
		switch pair.Key.(type) {
		case *ast.AnchorNode, *ast.AliasNode, *ast.TagNode:
			return nil, &Error{field.Line, "a key must be plain text; put one that starts with &, * or ! in quotes"}
		}
		err := r.addKey(field.Line, field.Key)
		if err != nil {
			return nil, err
		}
		if field.Value, err = r.value(pair.Value); err != nil {
			return nil, err
		}
		switch {
		case !pair.Key.IsMergeKey():
			node.Fields = append(node.Fields, field)
		case field.Value.Kind == List:
			merged = append(merged, field.Value.Items...)
		default:
			merged = append(merged, field.Value)
		}
	}
	if err := merge(node, merged); err != nil {
		return nil, err
	}
	return node, r.add(node.Line, tally{values: 1})
}

// merge applies the << key: a map's own keys win, then those of the earlier source.
func merge(node *Node, sources []*Node) error {
	givenBy := map[string]int{}
	for _, field := range node.Fields {
		givenBy[field.Key] = -1
	}
	for i, source := range sources {
		if source.Kind != Map {
			return &Error{node.Line, "<< takes a map or a list of maps, such as <<: *base"}
		}
		for _, field := range source.Fields {
			if by, given := givenBy[field.Key]; !given || by == i {
				givenBy[field.Key] = i
				node.Fields = append(node.Fields, field)
			}
		}
	}
	return nil
}
