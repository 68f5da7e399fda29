package shellrisk

import (
	"strings"

	"bulkhead/internal/lazy"
)

const computingModules = "calendar cmath collections datetime decimal fractions functools hashlib itertools json math random re statistics string sys textwrap time uuid"

var (
	pythonFrom    = lazy.Regexp(`\bfrom\s+(\S+)\s+import\b`)
	pythonImport  = lazy.Regexp(`\bimport\b([^;\n]*)`)
	pythonReaches = lazy.Regexp(`\b(open|os|modules|help|breakpoint|_\w+)\b`)
	// Inline code has Node's modules as globals.
	nodeReaches = lazy.Regexp(`\b(require|import|module|global\w*|fs|os|fetch|http[s2]?|net|tls|cluster|worker_threads|v8|vm|wasi|process)\b`)
	nodeStreams = lazy.Regexp(`\bprocess\.(stdout|stderr|stdin|exit|hrtime)\b`)
)

// onlyComputes reports inline code that can do no more than print, sleep and compute.
func onlyComputes(c call) bool {
	o := parseLeading(c.args, "-c -e")
	codes := o.values("-c -e")
	if len(codes) != 1 || !codes[0].literal() || len(o.flags) != 1+len(o.values("-u")) {
		return false
	}
	switch code := codes[0].text; strings.TrimRight(c.name, "0123456789.") {
	case "python":
		code = pythonFrom.ReplaceAllString(withoutInertPython(code), "import $1;")
		for _, statement := range pythonImport.FindAllStringSubmatch(code, -1) {
			for imported := range strings.SplitSeq(statement[1], ",") {
				if module, _, _ := strings.Cut(strings.TrimSpace(imported), " "); !oneOf(module, computingModules) {
					return false
				}
			}
		}
		return !pythonReaches.MatchString(code)
	case "node":
		return !nodeReaches.MatchString(nodeStreams.ReplaceAllString(code, ""))
	}
	return false
}
