package telegram

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// identity is what people call the bot by. The name is empty while it is not known.
type identity struct{ id, name string }

// span is a range of bytes.
type span struct{ start, end int }

// withoutMentions removes the bot's mentions. Text that is nothing else stays, so that there is something to answer.
func (me identity) withoutMentions(text string, entities []entity) (rest string, mentioned bool) {
	spans := me.markedMentions(text, entities)
	if len(entities) == 0 {
		spans = me.plainMentions(text)
	}
	if len(spans) == 0 {
		return text, false
	}
	var kept strings.Builder
	from := 0
	for _, s := range spans {
		if s.start < from {
			continue
		}
		kept.WriteString(text[from:s.start])
		from = s.end
		if s.start == 0 && (strings.HasPrefix(text[from:], ", ") || strings.HasPrefix(text[from:], ": ")) {
			from++
		}
		if strings.HasSuffix(kept.String(), " ") && strings.HasPrefix(text[from:], " ") {
			from++
		}
	}
	if rest = strings.TrimSpace(kept.String() + text[from:]); rest == "" {
		return text, true
	}
	return rest, true
}

func (me identity) markedMentions(text string, entities []entity) []span {
	var spans []span
	for _, e := range entities {
		byID := e.Type == "text_mention" && decimal(e.User.ID) == me.id
		if !byID && e.Type != "mention" {
			continue
		}
		s := span{byteOffset(text, e.Offset), byteOffset(text, e.Offset+e.Length)}
		if s.start < s.end && (byID || strings.EqualFold(text[s.start:s.end], "@"+me.name)) {
			spans = append(spans, s)
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	return spans
}

// plainMentions serves Bot API servers that send no entities.
func (me identity) plainMentions(text string) []span {
	var spans []span
	for i, r := range text {
		if r != '@' || me.name == "" {
			continue
		}
		before, _ := utf8.DecodeLastRuneInString(text[:i])
		if name := leadingName(text[i+1:]); !isNameRune(before) && strings.EqualFold(name, me.name) {
			spans = append(spans, span{i, i + 1 + len(name)})
		}
	}
	return spans
}

func byteOffset(text string, units int) int {
	for i, r := range text {
		if units <= 0 {
			return i
		}
		units -= utf16.RuneLen(r)
	}
	return len(text)
}

func leadingName(text string) string {
	return text[:len(text)-len(strings.TrimLeftFunc(text, isNameRune))]
}

// command is a text of the form /name@bot rest.
type command struct{ name, bot, rest string }

func leadingCommand(text string, entities []entity) (command, bool) {
	rest, ok := strings.CutPrefix(text, "/")
	// Where the server marks things, an unmarked command is quoted code or the like.
	if !ok || len(entities) > 0 && !slices.ContainsFunc(entities, func(e entity) bool { return e.Type == "bot_command" }) {
		return command{}, false
	}
	c := command{name: leadingName(rest)}
	c.rest = rest[len(c.name):]
	if after, ok := strings.CutPrefix(c.rest, "@"); ok {
		c.bot = leadingName(after)
		c.rest = after[len(c.bot):]
	}
	next, _ := utf8.DecodeRuneInString(c.rest)
	return c, c.name != "" && (c.rest == "" || c.bot != "" || unicode.IsSpace(next))
}
