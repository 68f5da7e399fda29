package slack

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Message is what a user writes.
type Message struct {
	User    string // a member id such as U1; one that begins with UBOT is another app's bot
	Channel string // such as C1; empty for the user's direct chat
	Thread  string // the TS of the thread's first message
	Text    string // in mrkdwn, so with & < > escaped
	Mention bool   // it begins with a mention of the bot
	Files   []File
}

// Posted is a user's message, command or press.
type Posted struct {
	Channel, TS string
	// Events is what Slack sends for it. A mention in a channel gives an app_mention, which
	// shows no files, and then a message.
	Events []Event
}

// NameOf is a user's display name.
func NameOf(user string) string { return "Name of " + user }

// Write posts a message and queues its events.
func (a *App) Write(m Message) Posted { return a.deliver(a.Compose(m)) }

func (a *App) deliver(p Posted) Posted {
	a.Deliver(p.Events...)
	return p
}

// Compose posts a message, and leaves the delivery of its events to the caller.
func (a *App) Compose(m Message) (p Posted) {
	a.s.change(func() {
		sent := &Sent{Channel: cmp.Or(m.Channel, DirectChat(m.User)), Thread: m.Thread, TS: a.s.newTS(), Text: m.Text, user: m.User}
		if m.Mention {
			sent.Text = strings.TrimSpace("<@" + a.User + "> " + m.Text)
		}
		for _, f := range m.Files {
			f.id = a.s.newID("F")
			a.files[f.id], sent.Files = &f, append(sent.Files, f)
		}
		a.messages = append(a.messages, sent)
		p = Posted{Channel: sent.Channel, TS: sent.TS}
		if m.Channel != "" && m.Channel[0] != 'D' && strings.Contains(sent.Text, "<@"+a.User+">") {
			event := a.describe(sent)
			event["type"], event["channel"] = "app_mention", sent.Channel
			delete(event, "files")
			delete(event, "subtype")
			p.Events = append(p.Events, a.wrap(event))
		}
		p.Events = append(p.Events, a.wrap(a.messageEvent(sent)))
	})
	return p
}

func (a *App) describe(m *Sent) Object {
	described := Object{"type": "message", "user": m.user, "text": m.Text, "ts": m.TS, "team": Team}
	if m.user == a.User {
		described["bot_id"], described["app_id"] = a.Bot, a.ID
	} else if strings.HasPrefix(m.user, "UBOT") {
		described["bot_id"], described["app_id"] = "B"+m.user, "A"+m.user
	}
	if m.Thread != "" {
		described["thread_ts"] = m.Thread
		if parent := a.message(m.Channel, m.Thread); parent != nil {
			described["parent_user_id"] = parent.user
		}
	}
	var files []Object
	for _, f := range m.Files {
		if f.Withheld {
			files = append(files, Object{"id": f.id, "mode": "file_access", "file_access": "check_file_info"})
		} else {
			files = append(files, a.describeFile(f))
		}
		described["subtype"], described["files"] = "file_share", files
	}
	return described
}

func (a *App) messageEvent(m *Sent) Object {
	event := a.describe(m)
	event["channel"], event["channel_type"] = m.Channel, map[byte]string{'C': "channel", 'D': "im", 'G': "group"}[m.Channel[0]]
	return event
}

// Event wraps any event of the Events API.
func (a *App) Event(event Object) (wrapped Event) {
	a.s.change(func() { wrapped = a.wrap(event) })
	return wrapped
}

func (a *App) wrap(event Object) Event {
	event["event_ts"] = a.s.newTS()
	payload := Object{"type": "event_callback", "token": "unused", "team_id": Team, "api_app_id": a.ID, "event": event,
		"event_id": a.s.newID("Ev"), "event_time": 1700000000, "authorizations": []Object{{"team_id": Team, "user_id": a.User, "is_bot": true}}}
	if err := a.s.spec.checkEvent(payload); err != nil {
		a.s.t.Errorf("the fake's event does not fit the schema: %v", err)
	}
	return Event{Kind: "events_api", Payload: payload}
}

// Command has a user type a slash command, such as "/bulkhead status". An empty channel is their direct chat.
func (a *App) Command(user, channel, line string) Posted {
	name, text, _ := strings.Cut(line, " ")
	p := Posted{Channel: cmp.Or(channel, DirectChat(user))}
	a.s.change(func() {
		p.Events = []Event{{Kind: "slash_commands", Payload: Object{"command": name, "text": text, "team_id": Team, "api_app_id": a.ID,
			"channel_id": p.Channel, "user_id": user, "user_name": NameOf(user), "trigger_id": a.s.newID("trigger-"),
			"response_url": a.s.origin + "/respond/" + a.ID + "/" + p.Channel}}}
	})
	return a.deliver(p)
}

// Press has a user press the first button of a message whose label holds the text.
func (a *App) Press(user string, on Sent, label string) Posted {
	a.s.t.Helper()
	i := slices.IndexFunc(on.Buttons, func(b Button) bool { return strings.Contains(b.Label, label) })
	if i < 0 {
		a.s.t.Fatalf("the message has no button %q: %+v", label, on)
	}
	p := Posted{Channel: on.Channel}
	a.s.change(func() {
		p.Events = []Event{{Kind: "interactive", Payload: Object{"type": "block_actions", "api_app_id": a.ID, "trigger_id": a.s.newID("trigger-"),
			"team": Object{"id": Team}, "channel": Object{"id": on.Channel}, "user": Object{"id": user, "username": NameOf(user)},
			"container": Object{"type": "message", "channel_id": on.Channel, "message_ts": on.TS}, "message": a.describe(&on),
			"actions": []Object{{"type": "button", "block_id": "b1", "action_id": on.Buttons[i].actionID, "value": on.Buttons[i].Value, "action_ts": a.s.newTS()}}}}}
	})
	return a.deliver(p)
}

func (a *App) serveResponse(w http.ResponseWriter, r *http.Request) {
	var body struct{ Text string }
	_ = json.NewDecoder(r.Body).Decode(&body) // refused below, as blank
	a.s.change(func() {
		m := &Sent{Channel: r.PathValue("channel"), TS: a.s.newTS(), Ephemeral: true, user: a.User}
		if a.fill(m, url.Values{"text": {body.Text}}) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		a.messages = append(a.messages, m)
	})
}
