package discord

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const (
	maxClockGap = 5 * time.Minute
	storeWithin = answerWithin - 500*time.Millisecond
	ephemeral   = 1 << 6
)

// The types of an interaction.
const (
	ping = iota + 1
	commandUsed
	buttonPressed
	autocomplete
)

// The types of its answer.
const (
	pong            = 1
	answerNow       = 4
	answerLater     = 5
	acknowledgeOnly = 6
	suggestions     = 8
)

type interaction struct {
	ID          string `json:"id"`
	Type        int    `json:"type"`
	Application string `json:"application_id"`
	Token       string `json:"token"`
	Guild       string `json:"guild_id"`
	ChannelID   string `json:"channel_id"`
	Channel     place  `json:"channel"`
	Member      member `json:"member"`
	User        *user  `json:"user"`
	Message     posted `json:"message"`
	Data        struct {
		Name     string `json:"name"`
		CustomID string `json:"custom_id"`
		Options  []struct {
			Value any `json:"value"`
		} `json:"options"`
	} `json:"data"`
}

type answer struct {
	Type int `json:"type"`
	Data any `json:"data,omitempty"`
}

// whisper is an answer that only the person who acted sees.
func whisper(text string) answer {
	return answer{Type: answerNow, Data: content{Text: text, Flags: ephemeral}}
}

// inbound translates a slash command or a press. Its address is right only outside threads.
func (i interaction) inbound() (channel.Inbound, bool) {
	const groupDM = 3
	who, chat := cmp.Or(i.Member.User, i.User), cmp.Or(i.ChannelID, i.Channel.ID)
	if who == nil || who.ID == "" || i.ID == "" || chat == "" {
		return channel.Inbound{}, false
	}
	in := channel.Inbound{
		ID: i.ID, From: channel.Address{Chat: chat}, Guild: i.Guild, InGroup: i.Guild != "" || i.Channel.Type == groupDM,
		User: who.ID, UserName: cmp.Or(i.Member.Nick, who.name()), Addressed: true,
	}
	switch i.Type {
	case commandUsed:
		in.Text = "/" + i.Data.Name
		for _, option := range i.Data.Options {
			if option.Value != nil {
				in.Text += " " + fmt.Sprint(option.Value)
			}
		}
	case buttonPressed:
		in.Text, in.RepliesTo, in.From.ReplyTo = i.Data.CustomID, i.Message.ID, i.Message.ID
	}
	in.Text = strings.TrimSpace(in.Text)
	in.Command = commandIn(in.Text)
	return in, in.Command != ""
}

// interact stores an interaction, and only then gives respond its answer.
func (b *bot) interact(ctx context.Context, i interaction, inbox channel.Inbox, respond func(answer)) error {
	in, usable := i.inbound()
	if !usable {
		switch i.Type {
		case ping:
			respond(answer{Type: pong})
		case autocomplete:
			respond(answer{Type: suggestions, Data: map[string][0]string{"choices": {}}})
		default:
			respond(whisper("I cannot do anything with that."))
		}
		return nil
	}
	received := time.Now()
	if i.Guild != "" {
		b.remember(i.Guild, i.Channel)
		if err := b.locate(ctx, &in); err != nil {
			return err
		}
	}
	admitted, err := inbox.Admits(ctx, in.User)
	if err != nil {
		return err
	}
	reply := answer{Type: acknowledgeOnly}
	switch {
	case !admitted: // the gateway is still offered it, and records the refusal
		reply = whisper("You are not allowed to use this bot. Its owner can let in your user id, " + in.User + ".")
	case i.Type == commandUsed:
		t := ticket{application: i.Application, token: i.Token, received: received}
		defer b.deferrals.begin(t)()
		reply, in.From.ReplyTo = answer{Type: answerLater}, t.String()
	}
	if err := inbox.Accept(ctx, []channel.Inbound{in}); err != nil {
		return err
	}
	respond(reply)
	return nil
}

// interactBySocket answers by REST. If that fails, the reply goes to the channel.
func (b *bot) interactBySocket(ctx context.Context, i interaction, inbox channel.Inbox) error {
	if i.Token == "" {
		return nil
	}
	return b.interact(ctx, i, inbox, func(reply answer) {
		ctx, cancel := context.WithTimeout(ctx, answerWithin)
		defer cancel()
		callback := request{method: http.MethodPost, route: "/interactions/*/*/callback", ids: []string{i.ID}, token: i.Token, body: reply}
		if err := b.call(ctx, callback, nil); err != nil {
			b.link.Log.WarnContext(ctx, "Discord did not take the answer to an interaction", "error", err)
		}
	})
}
