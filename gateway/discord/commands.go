package discord

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"bulkhead/internal/channel"
	"bulkhead/internal/excerpt"
)

const (
	maxCommands    = 100
	maxCommandName = 32
	maxDescription = 100
	slashCommand   = 1
	stringOption   = 3
)

// menuEntry is a command or its option.
type menuEntry struct {
	Type        int         `json:"type"`
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Options     []menuEntry `json:"options,omitempty"`
}

// Register leaves out what Discord would refuse the whole list for. Such a command still works as text.
func (b *bot) Register(ctx context.Context, commands []channel.Command) error {
	menu := []menuEntry{}
	for _, c := range commands {
		if len(menu) == maxCommands || !fitsMenu(c.Name) || slices.ContainsFunc(menu, func(e menuEntry) bool { return e.Name == c.Name }) {
			continue
		}
		entry := menuEntry{Type: slashCommand, Name: c.Name, Description: excerpt.Chars(cmp.Or(strings.TrimSpace(c.Help), c.Name), maxDescription)}
		if c.Arguments != "" {
			entry.Options = []menuEntry{{Type: stringOption, Name: "text", Description: excerpt.Chars(c.Arguments, maxDescription)}}
		}
		menu = append(menu, entry)
	}
	var application posted
	err := b.call(ctx, request{method: http.MethodGet, route: "/applications/@me"}, &application)
	if failureOf(err).status == http.StatusNotFound { // all but the oldest bots have their application's id
		err = b.call(ctx, request{method: http.MethodGet, route: "/users/@me"}, &application)
	}
	if err == nil {
		err = b.call(ctx, request{method: http.MethodPut, route: "/applications/*/commands", ids: []string{application.ID}, body: menu}, nil)
	}
	if failure := failureOf(err); failure.status == http.StatusNotFound {
		failure.verdict = channel.Refused
	}
	return sendError(err)
}

func fitsMenu(name string) bool {
	return isCommandName(name) && name == strings.ToLower(name) && utf8.RuneCountInString(name) <= maxCommandName
}

func isCommandName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '-' && r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

// commandIn returns the command that a text starts with. A path such as /etc/hosts is none.
func commandIn(text string) string {
	name, slashed := strings.CutPrefix(text, "/")
	if end := strings.IndexFunc(name, unicode.IsSpace); end >= 0 {
		name = name[:end]
	}
	if !slashed || !isCommandName(name) {
		return ""
	}
	return strings.ToLower(name)
}
