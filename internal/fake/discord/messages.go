package discord

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	maxContent = 2000
	maxUpload  = 10 << 20
	nonceLasts = 3 * time.Minute
)

// Sent is a message of the bot's, as it now stands.
type Sent struct {
	ID      string
	Channel string // a thread's own id, if it is in one
	Text    string
	ReplyTo string // the id of the message, or of the slash command, that it answers
	Buttons []Button
	File    *File
	Nonce   string
	Edits   int
	Token   string // the bot's; empty if it came by an interaction's
	At      time.Time

	deleted bool
}

// Button is one of a message's buttons.
type Button struct {
	Type, Style int
	Label       string
	CustomID    string `json:"custom_id"`
}

// Messages returns the bot's messages in a channel or thread, or all for "". Edits are applied, and what is deleted is left out.
func (b *Bot) Messages(channel string) []Sent {
	return locked(b.Server, func() (all []Sent) {
		for _, m := range b.messages {
			if !m.deleted && (channel == "" || m.Channel == channel) {
				all = append(all, *m)
			}
		}
		return all
	})
}

// AwaitMessages waits until Messages has at least n, and returns them.
func (b *Bot) AwaitMessages(channel string, n int) (all []Sent) {
	b.t.Helper()
	b.Await(strconv.Itoa(n)+" messages in "+channel, func() bool {
		all = b.Messages(channel)
		return len(all) >= n
	})
	return all
}

// AwaitText returns the first of Messages whose text contains part.
func (b *Bot) AwaitText(channel, part string) (found Sent) {
	b.t.Helper()
	b.Await(strconv.Quote(part)+" in "+channel, func() bool {
		for _, found = range b.Messages(channel) {
			if strings.Contains(found.Text, part) {
				return true
			}
		}
		return false
	})
	return found
}

// draft is the body of a create or an edit.
type draft struct {
	Content    *string
	Flags      int
	Mentions   *struct{ Parse, Users, Roles []string } `json:"allowed_mentions"`
	Components *[]struct{ Components []Button }
	Reference  *struct {
		Message   string `json:"message_id"`
		MustExist *bool  `json:"fail_if_not_exists"`
	} `json:"message_reference"`
	Nonce        string
	EnforceNonce bool `json:"enforce_nonce"`
}

// apply checks a body against the documented limits and, if it passes, lays it over m.
func (b *Bot) apply(m *Sent, body []byte, file *File) (d draft, fault *Fault) {
	if err := json.Unmarshal(body, &d); err != nil {
		return d, invalid(err.Error())
	}
	if d.Mentions == nil || d.Mentions.Parse == nil || len(d.Mentions.Parse)+len(d.Mentions.Users)+len(d.Mentions.Roles) > 0 {
		b.t.Errorf("fake Discord: this message could ping people: %s", body)
	}
	next := *m
	if d.Content != nil {
		next.Text = *d.Content
	}
	if file != nil {
		next.File = file
	}
	if d.Components != nil {
		next.Buttons = nil
		for _, row := range *d.Components {
			if len(*d.Components) > 5 || len(row.Components) == 0 || len(row.Components) > 5 {
				return d, invalid("a message has at most 5 rows of 1 to 5 buttons")
			}
			for _, button := range row.Components {
				twice := slices.ContainsFunc(next.Buttons, func(other Button) bool { return other.CustomID == button.CustomID })
				if twice || !within(button.Label, 80) || !within(button.CustomID, 100) {
					return d, invalid("a button needs a label of 1 to 80 and its own custom_id of 1 to 100")
				}
				next.Buttons = append(next.Buttons, button)
			}
		}
	}
	switch {
	case len(utf16.Encode([]rune(next.Text))) > maxContent:
		return d, invalid("content must be 2000 or fewer in length")
	case len(d.Nonce) > 25:
		return d, invalid("nonce must be 25 or fewer in length")
	case file != nil && len(file.Data) > maxUpload:
		return d, tooLarge()
	}
	if next.Text = strings.TrimSpace(next.Text); next.Text == "" && next.File == nil && next.Buttons == nil {
		return d, Refusal(http.StatusBadRequest, 50006, "Cannot send an empty message")
	}
	*m = next
	return d, nil
}

func within(text string, most int) bool { return text != "" && utf8.RuneCountInString(text) <= most }

func (b *Bot) createMessage(c Call) (any, *Fault) {
	if _, fault := b.getChannel(c); fault != nil {
		return nil, fault
	}
	m := &Sent{ID: b.newID(), Channel: c.Channel, Token: c.Token, At: c.At}
	d, fault := b.apply(m, c.Body, c.File)
	if fault != nil {
		return nil, fault
	}
	if r := d.Reference; r != nil && b.lookUp(c.Channel, r.Message) != nil {
		m.ReplyTo = r.Message
	} else if r != nil && (r.MustExist == nil || *r.MustExist) {
		return nil, invalid("unknown message in message_reference")
	}
	m.Nonce = d.Nonce
	for _, old := range b.messages {
		if d.EnforceNonce && old.Nonce != "" && old.Nonce == d.Nonce && time.Since(old.At) < nonceLasts {
			return b.show(old), nil
		}
	}
	return b.post(m), nil
}

// post also echoes the message to its bot, as Discord does.
func (b *Bot) post(m *Sent) Object {
	b.messages = append(b.messages, m)
	b.dispatch("MESSAGE_CREATE", b.show(m))
	return b.show(m)
}

func (b *Bot) show(m *Sent) Object {
	shown := Object{"id": m.ID, "type": 0, "channel_id": m.Channel, "author": b.user(), "content": m.Text, "attachments": []Object{}}
	if m.File != nil {
		shown["attachments"] = []Object{b.attach(m.ID, *m.File)}
	}
	if m.Buttons != nil {
		shown["components"] = []Object{{"type": 1, "components": m.Buttons}}
	}
	if guild := b.channels[m.Channel]["guild_id"]; guild != nil {
		shown["guild_id"] = guild
	}
	return shown
}

func (b *Bot) find(channel, id string) *Sent {
	for _, m := range b.messages {
		if m.ID == id && m.Channel == channel && !m.deleted {
			return m
		}
	}
	return nil
}

// lookUp returns anyone's message, or nil.
func (b *Bot) lookUp(channel, id string) Object {
	if m := b.find(channel, id); m != nil {
		return b.show(m)
	}
	if m := b.written[id]; m.channel() == channel {
		return b.compose(id, m)
	}
	return nil
}

func unknownMessage() *Fault { return Refusal(http.StatusNotFound, 10008, "Unknown Message") }

func (b *Bot) getMessage(c Call) (any, *Fault) {
	if m := b.lookUp(c.Channel, c.path("message_id")); m != nil {
		return m, nil
	}
	return nil, unknownMessage()
}

func (b *Bot) editMessage(c Call) (any, *Fault) {
	return b.edit(b.find(c.Channel, c.path("message_id")), c)
}

func (b *Bot) edit(m *Sent, c Call) (any, *Fault) {
	if m == nil {
		return nil, unknownMessage()
	}
	if _, fault := b.apply(m, c.Body, c.File); fault != nil {
		return nil, fault
	}
	m.Edits++
	return b.show(m), nil
}

func (b *Bot) deleteMessage(c Call) (any, *Fault) {
	return remove(b.find(c.Channel, c.path("message_id")))
}

func remove(m *Sent) (any, *Fault) {
	if m == nil {
		return nil, unknownMessage()
	}
	m.deleted = true
	return nil, nil
}
