package hermes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"bulkhead/internal/hermes/adopt"
)

const (
	maxMessageBytes = 1 << 20
	// The bounds of one part of a conversation.
	partMessages = 500
	partBytes    = 1 << 20
)

// conversation is a session, or the chain of them that an older Hermes made by compressing one.
type conversation struct {
	adopt.ImportedConversation
	begun, hasLive bool
	size           int
}

// Conversations visits them in parts, each conversation's in order. Call it for the home's profiles in their order.
func (p *Profile) Conversations(ctx context.Context, visit func(part adopt.ImportedConversation, size int) error) error {
	if p.indexed = true; !p.home.has(p.at("state.db")) {
		return p.readIndex(ctx, nil)
	}
	return p.withDatabase("state.db", func(d *database) error {
		if err := p.readIndex(ctx, d); err != nil {
			return err
		}
		bySession, err := p.readSessions(ctx, d)
		if err != nil {
			return err
		}
		// One pass in the table's order needs no index. Only the conversations of the latest rows are in memory.
		var open []*conversation
		var count, size int
		flush := func() error {
			for _, c := range open {
				if err := visit(c.ImportedConversation, c.size); err != nil {
					return err
				}
				c.Messages, c.size = nil, 0
			}
			open, count, size = open[:0], 0, 0
			return nil
		}
		err = d.each(ctx, "messages", "ORDER BY id", nil, func(row record) error {
			c := bySession[row.text("session_id")]
			if c == nil {
				return nil
			}
			message, bytes := p.messageOf(row)
			if message.Kind == "" {
				return nil
			}
			if len(c.Messages) == 0 {
				open = append(open, c)
			}
			c.add(message, bytes)
			if count, size = count+1, size+bytes; count < partMessages && size < partBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
		return flush()
	})
}

func (c *conversation) add(message adopt.ImportedMessage, size int) {
	// Hiding a message hides all before it, so one that follows a live one stays in view.
	message.Opens, message.Folded = !c.begun, message.Folded && !c.hasLive
	c.begun, c.hasLive = true, c.hasLive || !message.Folded
	c.Messages, c.size = append(c.Messages, message), c.size+size
}

func (p *Profile) readSessions(ctx context.Context, d *database) (map[string]*conversation, error) {
	bySession, compressed, taken := map[string]*conversation{}, map[string]bool{}, map[string]bool{}
	runs := 0
	err := d.each(ctx, "sessions", "ORDER BY started_at", nil, func(row record) error {
		id, parent, source := row.text("id"), row.text("parent_session_id"), row.text("source")
		if id == "" || len(id) > 100 || slices.Contains([]string{"cron", "kanban", "subagent", "tool"}, source) {
			runs++
			return nil
		}
		c := bySession[parent]
		if !compressed[parent] {
			c = &conversation{ImportedConversation: adopt.ImportedConversation{Name: "hermes-" + label(id)}}
		}
		if slices.Contains(adopt.Platforms(), source) {
			c.Platform = source
		}
		user := row.text("user_id")
		if chat := p.chatFor(row, taken); chat != nil {
			c.Chat, c.Platform, user = chat, chat.Platform, cmp.Or(user, chat.User)
		}
		if c.Platform != "" {
			c.Person = c.Platform + ":" + cmp.Or(user, "unknown")
		}
		bySession[id], compressed[id] = c, row.text("end_reason") == "compression"
		return nil
	})
	if root := p.home.root(); root != nil && !root.indexed { // only its index says where a routed chat goes on
		maps.DeleteFunc(bySession, func(_ string, c *conversation) bool {
			waits := c.Platform != "" && c.Chat == nil
			if waits {
				p.note("conversations on %s wait until the profile %s is imported, whose bot they may have come through", c.Platform, root.Name)
			}
			return waits
		})
	}
	if runs > 0 {
		p.note("left out: the transcripts of jobs, tasks and subagents (%d)", runs)
	}
	return bySession, err
}

// messageOf has no Kind for a row that is not part of the conversation, as one that was undone.
func (p *Profile) messageOf(row record) (m adopt.ImportedMessage, size int) {
	m = adopt.ImportedMessage{ID: row.number("id"), At: cmp.Or(row.time("timestamp", time.UTC), time.Unix(1, 0).UTC()), Folded: isOff(row.text("active"))}
	if m.ID < 1 || m.Folded && !isOn(row.text("compacted")) {
		return m, 0
	}
	m.Kind = map[string]string{"user": "message", "assistant": "reply", "tool": "tool"}[row.text("role")]
	m.Text, m.CallID, m.Tool = p.bounded(p.contentOf(row.text("content"))), row.text("tool_call_id"), row.text("tool_name")
	size = len(m.Text)
	p.noteBlanks("conversations", m.Text)
	calls, _ := decoded(row.text("tool_calls")).([]any)
	for i, item := range calls {
		if call := recordOf(item); m.Kind == "reply" || m.Kind == "step" {
			function := call.child("function")
			arguments := p.bounded(function.text("arguments"))
			p.noteBlanks("conversations", arguments)
			m.Kind, size = "step", size+len(arguments)
			m.Calls = append(m.Calls, adopt.ImportedCall{
				ID: cmp.Or(call.text("id"), call.text("call_id"), fmt.Sprint("call_", m.ID, "_", i)), Name: cmp.Or(function.text("name"), call.text("name")), Arguments: cmp.Or(arguments, "{}"),
			})
		}
	}
	return m, size
}

func (p *Profile) bounded(text string) string {
	if len(text) <= maxMessageBytes {
		return text
	}
	p.note("messages of over %d MiB were cut to that", maxMessageBytes>>20)
	return strings.ToValidUTF8(text[:maxMessageBytes], "")
}

// contentOf keeps the text of a message of several parts.
func (p *Profile) contentOf(content string) string {
	encoded, hasParts := strings.CutPrefix(content, "\x00json:")
	if !hasParts {
		return content
	}
	parts, isList := decoded(encoded).([]any)
	if !isList {
		return encoded
	}
	var texts []string
	for _, part := range parts {
		text := cmp.Or(recordOf(part).text("text"), textOf(part))
		if text == "" && recordOf(part).text("type") != "text" {
			text = "(A picture or file was here.)"
			p.note("left out: the pictures and files in conversations")
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, "\n")
}
