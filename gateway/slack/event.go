package slack

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"bulkhead/internal/channel"
)

// callback is what the Events API delivers.
type callback struct {
	Type, Challenge string
	Team            string `json:"team_id"`
	App             string `json:"api_app_id"`
	Event           message
	Authorizations  []struct {
		User  string `json:"user_id"`
		IsBot bool   `json:"is_bot"`
	}
}

// message is an event, or a message as the Web API lists it.
type message struct {
	Type, Subtype, Channel, User, Username, Text, TS string

	ChannelType string   `json:"channel_type"`
	Thread      string   `json:"thread_ts"`
	ParentUser  string   `json:"parent_user_id"`
	ReplyUsers  []string `json:"reply_users"`
	Bot         string   `json:"bot_id"`
	App         string   `json:"app_id"`
	Profile     profile  `json:"user_profile"`
	BotProfile  profile  `json:"bot_profile"`
	Files       []remoteFile
	Attachments []struct {
		Text, Fallback string
		Author         string `json:"author_name"`
		IsShare        bool   `json:"is_share"`
	}
}

type profile struct {
	Name    string
	Display string `json:"display_name"`
	Real    string `json:"real_name"`
}

func (p profile) name() string { return cmp.Or(p.Display, p.Real, p.Name) }

func (m message) author() string { return cmp.Or(m.User, m.Bot) }

func (m message) authorName() string {
	return cmp.Or(m.Profile.name(), m.BotProfile.name(), m.Username, m.author())
}

func (m message) isReply() bool { return m.Thread != "" && m.Thread != m.TS }

func (m message) inGroup() bool { return m.ChannelType != "im" && !isDirect(m.Channel) }

func (m message) fromBot() bool {
	return m.Bot != "" || m.Subtype == "bot_message" || m.User == "USLACKBOT"
}

// isInput is false for edits, deletions, joins and whatever else nobody wrote.
func (m message) isInput() bool {
	return (m.Type == "message" || m.Type == "app_mention") && m.Channel != "" && m.TS != "" && m.author() != "" &&
		slices.Contains([]string{"", "file_share", "thread_broadcast", "me_message", "bot_message"}, m.Subtype)
}

func (me identity) wrote(m message) bool {
	return m.User != "" && m.User == me.user || m.Bot != "" && (m.Bot == me.bot || m.App != "" && m.App == me.app)
}

// inbound gives the app_mention and the message event of one message the same id and address.
func (c callback) inbound(me identity) (channel.Inbound, bool) {
	m := c.Event
	if !m.isInput() || me.wrote(m) {
		return channel.Inbound{}, false
	}
	in := channel.Inbound{ID: m.TS, From: channel.Address{Chat: m.Channel}, Guild: c.Team,
		User: m.author(), UserName: m.authorName(), FromBot: m.fromBot(), InGroup: m.inGroup()}
	if m.isReply() {
		in.From.Thread = m.Thread
		if m.ParentUser != "" && m.ParentUser == me.user {
			in.RepliesTo = m.Thread
		}
	} else if in.InGroup {
		in.From.Thread = m.TS
	}
	text, mentioned := plainText(m.Text, me.user)
	in.Command, in.Text = commandIn(text)
	in.Addressed = mentioned || m.Type == "app_mention" || in.RepliesTo != "" || in.Command != "" && text[0] == '!'
	attach(&in, m.Files)
	for _, a := range m.Attachments {
		switch content, _ := plainText(cmp.Or(a.Text, a.Fallback), me.user); {
		case a.IsShare:
			in.Quote = channel.Quote{Author: a.Author, Text: content}
		case in.Text == "": // as integrations write
			in.Text = content
		}
	}
	return in, true
}

// slashCommand is a use of one of the manifest's commands.
type slashCommand struct {
	Command, Text string
	Team          string `json:"team_id"`
	Channel       string `json:"channel_id"`
	User          string `json:"user_id"`
	UserName      string `json:"user_name"`
	Trigger       string `json:"trigger_id"`
	ResponseURL   string `json:"response_url"`
}

func (s slashCommand) inbound(me identity) (channel.Inbound, bool) {
	in := channel.Inbound{ID: "command:" + cmp.Or(s.Trigger, rand.Text()), From: channel.Address{Chat: s.Channel, ReplyTo: s.ResponseURL}, Guild: s.Team,
		User: s.User, UserName: cmp.Or(s.UserName, s.User), InGroup: !isDirect(s.Channel), Addressed: true}
	in.Threadless = in.InGroup
	arguments, _ := plainText(s.Text, me.user)
	in.Command, in.Text = commandIn(slashText(s.Command, arguments))
	return in, strings.HasPrefix(s.Command, "/") && s.Channel != "" && s.User != ""
}

// interaction is the press of a button, or a kind that we ignore.
type interaction struct {
	Type          string
	Trigger       string `json:"trigger_id"`
	Team, Channel struct{ ID string }
	User          struct{ ID, Username string }
	Message       message
	Container     struct {
		Channel string `json:"channel_id"`
		Message string `json:"message_ts"`
		Thread  string `json:"thread_ts"`
	}
	Actions []struct {
		Value string
		TS    string `json:"action_ts"`
	}
}

func (i interaction) inbound() (channel.Inbound, bool) {
	if i.Type != "block_actions" || len(i.Actions) == 0 {
		return channel.Inbound{}, false
	}
	chat, action := cmp.Or(i.Channel.ID, i.Container.Channel), i.Actions[0]
	in := channel.Inbound{ID: "press:" + i.User.ID + ":" + cmp.Or(action.TS, i.Trigger, rand.Text()), From: channel.Address{Chat: chat}, Guild: i.Team.ID,
		User: i.User.ID, UserName: cmp.Or(i.User.Username, i.User.ID), InGroup: !isDirect(chat), Addressed: true,
		RepliesTo: cmp.Or(i.Message.TS, i.Container.Message)}
	if thread := cmp.Or(i.Message.Thread, i.Container.Thread); thread != in.RepliesTo {
		in.From.Thread = thread
	}
	in.Command, in.Text = commandIn(action.Value)
	return in, in.Command != "" && chat != "" && in.User != ""
}
