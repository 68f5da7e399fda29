package scopevet

import (
	"go/ast"
	"go/types"
	"slices"
)

// checkOwnership applies every rule that the package does not own.
func (c *checker) checkOwnership() {
	for _, r := range rules {
		if c.owns(r) {
			continue
		}
		for _, file := range c.files {
			ast.Inspect(file, func(node ast.Node) bool { return c.applyRule(r, node) })
		}
	}
}

func (c *checker) owns(r rule) bool {
	if r.commandMain && c.pass.Pkg.Name() == "main" && within(c.dir, "cmd") {
		return true
	}
	return slices.ContainsFunc(r.owners, func(owner string) bool { return within(c.dir, owner) })
}

// applyRule checks one node and reports whether its children need checking.
func (c *checker) applyRule(r rule, node ast.Node) bool {
	switch node := node.(type) {
	case *ast.GoStmt:
		if r.goStatement {
			c.report(node.Pos(), "a go statement %s", r.advice)
		}
	case *ast.StarExpr: // a pointer type makes no value
		return !r.reservesValuesOf(c.typeNamedBy(node.X))
	case *ast.TypeSpec: // nor does an alias, whose uses are checked instead
		return !node.Assign.IsValid() || !r.reservesValuesOf(c.typeNamedBy(node.Type))
	case *ast.CompositeLit:
		if node.Type != nil {
			break
		}
		// The inner literal of []*http.Client{{}} makes a client without naming its type.
		if ptr, ok := c.info.TypeOf(node).Underlying().(*types.Pointer); ok && r.reservesValuesOf(typeName(ptr.Elem())) {
			c.report(node.Pos(), "a new %s %s", shortName(typeName(ptr.Elem())), r.advice)
		}
	case *ast.Ident:
		if obj := c.info.Uses[node]; r.reservesName(obj) {
			c.report(node.Pos(), "%s %s", shortName(obj), r.advice)
		} else if named := c.typeNamedBy(node); r.reservesValuesOf(named) {
			c.report(node.Pos(), "a new %s %s", shortName(named), r.advice)
		}
	}
	return true
}

// typeNamedBy returns the declaration of the type that expr names, or nil.
func (c *checker) typeNamedBy(expr ast.Expr) types.Object {
	expr = ast.Unparen(expr)
	if sel, ok := expr.(*ast.SelectorExpr); ok {
		expr = sel.Sel
	}
	id, _ := expr.(*ast.Ident)
	if name, ok := c.info.Uses[id].(*types.TypeName); ok {
		return typeName(name.Type())
	}
	return nil
}

func (r rule) reservesName(obj types.Object) bool {
	name := fullName(obj)
	if name == "" {
		return false
	}
	// Methods stay free, so that an owner can hand out a value it has set up, such as an *exec.Cmd.
	isMember := obj.Parent() == obj.Pkg().Scope()
	return slices.Contains(r.names, name) || isMember && slices.Contains(r.packages, obj.Pkg().Path())
}

func (r rule) reservesValuesOf(named types.Object) bool {
	return slices.Contains(r.valueTypes, fullName(named))
}

// shortName spells an object as people write it, whatever name it was imported under.
func shortName(obj types.Object) string {
	if obj.Parent() == nil {
		return fullName(obj) // a method
	}
	return obj.Pkg().Name() + "." + obj.Name()
}
