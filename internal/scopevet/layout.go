package scopevet

import (
	"go/ast"
	"slices"
	"strings"
)

// layout lists the module's packages from the top down. Imports point down or along a row.
// A subpackage shares its parent's row unless a longer entry places it, and "dir/*" places
// what is below dir without dir itself.
var layout = [][]string{
	{"cmd/*"},
	{"internal/cli", "internal/app", "internal/scopevet"},
	{"api", "watchers", "internal/hermes"},
	{"gateway", "kanban", "curator", "internal/cron", "internal/backup"},
	{"internal/agent"},
	{"internal/llm/*", "internal/tools/*", "internal/sessions", "internal/skills", "internal/memory", "internal/install", "internal/tokens", "internal/audit", "internal/approvals", "internal/usage", "internal/runs", "internal/markup"},
	{"internal/llm", "internal/tools", "internal/channel"},
	{"internal/sandbox", "internal/egress", "internal/workspace", "internal/cluster"},
	{"secrets"},
	{"internal/store"},
	{"profiles"},
	{"internal/spawn", "internal/metrics", "internal/textfile", "internal/dotenv", "internal/yamldoc", "internal/logging", "internal/fault", "internal/ids", "internal/media", "internal/lazy", "internal/excerpt"},
}

// An adapterFamily is a set of sibling packages that must not import each other.
type adapterFamily struct {
	parent  string
	members []string // nil: every folder in parent
	shared  string   // where code that several of them need belongs
}

var adapterFamilies = []adapterFamily{
	{parent: "gateway", shared: "gateway or internal/channel"},
	{parent: "internal/llm", members: []string{"openai", "responses", "anthropic", "echo"}, shared: "internal/llm/wire"},
}

var vaguePackageNames = []string{"util", "common", "types"}

func (c *checker) checkLayout() {
	name := c.files[0].Name
	if _, placed := rowOf(c.dir); !placed {
		c.report(name.Pos(), "package %s has no place in the layout: add %q to a row in internal/scopevet/layout.go, no higher than its users and no lower than its imports, or move it under a package that has one", c.pass.Pkg.Path(), c.dir)
	}
	if slices.Contains(vaguePackageNames, name.Name) {
		c.report(name.Pos(), "a package named %s collects unrelated code: name it for its one job, or move each part to the feature that uses it", name.Name)
	}
	for _, file := range c.files {
		for _, spec := range file.Imports {
			c.checkImport(spec)
		}
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv == nil && fn.Name.Name == "init" {
				c.report(fn.Pos(), "init runs on import, with no scope and no way to return an error: use a constructor and call it from internal/app")
			}
		}
	}
}

func (c *checker) checkImport(spec *ast.ImportSpec) {
	imported := c.info.PkgNameOf(spec).Imported()
	target, ours := c.dirOf(imported)
	if !ours {
		return
	}
	if c.isTestSupport(imported) {
		c.report(spec.Pos(), "%s is test support, which these rules do not check: import it only from tests, or move what you need into a product package", target)
		return
	}
	from, fromPlaced := rowOf(c.dir)
	to, toPlaced := rowOf(target)
	if fromPlaced && toPlaced && to < from {
		c.report(spec.Pos(), "%s imports %s, which is above it in the layout: declare a small interface here and let internal/app fill it in", c.dir, target)
	}
	for _, family := range adapterFamilies {
		if a, b := family.memberOf(c.dir), family.memberOf(target); a != "" && b != "" && a != b {
			c.report(spec.Pos(), "%s imports %s, but adapters never import each other: move what they share to %s", c.dir, target, family.shared)
		}
	}
}

func rowOf(dir string) (row int, placed bool) {
	longest := 0
	for i, entries := range layout {
		for _, entry := range entries {
			root, belowOnly := strings.CutSuffix(entry, "/*")
			if within(dir, root) && (!belowOnly || dir != root) && len(entry) > longest {
				row, longest = i, len(entry)
			}
		}
	}
	return row, longest > 0
}

// memberOf names the adapter that dir is part of, or returns "".
func (f adapterFamily) memberOf(dir string) string {
	rest, below := strings.CutPrefix(dir, f.parent+"/")
	name, _, _ := strings.Cut(rest, "/")
	if !below || f.members != nil && !slices.Contains(f.members, name) {
		return ""
	}
	return name
}
