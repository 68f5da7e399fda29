// Package scopevet is the static check behind cmd/scopevet. It keeps each way of
// escaping a profile's scope inside the one package that makes it safe.
package scopevet

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// NewAnalyzer returns the checker with all of its rules.
func NewAnalyzer() *analysis.Analyzer {
	return &analysis.Analyzer{
		Name: "scopevet",
		Doc: "reject code that could lose a profile's scope or use the wrong one\n\n" +
			"The rules, their owners and how to exempt a line are in docs/scopevet.md.",
		Run: run,
	}
}

// A checker holds what the rules share while they look at one package.
type checker struct {
	pass       *analysis.Pass
	info       *types.Info
	dir        string      // the package's folder within the module
	files      []*ast.File // without the _test.go files
	exemptions exemptions
}

func run(pass *analysis.Pass) (any, error) {
	if pass.Module == nil || pass.Module.Path == "" {
		return nil, errors.New("the package is in no module: run \"go run ./cmd/scopevet ./...\" at the root of the checkout")
	}
	if pass.Pkg.Name() == "main" && strings.HasSuffix(pass.Pkg.Path(), ".test") {
		return nil, nil // the entry point that go test generates
	}

	c := &checker{pass: pass, info: pass.TypesInfo, exemptions: readExemptions(pass)}
	c.dir, _ = c.dirOf(pass.Pkg)
	for _, file := range pass.Files {
		if !strings.HasSuffix(pass.Fset.File(file.Pos()).Name(), "_test.go") {
			c.files = append(c.files, file)
		}
	}
	if len(c.files) > 0 && !c.isTestSupport(pass.Pkg) {
		c.checkLayout()
		c.checkOwnership()
		c.checkSpawnedFunctions()
	}
	c.exemptions.reportUnused(pass)
	return nil, nil
}

// dirOf returns a package's folder within the module, and whether it is in the module at all.
func (c *checker) dirOf(pkg *types.Package) (string, bool) {
	if pkg.Path() == c.pass.Module.Path {
		return ".", true
	}
	return strings.CutPrefix(pkg.Path(), c.pass.Module.Path+"/")
}

func (c *checker) isTestSupport(pkg *types.Package) bool {
	dir, ours := c.dirOf(pkg)
	return ours && (within(dir, "internal/fake") || within(dir, "internal/e2e") || strings.HasSuffix(pkg.Name(), "test"))
}

func (c *checker) report(pos token.Pos, format string, args ...any) {
	if !c.exemptions.use(lineAt(c.pass.Fset, pos)) {
		c.pass.Report(analysis.Diagnostic{Pos: pos, Message: fmt.Sprintf(format, args...)})
	}
}

// within reports whether dir is root or lies below it.
func within(dir, root string) bool {
	return dir == root || strings.HasPrefix(dir, root+"/")
}

// objectOf resolves a name, plain or after a dot. It returns nil for any other expression.
func objectOf(info *types.Info, expr ast.Expr) types.Object {
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		return info.ObjectOf(expr)
	case *ast.SelectorExpr:
		return info.ObjectOf(expr.Sel)
	}
	return nil
}

// fullName is "net/http.Get" for a member of a package and "(*sync.WaitGroup).Go"
// for a method. Fields, locals and built-ins have none.
func fullName(obj types.Object) string {
	if obj == nil || obj.Pkg() == nil {
		return ""
	}
	if fn, ok := obj.(*types.Func); ok {
		return fn.FullName()
	}
	if obj.Parent() != obj.Pkg().Scope() {
		return ""
	}
	return obj.Pkg().Path() + "." + obj.Name()
}

// typeName returns the declaration of a named type, looking through aliases, or nil.
func typeName(t types.Type) types.Object {
	if named, ok := types.Unalias(t).(*types.Named); ok {
		return named.Obj()
	}
	return nil
}
