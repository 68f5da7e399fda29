package shellrisk

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// walk reads each statement after those inside it, as a shell runs substitutions first.
func (r *reader) walk(file *syntax.File) {
	var open []syntax.Node
	syntax.Walk(file, func(node syntax.Node) bool {
		if node == nil {
			node, open = open[len(open)-1], open[:len(open)-1]
			r.leave(node, open)
			return true
		}
		if len(open) == maxTreeDepth {
			r.flag(tooComplex)
			return false
		}
		if pipe, ok := node.(*syntax.BinaryCmd); ok && isPipe(pipe) {
			r.piped[pipe.Y] = true
		}
		open = append(open, node)
		return true
	})
}

func isPipe(cmd *syntax.BinaryCmd) bool { return cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll }

func (r *reader) leave(node syntax.Node, parents []syntax.Node) {
	r.touchSyntax(node, parents)
	switch node := node.(type) {
	case *syntax.Stmt:
		r.statement(node, parents)
	case *syntax.Assign:
		if node.Name != nil && !node.Naked {
			r.assign(node.Name.Value, r.word(node.Value))
		}
	case *syntax.WordIter:
		r.assign(node.Name.Value, word{text: unknown})
	case *syntax.FuncDecl, *syntax.CoprocClause, *syntax.DeclClause:
		r.writes.add(everything)
	}
}

func (r *reader) assign(name string, value word) {
	r.variables[name] = value.text
	// Names in capitals, such as PATH, can change what a program does.
	if name == strings.ToUpper(name) && name != "LANG" && name != "TZ" && !strings.HasPrefix(name, "LC_") {
		r.writes.add(everything)
	}
	if oneOf(name, "PROMPT_COMMAND GIT_SSH_COMMAND GIT_EDITOR GIT_PAGER GIT_EXTERNAL_DIFF") {
		r.script(value)
	}
}

func (r *reader) statement(stmt *syntax.Stmt, parents []syntax.Node) {
	c, outputs := r.redirections(stmt)
	if simple, ok := stmt.Cmd.(*syntax.CallExpr); ok && len(simple.Args) > 0 {
		words := r.words(simple.Args)
		r.flagIf(len(words) > 0 && r.spend(len(parents)) && multiplies(words[0].text, stmt, parents), forkBomb)
		r.touchGlobs(words)
		r.polling = inLoopCondition(stmt, parents)
		r.run(c, words)
	}
	for _, output := range outputs {
		r.write(output)
		if path := r.resolve(output); r.downloads || r.decodes {
			r.files[path] = word{computed: true}
		} else if r.printed != "" && r.spend(len(r.files[path].text)) {
			r.files[path] = word{text: r.files[path].text + r.printed + "\n"}
		}
	}
}

// redirections returns a call that has only its input, and the files that the statement writes.
func (r *reader) redirections(stmt *syntax.Stmt) (c call, outputs []word) {
	if r.piped[stmt] {
		c.input = &word{text: r.printed, computed: true}
	}
	for _, redirect := range stmt.Redirs {
		target, toInput := r.word(redirect.Word), redirect.N == nil || redirect.N.Value == "0"
		r.flagIf(strings.HasPrefix(target.text, "/dev/tcp/") || strings.HasPrefix(target.text, "/dev/udp/"), rawSocket)
		switch redirect.Op {
		case syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc, syntax.RdrIn, syntax.DplIn:
			if redirect.Op == syntax.RdrIn {
				r.reads.addFiles(target)
			}
			if toInput {
				c.input = new(r.inputOf(redirect, target))
			}
		default:
			if redirect.Op != syntax.DplOut || target.computed || strings.Trim(target.text, "0123456789-") != "" {
				outputs = append(outputs, target)
			}
		}
	}
	return c, outputs
}

func (r *reader) inputOf(redirect *syntax.Redirect, target word) word {
	switch redirect.Op {
	case syntax.WordHdoc:
		return target
	case syntax.RdrIn:
		return r.contentOf(target)
	case syntax.DplIn:
		return word{computed: true}
	}
	return r.document(redirect)
}

// multiplies reports a function that calls itself in a pipe or in the background.
func multiplies(name string, stmt *syntax.Stmt, parents []syntax.Node) bool {
	forks := stmt.Background
	for _, parent := range slices.Backward(parents) {
		switch parent := parent.(type) {
		case *syntax.Stmt:
			forks = forks || parent.Background
		case *syntax.BinaryCmd:
			forks = forks || isPipe(parent)
		case *syntax.FuncDecl:
			if parent.Name != nil && parent.Name.Value == name {
				return forks
			}
		}
	}
	return false
}
