package shellrisk

import (
	"strings"

	"bulkhead/internal/lazy"
)

// language is how an interpreter takes code, and what in that code needs a look.
type language struct {
	inline string // the flags whose value is code
	valued string // its other flags that take a value
	exits  string // the flags with which it runs no code from its input
	risky  *lazy.Pattern
}

var (
	pythonRisky = lazy.Regexp(`\b(subprocess|pty|ctypes|importlib|runpy|marshal|builtins|__builtins__|__import__|__dict__|__subclasses__|getattr|` +
		`rmtree|removedirs|rmdir|unlink|truncate|popen|fork|kill|killpg|chmod|chown|posix_spawnp?|(exec|spawn)[lv]p?e?)\b|` +
		`(^|[^.\w])(exec|eval|compile|vars|globals)\b|\bos\s*\.\s*(system|remove)\b|\bimport\s+os\s+as\b|\bfrom\s+os\s+import\b[^;\n]*(\*|\bsystem\b|\bremove\b)`)
	nodeRisky = lazy.Regexp(`child_process|\b(eval|Function|(exec|execFile|spawn|rm|rmdir|unlink|truncate|chmod|chown)Sync)\b|` +
		`\b(rm|rmdir|unlink|truncate|chmod|chown|kill|spawn|remove|runIn\w+)\s*\(|\brequire\s*\(\s*([^'"\s]|['"][^'"]*['"]\s*[^)\s])|\bDeno\.(run|Command)|\bBun\.\$`)
	scriptRisky = lazy.Regexp("`" + `|%x\W|\b(system|exec|qx|eval|instance_eval|assert|fork|kill|spawn|popen|Open3|shell_exec|passthru|proc_open|execute|syscall|` +
		`unlink|rmdir|rmtree|remove_tree|remove_dir|remove_entry|rm_rf|rm_r|rm_f|truncate|chmod|chown)\b|\b(File\.delete|FileUtils\.rm|os\.remove)\b|\bopen\b[^;]*\|`)
	awkRisky = lazy.Regexp(`\bsystem\s*\(|\|&?\s*getline\b|\bprintf?\b[^;{}|"]*("[^"]*"[^;{}|"]*)*\|&?\s*["\w]`)
	sedRisky = lazy.Regexp(`(^|[;\n])\s*[\d,$]*e(\s|$)|(^|[;\n])\s*s/([^/\\]|\\.)*/([^/\\]|\\.)*/[gipIM\d]*e`)

	// An f-string is matched so that it can be kept, since it holds code.
	pythonInert = lazy.Regexp(`(?s)#[^\n]*|\w*(""".*?"""|'''.*?'''|"([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*')`)
	quotedPath  = lazy.Regexp(`['"][\w~./-]+['"]`)
	opensToSave = lazy.Regexp(`\bopen\s*\([^)]*['"]([wax]b?\+?|r\+|>>?)['"]|write_(text|bytes)|(write|append)File|file_put_contents|File\.write`)
)

func languageOf(program string) (language, bool) {
	switch strings.TrimRight(program, "0123456789.") {
	case "python", "pypy":
		return language{inline: "-c", valued: "-m -W -X", exits: "-m -V -h --version --help", risky: pythonRisky}, true
	case "node", "nodejs", "bun", "deno":
		return language{inline: "-e -p --eval --print", valued: "-r --require --import", exits: "-v -h --version --help --test", risky: nodeRisky}, true
	case "perl", "ruby", "lua", "rscript":
		return language{inline: "-e -E", valued: "-I -M -m -r -F", exits: "-v -V -h --version --help", risky: scriptRisky}, true
	case "php":
		return language{inline: "-r -R -B -E", valued: "-d -c -f -S -t", exits: "-v -h -i -m -f -S --version --help", risky: scriptRisky}, true
	}
	return language{}, false
}

// checkCode reads the code that an interpreter gets from the command itself.
func (r *reader) checkCode(c call) {
	switch c.name {
	case "awk", "gawk", "mawk", "nawk":
		r.checkFilter(parse(c.args, "-F -v -f -e"), awkRisky)
	case "sed":
		r.checkFilter(parse(c.args, "-e -f --expression --file"), sedRisky)
	}
	lang, found := languageOf(c.name)
	if !found {
		return
	}
	o := parseLeading(c.args, lang.inline+" "+lang.valued)
	programs := o.values(lang.inline)
	if verb, rest := o.verb(); lang.risky == nodeRisky && verb == "eval" {
		programs = rest
	} else if lang.risky == nodeRisky && anyOf(programs, "e -e") { // -pe, or -p -e
		programs = o.operands
	}
	if len(programs) == 0 && !o.has(lang.exits) {
		programs = []word{r.program(c, o.operands)}
		if len(o.operands) > 0 && o.operands[0].text != "-" && !programs[0].computed {
			return // a script file, which is everyday work whoever wrote it
		}
	}
	for _, program := range programs {
		if program.computed {
			r.unreadable()
		} else if r.spend(len(program.text)) {
			r.readCode(program.text, lang)
		}
	}
}

func (r *reader) checkFilter(o options, risky *lazy.Pattern) {
	programs := o.values("-e --expression")
	if len(programs) == 0 && !o.has("-f --file") {
		programs = o.operands[:min(1, len(o.operands))]
	}
	for _, program := range programs {
		r.flagIf(risky.MatchString(program.text), riskyCode)
	}
}

func (r *reader) readCode(code string, lang language) {
	if opensToSave.MatchString(code) {
		for _, quoted := range quotedPath.FindAllString(code, -1) {
			if name := quoted[1 : len(quoted)-1]; name != "/" {
				r.write(word{text: name})
			}
		}
	}
	if strings.Contains(code, "exec") {
		r.flagIf(destructiveSQL(strings.ReplaceAll(code, "'", `"`)), destroysData)
	}
	if lang.risky == pythonRisky {
		code = withoutInertPython(code)
	}
	r.flagIf(lang.risky.MatchString(code), riskyCode)
}

func withoutInertPython(code string) string {
	return pythonInert.ReplaceAllStringFunc(code, func(inert string) string {
		if quote := strings.IndexAny(inert, `'"#`); strings.ContainsAny(inert[:quote], "fFtT") {
			return inert
		}
		return " "
	})
}
