package shellrisk

import (
	"path"
	"strings"
)

// call is one use of a program.
type call struct {
	name  string
	args  []word
	input *word // nil: whatever the enclosing command reads
	fed   bool  // find or xargs gives it the names of files
}

// run reads the program that words name.
func (r *reader) run(c call, words []word) {
	if len(words) == 0 {
		return
	}
	program := words[0]
	if program.computed || program.wildcard {
		r.flag(computedName)
		return
	}
	c.name, c.args, r.printed = strings.ToLower(path.Base(program.text)), words[1:], ""
	if strings.Contains(program.text, "/") && !oneOf(path.Dir(program.text), "/bin /usr/bin") {
		r.writes.add(everything)
		r.runFile(program)
	}
	const flagCost = 16 // each letter of a flag is looked up several times
	for _, arg := range c.args {
		if strings.HasPrefix(arg.text, "-") && !strings.HasPrefix(arg.text, "--") && !r.spend(flagCost*len(arg.text)) {
			return
		}
	}
	if r.unwrap(c) || r.shell(c) {
		return
	}
	r.touch(c)
	for _, check := range []func(call){r.remember, r.checkDeletes, r.checkWrites, r.checkModes, r.checkGit, r.checkDatabase, r.checkSystem, r.checkCode} {
		check(c)
	}
}

// runFile reads a program that this same command has written.
func (r *reader) runFile(program word) {
	content := r.files[r.resolve(program)]
	first, _, _ := strings.Cut(content.text, "\n")
	if content.computed || content.text != "" && (!strings.HasPrefix(first, "#!") || strings.Contains(first, "sh")) {
		r.script(content)
	}
}

func (r *reader) runInner(c call, words []word) {
	r.descend(len(joined(words).text), func() { r.run(c, words) })
}

// remember keeps what later commands of the same text may use.
func (r *reader) remember(c call) {
	switch c.name {
	case "cd", "pushd":
		r.moves = true
		if operands := parse(c.args, "").operands; len(operands) > 0 {
			r.dir = r.resolve(operands[0])
		} else {
			r.dir = "~"
		}
	case "read", "mapfile", "readarray", "getopts", "unset":
		r.forget(parse(c.args, "-d -p -N -u").operands)
	case "echo", "printf":
		if c.name == "printf" {
			r.forget(parseLeading(c.args, "-v").values("-v"))
		}
		r.printed = strings.ReplaceAll(joined(parseLeading(c.args, "").operands).text, `\n`, "\n")
	case "cat", "tee":
		if c.input != nil {
			r.printed = c.input.text
		}
	case "curl", "wget", "nc", "ncat":
		r.downloads = true
	case "base64", "base32", "basenc", "xxd", "openssl", "uudecode", "rev":
		r.decodes = true
	}
}
