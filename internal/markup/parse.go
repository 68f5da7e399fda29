package markup

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Some of goldmark's steps are quadratic, and tables and reference links can multiply a text.
// These limits are far above what an answer needs, and keep the worst case short.
const (
	maxSource = 256 << 10
	maxDepth  = 40 // a list level counts twice
	maxWork   = 20_000_000
	nodeWork  = 500 // what a paragraph, a cell, or a line of a list or quote costs
	maxGrowth = 16  // output bytes per source byte, beyond one message's worth
)

// newParser leaves out the HTML parsers, so that tags in the source stay text.
func newParser() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(
			util.Prioritized(depthGuard{parser.NewBlockquoteParser()}, 800),
			util.Prioritized(depthGuard{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithInlineParsers(
			util.Prioritized(workGuard{}, 0),
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(operatorParser{}, 400),
			util.Prioritized(parser.NewEmphasisParser(), 500),
			util.Prioritized(extension.NewStrikethroughParser(), 500),
		),
		parser.WithParagraphTransformers(
			util.Prioritized(workGuard{}, 0),
			util.Prioritized(parser.LinkReferenceParagraphTransformer, 100),
			util.Prioritized(extension.NewTableParagraphTransformer(), 200),
		),
		parser.WithASTTransformers(util.Prioritized(extension.NewTableASTTransformer(), 0)),
	)
}

// format returns false if the source is past a limit. goldmark cannot be cancelled, so the guards
// unwind it with a panic. Should it panic by itself, plain text is the right outcome too.
func (r *Renderer) format(markdown string) (doc document, ok bool) {
	if len(markdown) > maxSource {
		return document{}, false
	}
	defer func() { ok = recover() == nil }()
	source := []byte(markdown)
	root := r.parser.Parse(text.NewReader(source), parser.WithContext(&meter{Context: parser.NewContext()}))
	return flatten(root, source, r.dialect), true
}

func abandonIf(pastLimit bool) {
	if pastLimit {
		panic("markup: too costly to format")
	}
}

// meter sums an upper estimate of one parse's steps.
type meter struct {
	parser.Context
	work, escapedPipes int
}

func (m *meter) charge(work int) {
	m.work += work
	abandonIf(m.work > maxWork)
}

type depthGuard struct{ parser.BlockParser }

func (g depthGuard) Open(parent ast.Node, reader text.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for n := parent; n != nil; n = n.Parent() {
		depth++
	}
	abandonIf(depth > maxDepth)
	return g.BlockParser.Open(parent, reader, pc)
}

// Continue charges for the record that goldmark keeps of every open container on every line.
func (g depthGuard) Continue(node ast.Node, reader text.Reader, pc parser.Context) parser.State {
	if m, ok := pc.(*meter); ok {
		m.charge(nodeWork)
	}
	return g.BlockParser.Continue(node, reader, pc)
}

// workGuard parses nothing. It charges for what the parsers after it may do.
type workGuard struct{}

func (workGuard) Trigger() []byte { return []byte("*_~`[]<") }

// Parse charges each inline marker for a search of its whole block.
func (workGuard) Parse(block ast.Node, _ text.Reader, pc parser.Context) ast.Node {
	if m, ok := pc.(*meter); ok {
		lines := block.Lines()
		m.charge(lines.At(lines.Len()-1).Stop - lines.At(0).Start)
	}
	return nil
}

// Transform charges a paragraph as if it were both a list of link definitions and a table padded to its widest row.
func (workGuard) Transform(paragraph *ast.Paragraph, reader text.Reader, pc parser.Context) {
	m, ok := pc.(*meter)
	if !ok {
		return
	}
	lines, columns := paragraph.Lines(), 0
	for i := range lines.Len() {
		segment := lines.At(i)
		line := segment.Value(reader.Source())
		columns = max(columns, bytes.Count(line, []byte("|")))
		escaped := bytes.Count(line, []byte(`\|`))
		m.escapedPipes += escaped
		m.charge(escaped * m.escapedPipes)
	}
	m.charge(nodeWork + lines.Len()*(lines.Len()+columns*nodeWork))
}
