package discord

import (
	"cmp"
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// Guild is the server that a channel is in, unless a Message names another.
const Guild = "7000"

const dmPrefix = "9900"

// DM returns the id of a user's direct channel with a bot.
func DM(user string) string { return dmPrefix + user }

// File is what a person attaches or a bot uploads.
type File struct {
	Name  string
	Data  []byte
	Voice bool
}

// Message is something that a person writes.
type Message struct {
	Guild   string // empty in a direct chat
	Channel string
	Thread  string // in that channel
	From    string
	FromBot bool
	Text    string // Bot.Mention in it mentions the bot
	ReplyTo string // the id of a message there, the bot's or another's
	File    *File
	Fields  Object // laid over the event's JSON
}

// Direct is a message in a person's own chat with the bot.
func Direct(user, text string) Message { return Message{Channel: DM(user), From: user, Text: text} }

// InChannel is a message in a channel of Guild.
func InChannel(channel, user, text string) Message {
	return Message{Guild: Guild, Channel: channel, From: user, Text: text}
}

// InThread is a message in a thread. No event announces the thread, so the bot has to ask for its parent.
func InThread(channel, thread, user, text string) Message {
	return Message{Guild: Guild, Channel: channel, Thread: thread, From: user, Text: text}
}

// With returns the message with a file.
func (m Message) With(file File) Message {
	m.File = &file
	return m
}

func (m Message) channel() string { return cmp.Or(m.Thread, m.Channel) }

// Event is something that the gateway has told a bot.
type Event struct {
	ID   string // of the message or interaction
	Name string
	Body Object
}

// Mention returns the text that mentions the bot.
func (b *Bot) Mention() string { return "<@" + b.ID + ">" }

// RoleMention returns the text that mentions the role that Guild made for the bot.
func (b *Bot) RoleMention() string { return "<@&" + b.Application + ">" }

// Write has a person write. Discord keeps nothing for a bot without a session, so it first waits for one;
// the socket need not be open.
func (b *Bot) Write(m Message) (e Event) {
	b.t.Helper()
	b.withSession(func() {
		b.addPlaces(m)
		id := b.newID()
		b.written[id] = m
		e = Event{ID: id, Name: "MESSAGE_CREATE", Body: b.compose(id, m)}
		b.dispatch(e.Name, e.Body)
	})
	return e
}

// Deliver dispatches any events, or old ones again, each with a new sequence number.
func (b *Bot) Deliver(events ...Event) {
	b.t.Helper()
	b.withSession(func() {
		for _, e := range events {
			b.dispatch(e.Name, e.Body)
		}
	})
}

// AddChannel lets the bot write to a channel of Guild, and threads of it, from which no message has come.
func (b *Bot) AddChannel(id string, threads ...string) {
	b.update(func() {
		for _, thread := range append(threads, "") {
			b.addPlaces(InThread(id, thread, "", ""))
		}
	})
}

func (b *Bot) addPlaces(m Message) {
	if m.Guild == "" {
		b.channels[m.Channel] = Object{"id": m.Channel, "type": 1}
		return
	}
	const category = "7001"
	b.channels[m.Channel] = Object{"id": m.Channel, "type": 0, "guild_id": m.Guild, "parent_id": category, "name": "channel" + m.Channel}
	if m.Thread != "" {
		b.channels[m.Thread] = Object{"id": m.Thread, "type": 11, "guild_id": m.Guild, "parent_id": m.Channel, "name": "thread" + m.Thread}
	}
}

func (b *Bot) user() Object { return Object{"id": b.ID, "username": b.Username, "bot": true} }

func person(id string) Object { return Object{"id": id, "username": "user" + id, "global_name": nil} }

var userMention = regexp.MustCompile(`<@!?(\d+)>`)

func (b *Bot) compose(id string, m Message) Object {
	author, mentions := person(m.From), []Object{}
	if m.FromBot {
		author["bot"] = true
	}
	for _, match := range userMention.FindAllStringSubmatch(m.Text, -1) {
		mentions = append(mentions, person(match[1]))
	}
	body := Object{"id": id, "type": 0, "channel_id": m.channel(), "author": author, "content": m.Text, "mentions": mentions, "attachments": []Object{}}
	if m.Guild != "" {
		body["guild_id"], body["member"] = m.Guild, Object{"nick": nil}
	}
	if m.ReplyTo != "" {
		body["type"], body["referenced_message"] = 19, b.lookUp(m.channel(), m.ReplyTo)
		body["message_reference"] = Object{"message_id": m.ReplyTo, "channel_id": m.channel()}
	}
	if m.File != nil {
		body["attachments"] = []Object{b.attach(id, *m.File)}
		if m.File.Voice {
			body["flags"] = 1 << 13
		}
	}
	maps.Copy(body, m.Fields)
	return body
}

func (s *Server) attach(id string, file File) Object {
	s.files[id] = file.Data
	attachment := Object{"id": id, "filename": file.Name, "size": len(file.Data), "url": s.origin + "/attachments/" + id + "?hm=" + strconv.Itoa(s.signed)}
	if file.Voice {
		attachment["content_type"] = "audio/ogg"
	} else if kind := mime.TypeByExtension(path.Ext(file.Name)); kind != "" {
		attachment["content_type"] = kind
	}
	return attachment
}

// ExpireFiles ends every file URL given out so far.
func (s *Server) ExpireFiles() { s.update(func() { s.signed++ }) }

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		s.t.Error("fake Discord: a token was sent to the file server")
	}
	s.mu.Lock()
	data, found := s.files[r.PathValue("id")]
	found = found && r.FormValue("hm") == strconv.Itoa(s.signed)
	s.mu.Unlock()
	if !found {
		http.Error(w, "This content is no longer available.", http.StatusNotFound)
		return
	}
	_, _ = w.Write(data) //nolint:gosec // a test's own file
}

func (b *Bot) getChannel(c Call) (any, *Fault) {
	if found := b.channels[c.Channel]; found != nil {
		return found, nil
	}
	return nil, Refusal(http.StatusNotFound, 10003, "Unknown Channel")
}

func (b *Bot) typing(c Call) (any, *Fault) {
	_, fault := b.getChannel(c)
	return nil, fault
}

func (b *Bot) openDM(c Call) (any, *Fault) {
	var body struct {
		Recipient string `json:"recipient_id"`
	}
	if json.Unmarshal(c.Body, &body) != nil || !isID(body.Recipient) || strings.HasPrefix(body.Recipient, dmPrefix) {
		return nil, Refusal(http.StatusBadRequest, 50033, "Invalid Recipient(s)")
	}
	b.addPlaces(Direct(body.Recipient, ""))
	return b.channels[DM(body.Recipient)], nil
}
