package telegram

import (
	"encoding/json"
	"maps"
	"time"
)

const generalTopic = 1

// Sent is a message that the bot posted.
type Sent struct {
	ID        int64
	Chat      int64
	Thread    int64
	ReplyTo   int64
	ParseMode string
	Raw       string // as the bot sent it
	Text      string // as a person sees it
	Entities  []Entity
	Buttons   []Button
	File      *File // of sendPhoto or sendDocument
	Token     string
	At        time.Time
}

type chat struct {
	id         int64
	topics     map[int64]bool   // false once deleted
	authors    map[int64]Object // by message id
	written    map[int64]Object // what people wrote, by message id
	standing   []Sent           // the bot's messages as they are now
	migratedTo int64
}

// add numbers a new message. Ids start above those that tests give to topics, which are message ids too.
func (c *chat) add(author Object) int64 {
	id := int64(10_001 + len(c.authors))
	c.authors[id] = author
	return id
}

func (b *Bot) meet(id int64, topics ...int64) *chat {
	c := b.chats[id]
	if c == nil {
		c = &chat{id: id, topics: map[int64]bool{}, authors: map[int64]Object{}, written: map[int64]Object{}}
		b.chats[id] = c
	}
	for _, topic := range topics {
		if topic > generalTopic {
			c.topics[topic] = true
		}
	}
	return c
}

// AddChat lets the bot write to a chat, and topics of it, from which no message has come.
func (b *Bot) AddChat(id int64, topics ...int64) { b.change(func() { b.meet(id, topics...) }) }

// DeleteTopic makes sends to the topic fail.
func (b *Bot) DeleteTopic(chat, topic int64) { b.change(func() { b.meet(chat).topics[topic] = false }) }

// Migrate turns a group into a supergroup with a new id, and tells the bot nothing.
func (b *Bot) Migrate(from, to int64) { b.change(func() { b.meet(from).migratedTo = b.meet(to).id }) }

// ComposeMigration is Migrate, and returns the service messages of the old chat and the new, for Post or QueueUpdates.
func (b *Bot) ComposeMigration(from, to, by int64) []Update {
	b.Migrate(from, to)
	return []Update{
		b.Compose(Message{Chat: from, From: by, Fields: Object{"migrate_to_chat_id": to}}),
		b.Compose(Message{Chat: to, From: by, Fields: Object{"migrate_from_chat_id": from}}),
	}
}

func (b *Bot) chatOf(call Call) (*chat, *Fault) {
	c := b.chats[number(call.Params["chat_id"])]
	switch {
	case call.Params["chat_id"] == "":
		return nil, badRequest("chat_id is empty")
	case c == nil:
		return nil, badRequest("chat not found")
	case c.migratedTo != 0:
		refusal := badRequest("group chat was upgraded to a supergroup chat")
		refusal.Parameters = Object{"migrate_to_chat_id": c.migratedTo}
		return nil, refusal
	}
	return c, nil
}

func (b *Bot) sendChatAction(call Call) *Fault {
	_, refusal := b.chatOf(call)
	if refusal == nil && call.Params["action"] == "" {
		return badRequest("wrong parameter action in request")
	}
	return refusal
}

func (b *Bot) sendMessage(call Call) (Object, *Fault) {
	c, refusal := b.chatOf(call)
	if refusal != nil {
		return nil, refusal
	}
	sent, refusal := readText(c, call)
	if refusal != nil {
		return nil, refusal
	}
	return b.post(c, call, sent, Object{"text": sent.Text})
}

func readText(c *chat, call Call) (sent Sent, refusal *Fault) {
	sent = Sent{Chat: c.id, ParseMode: call.Params["parse_mode"], Raw: call.Params["text"], Token: call.Token, At: call.At}
	var err error
	if sent.Text, sent.Entities, err = Parse(sent.Raw, sent.ParseMode); err != nil {
		return sent, badRequest(err.Error())
	}
	sent.Buttons, refusal = readButtons(call)
	return sent, refusal
}

// post places a message that has passed the checks of its kind.
func (b *Bot) post(c *chat, call Call, sent Sent, fields Object) (Object, *Fault) {
	// Outside forums and private chats the thread is ignored.
	if thread := number(call.Params["message_thread_id"]); thread != 0 && (c.id > 0 || len(c.topics) > 0) {
		if !c.topics[thread] {
			return nil, badRequest("message thread not found")
		}
		sent.Thread = thread
	}
	if raw, ok := call.Params["reply_parameters"]; ok {
		var reply struct {
			Message      int64 `json:"message_id"`
			EvenIfAbsent bool  `json:"allow_sending_without_reply"`
		}
		switch {
		case json.Unmarshal([]byte(raw), &reply) != nil:
			return nil, badRequest("can't parse reply parameters JSON object")
		case c.authors[reply.Message] != nil:
			sent.ReplyTo = reply.Message
		case !reply.EvenIfAbsent:
			return nil, badRequest("message to be replied not found")
		}
	}
	sent.ID = c.add(b.user())
	b.sent, c.standing = append(b.sent, sent), append(c.standing, sent)
	result := c.envelope(sent.ID, b.user())
	maps.Copy(result, fields)
	return result, nil
}
