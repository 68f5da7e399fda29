package telegram

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"bulkhead/internal/channel"
)

const (
	typingLasts  = 5 * time.Second
	generalTopic = 1 // Telegram refuses this id; the topic is reached by naming none
)

// destination is where a call goes.
type destination struct {
	Chat   any   `json:"chat_id"` // a number, or the @name of a public chat
	Thread int64 `json:"message_thread_id,omitempty"`
}

func destinationOf(to channel.Address) destination {
	d := destination{Chat: to.Chat}
	if id, err := strconv.ParseInt(to.Chat, 10, 64); err == nil {
		d.Chat = id
	}
	if id, err := strconv.ParseInt(to.Thread, 10, 64); err == nil && id > generalTopic {
		d.Thread = id
	}
	return d
}

type replyParameters struct {
	Message      int64 `json:"message_id"`
	EvenIfAbsent bool  `json:"allow_sending_without_reply"`
}

type outgoing struct {
	destination
	Text      string          `json:"text"`
	ParseMode string          `json:"parse_mode,omitempty"`
	Reply     replyParameters `json:"reply_parameters,omitzero"`
}

func (b *bot) Pace(ctx context.Context, chat string) error { return b.pacer.wait(ctx, chat) }

// Send calls again only after a refusal that it can mend, each kind once, so it posts at most one message.
func (b *bot) Send(ctx context.Context, to channel.Address, part channel.Part) (string, error) {
	out := outgoing{destination: destinationOf(to), Text: part.Formatted, ParseMode: "HTML"}
	if id, err := strconv.ParseInt(to.ReplyTo, 10, 64); err == nil {
		out.Reply = replyParameters{Message: id, EvenIfAbsent: true}
	}
	for chat := to.Chat; ; {
		if wait := b.pacer.held(chat); wait > 0 {
			return "", &channel.SendError{Verdict: channel.Retry, Wait: wait,
				Reason: fmt.Sprintf("Telegram's rate limit holds this chat for another %s", wait.Round(time.Second))}
		}
		var sent struct {
			ID int64 `json:"message_id"`
		}
		err := b.call(ctx, "sendMessage", callTimeout, &out, &sent)
		if err == nil {
			return decimal(sent.ID), nil
		}
		failure := failureOf(err)
		switch {
		case failure.migrateTo != 0 && chat == to.Chat && decimal(failure.migrateTo) != chat:
			// Message ids do not carry over to the supergroup.
			chat, out.destination, out.Reply = decimal(failure.migrateTo), destination{Chat: failure.migrateTo}, replyParameters{}
		case out.ParseMode != "" && failure.says(http.StatusBadRequest, "can't parse", "too long", "too_long"):
			out.Text, out.ParseMode = part.Plain, ""
		case out.Thread != 0 && failure.says(http.StatusBadRequest, "thread not found", "topic_deleted"):
			out.Thread, out.Reply = 0, replyParameters{}
		default:
			b.pacer.hold(failure.wait, chat, to.Chat)
			return "", &channel.SendError{Verdict: failure.verdict(), Wait: failure.wait, Reason: failure.text}
		}
		b.link.Log.WarnContext(ctx, "sending a refused Telegram message another way", "chat", to.Chat, "refusal", failure.text)
	}
}

func (e *callError) verdict() channel.Verdict {
	switch {
	case e.badToken:
		return channel.BadToken
	case e.unknown:
		return channel.Unknown
	case !e.fromAPI, e.status == http.StatusTooManyRequests, e.status >= http.StatusInternalServerError:
		return channel.Retry
	default:
		return channel.Refused
	}
}

func (b *bot) Type(ctx context.Context, to channel.Address) time.Duration {
	if b.pacer.held(to.Chat) > 0 {
		return typingLasts
	}
	err := b.call(ctx, "sendChatAction", typingLasts, struct {
		destination
		Action string `json:"action"`
	}{destinationOf(to), "typing"}, nil)
	if err != nil {
		b.pacer.hold(failureOf(err).wait, to.Chat)
	}
	return typingLasts
}
