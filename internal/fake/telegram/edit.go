package telegram

import (
	"reflect"
	"slices"
)

// find returns the place of a message of the bot's that has not been deleted, or -1.
func (c *chat) find(id int64) int {
	return slices.IndexFunc(c.standing, func(s Sent) bool { return s.ID == id })
}

func (b *Bot) editMessageText(call Call) (Object, *Fault) {
	c, refusal := b.chatOf(call)
	if refusal != nil {
		return nil, refusal
	}
	id := number(call.Params["message_id"])
	i := c.find(id)
	switch {
	case c.written[id] != nil:
		return nil, badRequest("message can't be edited")
	case i < 0:
		return nil, badRequest("message to edit not found")
	case c.standing[i].File != nil:
		return nil, badRequest("there is no text in the message to edit")
	}
	was := c.standing[i]
	now, refusal := readText(c, call)
	if refusal != nil {
		return nil, refusal
	}
	if now.Text == was.Text && reflect.DeepEqual(now.Entities, was.Entities) && slices.Equal(now.Buttons, was.Buttons) {
		return nil, badRequest("message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message")
	}
	now.ID, now.Thread, now.ReplyTo = was.ID, was.Thread, was.ReplyTo
	c.standing[i], b.edits = now, append(b.edits, now)
	return c.asItStands(id), nil
}

func (b *Bot) deleteMessage(call Call) *Fault {
	c, refusal := b.chatOf(call)
	if refusal == nil && !c.remove(number(call.Params["message_id"])) {
		return badRequest("message to delete not found")
	}
	return refusal
}

func (c *chat) remove(id int64) bool {
	i := c.find(id)
	if i >= 0 {
		c.standing = slices.Delete(c.standing, i, i+1)
	}
	return i >= 0
}

func (b *Bot) sendMessageDraft(call Call) *Fault {
	c, refusal := b.chatOf(call)
	if refusal != nil {
		return refusal
	}
	draft := Sent{Chat: c.id, Token: call.Token, At: call.At}
	if call.Params["text"] != "" {
		draft, refusal = readText(c, call)
	}
	draft.ID, draft.Thread = number(call.Params["draft_id"]), number(call.Params["message_thread_id"])
	switch {
	case refusal != nil:
		return refusal
	case c.id < 0:
		return badRequest("TEXTDRAFT_PEER_INVALID")
	case draft.ID == 0:
		return badRequest("RANDOM_ID_INVALID")
	case draft.Thread != 0 && !c.topics[draft.Thread]:
		return badRequest("message thread not found")
	}
	b.drafts = append(b.drafts, draft)
	return nil
}

// Remove deletes a message of the bot's, as a person would.
func (b *Bot) Remove(sent Sent) { b.change(func() { b.meet(sent.Chat).remove(sent.ID) }) }

// Messages returns the bot's messages in a chat as they now stand: edited, and without the deleted ones.
func (b *Bot) Messages(chat int64) []Sent {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := b.chats[chat]; c != nil {
		return slices.Clone(c.standing)
	}
	return nil
}

// Edits returns what each of the bot's edits made of its message.
func (b *Bot) Edits() []Sent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.edits)
}

// Drafts returns each frame of a draft, with the draft's id as its ID.
func (b *Bot) Drafts() []Sent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.drafts)
}
