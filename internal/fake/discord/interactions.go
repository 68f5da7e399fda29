package discord

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Command is a registered slash command, or an option of one.
type Command struct {
	Name, Description string
	Type              int
	Required          bool
	Options           []Command
}

// Menu returns the registered slash commands.
func (b *Bot) Menu() []Command { return locked(b.Server, func() []Command { return b.menu }) }

var commandName = regexp.MustCompile(`^[-_\p{Ll}\p{Lo}\p{N}]{1,32}$`)

func validCommands(list []Command) bool {
	seen := map[string]bool{}
	for _, c := range list {
		if seen[c.Name] || !commandName.MatchString(c.Name) || !within(c.Description, 100) || !validCommands(c.Options) {
			return false
		}
		seen[c.Name] = true
	}
	return len(list) <= 100
}

func (b *Bot) setCommands(c Call) (any, *Fault) {
	var menu []Command
	if c.path("application_id") != b.Application {
		return nil, Refusal(http.StatusForbidden, 20012, "You are not authorized to perform this action on this application")
	}
	if json.Unmarshal(c.Body, &menu) != nil || !validCommands(menu) {
		return nil, invalid("there may be 100 commands, each with its own lower-case name of 1 to 32 and a description of 1 to 100")
	}
	b.menu = menu
	return json.RawMessage(c.Body), nil
}

// Interaction is a use of a slash command or the press of a button. Deliver its Event, or Post it.
type Interaction struct {
	Event
	Channel, Token string

	isPress  bool
	answer   Answer
	original string // the id of its message, once it has one
	expired  bool
}

// Answer is the first response to an interaction.
type Answer struct {
	Type      int // 4 is a message, 5 "is thinking", 6 a silent acknowledgement
	Text      string
	Ephemeral bool
}

// Slash delivers the message's text, "/name arguments", as a slash command.
func (b *Bot) Slash(m Message) *Interaction {
	b.t.Helper()
	i := b.ComposeSlash(m)
	b.Deliver(i.Event)
	return i
}

// ComposeSlash makes what Slash would deliver.
func (b *Bot) ComposeSlash(m Message) (i *Interaction) {
	name, arguments, _ := strings.Cut(strings.TrimPrefix(m.Text, "/"), " ")
	data := Object{"id": "1", "type": 1, "name": name}
	if arguments != "" {
		data["options"] = []Object{{"type": 3, "name": "text", "value": arguments}}
	}
	b.update(func() {
		b.addPlaces(m)
		i = b.interaction(2, m.channel(), m.From, data)
	})
	return i
}

// Press delivers a person's press of the button with that label.
func (b *Bot) Press(on Sent, user, label string) *Interaction {
	b.t.Helper()
	i := b.composePress(on, user, label)
	b.Deliver(i.Event)
	return i
}

// composePress makes what Press would deliver.
func (b *Bot) composePress(on Sent, user, label string) (i *Interaction) {
	b.t.Helper()
	at := slices.IndexFunc(on.Buttons, func(button Button) bool { return button.Label == label })
	if at < 0 {
		b.t.Fatalf("fake Discord: no button %q among %v", label, on.Buttons)
	}
	b.update(func() {
		i = b.interaction(3, on.Channel, user, Object{"component_type": 2, "custom_id": on.Buttons[at].CustomID})
		i.isPress, i.Body["message"] = true, b.show(&on)
	})
	return i
}

func (b *Bot) interaction(kind int, channel, user string, data Object) *Interaction {
	id := b.newID()
	i := &Interaction{Channel: channel, Token: "aW50ZXJhY3Rpb24" + id, Event: Event{ID: id, Name: "INTERACTION_CREATE"}}
	i.Body = Object{"id": id, "type": kind, "version": 1, "application_id": b.Application, "token": i.Token, "channel_id": channel, "channel": b.channels[channel], "data": data}
	if guild := b.channels[channel]["guild_id"]; guild != nil {
		i.Body["guild_id"], i.Body["member"] = guild, Object{"user": person(user)}
	} else {
		i.Body["user"] = person(user)
	}
	b.interactions[i.Token] = i
	return i
}

// AwaitAnswer returns the first response to an interaction.
func (b *Bot) AwaitAnswer(i *Interaction) (a Answer) {
	b.t.Helper()
	b.Await("the answer to an interaction", func() bool {
		a = locked(b.Server, func() Answer { return i.answer })
		return a.Type != 0
	})
	return a
}

// Thinking returns the slash commands for which Discord still shows that the bot is thinking.
func (b *Bot) Thinking() []string {
	return locked(b.Server, func() (names []string) {
		for _, i := range b.interactions {
			if i.answer.Type == 5 && i.original == "" {
				names = append(names, fmt.Sprint(i.Body["data"]))
			}
		}
		return names
	})
}

// Expire ends an interaction's token, as 3 s without an answer or 15 minutes with one do.
// It never happens by itself, so that a busy machine fails no test.
func (b *Bot) Expire(i *Interaction) { b.update(func() { i.expired = true }) }

// Sign returns the headers of a webhook call that was made at that time.
func (b *Bot) Sign(body []byte, at time.Time) http.Header {
	stamp := strconv.FormatInt(at.Unix(), 10)
	return http.Header{
		"Content-Type": {"application/json"}, "X-Signature-Timestamp": {stamp},
		"X-Signature-Ed25519": {hex.EncodeToString(ed25519.Sign(b.key, append([]byte(stamp), body...)))},
	}
}

// Post delivers an interaction to a webhook on loopback, takes its answer and returns the HTTP status.
func (b *Bot) Post(url string, i *Interaction) int {
	b.t.Helper()
	body, _ := json.Marshal(i.Body)
	status, answer := b.PostRaw(url, b.Sign(body, time.Now()), body)
	if status == http.StatusOK {
		if err := checkAgainstSpec(Callback, answer); err != nil {
			b.t.Errorf("fake Discord: the answer %s: %v", answer, err)
		}
		b.update(func() { b.respond(i, answer) })
	}
	return status
}

// PostRaw makes any call to a webhook on loopback.
func (b *Bot) PostRaw(url string, header http.Header, body []byte) (status int, answer []byte) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil || request.URL.Hostname() != "127.0.0.1" {
		b.t.Fatalf("fake Discord: %q is no address on loopback", url)
	}
	request.Header = header
	response, err := b.client.Do(request)
	if err != nil {
		b.t.Fatalf("fake Discord: call the webhook: %v", err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ = io.ReadAll(response.Body)
	if response.StatusCode == http.StatusOK && response.Header.Get("Content-Type") != "application/json" {
		b.t.Errorf("fake Discord: the webhook's answer is not marked as JSON")
	}
	return response.StatusCode, answer
}

func (b *Bot) callback(c Call) (any, *Fault) {
	i := b.interactions[c.path("webhook_token")]
	if i.expired || i.ID != c.path("interaction_id") {
		return nil, Refusal(http.StatusNotFound, 10062, "Unknown interaction")
	}
	return nil, b.respond(i, c.Body)
}

func (b *Bot) respond(i *Interaction, body []byte) *Fault {
	var response struct {
		Type int
		Data json.RawMessage
	}
	switch err := json.Unmarshal(body, &response); {
	case i.answer.Type != 0:
		return Refusal(http.StatusBadRequest, 40060, "Interaction has already been acknowledged.")
	case err != nil || response.Type != 4 && response.Type != 5 && (response.Type != 6 || !i.isPress):
		return invalid("this type of response does not fit the interaction")
	case response.Type != 4:
		i.answer.Type = response.Type
		return nil
	}
	m := &Sent{ID: b.newID(), Channel: i.Channel, ReplyTo: i.ID, At: time.Now()}
	d, fault := b.apply(m, response.Data, nil)
	if fault == nil {
		if i.answer = (Answer{Type: 4, Text: m.Text, Ephemeral: d.Flags&64 != 0}); !i.answer.Ephemeral {
			i.original = m.ID
			b.post(m)
		}
	}
	return fault
}

// original serves the message that answers an interaction. While it only says "is thinking", Messages leaves it out.
func (b *Bot) original(c Call) (any, *Fault) {
	i := b.interactions[c.path("webhook_token")]
	m := b.find(i.Channel, i.original)
	switch thinking := i.answer.Type == 5 && i.original == ""; {
	case i.answer.Type == 0 || c.path("webhook_id") != b.Application:
		return nil, Refusal(http.StatusNotFound, 10015, "Unknown Webhook")
	case i.expired:
		return nil, Refusal(http.StatusUnauthorized, 50027, "Invalid Webhook Token")
	case c.Route == DeleteOriginal:
		return remove(m)
	case c.Route == GetOriginal && thinking:
		return Object{"id": i.ID, "channel_id": i.Channel, "content": "", "flags": 1 << 7}, nil
	case c.Route == GetOriginal && m != nil:
		return b.show(m), nil
	case !thinking:
		return b.edit(m, c)
	}
	m = &Sent{ID: b.newID(), Channel: i.Channel, ReplyTo: i.ID, At: c.At}
	if _, fault := b.apply(m, c.Body, c.File); fault != nil {
		return nil, fault
	}
	i.original = m.ID
	return b.post(m), nil
}
