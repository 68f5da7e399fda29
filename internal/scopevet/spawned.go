package scopevet

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"
)

// A spawnCheck finds contexts that reach a spawned function other than as its parameter.
type spawnCheck struct {
	*checker
	origins  *origins
	context  *types.Interface
	checked  map[function]bool
	reported map[token.Pos]bool // a function nested in another is walked twice
}

func (c *checker) checkSpawnedFunctions() {
	if within(c.dir, spawnDir) {
		return
	}
	s := &spawnCheck{checker: c, origins: traceOrigins(c.info, c.files), checked: map[function]bool{}, reported: map[token.Pos]bool{}}
	for _, file := range c.files {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && s.callsSpawn(call) {
				s.checkArguments(call)
			}
		}
	}
}

func (s *spawnCheck) callsSpawn(call *ast.CallExpr) bool {
	return slices.ContainsFunc(s.origins.sources(call.Fun, map[ast.Expr]bool{}), func(source ast.Expr) bool {
		callee := objectOf(s.info, source)
		if callee == nil || callee.Pkg() == nil {
			return false
		}
		dir, ours := s.dirOf(callee.Pkg())
		return ours && within(dir, spawnDir)
	})
}

func (s *spawnCheck) checkArguments(call *ast.CallExpr) {
	for _, arg := range call.Args {
		if context := contextParameter(signatureOf(s.info.TypeOf(arg))); context != nil {
			s.context = context
			for _, fn := range s.functionsOf(arg) {
				s.checkFunction(fn)
			}
		}
	}
}

// contextParameter returns the type context.Context if sig takes one, or nil.
func contextParameter(sig *types.Signature) *types.Interface {
	if sig == nil {
		return nil
	}
	for param := range sig.Params().Variables() {
		if fullName(typeName(param.Type())) == "context.Context" {
			return param.Type().Underlying().(*types.Interface)
		}
	}
	return nil
}

func (s *spawnCheck) functionsOf(expr ast.Expr) []function {
	return s.origins.functions(s.origins.sources(expr, map[ast.Expr]bool{}))
}

func (s *spawnCheck) checkFunction(fn function) {
	if s.checked[fn] {
		return
	}
	s.checked[fn] = true
	ast.PreorderStack(fn.body, nil, func(node ast.Node, stack []ast.Node) bool {
		if loop, ok := node.(*ast.RangeStmt); ok {
			s.checkRange(fn, loop)
		}
		expr, ok := node.(ast.Expr)
		if !ok || !s.isRead(expr, stack[len(stack)-1]) {
			return true
		}
		if s.isOuterContext(fn, expr) {
			s.reportOuter(expr)
			return false
		}
		s.checkCapturedClosure(fn, expr)
		return true
	})
}

// checkRange reports loop variables that take their contexts from outside fn.
func (s *spawnCheck) checkRange(fn function, loop *ast.RangeStmt) {
	for _, variable := range []ast.Expr{loop.Key, loop.Value} {
		if s.hasContext(s.info.TypeOf(variable)) && s.comesFromOutside(fn, loop.X, map[types.Object]bool{}) {
			s.reportOuter(variable)
		}
	}
}

func (s *spawnCheck) reportOuter(expr ast.Expr) {
	if !s.reported[expr.Pos()] {
		s.reported[expr.Pos()] = true
		s.report(expr.Pos(), "%s is a context from outside this spawned function, so it may have ended or belong to another run: use the function's own context parameter, and name it ctx to hide the outer one", types.ExprString(expr))
	}
}

// checkCapturedClosure follows a closure that fn captured, since fn uses whatever that one does.
func (s *spawnCheck) checkCapturedClosure(fn function, expr ast.Expr) {
	variable, ok := objectOf(s.info, expr).(*types.Var)
	if !ok || fn.declares(variable) || signatureOf(variable.Type()) == nil {
		return
	}
	for _, source := range s.origins.sources(expr, map[ast.Expr]bool{}) {
		if lit, ok := source.(*ast.FuncLit); ok && (lit.Pos() < fn.body.Pos() || lit.Pos() > fn.body.End()) {
			s.checkFunction(function{lit.Type.Params, lit.Body})
		}
	}
}

// isRead is false where expr is only assigned to, or only leads to something
// other than a context, as job does in job.name when it embeds one.
func (s *spawnCheck) isRead(expr ast.Expr, parent ast.Node) bool {
	switch parent := parent.(type) {
	case *ast.AssignStmt:
		return !slices.Contains(parent.Lhs, expr)
	case *ast.SelectorExpr:
		method, _, _ := types.LookupFieldOrMethod(s.context, false, nil, parent.Sel.Name)
		return expr == parent.X && method != nil
	}
	return true
}

func (s *spawnCheck) isOuterContext(fn function, expr ast.Expr) bool {
	if tv := s.info.Types[expr]; !tv.IsValue() || !s.hasContext(tv.Type) {
		return false
	}
	if variable := objectOf(s.info, expr); variable != nil && !isField(variable) {
		// A local that copies an outer context is reported at the copy, not at each use.
		return !fn.declares(variable)
	}
	return s.comesFromOutside(fn, expr, map[types.Object]bool{})
}

// comesFromOutside reports whether expr leads back to a variable that fn does not declare.
func (s *spawnCheck) comesFromOutside(fn function, expr ast.Expr, seen map[types.Object]bool) bool {
	outside := func(e ast.Expr) bool { return s.comesFromOutside(fn, e, seen) }
	switch expr := ast.Unparen(expr).(type) {
	case *ast.Ident:
		variable, ok := s.info.Uses[expr].(*types.Var)
		if !ok || seen[variable] {
			return false
		}
		seen[variable] = true
		return !fn.declares(variable) || slices.ContainsFunc(s.origins.assigned[variable], outside)
	case *ast.SelectorExpr:
		if s.info.Selections[expr] == nil {
			return outside(expr.Sel) // a member of another package
		}
		return outside(expr.X)
	case *ast.IndexExpr:
		return outside(expr.X)
	case *ast.SliceExpr:
		return outside(expr.X)
	case *ast.StarExpr:
		return outside(expr.X)
	case *ast.UnaryExpr:
		return outside(expr.X)
	case *ast.TypeAssertExpr:
		return outside(expr.X)
	case *ast.CallExpr:
		// A call that is given a context derives its result from that one, which is checked by itself.
		derived := slices.ContainsFunc(expr.Args, func(arg ast.Expr) bool { return s.hasContext(s.info.TypeOf(arg)) })
		return !derived && (outside(expr.Fun) || slices.ContainsFunc(expr.Args, outside))
	}
	return false
}

// hasContext reports whether t is a context, or a list of results that includes one.
func (s *spawnCheck) hasContext(t types.Type) bool {
	if results, ok := t.(*types.Tuple); ok {
		return slices.ContainsFunc(slices.Collect(results.Variables()), func(v *types.Var) bool { return s.hasContext(v.Type()) })
	}
	return t != nil && types.Implements(t, s.context)
}

func isField(obj types.Object) bool {
	variable, ok := obj.(*types.Var)
	return ok && variable.IsField()
}
