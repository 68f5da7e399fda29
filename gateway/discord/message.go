package discord

import (
	"cmp"
	"slices"
	"strings"

	"bulkhead/internal/channel"
)

type user struct {
	ID         string `json:"id"`
	Username   string `json:"username"`
	GlobalName string `json:"global_name"`
	Bot        bool   `json:"bot"`
	Member     member `json:"member"` // in a list of mentions
}

type member struct {
	Nick string `json:"nick"`
	User *user  `json:"user"` // in an interaction
}

func (u user) name() string { return cmp.Or(u.Member.Nick, u.GlobalName, u.Username) }

type message struct {
	ID          string       `json:"id"`
	Type        int          `json:"type"`
	Channel     string       `json:"channel_id"`
	ChannelType *int         `json:"channel_type"`
	Guild       string       `json:"guild_id"`
	Author      user         `json:"author"`
	Member      member       `json:"member"`
	Webhook     string       `json:"webhook_id"`
	Content     string       `json:"content"`
	Flags       int          `json:"flags"`
	Mentions    []user       `json:"mentions"`
	Channels    []place      `json:"mention_channels"`
	Attachments []attachment `json:"attachments"`
	Stickers    []struct{}   `json:"sticker_items"`
	Poll        *struct{}    `json:"poll"`
	Answers     *message     `json:"referenced_message"`
	Forwarded   []struct {
		Message message `json:"message"`
	} `json:"message_snapshots"`
}

// identity is how a bot knows itself in a message.
type identity struct {
	User string `json:"user"`
	// Roles are those that servers made for the bot. They have its name, so people pick them to mention it.
	Roles []string `json:"roles,omitempty"`
}

func (me identity) hasRole(id string) bool { return slices.Contains(me.Roles, id) }

func (m message) allAttachments() []attachment {
	all := slices.Clone(m.Attachments)
	for _, forwarded := range m.Forwarded {
		all = append(all, forwarded.Message.Attachments...)
	}
	return all
}

// inbound translates what a person or another bot wrote. Its address is right only outside threads.
func (m message) inbound(me identity, places *cache[place]) (channel.Inbound, bool) {
	const plain, reply = 0, 19
	if m.Type != plain && m.Type != reply || m.ID == "" || m.Channel == "" || m.Author.ID == "" || m.Author.ID == me.User {
		return channel.Inbound{}, false
	}
	text, mentioned := m.readable(me, places)
	in := channel.Inbound{
		ID: m.ID, From: channel.Address{Chat: m.Channel, ReplyTo: m.ID}, Guild: m.Guild, InGroup: m.Guild != "",
		User: m.Author.ID, UserName: cmp.Or(m.Member.Nick, m.Author.name()), FromBot: m.Author.Bot || m.Webhook != "",
		Text: text, Command: commandIn(text), Files: m.files(),
	}
	if len(m.Forwarded) > 0 {
		in.Quote = channel.Quote{Author: "a forwarded message", Text: m.Forwarded[0].Message.Content}
		in.Text = cmp.Or(in.Text, "(forwarded)")
	} else if m.Answers != nil {
		in.Quote.Author = m.Answers.Author.name()
		in.Quote.Text, _ = m.Answers.readable(me, places)
		if m.Answers.Author.ID == me.User {
			in.RepliesTo = m.Answers.ID
		}
	}
	// A typed command names no bot, so in a server it needs a mention like any other text.
	in.Addressed = !in.InGroup || mentioned || in.RepliesTo != "" || slices.ContainsFunc(m.Mentions, func(u user) bool { return u.ID == me.User })
	switch {
	case len(m.Stickers) > 0:
		in.Unsupported = "sticker"
	case m.Poll != nil:
		in.Unsupported = "poll"
	}
	return in, true
}

// readable returns the content with names for its mentions and without those of the bot, and whether there was one of these.
func (m message) readable(me identity, places *cache[place]) (text string, mentioned bool) {
	const longestTag = len("<@!18446744073709551615>")
	var out strings.Builder
	for rest := m.Content; ; {
		before, after, found := strings.Cut(rest, "<")
		out.WriteString(before)
		if !found {
			return strings.TrimSpace(out.String()), mentioned
		}
		tag, _, closed := strings.Cut(after[:min(len(after), longestTag)], ">")
		role, isRole := strings.CutPrefix(tag, "@&")
		switch name := m.nameOf(tag, places); {
		case closed && (tag == "@"+me.User || tag == "@!"+me.User || isRole && me.hasRole(role)):
			mentioned, rest = true, after[len(tag)+1:]
			if strings.HasSuffix(before, " ") {
				rest = strings.TrimPrefix(rest, " ")
			}
		case closed && name != "":
			out.WriteString(tag[:1] + name)
			rest = after[len(tag)+1:]
		default:
			out.WriteByte('<')
			rest = after
		}
	}
}

// nameOf returns the name behind a tag such as @123 or #456, if it is known.
func (m message) nameOf(tag string, places *cache[place]) string {
	if id, isChannel := strings.CutPrefix(tag, "#"); isChannel {
		if i := slices.IndexFunc(m.Channels, func(p place) bool { return p.ID == id }); i >= 0 {
			return m.Channels[i].Name
		}
		known, _ := places.get(id)
		return known.nameIn(m.Guild)
	}
	for _, u := range m.Mentions {
		if tag == "@"+u.ID || tag == "@!"+u.ID {
			return u.name()
		}
	}
	return ""
}
