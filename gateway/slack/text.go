package slack

import (
	"cmp"
	"slices"
	"strings"

	"bulkhead/internal/lazy"
)

// umbrella begins the name of a slash command whose first word is the real command.
const umbrella = "/bulkhead"

var (
	angled      = lazy.Regexp(`<([^<>|\s]+)(?:\|([^<>]*))?>`)
	commandWord = lazy.Regexp(`^([/!])([A-Za-z][A-Za-z0-9_-]*)(\s|$)`)
	entities    = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&")
)

// bangCommands may be written as !name. Any other word after a ! is just text.
func bangCommands() []string {
	return []string{"new", "stop", "status", "help", "model", "usage", "topup", "retry", "undo", "compress", "approve", "deny", "whoami", "sethome", "skill", "pair", "kanban", "cron", "curator"}
}

// plainText undoes Slack's escapes, and takes out the mentions of the user me.
func plainText(text, me string) (plain string, mentioned bool) {
	var out strings.Builder
	from := 0
	for _, at := range angled.FindAllStringSubmatchIndex(text, -1) {
		out.WriteString(text[from:at[0]])
		from = at[1]
		target, label := text[at[2]:at[3]], ""
		if at[4] >= 0 {
			label = text[at[4]:at[5]]
		}
		if me == "" || target != "@"+me {
			out.WriteString(spelledOut(target, label))
			continue
		}
		mentioned = true
		if strings.TrimSpace(out.String()) == "" {
			from = len(text) - len(strings.TrimLeft(text[from:], ":,"))
		} else if strings.HasSuffix(out.String(), " ") && strings.HasPrefix(text[from:], " ") {
			from++
		}
	}
	out.WriteString(text[from:])
	return strings.TrimSpace(entities.Replace(out.String())), mentioned
}

func spelledOut(target, label string) string {
	_, rest, _ := strings.Cut(target, ":")
	switch sigil := target[:1]; {
	case sigil == "@" || sigil == "#":
		return sigil + cmp.Or(strings.TrimPrefix(label, sigil), target[1:])
	case sigil == "!" && strings.Contains(target, "^"): // a group or a date
		return cmp.Or(label, "@"+target[1:])
	case sigil == "!":
		return "@" + target[1:]
	case label == "" || label == target:
		return target
	case label == strings.TrimPrefix(rest, "//"): // Slack made the link from what was typed
		return label
	}
	return label + " (" + target + ")"
}

// commandIn returns the command that a text begins with, if any, and the text with that as /name.
func commandIn(text string) (command, withSlash string) {
	match := commandWord.FindStringSubmatch(text)
	if match == nil {
		return "", text
	}
	command = strings.ToLower(match[2])
	if match[1] == "!" && !slices.Contains(bangCommands(), command) {
		return "", text
	}
	return command, "/" + text[1:]
}

// slashText is what a slash command would be as a message.
func slashText(name, arguments string) string {
	if strings.HasPrefix(name, umbrella) {
		return "/" + cmp.Or(strings.TrimLeft(arguments, "/!"), "help")
	}
	return strings.TrimSpace(name + " " + arguments)
}
