package telegram

import (
	"fmt"
	"maps"
	"regexp"
	"time"
	"unicode/utf16"
)

// Message is something that a person writes. Mentions and commands in Text get their entities, as from Telegram.
type Message struct {
	Chat    int64 // negative for a group
	Thread  int64 // a topic
	From    int64
	Text    string
	ReplyTo int64  // the id of a message in the chat, the bot's or another's
	File    *File  // makes Text its caption
	Quote   string // the part of that message which was picked
	Album   string // its media_group_id
	FromBot bool
	Fields  Object // laid over the message's JSON; a nil value removes the field
}

// Private is a message in a person's own chat with the bot.
func Private(user int64, text string) Message { return Message{Chat: user, From: user, Text: text} }

// Group is a message in a group, whose id is negative.
func Group(chat, user int64, text string) Message { return Message{Chat: chat, From: user, Text: text} }

// Topic is a message in a topic of a forum.
func Topic(chat, thread, user int64, text string) Message {
	return Message{Chat: chat, Thread: thread, From: user, Text: text}
}

// Reply is a person's reply to a message of the bot's.
func Reply(to Sent, user int64, text string) Message {
	return Message{Chat: to.Chat, Thread: to.Thread, From: user, Text: text, ReplyTo: to.ID}
}

// Quoting returns the reply with a part of the message that it answers picked out.
func (m Message) Quoting(part string) Message {
	m.Quote = part
	return m
}

// AsBot returns the message as written by another bot.
func (m Message) AsBot() Message {
	m.FromBot = true
	return m
}

// Voice is a voice note, for With.
func Voice(data []byte) File { return File{Kind: "voice", Type: "audio/ogg", Data: data} }

// Album returns a message for each file, sent as one. Only the part at captionAt keeps m's text.
func (b *Bot) Album(m Message, captionAt int, files ...File) []Message {
	b.change(func() {
		b.albums++
		m.Album = fmt.Sprint("1357", b.albums)
	})
	parts := make([]Message, len(files))
	for i, file := range files {
		if parts[i] = m.With(file); i != captionAt {
			parts[i].Text = ""
		}
	}
	return parts
}

// Mention returns the text that mentions the bot.
func (b *Bot) Mention() string { return "@" + b.Username }

// Update is one event for a bot.
type Update struct {
	ID        int64
	MessageID int64
	Body      Object

	chat  int64
	press string
}

// Compose makes a message's update without queueing it, for Post.
func (b *Bot) Compose(m Message) Update {
	var u Update
	b.change(func() { u = b.compose(m) })
	return u
}

func (b *Bot) newUpdate(fields Object) Update {
	u := Update{ID: b.nextUpdate, Body: Object{"update_id": b.nextUpdate}}
	b.nextUpdate++
	maps.Copy(u.Body, fields)
	return u
}

func (b *Bot) compose(m Message) Update {
	c := b.meet(m.Chat, m.Thread)
	from := account(m.From, m.FromBot)
	id := c.add(from)
	body := c.envelope(id, from)
	if m.File != nil {
		b.attach(body, *m.File)
	}
	setText(body, m.Text)
	if m.Album != "" {
		body["media_group_id"] = m.Album
	}
	if m.Quote != "" {
		body["quote"] = Object{"text": m.Quote, "position": 0, "is_manual": true}
	}
	if m.Thread > generalTopic {
		body["message_thread_id"], body["is_topic_message"] = m.Thread, true
		// The bot is made the topic's opener, so that a client which takes this for a reply shows it.
		opening := c.envelope(m.Thread, b.user())
		opening["forum_topic_created"] = Object{"name": "Topic", "icon_color": 0}
		body["reply_to_message"] = opening
	}
	if m.ReplyTo != 0 {
		body["reply_to_message"] = c.asItStands(m.ReplyTo)
		if m.Thread == 0 && m.Chat < 0 && len(c.topics) == 0 {
			body["message_thread_id"] = m.ReplyTo // a plain reply thread, which is no topic
		}
	}
	maps.Copy(body, m.Fields)
	maps.DeleteFunc(body, func(_ string, value any) bool { return value == nil })
	u := b.newUpdate(Object{"message": body})
	u.MessageID, u.chat, c.written[id] = id, c.id, body
	return u
}

func account(id int64, isBot bool) Object {
	return Object{"id": id, "is_bot": isBot, "first_name": fmt.Sprintf("User%d", id)}
}

// setText sets the caption of a message with a file.
func setText(body Object, text string) {
	textField, entitiesField := "text", "entities"
	for _, kind := range []string{"animation", "audio", "document", "photo", "video", "voice"} {
		if body[kind] != nil {
			textField, entitiesField = "caption", "caption_entities"
		}
	}
	delete(body, textField)
	delete(body, entitiesField)
	if text != "" {
		body[textField] = text
	}
	if entities := findEntities(text); entities != nil {
		body[entitiesField] = entities
	}
}

// ComposeEdit gives a person's message another text, and returns the update for Post or QueueUpdates.
func (b *Bot) ComposeEdit(of Update, text string) Update {
	var u Update
	b.change(func() {
		c := b.chats[of.chat]
		body := maps.Clone(c.written[of.MessageID])
		setText(body, text)
		body["edit_date"], c.written[of.MessageID] = time.Now().Unix(), body
		u = b.newUpdate(Object{"edited_message": body})
		u.MessageID, u.chat = of.MessageID, of.chat
	})
	return u
}

// Edit queues a ComposeEdit.
func (b *Bot) Edit(of Update, text string) Update {
	u := b.ComposeEdit(of, text)
	b.QueueUpdates(u)
	return u
}

// asItStands returns a message as it appears inside an update about it.
func (c *chat) asItStands(id int64) Object {
	if written := maps.Clone(c.written[id]); written != nil {
		delete(written, "reply_to_message")
		return written
	}
	body := c.envelope(id, c.authors[id])
	if i := c.find(id); i >= 0 {
		sent := c.standing[i]
		body["text"] = sent.Text
		if sent.Thread != 0 {
			body["message_thread_id"], body["is_topic_message"] = sent.Thread, true
		}
		if sent.Buttons != nil {
			body["reply_markup"] = Object{"inline_keyboard": [][]Button{sent.Buttons}}
		}
	}
	return body
}

func (c *chat) envelope(id int64, from Object) Object {
	about := Object{"id": c.id, "type": "private"}
	if c.id < 0 {
		about = Object{"id": c.id, "type": "supergroup", "title": "Group", "is_forum": len(c.topics) > 0}
	}
	return Object{"message_id": id, "date": time.Now().Unix(), "chat": about, "from": from}
}

var mentionOrCommand = regexp.MustCompile(`(?:^|[^\pL\pN_/])(@\w{3,32}|/\w{1,64}(?:@\w{3,32})?)\b`)

func findEntities(text string) []Object {
	var entities []Object
	for _, match := range mentionOrCommand.FindAllStringSubmatchIndex(text, -1) {
		start, end, kind := match[2], match[3], "mention"
		if text[start] == '/' {
			if kind = "bot_command"; end < len(text) && text[end] == '/' {
				continue
			}
		}
		entities = append(entities, Object{"type": kind, "offset": units(text[:start]), "length": units(text[start:end])})
	}
	return entities
}

// units returns the length of text in UTF-16 units.
func units(text string) int { return len(utf16.Encode([]rune(text))) }
