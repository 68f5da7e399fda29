package telegram

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"

	"bulkhead/internal/channel"
)

type update struct {
	ID      int64    `json:"update_id"`
	Message *message `json:"message"`
	Edited  *message `json:"edited_message"`
	Press   *press   `json:"callback_query"`
}

type message struct {
	ID   int64 `json:"message_id"`
	From *user `json:"from"`
	Chat struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	} `json:"chat"`
	SenderChat present `json:"sender_chat"`
	Thread     int64   `json:"message_thread_id"`
	InTopic    bool    `json:"is_topic_message"`
	ReplyTo    *struct {
		ID           int64   `json:"message_id"`
		From         user    `json:"from"`
		Text         string  `json:"text"`
		Caption      string  `json:"caption"`
		TopicCreated present `json:"forum_topic_created"`
	} `json:"reply_to_message"`
	Quote struct {
		Text string `json:"text"`
	} `json:"quote"`
	Album           string   `json:"media_group_id"`
	MovedTo         int64    `json:"migrate_to_chat_id"`
	MovedFrom       int64    `json:"migrate_from_chat_id"`
	Keyboard        keyboard `json:"reply_markup"`
	Text            string   `json:"text"`
	Entities        []entity `json:"entities"`
	Caption         string   `json:"caption"`
	CaptionEntities []entity `json:"caption_entities"`
	content
}

type user struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Username  string `json:"username"`
}

func (u user) name() string { return cmp.Or(strings.TrimSpace(u.FirstName+" "+u.LastName), u.Username) }

// entity marks a stretch of text, in UTF-16 units.
type entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	User   user   `json:"user"`
}

// content is what a message can have instead of text.
type content struct {
	Animation *remoteFile  `json:"animation"`
	Audio     *remoteFile  `json:"audio"`
	Document  *remoteFile  `json:"document"`
	Photo     []remoteFile `json:"photo"`
	Video     *remoteFile  `json:"video"`
	VideoNote *remoteFile  `json:"video_note"`
	Voice     *remoteFile  `json:"voice"`

	Checklist present `json:"checklist"`
	Contact   present `json:"contact"`
	Dice      present `json:"dice"`
	Game      present `json:"game"`
	LivePhoto present `json:"live_photo"`
	Location  present `json:"location"`
	PaidMedia present `json:"paid_media"`
	Poll      present `json:"poll"`
	Rich      present `json:"rich_message"`
	Sticker   present `json:"sticker"`
	Story     present `json:"story"`
}

// present records that a field was there, without keeping its value.
type present bool

func (p *present) UnmarshalJSON(value []byte) error {
	*p = string(value) != "null"
	return nil
}

// kind names what came that is not a file.
func (m content) kind() string {
	for _, k := range []struct {
		is   present
		name string
	}{
		{m.Checklist, "checklist"}, {m.Contact, "contact"}, {m.Dice, "dice"}, {m.Game, "game"}, {m.LivePhoto, "live photo"},
		{m.Location, "location"}, {m.PaidMedia, "paid media"}, {m.Poll, "poll"}, {m.Rich, "rich message"},
		{m.Sticker, "sticker"}, {m.Story, "story"},
	} {
		if k.is {
			return k.name
		}
	}
	return ""
}

// parseUpdate keeps only the id of an update that it cannot read, so that the next ones are not held up.
func (b *bot) parseUpdate(ctx context.Context, raw []byte) update {
	var u update
	if err := json.Unmarshal(raw, &u); err != nil {
		b.link.Log.WarnContext(ctx, "skipped a Telegram update that cannot be read", "update", u.ID, "error", err)
		u = update{ID: u.ID}
	}
	return u
}

// move reads either of the two service messages that tell of a group's new id.
func (u update) move() (from, to string, moved bool) {
	switch m := u.Message; {
	case m == nil || m.Chat.ID >= 0:
	case m.MovedTo < 0:
		return decimal(m.Chat.ID), decimal(m.MovedTo), true
	case m.MovedFrom < 0:
		return decimal(m.MovedFrom), decimal(m.Chat.ID), true
	}
	return "", "", false
}

// inbound translates a message, an edit or a press, and returns false for any other update.
func (u update) inbound(me identity) (channel.Inbound, bool) {
	if u.Press != nil {
		return u.Press.inbound()
	}
	m := cmp.Or(u.Message, u.Edited)
	// With a sender chat, From is a placeholder that many people share.
	if m == nil || m.Chat.ID == 0 || m.From == nil || m.From.ID == 0 || decimal(m.From.ID) == me.id || bool(m.SenderChat) {
		return channel.Inbound{}, false
	}
	in := m.inboundFrom(*m.From)
	in.ID, in.Message = decimal(u.ID)+":"+decimal(m.ID), decimal(m.ID)
	in.Edited, in.Album, in.Quote = u.Message == nil, m.Album, m.quote()
	text, entities := m.Text, m.Entities
	if file, attached := m.attachment(); attached {
		text, entities, in.Files = m.Caption, m.CaptionEntities, []channel.Attachment{file}
	} else if text == "" {
		text, entities, in.Unsupported = m.Caption, m.CaptionEntities, m.kind()
		if in.Unsupported == "" && text == "" {
			return channel.Inbound{}, false // a service message
		}
		in.Unsupported = cmp.Or(in.Unsupported, "attachment")
	}
	text, mentioned := me.withoutMentions(text, entities)
	if c, ok := leadingCommand(text, entities); ok {
		if c.bot != "" && me.name != "" && !strings.EqualFold(c.bot, me.name) {
			return channel.Inbound{}, false
		}
		text, in.Command = "/"+c.name+c.rest, strings.ToLower(c.name)
	}
	in.Text, in.Addressed = text, mentioned || in.Command != "" || m.answers(me)
	if m.answers(me) {
		in.RepliesTo = decimal(m.ReplyTo.ID)
	}
	return in, true
}

// inboundFrom places what someone did at the message.
func (m *message) inboundFrom(who user) channel.Inbound {
	in := channel.Inbound{
		From: channel.Address{Chat: decimal(m.Chat.ID)}, InGroup: m.inGroup(),
		User: decimal(who.ID), UserName: who.name(), FromBot: who.IsBot,
	}
	if m.InTopic && m.Thread != 0 {
		in.From.Thread = decimal(m.Thread)
	}
	if in.InGroup {
		in.From.ReplyTo = decimal(m.ID)
	}
	return in
}

func (m *message) inGroup() bool { return m.Chat.ID < 0 || strings.HasSuffix(m.Chat.Type, "group") }

// isReply is false for a message in a topic that replies to nothing, although it names the opening message.
func (m *message) isReply() bool {
	r := m.ReplyTo
	return r != nil && !bool(r.TopicCreated) && (!m.InTopic || r.ID != m.Thread)
}

func (m *message) answers(me identity) bool {
	return m.isReply() && decimal(m.ReplyTo.From.ID) == me.id
}

// quote prefers the part that the sender picked, which is all there is of a message in another chat.
func (m *message) quote() channel.Quote {
	if !m.isReply() {
		return channel.Quote{Text: m.Quote.Text}
	}
	if text := cmp.Or(m.Quote.Text, m.ReplyTo.Text, m.ReplyTo.Caption); text != "" {
		return channel.Quote{Author: m.ReplyTo.From.name(), Text: text}
	}
	return channel.Quote{}
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }
