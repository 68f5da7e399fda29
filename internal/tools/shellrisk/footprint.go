package shellrisk

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"bulkhead/internal/lazy"
)

const (
	everything = "."  // all files, in the starting folder or not
	elsewhere  = ".." // what is no file, such as a site, and only a command that may do anything can change
	maxPaths   = 64
)

// paths are clean and relative to the folder that the command starts in.
type paths []string

func (p *paths) add(name string) {
	switch {
	case slices.Contains(*p, everything) || slices.Contains(*p, name):
	case name == everything || len(*p) == maxPaths:
		*p = paths{everything}
	default:
		*p = append(*p, name)
	}
}

func (p *paths) addFiles(files ...word) {
	for _, file := range files {
		switch name := path.Clean(file.text); {
		case !file.literal():
			p.add(everything)
		case file.text == "" || oneOf(name, "/dev/null /dev/zero /dev/urandom /dev/stdin"):
		case fs.ValidPath(name) && name[0] != '~':
			p.add(name)
		default: // one file has several such names
			p.add(everything)
		}
	}
}

func (p *paths) addAllIf(unseen bool) {
	if unseen {
		p.add(everything)
	}
}

func (w word) literal() bool { return !w.computed && !w.wildcard && !w.standIn }

// touch records the files that a program uses. Those that it writes are recorded as they are checked.
func (r *reader) touch(c call) {
	switch {
	case onlyReads(c):
		r.touchReader(c)
	case !onlyComputes(c) && !r.touchWriter(c):
		r.writes.add(everything)
	}
}

// fileless programs use no file.
const fileless = `: basename break continue dirname echo exit expr false id nproc printenv printf pwd read seq set sleep tr true uname wait whoami yes`

func (r *reader) touchReader(c call) {
	o := parse(c.args, "")
	switch c.name {
	case "test", "[":
		for i, arg := range c.args {
			if !r.polling && i > 0 && fileTest.MatchString(c.args[i-1].text) {
				r.reads.addFiles(arg)
			}
		}
		r.reads.addAllIf(anyOf(c.args, "-nt -ot -ef"))
	case "date":
		r.reads.addAllIf(o.has("-f -r --file --reference"))
	case "curl":
		r.touchDownload(c)
	case "ls":
		files := parse(c.args, "-I -T -w").operands
		r.reads.addAllIf(len(files) == 0)
		r.reads.addFiles(files...)
	case "grep", "egrep", "fgrep":
		r.reads.addAllIf(o.has("-r -R -d -f --recursive --dereference-recursive --directories --file --exclude-from"))
		r.reads.addFiles(o.operands...)
	case "md5sum", "sha1sum", "sha256sum", "sha512sum":
		r.reads.addAllIf(o.has("-c --check"))
		r.reads.addFiles(o.operands...)
	case "base64", "cat", "cmp", "cut", "head", "nl", "od", "rev", "sed", "sort", "stat", "tac", "tail", "uniq", "wc":
		r.reads.addAllIf(o.has("--files0-from"))
		r.reads.addFiles(o.operands...)
	default:
		r.reads.addAllIf(!oneOf(c.name, fileless))
	}
}

var fileTest = lazy.Regexp(`^-[a-hkprsuwxGLNOS]$`)

// touchWriter reports whether all that a program changes is named in its arguments.
func (r *reader) touchWriter(c call) bool {
	if slices.ContainsFunc(c.args, func(w word) bool { return !w.literal() }) {
		return false
	}
	o := parse(c.args, "")
	hasOnly := func(flags string) bool {
		return !slices.ContainsFunc(o.flags, func(f option) bool { return !oneOf(f.name, flags) })
	}
	switch c.name {
	case "touch", "tee", "rm", "rmdir", "mv", "chmod":
		return hasOnly("-a -c -f -n -v --append --force")
	case "cp":
		r.reads.addFiles(o.operands...)
		return hasOnly("-a -f -n -p -r -R -u -v")
	case "mkdir":
		for _, folder := range o.operands {
			if top, _, _ := strings.Cut(path.Clean(folder.text), "/"); len(o.flags) > 0 {
				r.writes.addFiles(word{text: top})
			}
		}
		return hasOnly("-p -v --parents")
	case "curl":
		r.touchDownload(c)
		return !slices.ContainsFunc(parse(c.args, curlValued).flags, func(f option) bool {
			return !curlOnlyReads(f) && (!oneOf(f.name, "-o --output") || strings.Contains(f.value.text, "#"))
		})
	}
	return false
}

func (r *reader) touchDownload(c call) {
	r.reads.add(elsewhere)
	r.reads.addAllIf(slices.ContainsFunc(c.args, func(w word) bool { return strings.Contains(w.text, "@") || strings.HasPrefix(w.text, "file:") }))
}

// touchSyntax records the files that the shell itself looks at.
func (r *reader) touchSyntax(node syntax.Node, parents []syntax.Node) {
	switch node := node.(type) {
	case *syntax.WordIter:
		r.touchGlobs(r.words(node.Items))
	case *syntax.ArrayElem:
		r.touchGlobs([]word{r.word(node.Value)})
	case *syntax.UnaryTest:
		if file, ok := node.X.(*syntax.Word); ok && fileTest.MatchString(node.Op.String()) && !inLoopCondition(node, parents) {
			r.reads.addFiles(r.word(file))
		}
	case *syntax.BinaryTest:
		r.reads.addAllIf(oneOf(node.Op.String(), "-nt -ot -ef"))
	}
}

func (r *reader) touchGlobs(words []word) {
	r.reads.addAllIf(slices.ContainsFunc(words, func(w word) bool { return w.wildcard && strings.ContainsAny(w.text, "*?[") }))
}

// inLoopCondition finds where a test of a file only waits for it, perhaps for another command to make it.
func inLoopCondition(node syntax.Node, parents []syntax.Node) bool {
	for _, parent := range slices.Backward(parents) {
		if loop, ok := parent.(*syntax.WhileClause); ok {
			return len(loop.Cond) > 0 && !node.Pos().After(loop.Cond[len(loop.Cond)-1].End())
		}
	}
	return false
}
