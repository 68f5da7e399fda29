package cli

import "strings"

// answerStream prints a model's answer as it grows. What is printed cannot be taken back, so when
// the answer starts over, the part that it repeats is not printed again.
type answerStream struct {
	*printer
	draft strings.Builder // the deltas since the last start
	shown string
}

func (a *answerStream) add(delta string) {
	a.draft.WriteString(delta)
	if text := strings.TrimSpace(a.draft.String()); !strings.HasPrefix(a.shown, text) {
		a.show(text)
	}
}

func (a *answerStream) restart() { a.draft.Reset() }

// settle finishes with the text that the server stored.
func (a *answerStream) settle(text string) {
	if text = strings.TrimSpace(text); text != "" {
		a.show(text)
	}
	a.end()
}

func (a *answerStream) show(text string) {
	if !strings.HasPrefix(text, a.shown) {
		a.print("\n")
		a.shown = ""
		if !a.json {
			a.note("[that was cut off; the answer starts over]")
		}
	}
	a.print(text[len(a.shown):])
	a.shown = text
}

// interject writes a note on a line of its own, and leaves standard output as it is.
func (a *answerStream) interject(note string) {
	if a.shown != "" && !a.json {
		a.prompt("\n")
	}
	a.note("%s", note)
}

func (a *answerStream) end() {
	if a.shown != "" {
		a.print("\n")
	}
	a.shown = ""
	a.draft.Reset()
}
