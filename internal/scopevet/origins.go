package scopevet

import (
	"go/ast"
	"go/types"
)

// origins traces values back through one package. It ignores control flow:
// a variable may hold anything that is ever assigned to it.
type origins struct {
	info     *types.Info
	assigned map[types.Object][]ast.Expr
	declared map[types.Object]*ast.FuncDecl
}

// A function is a literal or a declaration. Its parameters and locals lie between
// the start of params and the end of body, and a receiver does not.
type function struct {
	params *ast.FieldList
	body   *ast.BlockStmt
}

func (f function) declares(obj types.Object) bool {
	return f.params.Pos() <= obj.Pos() && obj.Pos() < f.body.End()
}

func traceOrigins(info *types.Info, files []*ast.File) *origins {
	o := &origins{info: info, assigned: map[types.Object][]ast.Expr{}, declared: map[types.Object]*ast.FuncDecl{}}
	for _, file := range files {
		for node := range ast.Preorder(file) {
			switch node := node.(type) {
			case *ast.FuncDecl:
				o.declared[info.Defs[node.Name]] = node
			case *ast.AssignStmt:
				for i, target := range node.Lhs {
					o.assign(target, node.Rhs, i)
				}
			case *ast.ValueSpec:
				for i, name := range node.Names {
					o.assign(name, node.Values, i)
				}
			case *ast.RangeStmt:
				o.assign(node.Key, []ast.Expr{node.X}, 0)
				o.assign(node.Value, []ast.Expr{node.X}, 0)
			}
		}
	}
	return o
}

// assign records the i-th target of an assignment. Targets that share one call share its value.
func (o *origins) assign(target ast.Expr, values []ast.Expr, i int) {
	if id, ok := target.(*ast.Ident); ok && len(values) > 0 {
		if obj := o.info.ObjectOf(id); obj != nil {
			o.assigned[obj] = append(o.assigned[obj], values[min(i, len(values)-1)])
		}
	}
}

// sources returns the literals and function names that a function value may come from.
func (o *origins) sources(expr ast.Expr, seen map[ast.Expr]bool) []ast.Expr {
	expr = ast.Unparen(expr)
	if seen[expr] {
		return nil
	}
	seen[expr] = true

	var earlier []ast.Expr
	switch expr := expr.(type) {
	case *ast.FuncLit:
		return []ast.Expr{expr}
	case *ast.Ident, *ast.SelectorExpr:
		obj := objectOf(o.info, expr)
		if _, ok := obj.(*types.Func); ok {
			return []ast.Expr{expr}
		}
		earlier = o.assigned[obj]
	case *ast.IndexExpr: // an instance of a generic function
		earlier = []ast.Expr{expr.X}
	case *ast.IndexListExpr:
		earlier = []ast.Expr{expr.X}
	case *ast.CallExpr: // a conversion or wrapper passes on its arguments, a factory its results
		earlier = append(earlier, expr.Args...)
		for _, factory := range o.functions(o.sources(expr.Fun, seen)) {
			earlier = append(earlier, factory.results()...)
		}
	}

	var found []ast.Expr
	for _, e := range earlier {
		if signatureOf(o.info.TypeOf(e)) != nil {
			found = append(found, o.sources(e, seen)...)
		}
	}
	return found
}

// functions returns those of the sources whose bodies are in this package.
func (o *origins) functions(sources []ast.Expr) []function {
	var found []function
	for _, source := range sources {
		if lit, ok := source.(*ast.FuncLit); ok {
			found = append(found, function{lit.Type.Params, lit.Body})
		} else if fn, ok := objectOf(o.info, source).(*types.Func); ok {
			if decl := o.declared[fn.Origin()]; decl != nil && decl.Body != nil {
				found = append(found, function{decl.Type.Params, decl.Body})
			}
		}
	}
	return found
}

func (f function) results() []ast.Expr {
	var results []ast.Expr
	ast.Inspect(f.body, func(node ast.Node) bool {
		if ret, ok := node.(*ast.ReturnStmt); ok {
			results = append(results, ret.Results...)
		}
		_, nested := node.(*ast.FuncLit)
		return !nested
	})
	return results
}

func signatureOf(t types.Type) *types.Signature {
	if t == nil {
		return nil
	}
	sig, _ := t.Underlying().(*types.Signature)
	return sig
}
