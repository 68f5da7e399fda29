package recall

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"bulkhead/internal/excerpt"
	"bulkhead/internal/sessions"
)

// How many bytes of a text are shown.
const (
	hitBytes       = 500
	neighbourBytes = 300
	centreBytes    = 8000
	passageBytes   = 1000
)

// report is what the model reads.
type report struct {
	strings.Builder
	wanted  []string
	zone    *time.Location
	current string
}

func (r *report) note(text string) { r.WriteString(text + "\n\n") }

func (r *report) hit(turn []said, m match) {
	r.heading(turn[0].chat)
	fmt.Fprintf(r, ", around_message_id %d", m.seq)
	if m.partial {
		r.WriteString(", with only some of the words")
	}
	r.lines(turn, m.seq, hitBytes, neighbourBytes)
}

func (r *report) passage(near []said, centre int64) {
	r.heading(near[0].chat)
	r.lines(near, centre, centreBytes, passageBytes)
}

func (r *report) heading(chat sessions.Ref) {
	fmt.Fprintf(r, "Chat %q (%s)", chat.Name, chat.Realm)
	if chat.ID == r.current {
		r.WriteString(", this one")
	}
	r.WriteString(", session_id " + chat.ID)
}

func (r *report) lines(all []said, centre int64, centreSize, otherSize int) {
	for _, s := range all {
		who, size := "assistant", otherSize
		if s.Kind != sessions.Reply {
			who = cmp.Or(s.Person, "user")
		}
		if s.Speaker != "" {
			who += fmt.Sprintf(" %q", s.Speaker)
		}
		if s.Seq == centre {
			size = centreSize
		}
		// Indented, a text cannot pass for another person's line.
		text := strings.ReplaceAll(strings.TrimSpace(snippet(textOf(s.Event), r.wanted, size)), "\n", "\n    ")
		fmt.Fprintf(r, "\n#%d %s %s: %s", s.Seq, s.At.In(r.zone).Format("2006-01-02 15:04 MST"), who, text)
	}
	r.WriteString("\n\n")
}

// snippet returns about size bytes of a text, from the first place that has the most of the wanted terms close together.
func snippet(text string, wanted []string, size int) string {
	if len(text) <= size {
		return text
	}
	best, most := 0, 0
	lastSeen := slices.Repeat([]int{-size}, len(wanted))
	for at, term := range terms(text) {
		if most == len(wanted) {
			break
		}
		count, first := 0, at
		for i, w := range wanted {
			if term == w || strings.HasPrefix(term, w) && standsForLonger(w) {
				lastSeen[i] = at
			}
			if at-lastSeen[i] < size/2 {
				count, first = count+1, min(first, lastSeen[i])
			}
		}
		if count > most {
			best, most = first, count
		}
	}
	start := excerpt.Boundary(text, min(max(0, best-size/4), len(text)-size))
	end := excerpt.Boundary(text, start+size+utf8.UTFMax)
	part := text[start:end]
	if start > 0 {
		part = "…" + part
	}
	if end < len(text) {
		part += "…"
	}
	return part
}
