package hermes

import (
	"fmt"
	"strings"

	"bulkhead/internal/lazy"
)

const maxEnvBytes = 1 << 20 // of the file, and of its values once they are expanded

// variable is one of a .env file.
type variable struct {
	value string
	line  int
}

// The grammar of python-dotenv, which is how Hermes reads the file.
var (
	envBlank     = lazy.Regexp(`^[\s\p{Z}\x{feff}]*`)
	envName      = lazy.Regexp(`^(?:export[\t\p{Zs}]+)?(?:'([^']+)'|([^=#\s\p{Z}]+))[\t\p{Zs}]*(=[\t\p{Zs}]*)?`)
	envSingle    = lazy.Regexp(`^'((?:\\'|[^'])*)'`)
	envDouble    = lazy.Regexp(`^"((?:\\"|[^"])*)"`)
	envComment   = lazy.Regexp(`[\s\p{Z}]+#.*`)
	envLineEnd   = lazy.Regexp(`^[\t\p{Zs}]*(?:#.*)?(?:\n|$)`)
	envReference = lazy.Regexp(`\$\{([^}:]*)(?::-([^}]*))?\}`)
)

// parseEnv reads a file whose lines end in LF. ${NAME} is an earlier line's value, and never the environment's.
// A line that cannot be read is skipped, with a warning that holds nothing of it.
func parseEnv(text string) (variables map[string]variable, warnings []string, err error) {
	variables = map[string]variable{}
	line, size := 1, len(text)
	take := func(n int) {
		line, text = line+strings.Count(text[:n], "\n"), text[n:]
	}
	for take(len(envBlank.FindString(text))); text != "" && size <= maxEnvBytes; take(len(envBlank.FindString(text))) {
		start := line
		warn := func(cause string) { warnings = append(warnings, fmt.Sprintf("line %d: %s", start, cause)) }
		name, value, length, problem := envStatement(text)
		if take(length); problem != "" {
			warn(problem + "; Hermes skips it too")
		}
		if name == "" {
			continue
		}
		value = envReference.ReplaceAllStringFunc(value, func(reference string) string {
			parts := envReference.FindStringSubmatch(reference)
			earlier, found := variables[parts[1]]
			if size += len(earlier.value); size > maxEnvBytes {
				return ""
			} else if found {
				return earlier.value
			} else if !strings.Contains(reference, ":-") {
				warn("a ${...} here names nothing that is set earlier in the file, so it is empty")
			}
			return parts[2]
		})
		if strings.IndexAny(value, "“”‘’„«") == 0 {
			warn("the value starts with a typographic quote, which is taken as a part of it; use straight quotes or none")
		}
		variables[name] = variable{value, start}
	}
	if size > maxEnvBytes {
		return nil, nil, fmt.Errorf("line %d: the file is over the limit of %d MiB, with its ${...} filled in", line, maxEnvBytes>>20)
	}
	return variables, warnings, nil
}

// envStatement reads the statement that text starts with. It has no name if it sets nothing.
func envStatement(text string) (name, value string, length int, problem string) {
	lineEnd := func(from int) int {
		if i := strings.IndexByte(text[from:], '\n'); i >= 0 {
			return from + i + 1
		}
		return len(text)
	}
	head := envName.FindStringSubmatch(text)
	switch {
	case text[0] == '#':
		return "", "", lineEnd(0), ""
	case head == nil || head[3] == "":
		return "", "", lineEnd(0), "want NAME=VALUE"
	}
	name, length = head[1]+head[2], len(head[0])
	pattern, escapes := envDouble, []string{`\\`, `\`, `\'`, `'`, `\"`, `"`, `\a`, "\a", `\b`, "\b", `\f`, "\f", `\n`, "\n", `\r`, "\r", `\t`, "\t", `\v`, "\v"}
	if strings.HasPrefix(text[length:], "'") {
		pattern, escapes = envSingle, escapes[:4]
	} else if !strings.HasPrefix(text[length:], `"`) {
		end := lineEnd(length)
		return name, strings.TrimSpace(envComment.ReplaceAllString(text[length:end], "")), end, ""
	}
	quoted := pattern.FindStringSubmatch(text[length:])
	if quoted == nil {
		return "", "", lineEnd(length), "the quote that opens here is never closed"
	}
	if length += len(quoted[0]); !envLineEnd.MatchString(text[length:]) {
		return "", "", lineEnd(length), "the quote that opens here is not closed at the end of its value"
	}
	return name, strings.NewReplacer(escapes...).Replace(quoted[1]), lineEnd(length), ""
}
