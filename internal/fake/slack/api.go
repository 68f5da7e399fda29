package slack

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"bulkhead/internal/fake"
)

// Sent is a message as it now stands.
type Sent struct {
	Channel, Thread, TS string
	Text                string // in mrkdwn, as it was sent
	Plain               bool   // it came with mrkdwn=false
	Ephemeral           bool   // it came through a response_url
	Buttons             []Button
	Files               []File
	Edits               int

	user string
}

// DirectChat is the id of a user's chat with a bot.
func DirectChat(user string) string { return "D" + user }

// Messages returns what the bot has in a channel and its threads, oldest first, with edits and deletions applied.
// An empty channel means all.
func (a *App) Messages(channel string) []Sent {
	a.s.mu.Lock()
	defer a.s.mu.Unlock()
	return a.own(channel)
}

// Await waits until the bot's Messages in a channel satisfy done, which must not call the app.
func (a *App) Await(channel string, done func([]Sent) bool) (now []Sent) {
	a.s.t.Helper()
	if !a.s.wait(fake.Patience, func() bool { now = a.own(channel); return done(now) }) {
		a.s.t.Fatalf("the messages in %q never became as wanted: %+v", channel, now)
	}
	return now
}

// AwaitText waits for a message of the bot's in a channel that holds the text.
func (a *App) AwaitText(channel, text string) Sent {
	a.s.t.Helper()
	holds := func(m Sent) bool { return strings.Contains(m.Text, text) }
	all := a.Await(channel, func(all []Sent) bool { return slices.ContainsFunc(all, holds) })
	return all[slices.IndexFunc(all, holds)]
}

// Leave takes the bot out of a channel.
func (a *App) Leave(channel string) { a.s.change(func() { a.left[channel] = true }) }

func (a *App) own(channel string) (all []Sent) {
	for _, m := range a.messages {
		if m.user == a.User && (channel == "" || m.Channel == channel) {
			all = append(all, *m)
		}
	}
	return all
}

func (a *App) message(channel, ts string) *Sent {
	for _, m := range a.messages {
		if m.Channel == channel && m.TS == ts {
			return m
		}
	}
	return nil
}

// misuse refuses a call that no correct client makes.
func (a *App) misuse(code, format string, args ...any) *Fault {
	a.s.t.Errorf("Slack refuses with %s: %s", code, fmt.Sprintf(format, args...))
	return Refusal(code)
}

func (a *App) run(call Call) (Object, *Fault) {
	if !a.tokens[call.Token] {
		return nil, Refusal("token_revoked")
	}
	if (call.Token == a.AppToken) != (call.Method == "apps.connections.open") {
		return nil, Refusal("not_allowed_token_type")
	}
	if err := a.s.spec.checkCall(call); err != nil {
		return nil, a.misuse("invalid_arguments", "%v", err)
	}
	switch p := call.Params; call.Method {
	case "auth.test":
		return Object{"url": a.s.origin, "team": "Test", "team_id": Team, "user": "bot-" + a.ID, "user_id": a.User, "bot_id": a.Bot}, nil
	case "apps.connections.open":
		ticket := a.s.newID("ticket-")
		a.tickets[ticket] = true
		return Object{"url": "ws" + strings.TrimPrefix(a.s.origin, "http") + "/link/" + a.ID + "/" + ticket}, nil
	case "chat.postMessage":
		return a.post(p)
	case "chat.update", "chat.delete":
		return a.alter(call)
	case "conversations.open":
		return Object{"channel": Object{"id": DirectChat(p.Get("users"))}}, nil
	case "conversations.replies":
		return a.replies(p)
	case "users.info":
		return Object{"user": Object{"id": p.Get("user"), "profile": Object{"display_name": NameOf(p.Get("user"))}}}, nil
	case "files.info", "files.getUploadURLExternal", "files.completeUploadExternal":
		return a.runFiles(call)
	}
	return nil, a.misuse("unknown_method", "%s", call.Method)
}

// place makes a message of the bot's, if it can be there.
func (a *App) place(channel, thread string) (*Sent, *Fault) {
	switch {
	case channel == "" || !strings.Contains("CDG", channel[:1]):
		return nil, Refusal("channel_not_found")
	case a.left[channel]:
		return nil, Refusal("not_in_channel")
	}
	if parent := a.message(channel, thread); thread != "" && (parent == nil || parent.Thread != "") {
		return nil, a.misuse("invalid_thread_ts", "%s is not the first message of a thread in %s", thread, channel)
	}
	return &Sent{Channel: channel, Thread: thread, TS: a.s.newTS(), user: a.User}, nil
}

func (a *App) post(p url.Values) (Object, *Fault) {
	channel := p.Get("channel")
	if strings.HasPrefix(channel, "U") {
		channel = DirectChat(channel)
	}
	m, refusal := a.place(channel, p.Get("thread_ts"))
	if refusal == nil {
		refusal = a.fill(m, p)
	}
	if refusal != nil {
		return nil, refusal
	}
	a.publish(m)
	return Object{"channel": m.Channel, "ts": m.TS, "message": a.describe(m)}, nil
}

// publish also sends the bot its own message, as Slack does.
func (a *App) publish(m *Sent) {
	a.messages = append(a.messages, m)
	a.queue = append(a.queue, a.wrap(a.messageEvent(m)))
}

func (a *App) alter(call Call) (Object, *Fault) {
	channel := call.Params.Get("channel")
	m := a.message(channel, call.Params.Get("ts"))
	switch {
	case strings.HasPrefix(channel, "U"):
		return nil, a.misuse("channel_not_found", "%s needs a conversation's id, not %s", call.Method, channel)
	case m == nil:
		return nil, Refusal("message_not_found")
	case m.user != a.User:
		return nil, a.misuse("cant_update_message", "%s is not the bot's", m.TS)
	}
	event := Object{"type": "message", "hidden": true, "channel": channel, "ts": a.s.newTS(), "previous_message": a.describe(m)}
	if call.Method == "chat.delete" {
		a.messages = slices.DeleteFunc(a.messages, func(other *Sent) bool { return other == m })
		event["subtype"], event["deleted_ts"] = "message_deleted", m.TS
	} else {
		if refusal := a.fill(m, call.Params); refusal != nil {
			return nil, refusal
		}
		m.Edits++
		event["subtype"], event["message"] = "message_changed", a.describe(m)
	}
	a.queue = append(a.queue, a.wrap(event))
	return Object{"channel": channel, "ts": m.TS}, nil
}

// replies always begins with the thread's first message.
func (a *App) replies(p url.Values) (Object, *Fault) {
	parent := a.message(p.Get("channel"), p.Get("ts"))
	if parent == nil {
		return nil, Refusal("thread_not_found")
	}
	all, users := []Object{a.describe(parent)}, []string{}
	for _, m := range a.messages {
		if m.Channel != parent.Channel || m.Thread != parent.TS {
			continue
		}
		if !slices.Contains(users, m.user) {
			users = append(users, m.user)
		}
		if m.TS >= p.Get("oldest") && (!p.Has("latest") || m.TS <= p.Get("latest")) {
			all = append(all, a.describe(m))
		}
	}
	if len(users) > 0 {
		all[0]["thread_ts"], all[0]["reply_users"] = parent.TS, users
	}
	return Object{"messages": all, "has_more": false}, nil
}
