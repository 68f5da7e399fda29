package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/page"

	"bulkhead/internal/fault"
	"bulkhead/internal/tools"
)

const (
	maxSnapshotBytes = 15_000
	maxTextLetters   = 2000
	maxNameLetters   = 200
	maxFrames        = 20
	maxIndent        = 12
)

// shown returns the tab in use with its title and address, unless it has got somewhere that it may not be.
func (w *window) shown(ctx context.Context) (tab *part, heading string, err error) {
	if tab, err = w.tab(ctx); err != nil {
		return nil, "", err
	}
	history, err := call(ctx, tab.peer, page.GetNavigationHistory, cdp.Empty{})
	if err != nil {
		return nil, "", err
	}
	if history.CurrentIndex < 0 || int(history.CurrentIndex) >= len(history.Entries) {
		return tab, "", nil
	}
	entry := history.Entries[history.CurrentIndex]
	if scheme, _, _ := strings.Cut(entry.URL, ":"); !slices.Contains([]string{"http", "https", "about", "blob", ""}, scheme) {
		w.closeTab(ctx, tab)
		return nil, "", tools.Refuse("the tab went to a %.20s: address, and was closed", scheme)
	}
	// A page that a remote browser had prefetched arrives without a request.
	if w.route != proxied {
		if refusal := fault.As(w.check(ctx, entry.URL)); refusal != nil {
			w.closeTab(ctx, tab)
			return nil, "", tools.Refuse("the tab was closed: %s", refusal.Message)
		}
	}
	return tab, fmt.Sprintf("Title: %s\nURL: %s\n", w.clip(entry.Title, maxNameLetters), w.clip(entry.URL, maxLineLetters)), nil
}

// snapshot returns the page as an outline, from one of its lines on.
func (w *window) snapshot(ctx context.Context, skip, room int) (string, error) {
	tab, heading, err := w.shown(ctx)
	if err != nil {
		return "", err
	}
	o := &outline{window: w, skip: skip, room: room}
	if err := o.addFrame(ctx, element{tab: tab, part: tab, frame: cdp.FrameID(tab.id)}, 0); err != nil {
		return "", err
	}
	switch {
	case o.lines == 0:
		o.text.WriteString("(The page is empty.)")
	case o.lines <= skip:
		return "", tools.Refuse("the snapshot has only %d lines", o.lines)
	case o.cut > 0:
		fmt.Fprintf(&o.text, "(%d more lines; call browser_snapshot with offset %d.)", o.lines-o.cut, o.cut)
	}
	return heading + strings.TrimSuffix(o.text.String(), "\n"), nil
}

// outline writes an accessibility tree, without what only lays a page out.
type outline struct {
	window     *window
	skip, room int
	text       strings.Builder
	lines      int
	cut        int // the first line that had no room
	frames     int
}

type tree map[accessibility.NodeID]*accessibility.Node

func (o *outline) addFrame(ctx context.Context, in element, depth int) error {
	found, err := call(ctx, in.part.peer, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{FrameID: in.frame})
	if err != nil || len(found.Nodes) == 0 {
		return err
	}
	nodes := tree{}
	for _, node := range found.Nodes {
		nodes[node.NodeID] = node
	}
	o.addChildren(ctx, in, nodes, found.Nodes[0], "", depth)
	return nil
}

// addChildren leaves out text that only repeats what has been said of the parent.
func (o *outline) addChildren(ctx context.Context, in element, nodes tree, parent *accessibility.Node, said string, depth int) {
	for _, id := range parent.ChildIDs {
		node := nodes[id]
		if node == nil {
			continue
		}
		delete(nodes, id) // so that no tree can lead in a circle
		role, name, value := valueOf(node.Role), valueOf(node.Name), valueOf(node.Value)
		in.node = node.BackendDOMNodeID
		switch {
		case role == "InlineTextBox" || role == "ListMarker" || role == "LineBreak":
		case !node.Ignored && role == "StaticText":
			if !strings.Contains(said, strings.TrimSpace(name)) {
				o.addText(depth, name)
			}
		case node.Ignored || name == "" && !usable(node) && !structural(role):
			o.addChildren(ctx, in, nodes, node, said, depth)
		default:
			o.add(depth, func() string { return o.describe(in, node) })
			if role == "Iframe" {
				o.addInner(ctx, in, depth+1)
			} else if property(node, "editable") != "plaintext" {
				o.addChildren(ctx, in, nodes, node, fmt.Sprintf("%.*s %.*s", maxNameLetters, name, maxLineLetters, value), depth+1)
			}
		}
	}
}

// addInner leaves out a frame that has gone, or that does not answer.
func (o *outline) addInner(ctx context.Context, iframe element, depth int) {
	if o.frames++; o.frames > maxFrames {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, stuckAfter)
	defer cancel()
	described, err := call(ctx, iframe.part.peer, dom.DescribeNode, dom.DescribeNodeParams{BackendNodeID: iframe.node})
	if err != nil || described.Node == nil || described.Node.FrameID == "" {
		return
	}
	iframe.frame = described.Node.FrameID
	if own := o.window.frame(iframe.frame); own != nil {
		iframe.part = own
	}
	_ = o.addFrame(ctx, iframe, depth)
}

func (o *outline) addText(depth int, text string) {
	letters := []rune(o.window.clip(text, len(text)+maxTextLetters))
	for piece := range slices.Chunk(letters, maxTextLetters) {
		o.add(depth, func() string { return "text: " + string(piece) })
	}
}

// add makes only the lines that are shown, and so hands out no more refs than those.
func (o *outline) add(depth int, line func() string) {
	if o.lines++; o.lines <= o.skip || o.cut > 0 {
		return
	}
	text := strings.Repeat("  ", min(depth, maxIndent)) + "- " + line() + "\n"
	if o.text.Len() > 0 && o.text.Len()+len(text) > o.room {
		o.cut = o.lines - 1
		return
	}
	o.text.WriteString(text)
}

func (o *outline) describe(e element, node *accessibility.Node) string {
	line := strings.ToLower(valueOf(node.Role))
	if name := o.window.clip(valueOf(node.Name), maxNameLetters); name != "" {
		line += fmt.Sprintf(" %q", name)
	}
	if usable(node) {
		line += " [" + o.window.refOf(e) + "]"
	}
	for _, state := range []string{"checked", "pressed", "selected", "expanded", "disabled", "required"} {
		if property(node, state) == "true" {
			line += " " + state
		}
	}
	if value := o.window.clip(valueOf(node.Value), maxLineLetters); value != "" {
		line += fmt.Sprintf(" value=%q", value)
	}
	return line
}

func usable(node *accessibility.Node) bool {
	return node.BackendDOMNodeID != 0 && (property(node, "focusable") == "true" || slices.Contains([]string{
		"link", "button", "textbox", "searchbox", "checkbox", "radio", "combobox", "option", "switch", "tab", "treeitem", "menuitem", "menuitemcheckbox", "menuitemradio",
	}, valueOf(node.Role)))
}

// structural roles are worth a line even without a name.
func structural(role string) bool {
	return slices.Contains([]string{"Iframe", "navigation", "main", "form", "dialog", "alertdialog", "alert", "table", "row", "list", "listitem"}, role)
}

func valueOf(value *accessibility.Value) string {
	if value == nil {
		return ""
	}
	return plain(value.Value)
}

func property(node *accessibility.Node, name string) string {
	for _, p := range node.Properties {
		if string(p.Name) == name {
			return valueOf(p.Value)
		}
	}
	return ""
}
