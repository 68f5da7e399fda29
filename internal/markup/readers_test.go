package markup

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
)

// These readers follow the platforms' rules and share nothing with the writers. Each returns what a person
// sees, with formatting as ⟦kind:text⟧, or says why the platform would refuse the text or ping someone.

var (
	discordPing    = regexp.MustCompile(`@everyone|@here|<@[!&]?\d+>`)
	discordFence   = regexp.MustCompile("^```(?:[\\w+#.-]+\n)?\n*((?s:[^\n].*?))\n*```")
	discordSpan    = regexp.MustCompile("^(?:``((?s:.*?[^`]))``|`([^`]+)`)")
	discordMasked  = regexp.MustCompile(`^\[([^\]]+)\]\(<(https?://[^\s>]+)>\)`)
	discordAddress = regexp.MustCompile(`^(?:<(https?://[^\s>]+)>|(https?://[^\s<]+))`)
	discordBlock   = regexp.MustCompile(`^ *(?:#{1,3} |-# |[-*] |\d+\. |>>> )`)
	discordObject  = regexp.MustCompile(`^(?:<(?:#|t:|a?:|/)[^>]+>|:[a-z_]+:)`)
	discordEscape  = regexp.MustCompile(`^\\([^0-9A-Za-z\s])`)
	discordMarks   = []struct {
		kind    string
		pattern *regexp.Regexp
	}{
		{"b", regexp.MustCompile(`^(\*\*((?s:\\.|[^\\])+?)\*\*)(?:[^*]|$)`)},
		{"i", regexp.MustCompile(`^(\*((?s:\\.|[^\\\s*])(?s:\\.|[^\\*])*?)\*)(?:[^*]|$)`)},
		{"i", regexp.MustCompile(`^(_((?s:\\.|[^\\_])+?)_)`)},
		{"s", regexp.MustCompile(`^(~~((?s:\\.|[^\\])+?)~~)`)},
		{"spoiler", regexp.MustCompile(`^(\|\|((?s:.)+?)\|\|)`)},
	}
)

func within(limit int, text string) error {
	if size := len(utf16.Encode([]rune(text))); size > limit || strings.TrimSpace(text) == "" {
		return fmt.Errorf("empty or too long, at %d units", size)
	}
	return nil
}

func readDiscord(raw string) (string, error) {
	if ping := discordPing.FindString(raw); ping != "" {
		return "", fmt.Errorf("it pings %s", ping)
	}
	return discordShows(raw, true), within(2000, raw)
}

func discordShows(rest string, lineStart bool) string {
	var shown strings.Builder
	var m []string
	finds := func(first string, pattern *regexp.Regexp) bool {
		m = nil
		if strings.IndexByte(first, rest[0]) >= 0 {
			m = pattern.FindStringSubmatch(rest)
		}
		return m != nil
	}
	for rest != "" {
		size, text := 1, rest[:1]
		switch {
		case lineStart && strings.HasPrefix(rest, "> "):
			shown.WriteString("⟦quote:⟧")
			rest = rest[2:]
			continue
		case lineStart && finds(" #-*>0123456789", discordBlock), finds("<:", discordObject):
			size, text = len(m[0]), "⟦unmeant:⟧"
		case finds(`\`, discordEscape):
			size, text = len(m[0]), m[1]
		case finds("`", discordFence):
			size, text = len(m[0]), "⟦pre:"+m[1]+"⟧"
		case finds("`", discordSpan):
			size, text = len(m[0]), "⟦code:"+strings.TrimSpace(m[1]+m[2])+"⟧"
		case finds("[", discordMasked):
			size, text = len(m[0]), "⟦a:"+m[1]+"→"+m[2]+"⟧"
		case finds("<h", discordAddress):
			size, text = len(m[0]), "⟦a:"+m[1]+m[2]+"⟧"
		default:
			for _, mark := range discordMarks {
				if finds("*_~|", mark.pattern) {
					size, text = len(m[1]), "⟦"+mark.kind+":"+discordShows(m[2], false)+"⟧"
					break
				}
			}
		}
		shown.WriteString(text)
		lineStart, rest = rest[size-1] == '\n', rest[size:]
	}
	return shown.String()
}

const slackEdge = `[\s\x{200B}[:punct:]⟦⟧]`

var (
	slackPing   = regexp.MustCompile(`<[!@#]|@(?:here|channel|everyone)`)
	slackStray  = regexp.MustCompile(`<|&(?:[^alg]|$)`)
	slackAtom   = regexp.MustCompile("(?s:```\n?(.+?)\n?```)|<((?i:https?|mailto):[^|>\\s]+)(?:\\|([^>\n]+))?>|\u00AD`|`([^`\n]+)`")
	slackQuote  = regexp.MustCompile(`(?m)^(?:>|&gt;) ?`)
	slackObject = regexp.MustCompile(`:[a-z_]+:|(?:^|\s)@\w+`)
	slackHeld   = regexp.MustCompile("\x00")
	slackMarks  = map[string]*regexp.Regexp{"s": slackMark("~"), "b": slackMark(`\*`), "i": slackMark("_")}
	slackEntity = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

func slackMark(mark string) *regexp.Regexp {
	return regexp.MustCompile(`(^|` + slackEdge + `)` + mark + `(\S|\S[^\n]*?\S)` + mark + `($|` + slackEdge + `)`)
}

func readSlackPlain(raw string) (string, error) {
	if bad := slackPing.FindString(raw) + slackStray.FindString(raw); bad != "" {
		return "", fmt.Errorf("it holds %s", bad)
	}
	return slackEntity.Replace(raw), within(3000, raw)
}

func readSlack(raw string) (string, error) {
	if ping := slackPing.FindString(raw); ping != "" {
		return "", fmt.Errorf("it pings %s", ping)
	}
	var atoms []string // code and links, which marks do not reach into
	text := slackAtom.ReplaceAllStringFunc(raw, func(atom string) string {
		switch m := slackAtom.FindStringSubmatch(atom); {
		case m[1] != "":
			atom = "⟦pre:" + m[1] + "⟧"
		case m[3] != "":
			atom = "⟦a:" + m[3] + "→" + m[2] + "⟧"
		case m[2] != "":
			atom = "⟦a:" + m[2] + "⟧"
		case m[4] != "":
			atom = "⟦code:" + m[4] + "⟧"
		default:
			return atom
		}
		atoms = append(atoms, atom)
		return "\x00"
	})
	if stray := slackStray.FindString(text); stray != "" {
		return "", fmt.Errorf("%s is not escaped", stray)
	}
	text = slackQuote.ReplaceAllString(slackObject.ReplaceAllString(text, "⟦unmeant:⟧"), "⟦quote:⟧")
	for _, kind := range []string{"s", "b", "i"} {
		for range 2 { // neighbours share the edge between them
			text = slackMarks[kind].ReplaceAllString(text, "${1}⟦"+kind+":${2}⟧${3}")
		}
	}
	text = slackHeld.ReplaceAllStringFunc(text, func(string) (atom string) {
		atom, atoms = atoms[0], atoms[1:]
		return atom
	})
	return slackEntity.Replace(text), within(3000, raw)
}
