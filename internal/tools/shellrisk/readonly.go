package shellrisk

import (
	"slices"
	"strings"

	"bulkhead/internal/lazy"
)

// readers change no file, whatever their arguments.
const readers = `: [ basename break cat cd cksum cmp column comm continue cut date df diff dirname du echo egrep exit expr false fgrep fold free grep
	head id jq ls md5sum nl nproc od paste printenv ps pwd read readlink realpath rev seq set sha1sum sha256sum sha512sum sleep stat
	strings tac tail test tr true type uname uptime wait wc which whoami yes`

const curlReads = `-A -d -f -G -H -i -I -k -L -m -s -S -u -v -X --compressed --connect-timeout --data --data-binary --data-raw --data-urlencode
	--fail --get --head --header --include --insecure --json --location --max-time --request --retry --show-error --silent --user --user-agent --verbose`

var sedPrints = lazy.Regexp(`^[\d,$]+p$`)

// onlyReads is an allow-list. Where a flag can make a program write, no argument may be a guess.
func onlyReads(c call) bool {
	if oneOf(c.name, readers) {
		return true
	}
	if slices.ContainsFunc(c.args, func(w word) bool { return w.computed || w.wildcard && strings.IndexAny(w.text, "*?[-") == 0 }) {
		return false
	}
	switch c.name {
	case "printf":
		return !parseLeading(c.args, "").has("-v")
	case "base64":
		return !parse(c.args, "").has("-o --output")
	case "sort":
		return !parse(c.args, "-k -t").has("-o --output --compress-program")
	case "uniq":
		return len(parse(c.args, "").operands) < 2
	case "rg":
		return !parse(c.args, "").has("--pre --hostname-bin")
	case "find":
		return !anyOf(c.args, "-delete -exec -execdir -ok -okdir -fls -fprint -fprint0 -fprintf")
	case "sed":
		o := parse(c.args, "")
		script, _ := o.verb()
		return len(o.flags) == 1 && o.has("-n") && sedPrints.MatchString(script)
	case "git":
		verb, args := parseLeading(c.args, "").verb()
		return oneOf(verb, "log show rev-parse ls-files blame") && !parse(args, "").has("--output")
	case "curl":
		return !slices.ContainsFunc(parse(c.args, curlValued).flags, func(f option) bool { return !curlOnlyReads(f) })
	}
	return false
}

func curlOnlyReads(f option) bool {
	discards := f.name == "-o" && f.value.text == "/dev/null"
	prints := f.name == "-w" && !strings.Contains(f.value.text, "%output") && !strings.HasPrefix(f.value.text, "@")
	return oneOf(f.name, curlReads) || discards || prints
}
