package markup

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	"golang.org/x/text/width"
)

// maxColumn keeps one long cell from padding every row.
const maxColumn = 40

// table writes aligned columns in a fixed font, as no platform has tables.
func (f *flattener) table(table *gfm.Table, s style) {
	s.pre = true
	var rows [][]string
	widths := make([]int, len(table.Alignments))
	for row := table.FirstChild(); row != nil; row = row.NextSibling() {
		cells := f.cells(row)
		for i, cell := range cells[:min(len(cells), len(widths))] {
			widths[i] = max(widths[i], min(displayWidth(cell), maxColumn), 1)
		}
		rows = append(rows, cells)
	}
	for r, cells := range rows {
		for i := range cells[:min(len(cells), len(widths))] {
			cells[i] = pad(cells[i], widths[i], table.Alignments[i])
		}
		if r > 0 {
			f.write("\n", s)
		}
		f.write(strings.TrimRight(strings.Join(cells, " | "), " "), s)
		if r == 0 {
			rules := make([]string, len(widths))
			for i, w := range widths {
				rules[i] = strings.Repeat("-", w)
			}
			f.write("\n"+strings.Join(rules, "-+-"), s)
		}
	}
}

// cells returns a row's texts, and last whatever it has beyond the header's columns, which the parser drops.
func (f *flattener) cells(row ast.Node) []string {
	var cells []string
	for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
		inner := flattener{dialect: f.dialect, source: f.source, room: f.room}
		inner.inlines(cell, style{pre: true})
		f.room = inner.room
		cells = append(cells, string(inner.text))
	}
	if last := row.LastChild(); last != nil && last.Lines().Len() > 0 {
		rest, _, _ := bytes.Cut(f.source[last.Lines().At(0).Stop:], []byte("\n"))
		if rest = bytes.Trim(rest, "| \t"); len(rest) > 0 {
			cells = append(cells, string(rest))
		}
	}
	return cells
}

func pad(cell string, to int, alignment gfm.Alignment) string {
	spare, left := max(to-displayWidth(cell), 0), 0
	switch alignment {
	case gfm.AlignRight:
		left = spare
	case gfm.AlignCenter:
		left = spare / 2
	case gfm.AlignLeft, gfm.AlignNone:
	}
	return strings.Repeat(" ", left) + cell + strings.Repeat(" ", spare-left)
}

func displayWidth(text string) int {
	columns := 0
	for _, r := range text {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}
