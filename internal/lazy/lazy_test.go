package lazy

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestAPatternIsCompiledAtItsFirstUse(t *testing.T) {
	p := Regexp(`a(b+)`)
	if p.compiled != nil {
		t.Error("it was compiled before any use")
	}
	if got := p.ReplaceAllString("abb ab", "$1"); got != "bb b" {
		t.Errorf("got %q", got)
	}
}

// Otherwise a slip in one would show only as a panic in the server.
func TestEveryPatternInTheModuleCompiles(t *testing.T) {
	module, found := os.DirFS("../.."), 0
	err := fs.WalkDir(module, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(module, name)
		if err != nil || !strings.Contains(string(source), "lazy.Regexp(") {
			return err
		}
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		// Without its imports and its neighbours the file has errors, but its own constants are known.
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}}
		_, _ = (&types.Config{Error: func(error) {}}).Check(name, files, []*ast.File{file}, info)
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok && types.ExprString(call.Fun) == "lazy.Regexp" {
				found++
				if value := info.Types[call.Args[0]].Value; value == nil {
					t.Errorf("%s: the pattern is not a constant of this file", files.Position(call.Pos()))
				} else if _, err := regexp.Compile(constant.StringVal(value)); err != nil {
					t.Errorf("%s: %v", files.Position(call.Pos()), err)
				}
			}
		}
		return nil
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d patterns: %v", found, err)
	}
}
