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
