package shellrisk

import (
	"slices"
	"strings"
)

func (r *reader) checkDeletes(c call) {
	switch name, _, _ := strings.Cut(c.name, "."); name {
	case "rm", "unlink":
		o := parse(c.args, "")
		r.writeAll(o.operands)
		switch {
		case o.has("-r -R --recursive"):
			r.flag(deletesTree)
		case c.fed:
			r.flag(deletesFound)
		case slices.ContainsFunc(o.operands, func(w word) bool { return w.wildcard }):
			r.flag(deletesWildcard)
		case joined(c.args).computed:
			r.flag(deletesComputed)
		}
	case "rimraf":
		r.flag(deletesTree)
	case "rsync":
		r.flagIf(slices.ContainsFunc(c.args, func(w word) bool { return strings.HasPrefix(w.text, "--del") }), deletesTree)
	case "find":
		r.checkFind(c)
	case "fd", "fdfind":
		if i := slices.IndexFunc(c.args, func(w word) bool { return oneOf(w.text, "-x -X --exec --exec-batch") }); i >= 0 {
			r.runInner(call{fed: true}, c.args[i+1:])
		}
	case "shred", "truncate", "srm", "wipe":
		r.flag(erases)
	case "dd":
		for _, arg := range c.args {
			r.flagIf(arg.computed || strings.HasPrefix(arg.text, "of=") && arg.text != "of=/dev/null", rawDisk)
		}
	case "mkfs", "mke2fs", "mkswap", "mkdosfs", "wipefs", "blkdiscard", "fdisk", "sfdisk", "gdisk", "sgdisk", "parted", "cryptsetup":
		r.flag(rawDisk)
	}
}

func (r *reader) checkFind(c call) {
	for args := c.args; len(args) > 0; {
		action := args[0].text
		switch args = args[1:]; {
		case action == "-delete":
			r.flag(deletesFound)
		case oneOf(action, "-exec -execdir -ok -okdir"):
			end := slices.IndexFunc(args, func(w word) bool { return w.text == ";" || w.text == "+" })
			if end < 0 {
				end = len(args)
			}
			r.runInner(call{fed: true}, withNames(args[:end], "{}"))
			args = args[end:]
		case len(args) > 0 && oneOf(action, "-fprint -fprint0 -fprintf -fls"):
			r.write(args[0])
		case len(args) > 0 && oneOf(action, "-name -iname -path -regex"):
			args = args[1:]
		}
	}
}
