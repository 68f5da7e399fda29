// Package shellrisk reads a shell command, without running it, for what it might do.
//
// It catches mistakes and plain tricks. It cannot see into a program or a script file, so the
// sandbox, and not this package, is what confines a command.
package shellrisk

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"bulkhead/internal/lazy"
)

const (
	maxBytes        = 256 << 10
	maxWork         = 4 * maxBytes // of text read, since variables, braces and inner scripts multiply it
	maxInner        = 16           // commands that run commands
	maxTreeDepth    = 1000         // each && or | of a chain is two levels
	maxParserFrames = 1000
)

// Verdict is what is known of a command.
type Verdict struct {
	Reasons []string // why an owner should see it first
	// Reads and Writes are clean paths from the folder that it starts in, and each covers what is below it.
	// "." stands for anything at all, and ".." for what is no file, such as a site.
	Reads, Writes []string
}

// Assess reads a command of any size and shape quickly.
func Assess(command string) Verdict {
	r := newReader()
	if len(command) > maxBytes {
		r.flag(tooComplex)
	} else {
		r.script(word{text: command})
	}
	r.writes.addAllIf(len(r.reasons) > 0 || r.moves && len(r.writes) > 0)
	r.reads.addAllIf(r.moves || slices.Contains(r.writes, everything))
	return Verdict{Reasons: r.reasons, Reads: r.reads, Writes: r.writes}
}

// reader goes through a command in the order of its text, whichever branches would run.
type reader struct {
	reasons       []string
	reads, writes paths
	moves         bool // it changes folder somewhere
	polling       bool // the statement is in a loop's condition

	work, inner int
	piped       map[*syntax.Stmt]bool // those that read a pipe
	variables   map[string]string     // the last value given to each, which is only a guess
	files       map[string]word       // what the command has put in each path
	dir         string                // after the last cd
	printed     string                // by the last echo, printf or cat, for the next in its pipe
	downloads   bool
	decodes     bool
}

func newReader() *reader {
	return &reader{variables: map[string]string{}, files: map[string]word{}, piped: map[*syntax.Stmt]bool{}}
}

func (r *reader) flag(reason string) {
	if !slices.Contains(r.reasons, reason) {
		r.reasons = append(r.reasons, reason)
	}
}

func (r *reader) flagIf(found bool, reason string) {
	if found {
		r.flag(reason)
	}
}

// spend reports whether the reading can go on.
func (r *reader) spend(bytes int) bool {
	r.work += bytes
	r.flagIf(r.work > maxWork, tooComplex)
	return r.work <= maxWork
}

// descend reads something that another command runs.
func (r *reader) descend(size int, read func()) {
	r.flagIf(r.inner == maxInner, tooComplex)
	if r.inner < maxInner && r.spend(size) {
		r.inner++
		read()
		r.inner--
	}
}

// script reads text that a shell would run.
func (r *reader) script(source word) {
	if source.computed {
		r.unreadable()
		return
	}
	const parserCost = 1024
	r.descend(len(source.text)+parserCost, func() {
		// The parser drops these where a shell does not, and would then read another command.
		r.flagIf(strings.Contains(source.text, "\x00") || strings.Contains(source.text, "\\\r"), unparsed)
		// It also carries a command on past a comment that ends in a backslash, so both readings count.
		if cut := continuedComment.ReplaceAllString(source.text, "$1\n"); cut != source.text {
			if file, err := parseScript(cut); err == nil {
				r.walk(file)
			} else {
				r.flag(unparsed)
			}
		}
		file, err := parseScript(source.text)
		switch {
		case errors.Is(err, errTooDeep):
			r.flag(tooComplex)
		case err != nil:
			r.flag(unparsed)
		default:
			r.walk(file)
		}
	})
}

var continuedComment = lazy.Regexp(`(?m)((?:^|[\s;&|()])#.*)\\\n`)

func parseScript(text string) (*syntax.File, error) {
	return syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(shallow{strings.NewReader(text)}, "")
}

// unreadable flags code that exists only once the command runs.
func (r *reader) unreadable() {
	switch {
	case r.downloads:
		r.flag(runsDownload)
	case r.decodes:
		r.flag(runsDecoded)
	default:
		r.flag(runsUnreadable)
	}
}

var errTooDeep = errors.New("nested too deeply")

// shallow ends a parse whose stack has grown deep. The parser has no limit of its own, but it
// reads a kilobyte at a time, and brackets cannot be counted without parsing.
type shallow struct{ io.Reader }

func (s shallow) Read(p []byte) (int, error) {
	if runtime.Callers(maxParserFrames, make([]uintptr, 1)) > 0 {
		return 0, errTooDeep
	}
	return s.Reader.Read(p)
}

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
