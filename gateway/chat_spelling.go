package gateway

import (
	"strings"

	"bulkhead/internal/channel"
	"bulkhead/internal/lazy"
)

var slashWord = lazy.Regexp("(^|[\\s`(])/[a-z]+\\b")

// spell writes the commands in one of the gateway's own texts as they can be typed on the platform.
func (c *chatChannel) spell(text string) string {
	speller, differs := c.platform.(channel.Speller)
	if !differs {
		return text
	}
	return slashWord.ReplaceAllStringFunc(text, func(match string) string {
		before, name, _ := strings.Cut(match, "/")
		if _, added := c.findAdded(name); !added && findCommand(name) == nil {
			return match
		}
		return before + speller.Spell(name)
	})
}

// spellAdded is spell for a feature's text. That can quote a person or a model, whose paths must stay as they are,
// so only a code span that begins with an added command, or with a budget's /topup, is changed.
func (c *chatChannel) spellAdded(text string) string {
	if speller, differs := c.platform.(channel.Speller); differs {
		names := []string{"topup"}
		for _, added := range c.options.Commands() {
			names = append(names, added.Name)
		}
		for _, name := range names {
			slash, spelled := "`/"+name, "`"+speller.Spell(name)
			text = strings.NewReplacer(slash+" ", spelled+" ", slash+"`", spelled+"`").Replace(text)
		}
	}
	return text
}
