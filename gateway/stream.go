package gateway

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"bulkhead/internal/agent"
	"bulkhead/internal/channel"
	"bulkhead/internal/ids"
	"bulkhead/internal/lazy"
	"bulkhead/internal/sessions"
	"bulkhead/internal/spawn"
)

const (
	firstFrameDelay = time.Second // a quicker answer is just sent
	maxStreamed     = 64 << 10    // bytes; the rest of an answer comes when it is complete
	maxToolsNamed   = 5
	unfinished      = "…" // ends every frame, so that none is taken for the whole answer
)

// toolName keeps what a model makes up out of a progress line.
var toolName = lazy.Regexp(`^[\w.-]{1,64}$`)

// streams are a channel's answers in the making.
type streams struct {
	posted sync.Map // the inbox ids of the messages whose turns may have posted a frame

	mu     sync.Mutex
	inChat map[string]int // how many share each chat's rate of frames
}

// count changes the number of a chat's streams, and returns it.
func (s *streams) count(chat string, delta int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inChat == nil {
		s.inChat = map[string]int{}
	}
	n := s.inChat[chat] + delta
	if s.inChat[chat] = n; n == 0 {
		delete(s.inChat, chat)
	}
	return n
}

// stream is the agent.Listener that collects a turn's text for its chat. The turn only ever adds to it;
// a presenter takes what is newest whenever the chat can have a frame.
type stream struct {
	broadcast
	changed chan struct{}

	mu        sync.Mutex
	text      []byte
	settled   int      // how much of text is from finished steps
	tools     []string // that the latest step called, until more text comes
	asking    bool     // an approval request is the last thing that the chat should see
	overtaken bool     // by such a request, since the last frame
	stopped   bool
	interrupt func() // ends the presenter's waits
}

// show returns the listener of a message's turn, which keeps its chat and its session's watchers informed until stop is called.
func (t *tenant) show(_ context.Context, m *message) (listener agent.Listener, stop func()) {
	watchers := broadcast{&t.feed, m.session}
	if m.Origin == nil || m.Hook != "" {
		return watchers, func() {}
	}
	c := t.channelOf(m.Origin)
	if c == nil {
		return watchers, func() {}
	}
	s := &stream{broadcast: watchers, changed: make(chan struct{}, 1)}
	began, to, id, externalID := time.Now(), *m.Origin, m.id, m.externalID
	// It belongs to the channel, not the turn, so that the turn's end cuts off no send.
	cancel := spawn.After(c.ctx, "gateway.typing", typingDelay, func(ctx context.Context) {
		p := &presenter{chatChannel: c, answering: t, stream: s, to: to, message: id, turn: t.turnKey(s.session, externalID)}
		p.run(ctx, began.Add(firstFrameDelay))
	})
	return s, func() {
		cancel()
		s.stop()
	}
}

// turnKey names a turn in an outbox that may be another profile's.
func (t *tenant) turnKey(session, externalID string) string {
	return turnKeyIn(t.scope.ID(), session, externalID)
}

func turnKeyIn(profileID, session, externalID string) string {
	return ids.Digest(profileID, session, externalID)
}

// liveBot returns the bot through which this process may show a running turn in a chat, or nil.
func (c *chatChannel) liveBot(to origin) channel.Bot {
	if bot := c.currentBot(); bot != nil && bot.ID() == to.Bot && c.held() && !c.options.Offline {
		return bot
	}
	return nil
}

func (s *stream) change(fn func()) {
	s.mu.Lock()
	fn()
	s.mu.Unlock()
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *stream) Delta(text string) {
	s.broadcast.Delta(text)
	s.change(func() {
		s.add(text)
		s.tools, s.asking = nil, false
	})
}

func (s *stream) add(text string) {
	s.text = append(s.text, text[:max(0, min(len(text), maxStreamed-len(s.text)))]...)
}

func (s *stream) Restart() {
	s.broadcast.Restart()
	s.change(func() { s.text = s.text[:s.settled] })
}

func (s *stream) Event(event sessions.Event) {
	s.broadcast.Event(event)
	switch event.Kind {
	case sessions.Step:
		s.change(func() { s.endStep(event) })
	case sessions.Asked:
		s.change(func() { s.asking, s.overtaken = true, true })
	case sessions.Decided:
		s.change(func() { s.asking = false })
	default:
	}
}

// endStep leaves the text as the reply's Earlier will have it.
func (s *stream) endStep(step sessions.Event) {
	s.text, s.tools = s.text[:s.settled], nil
	if said := strings.TrimSpace(step.Text); said != "" {
		s.add(said + "\n\n")
	}
	s.settled = len(s.text)
	for _, call := range step.Calls {
		if len(s.tools) < maxToolsNamed && toolName.MatchString(call.Name) && !slices.Contains(s.tools, codeSpan(call.Name)) {
			s.tools = append(s.tools, codeSpan(call.Name))
		}
	}
}

func (s *stream) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped = true; s.interrupt != nil {
		s.interrupt()
	}
}

// whileRunning calls fn unless the stream has stopped, and keeps it from stopping meanwhile.
func (s *stream) whileRunning(fn func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stopped {
		fn()
	}
	return !s.stopped
}

// frameText puts a frame's Markdown together.
func frameText(text string, tools []string) string {
	text = strings.TrimRight(text, " \t\r\n")
	lastLine := strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
	switch {
	case len(tools) > 0:
		return strings.TrimLeft(text+"\n\nUsing "+strings.Join(tools, ", ")+" "+unfinished, "\n")
	case text == "":
		return ""
	case strings.HasPrefix(lastLine, "```") || strings.HasPrefix(lastLine, "~~~"): // a fence must keep its line to itself
		return text + "\n" + unfinished
	}
	return text + " " + unfinished
}
