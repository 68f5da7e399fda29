package skills

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unique"

	"bulkhead/internal/excerpt"
)

const (
	maxIndexBytes = 12 << 10
	indexHeading  = "## Skills\nWhen a task fits one of these, load it with skill_view before you start, and follow it.\n"
)

// index is a profile's section of the prompt.
type index struct {
	stamps []stamp
	text   unique.Handle[string] // a template's heirs mostly have the same
}

// stamp is a shelf as of one change.
type stamp struct {
	id   string
	tick int64
}

// prompt makes no query while no shelf has changed.
func (l *Library) prompt(ctx context.Context) (string, error) {
	kept, err := l.local.Get(ctx)
	if err != nil {
		return "", err
	}
	shelves, err := l.shelves(ctx)
	if err != nil {
		return "", err
	}
	// Taken before the read, so that a change during it makes the result out of date.
	stamps := make([]stamp, len(shelves))
	for i, s := range shelves {
		stamps[i].id = s.id
		if tick, changed := l.changes.Load(s.id); changed {
			stamps[i].tick = tick.(int64)
		}
	}
	if last := kept.index.Load(); last != nil && slices.Equal(last.stamps, stamps) {
		return last.text.Value(), nil
	}
	all, err := l.list(ctx, shelves)
	if err != nil {
		return "", err
	}
	text := renderIndex(all)
	kept.index.Store(&index{stamps, unique.Make(text)})
	return text, nil
}

// renderIndex shortens the descriptions until all fit. Past that it leaves out the descriptions, and then the last names.
func renderIndex(all []Skill) string {
	if len(all) == 0 {
		return ""
	}
	const room = maxIndexBytes - 100 // for the last line
	var text strings.Builder
	shown := 0
	for _, limit := range []int{maxDescription, 240, 120, 60, 0} {
		text.Reset()
		text.WriteString(indexHeading)
		for shown = 0; shown < len(all); shown++ {
			line := "- " + all[shown].Name
			if limit > 0 {
				line += ": " + excerpt.Chars(all[shown].Description, limit)
			}
			if text.Len()+len(line) >= room {
				break
			}
			text.WriteString(line + "\n")
		}
		if shown == len(all) && limit > 0 {
			return strings.TrimSpace(text.String())
		}
	}
	if shown < len(all) {
		fmt.Fprintf(&text, "There are %d more. ", len(all)-shown)
	}
	return text.String() + "Search names and descriptions with skills_list."
}
