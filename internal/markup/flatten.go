package markup

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"

	"bulkhead/internal/lazy"
)

var languageName = lazy.Regexp(`^[\w+#.-]{1,32}$`)

// flattener writes a syntax tree out as a document.
type flattener struct {
	dialect dialect
	source  []byte
	root    ast.Node
	linked  map[string]bool // the targets of all links; filled when a link definition needs it
	text    []byte
	runs    []run
	room    int // how many more bytes the output may take

	gap      string // owed before the next text
	gapStyle style
}

func flatten(root ast.Node, source []byte, d dialect) document {
	f := &flattener{dialect: d, source: source, root: root, room: maxBytes + maxGrowth*len(source)}
	f.blocks(root, style{}, "", "\n\n")
	return document{string(f.text), f.runs}
}

func (f *flattener) write(text string, s style) {
	if text == "" {
		return
	}
	if gap := f.gap; gap != "" {
		f.gap = ""
		f.write(gap, f.gapStyle)
	}
	if s.code || s.pre {
		// Telegram lets code sit in a quote and nothing else. A link matters more than its font.
		s.code = s.code && s.href == ""
		if s.href == "" {
			s.bold, s.italic, s.strike = false, false, false
		}
	}
	f.text = append(f.text, text...)
	f.room -= len(text)
	if last := len(f.runs) - 1; last >= 0 && f.runs[last].style == s {
		f.runs[last].end = len(f.text)
	} else {
		f.runs = append(f.runs, run{s, len(f.text)})
		f.room -= len(s.href)
	}
	abandonIf(f.room < 0)
}

// blocks writes the children of parent with gap between them. Inside a list, indent starts each further block.
func (f *flattener) blocks(parent ast.Node, s style, indent, gap string) {
	start := len(f.text)
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		if len(f.text) > start {
			f.gap, f.gapStyle = gap+indent, s
			switch n.(type) {
			case *ast.FencedCodeBlock, *ast.CodeBlock, *ast.Blockquote, *gfm.Table:
				f.gap = gap
			}
		}
		f.block(n, s, indent)
	}
}

func (f *flattener) block(node ast.Node, s style, indent string) {
	switch n := node.(type) {
	case *ast.Heading:
		s.bold = true
		f.inlines(n, s)
	case *ast.Blockquote:
		s.quote = true
		f.blocks(n, s, "", "\n\n")
	case *ast.List:
		f.list(n, s, indent)
	case *ast.FencedCodeBlock:
		f.fence(n, s)
	case *ast.CodeBlock:
		s.pre = true
		f.write(strings.TrimRight(string(n.Lines().Value(f.source)), "\n"), s)
	case *ast.ThematicBreak:
		f.write("———", s)
	case *ast.LinkReferenceDefinition:
		if !f.isLinked(n.Destination) {
			f.write(strings.TrimSpace(string(n.Lines().Value(f.source))), s)
		}
	case *gfm.Table:
		f.table(n, s)
	default:
		f.inlines(n, s)
	}
}

func (f *flattener) list(list *ast.List, s style, indent string) {
	gap := "\n\n"
	if list.IsTight {
		gap = "\n"
	}
	number := list.Start
	for item := list.FirstChild(); item != nil; item = item.NextSibling() {
		if item != list.FirstChild() {
			f.gap, f.gapStyle = gap+indent, s
		}
		marker := "• "
		if list.IsOrdered() {
			// A list written 1, 1, 1 counts up, but one written 3, 7, 12 means those numbers.
			if written, ok := f.writtenNumber(item); ok && written != list.Start {
				number = written
			}
			marker = strconv.Itoa(number) + string(list.Marker) + " "
			number++
		}
		f.write(marker, s)
		f.blocks(item, s, indent+"   ", gap)
	}
}

func (f *flattener) writtenNumber(item ast.Node) (int, bool) {
	rest := bytes.TrimLeft(f.source[min(max(item.Pos(), 0), len(f.source)):], " \t")
	number, err := strconv.Atoi(string(rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]))
	return number, err == nil
}

// fence keeps whatever follows the language on the opening line, which is often the first line of code.
func (f *flattener) fence(n *ast.FencedCodeBlock, s style) {
	s.pre = true
	code := string(n.Lines().Value(f.source))
	if n.Info != nil {
		info := string(n.Info.Value(f.source))
		if first, rest, _ := strings.Cut(info, " "); languageName.MatchString(first) && strings.TrimFunc(code, isBlank) != "" {
			s.language, info = first, strings.TrimSpace(rest)
		}
		if info != "" {
			code = info + "\n" + code
		}
	}
	f.write(strings.TrimRight(code, "\n"), s)
}

func (f *flattener) isLinked(target []byte) bool {
	if f.linked == nil {
		f.linked = map[string]bool{}
		_ = ast.Walk(f.root, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
			switch n := node.(type) {
			case *ast.Link:
				f.linked[string(n.Destination)] = true
			case *ast.Image:
				f.linked[string(n.Destination)] = true
			}
			return ast.WalkContinue, nil
		})
	}
	return f.linked[string(target)]
}
