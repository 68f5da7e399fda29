package shellrisk

import (
	"slices"
	"strings"
)

// wrapper is a program that runs the command in its arguments.
type wrapper struct {
	valued   string // its flags that take a value
	operands int    // its own, before the command
	harmless bool   // it changes no file itself
}

func wrapperNamed(name string) (wrapper, bool) {
	switch name {
	case "command", "builtin", "exec", "busybox", "toybox", "setsid":
		return wrapper{valued: "-a", harmless: true}, true
	case "env":
		return wrapper{valued: "-u -C -S -a --unset --chdir --split-string --argv0", harmless: true}, true
	case "timeout":
		return wrapper{valued: "-s -k --signal --kill-after", operands: 1, harmless: true}, true
	case "nice", "ionice", "stdbuf":
		return wrapper{valued: "-n -c -i -o -e --adjustment --class --classdata --input --output --error", harmless: true}, true
	case "xargs":
		return wrapper{valued: "-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs --max-chars", harmless: true}, true
	case "parallel":
		return wrapper{valued: "-a -j -n -N -I -S --jobs"}, true
	case "nohup", "time", "unbuffer", "fakeroot", "unshare", "npx":
		return wrapper{valued: "-o --format --output"}, true
	case "strace", "ltrace":
		return wrapper{valued: "-e -o -p -s -u -E"}, true
	case "chrt", "taskset", "chroot", "flock":
		return wrapper{valued: "-w -E --timeout --wait", operands: 1}, true
	case "sudo", "doas", "pkexec", "run0":
		return wrapper{valued: "-u -g -C -D -h -p -R -T -U --user --group"}, true
	}
	return wrapper{}, false
}

// unwrap reads the command that a wrapper runs, and reports false for any other program.
func (r *reader) unwrap(c call) bool {
	if oneOf(c.name, "uv poetry pipenv pdm bundle pnpm") && len(c.args) > 0 && oneOf(c.args[0].text, "run exec") {
		c.name, c.args = "npx", c.args[1:]
	}
	w, found := wrapperNamed(c.name)
	if !found {
		return false
	}
	r.writes.addAllIf(!w.harmless)
	o := parseLeading(c.args, w.valued)
	inner := o.operands[min(w.operands, len(o.operands)):]
	switch c.name {
	case "command":
		if o.has("-v -V") {
			r.reads.add(everything)
			return true
		}
	case "flock":
		if len(inner) > 1 && oneOf(inner[0].text, "-c --command") {
			r.script(inner[1])
			return true
		}
	case "xargs", "parallel":
		c.fed, c.input = true, nil
		r.reads.add(everything)
		inner = withNames(inner, append(o.values("-I"), word{text: "{}"})[0].text)
		if c.name == "parallel" && len(inner) > 0 && strings.Contains(inner[0].text, " ") {
			r.script(word{text: strings.ReplaceAll(inner[0].text, "{}", `"$1"`) + ` "$1"`})
			return true
		}
		if len(inner) > 0 {
			inner = append(inner, word{text: unknown, computed: true})
		}
	case "sudo", "doas", "pkexec", "run0":
		r.flag(otherUser)
		inner = r.skipAssignments(inner)
	case "env":
		r.moves = r.moves || o.has("-C --chdir")
		if o.has("-i -u --ignore-environment --unset") || len(inner) > 0 && inner[0].text == "-" {
			r.forgetFolders()
		}
		if split := o.values("-S --split-string"); len(split) > 0 {
			r.script(joined(append(split, inner...)))
			return true
		}
		inner = r.skipAssignments(inner)
	}
	r.runInner(c, inner)
	return true
}

func (r *reader) skipAssignments(words []word) []word {
	for ; len(words) > 0 && (words[0].text == "-" || strings.Contains(words[0].text, "=")); words = words[1:] {
		name, value, _ := strings.Cut(words[0].text, "=")
		r.assign(name, word{text: value, computed: words[0].computed})
	}
	return words
}

// withNames marks the words in which find or xargs puts a file's name.
func withNames(words []word, placeholder string) []word {
	words = slices.Clone(words)
	for i, w := range words {
		words[i].computed = w.computed || strings.Contains(w.text, placeholder)
	}
	return words
}
