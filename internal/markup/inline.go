package markup

import (
	"bufio"
	"bytes"
	"html"
	"net/url"
	"strings"

	"github.com/yuin/goldmark/ast"
	gfm "github.com/yuin/goldmark/extension/ast"
	markdownhtml "github.com/yuin/goldmark/renderer/html"
)

func (f *flattener) inlines(parent ast.Node, s style) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		f.inline(n, s)
	}
}

func (f *flattener) inline(node ast.Node, s style) {
	switch n := node.(type) {
	case *ast.Text:
		if s.code {
			f.write(strings.ReplaceAll(string(n.Value(f.source)), "\n", " "), s)
			return
		}
		f.write(unescape(n.Value(f.source)), s)
		if n.SoftLineBreak() || n.HardLineBreak() {
			f.write("\n", s)
		}
		return
	case *ast.Link:
		f.link(n, unescape(n.Destination), unescape(n.Title), s)
		return
	case *ast.Image:
		f.link(n, unescape(n.Destination), unescape(n.Title), s)
		return
	case *ast.AutoLink:
		f.target(string(n.Label(f.source)), s)
		return
	case *ast.CodeSpan:
		s.code = true
	case *ast.Emphasis:
		s.italic, s.bold = s.italic || n.Level == 1, s.bold || n.Level == 2
	case *gfm.Strikethrough:
		s.strike = true
	}
	f.inlines(node, s)
}

// link writes an anchor where one is possible, and otherwise the label and then the target.
func (f *flattener) link(n ast.Node, target, title string, s style) {
	labelStyle, anchored := s, s.takesLinks() && f.dialect.isWebLink(target)
	if anchored {
		labelStyle.href = target
	}
	start := len(f.text)
	f.inlines(n, labelStyle)
	switch label := string(bytes.TrimFunc(f.text[start:], isBlank)); {
	case label == "":
		f.target(target, s)
	case !anchored && target != "" && target != label:
		f.write(" (", s)
		f.target(target, s)
		f.write(")", s)
	}
	if title != "" {
		f.write(" ("+title+")", s)
	}
}

// target shows an address. As code it stays inert, where Telegram would make a bare tg:// address a link.
func (f *flattener) target(address string, s style) {
	switch {
	case !s.takesLinks():
	case f.dialect.isWebLink(address):
		s.href = address
	case strings.ContainsAny(address, ":/"):
		s.code = true
	}
	f.write(address, s)
}

// isWebLink accepts only targets that the platform keeps, since it drops the others without a word.
func (d dialect) isWebLink(target string) bool {
	u, err := url.Parse(target)
	if err != nil || !d.keepsLink(target) || strings.ContainsFunc(target, isBlank) {
		return false
	}
	if u.Scheme == "mailto" {
		return strings.Contains(u.Opaque, "@")
	}
	return (u.Scheme == "http" || u.Scheme == "https") && strings.Contains(u.Hostname(), ".")
}

// unescape resolves backslashes and entities. goldmark does that in one pass only on the way to HTML.
func unescape(text []byte) string {
	if !bytes.ContainsAny(text, `\&`) {
		return string(text)
	}
	var escaped strings.Builder
	w := bufio.NewWriterSize(&escaped, len(text))
	markdownhtml.DefaultWriter.Write(w, text)
	_ = w.Flush() // a Builder cannot fail
	return html.UnescapeString(escaped.String())
}
