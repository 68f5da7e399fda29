package api

import (
	"strings"
	"sync"

	"bulkhead/internal/sessions"
)

// OpenAI's stream cannot take text back, so an answer that starts over says so.
const startedOver = "\n\n(That answer broke off. Here is a new one.)\n\n"

// replyText is a reply as a client that did not follow its turn gets it.
func replyText(reply sessions.Event) string {
	if reply.Earlier == "" {
		return reply.Text + filesNote(reply)
	}
	return reply.Earlier + "\n\n" + reply.Text + filesNote(reply)
}

func filesNote(reply sessions.Event) (note string) {
	for _, file := range reply.Files {
		note += "\n\n(The file " + file.Name + " could not be sent, because this API carries only text.)"
	}
	return note
}

// textFollower is the gateway.Watcher that turns a turn's deltas into text that only grows.
type textFollower struct {
	changed chan struct{}

	mu      sync.Mutex
	active  bool // it has followed the turn from its start
	unsent  strings.Builder
	steps   []string        // what the finished steps said
	shown   strings.Builder // of the running step
	matched int             // how much of shown the model has written since it last started over
}

func newTextFollower() *textFollower { return &textFollower{changed: make(chan struct{}, 1)} }

func (f *textFollower) activate() { f.change(func() { f.active = true }) }
func (f *textFollower) Deleted()  {}
func (f *textFollower) Restart()  { f.change(func() { f.matched = 0 }) }

func (f *textFollower) Delta(text string) { f.tell(func() { f.write(text) }) }

func (f *textFollower) Event(event sessions.Event) {
	if event.Kind == sessions.Step {
		f.tell(func() { f.endStep(event.Text) })
	}
}

func (f *textFollower) change(fn func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	fn()
}

func (f *textFollower) tell(fn func()) {
	f.change(func() {
		if !f.active {
			return
		}
		fn()
		select {
		case f.changed <- struct{}{}:
		default:
		}
	})
}

// write skips what a new attempt repeats of the last one.
func (f *textFollower) write(text string) {
	shown := f.shown.String()
	ahead := shown[f.matched:]
	if strings.HasPrefix(ahead, text) {
		f.matched += len(text)
		return
	}
	text, continues := strings.CutPrefix(text, ahead)
	if !continues {
		text = shown[:f.matched] + text
		f.startOver()
	} else if shown == "" && len(f.steps) > 0 {
		f.unsent.WriteString("\n\n")
	}
	f.unsent.WriteString(text)
	f.shown.WriteString(text)
	f.matched = f.shown.Len()
}

func (f *textFollower) startOver() {
	f.unsent.WriteString(startedOver)
	f.shown.Reset()
}

// endStep makes what was shown agree with the step's stored text.
func (f *textFollower) endStep(text string) {
	if shown := f.shown.String(); strings.TrimSpace(shown) != strings.TrimSpace(text) {
		if strings.HasPrefix(text, shown) {
			f.matched = 0
			f.write(text)
		} else {
			f.startOver()
			f.unsent.WriteString(text)
		}
	}
	if text = strings.TrimSpace(text); text != "" {
		f.steps = append(f.steps, text)
	}
	f.shown.Reset()
	f.matched = 0
}

// take returns the text that is new since the last call.
func (f *textFollower) take() (text string) {
	f.change(func() {
		text = f.unsent.String()
		f.unsent.Reset()
	})
	return text
}

// finish returns all that the client still lacks of the reply.
func (f *textFollower) finish(reply sessions.Event) string {
	f.change(func() {
		f.active = false
		switch {
		case len(f.steps) == 0 && f.shown.Len() == 0:
			f.unsent.WriteString(replyText(reply))
			return
		case reply.Earlier == "" && len(f.steps) > 0: // the steps said it all, and the reply repeats them
			f.endStep("")
		default:
			f.endStep(reply.Text)
		}
		f.unsent.WriteString(filesNote(reply))
	})
	return f.take()
}
