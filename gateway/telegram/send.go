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

// placement is where a message goes.
type placement struct {
	destination
	Reply replyParameters `json:"reply_parameters,omitzero"`
}

// payload is what a message holds.
type payload interface {
	request(at placement) (request, error)
	// mend changes it into a form that may get past a refusal, at most once.
	mend(refusal *callError) bool
}

type textPayload struct {
	channel.Part
	plain bool
}

type wording struct {
	Text      string `json:"text"`
	ParseMode string `json:"parse_mode,omitempty"`
}

func (t *textPayload) wording() wording {
	if t.plain {
		return wording{Text: t.Plain}
	}
	return wording{t.Formatted, "HTML"}
}

func (t *textPayload) request(at placement) (request, error) {
	return jsonRequest("sendMessage", callTimeout, struct {
		placement
		wording
		Keyboard keyboard `json:"reply_markup,omitzero"`
	}{at, t.wording(), keyboardOf(t.Buttons)})
}

func (t *textPayload) mend(refusal *callError) bool {
	mended := !t.plain && refusal.says(http.StatusBadRequest, "can't parse", "too long", "too_long")
	t.plain = t.plain || mended
	return mended
}

func (b *bot) Pace(ctx context.Context, chat string) error { return b.pacer.wait(ctx, chat) }

func (b *bot) TryPace(chat string) bool { return b.pacer.try(chat) }

func (b *bot) Send(ctx context.Context, to channel.Address, part channel.Part) (string, error) {
	return b.send(ctx, to, &textPayload{Part: part})
}

// send calls again only after a refusal that it can mend, each kind once, so it posts at most one message.
func (b *bot) send(ctx context.Context, to channel.Address, what payload) (string, error) {
	out := placement{destination: destinationOf(to)}
	if id, err := strconv.ParseInt(to.ReplyTo, 10, 64); err == nil {
		out.Reply = replyParameters{Message: id, EvenIfAbsent: true}
	}
	for chat := to.Chat; ; {
		if err := b.checkHold(chat); err != nil {
			return "", err
		}
		var sent struct {
			ID int64 `json:"message_id"`
		}
		r, err := what.request(out)
		if err == nil {
			err = b.do(ctx, r, &sent)
		}
		if err == nil {
			if chat != to.Chat {
				return decimal(sent.ID) + movedMark + chat, nil
			}
			return decimal(sent.ID), nil
		}
		failure := failureOf(err)
		switch {
		case failure.migrateTo != 0 && chat == to.Chat && decimal(failure.migrateTo) != chat:
			b.noteMove(ctx, chat, decimal(failure.migrateTo))
			// Message ids do not carry over to the supergroup.
			chat, out.destination, out.Reply = decimal(failure.migrateTo), destination{Chat: failure.migrateTo}, replyParameters{}
		case out.Thread != 0 && failure.says(http.StatusBadRequest, "thread not found", "topic_deleted"):
			out.Thread, out.Reply = 0, replyParameters{}
		case !what.mend(failure):
			b.pacer.hold(failure.wait, chat, to.Chat)
			return "", failure.sendError()
		}
		b.link.Log.WarnContext(ctx, "sending a refused Telegram message another way", "chat", to.Chat, "refusal", failure.text)
	}
}

// checkHold fails while a 429 holds the chat.
func (b *bot) checkHold(chat string) error {
	if wait := b.pacer.held(chat); wait > 0 {
		return &channel.SendError{Verdict: channel.Retry, Wait: wait,
			Reason: fmt.Sprintf("Telegram's rate limit holds this chat for another %s", wait.Round(time.Second))}
	}
	return nil
}

// noteMove tells the gateway what a refused send has shown. If that fails, the next send shows it again.
func (b *bot) noteMove(ctx context.Context, from, to string) {
	if inbox := b.inbox.Load(); inbox != nil {
		if err := (*inbox).Moved(ctx, from, to); err != nil {
			b.link.Log.WarnContext(ctx, "cannot store that a Telegram group has moved", "from", from, "to", to, "error", err)
		}
	}
}

func (e *callError) sendError() *channel.SendError {
	return &channel.SendError{Verdict: e.verdict(), Wait: e.wait, Reason: e.text}
}

func (e *callError) verdict() channel.Verdict {
	switch {
	case e.badToken:
		return channel.BadToken
	case e.unknown:
		return channel.Unknown
	case e.status == http.StatusRequestEntityTooLarge: // also a proxy's, whose limit will not pass
		return channel.Refused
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
