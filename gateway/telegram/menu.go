package telegram

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"bulkhead/internal/channel"
)

const (
	maxMenuEntries = 100
	maxMenuName    = 32
	maxMenuHelp    = 256
)

type menuEntry struct {
	Name string `json:"command"`
	Help string `json:"description"`
}

// Register leaves out what Telegram's menu cannot hold, since one such entry would fail them all.
func (b *bot) Register(ctx context.Context, commands []channel.Command) error {
	menu := []menuEntry{}
	for _, c := range commands {
		fits := c.Name != "" && len(c.Name) <= maxMenuName && c.Name == strings.ToLower(leadingName(c.Name))
		if !fits || len(menu) == maxMenuEntries || slices.ContainsFunc(menu, func(e menuEntry) bool { return e.Name == c.Name }) {
			continue
		}
		help := []rune(cmp.Or(strings.Join(strings.Fields(c.Help), " "), c.Name))
		if len(help) > maxMenuHelp {
			help = append(help[:maxMenuHelp-1], '…')
		}
		menu = append(menu, menuEntry{c.Name, string(help)})
	}
	if err := b.call(ctx, "setMyCommands", callTimeout, map[string]any{"commands": menu}, nil); err != nil {
		return failureOf(err).sendError()
	}
	return nil
}
