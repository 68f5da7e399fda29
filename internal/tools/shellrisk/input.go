package shellrisk

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"bulkhead/internal/lazy"
)

// AssessInput returns the reasons that a text adds to a running command's own, as if it were that command's here-document.
func AssessInput(command, input string) []string {
	if len(command) > maxBytes || len(input) > maxBytes {
		return []string{tooComplex}
	}
	found := &reader{}
	if !found.feedEach(command, input) {
		found.guessShell(input)
	}
	// A client is often inside another program, as in docker exec or sh -c.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(programName.FindAllString(command, -1)))) {
		client := &reader{}
		client.checkDatabase(call{name: name})
		if client.reasons == nil {
			found.checkDatabase(call{name: name, input: &word{text: input}})
		}
	}
	return found.reasons
}

var programName = lazy.Regexp(`[\w-]+`)

// feedEach gives the input to every program that could read it, and reports whether one would run it as code.
func (r *reader) feedEach(command, input string) (isCode bool) {
	file, err := parseScript(command)
	if err != nil {
		return false
	}
	trial := newReader()
	if trial.walk(file); slices.Contains(trial.reasons, tooComplex) {
		r.flag(tooComplex)
		return false
	}
	for node := range syntax.Preorder(file) {
		stmt, _ := node.(*syntax.Stmt)
		if stmt == nil {
			continue
		}
		simple, _ := stmt.Cmd.(*syntax.CallExpr)
		if c, _ := trial.redirections(stmt); simple == nil || c.input != nil {
			continue
		}
		reasonsWith := func(input word) []string {
			trial.reasons = nil
			trial.run(call{input: &input}, trial.words(simple.Args))
			return trial.reasons
		}
		own := reasonsWith(word{})
		isCode = isCode || !slices.Equal(reasonsWith(word{computed: true}), own)
		for _, reason := range reasonsWith(word{text: input}) {
			r.flagIf(reason == tooComplex || !slices.Contains(own, reason), reason)
		}
	}
	return isCode
}

// guessShell is for a program that is not known, and so may be a shell. Text that makes no sense as a command is data.
func (r *reader) guessShell(input string) {
	for line := range strings.Lines(strings.ReplaceAll(input, "\\\n", "")) {
		for _, reason := range Assess(line).Reasons {
			r.flagIf(!slices.Contains([]string{unparsed, computedName, runsUnreadable, tooComplex}, reason), reason)
		}
	}
}
