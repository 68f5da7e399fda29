package yamldoc

import (
	"strings"

	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/token"
)

const (
	maxTokens = 250_000
	// marks are the characters that can begin or end a token.
	marks        = "[]{},:#-?&*!|>'\"\n"
	marksInAStep = 60_000
	// A cut can change the last few tokens before it.
	unsureTokens = 3
)

// tokenize returns the tokens of a document that is within the limits. A token takes hundreds of bytes and the
// lexer cannot be stopped, so a text with many marks is first tried in ever longer parts.
func (s Source) tokenize() (token.Tokens, error) {
	// Without a final newline, the lexer leaves the last line of a > block unfolded.
	text := mask(strings.TrimSuffix(s.Text, "\n") + "\n")
	seen := 0
	for i := range len(text) {
		if !among(text[i], marks) {
			continue
		}
		if seen++; seen%marksInAStep == 0 {
			start := lexer.Tokenize(text[:i])
			if err := s.checkTokens(start[:max(0, len(start)-unsureTokens)]); err != nil {
				return nil, err
			}
		}
	}
	tokens := lexer.Tokenize(text)
	return tokens, s.checkTokens(tokens)
}

// checkTokens applies the limits before parsing, as the library's time grows with the square of depth and of keys.
func (s Source) checkTokens(tokens token.Tokens) error {
	var (
		count   tally
		flow    int   // open brackets
		columns []int // of the open blocks
	)
	for i, t := range tokens {
		line, column := s.lineOf(t), 0
		if i == maxTokens {
			return overLimit(line, maxTokens, "words, marks and comments")
		}
		var err error
		switch t.Type {
		case token.CommentType, token.CollectEntryType, token.AnchorType, token.AliasType, token.TagType, token.LiteralType, token.FoldedType:
		case token.MappingKeyType:
			return &Error{line, "keys written with ? are not supported; put text that starts with ? in quotes"}
		case token.SequenceStartType, token.MappingStartType:
			flow++
			err = count.add(line, tally{values: 1})
		case token.SequenceEndType, token.MappingEndType:
			if flow--; flow < 0 { // the parser refuses it
				flow, err = 0, count.add(line, tally{values: 1})
			}
		case token.SequenceEntryType:
			column = t.Position.Column
			if t.NextType() == token.SequenceEntryType {
				err = count.add(line, tally{keys: 1}) // an empty item costs the parser as much as a key
			}
		case token.MappingValueType:
			if t.Prev != nil {
				err = count.addKey(line, t.Prev.Value)
				if flow == 0 {
					column = t.Prev.Position.Column
				}
			}
		default:
			if t.NextType() != token.MappingValueType && t.PreviousType() != token.AnchorType { // or it is a name
				err = count.add(line, tally{values: 1})
			}
		}
		if err != nil {
			return err
		}
		if column > 0 {
			for len(columns) > 0 && columns[len(columns)-1] >= column {
				columns = columns[:len(columns)-1]
			}
			columns = append(columns, column)
		}
		if flow+len(columns) > maxDepth {
			return overLimit(line, maxDepth, "levels of nesting")
		}
	}
	return nil
}
