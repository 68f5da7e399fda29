package shellrisk

import (
	"slices"
	"strings"
)

// shell reads the text that a program hands to a shell, and reports false if it is not such a program.
func (r *reader) shell(c call) bool {
	switch c.name {
	case "sh", "bash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh":
		r.startShell(c)
		return true
	case "source", ".":
		if operands := parseLeading(c.args, "").operands; len(operands) > 0 {
			r.script(r.program(c, operands))
		}
	case "eval", "watch":
		r.script(joined(parseLeading(c.args, "-n --interval").operands))
	case "trap":
		if operands := parseLeading(c.args, "").operands; len(operands) > 1 {
			r.script(operands[0])
		}
	case "alias":
		for _, arg := range c.args {
			if _, value, defines := strings.Cut(arg.text, "="); defines {
				r.script(word{text: value + ` "$@"`, computed: arg.computed})
			}
		}
	case "su", "runuser", "script":
		r.flagIf(c.name != "script", otherUser)
		for _, command := range parse(c.args, "-c --command").values("-c --command") {
			r.script(command)
		}
	case "ssh":
		const valued = "-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W"
		_, afterHost := parseLeading(c.args, valued).verb()
		if remote := parseLeading(afterHost, valued).operands; len(remote) > 0 {
			r.script(joined(remote))
		} else if c.input != nil {
			r.script(*c.input)
		}
	default:
		return false
	}
	r.writes.add(everything)
	return true
}

func (r *reader) startShell(c call) {
	args := slices.Clone(c.args)
	for i, arg := range args {
		if rest, unsets := strings.CutPrefix(arg.text, "+"); unsets {
			args[i].text = "-" + rest
		}
	}
	o := parseLeading(args, "-o -O --rcfile --init-file")
	if o.has("-c --command") {
		if len(o.operands) > 0 {
			r.script(o.operands[0])
		}
		return
	}
	r.writes.add(everything)
	if o.has("-s") {
		o.operands = nil
	}
	if !o.has("--version --help -n") {
		r.script(r.program(c, o.operands))
	}
}

// program returns what a shell or an interpreter runs: the file that its first operand names, or else its input.
func (r *reader) program(c call, operands []word) word {
	switch {
	case len(operands) > 0 && !oneOf(operands[0].text, "- /dev/stdin /dev/fd/0 /proc/self/fd/0"):
		return r.contentOf(operands[0])
	case c.input != nil:
		return *c.input
	}
	return word{computed: true}
}

// contentOf is empty for a file that the command itself has not written.
func (r *reader) contentOf(file word) word {
	if file.stream || strings.HasPrefix(file.text, "/dev/") && file.text != "/dev/null" {
		return word{computed: true}
	}
	return r.files[r.resolve(file)]
}
