package markup

import (
	"unicode"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// operatorParser keeps * and ** between digits as text. CommonMark would show 2*3*4 as 234.
type operatorParser struct{}

func (operatorParser) Trigger() []byte { return []byte{'*'} }

func (operatorParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	size := 1
	if len(line) > 1 && line[1] == '*' {
		size = 2
	}
	if len(line) <= size || line[size] < '0' || line[size] > '9' || !unicode.IsDigit(block.PrecendingCharacter()) {
		return nil
	}
	block.Advance(size)
	return ast.NewTextSegment(segment.WithStop(segment.Start + size))
}
