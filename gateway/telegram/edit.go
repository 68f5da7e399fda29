package telegram

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"bulkhead/internal/channel"
)

const unpacedFrameGap = 200 * time.Millisecond

// FrameInterval takes a frame to count against the same rates as a message.
func (b *bot) FrameInterval(chat string) time.Duration {
	switch {
	case !b.settings.Pace:
		return unpacedFrameGap
	case isGroup(chat):
		return groupWindow / groupQuota
	default:
		return chatGap
	}
}

// posted names a message that exists.
type posted struct {
	Chat    any   `json:"chat_id"`
	Message int64 `json:"message_id"`
}

// movedMark joins the id of a message to that of the chat which took it in place of the one that it was sent to.
const movedMark = "@"

func postedAt(in channel.Address, id string) posted {
	id, movedTo, _ := strings.Cut(id, movedMark)
	in.Chat = cmp.Or(movedTo, in.Chat)
	message, _ := strconv.ParseInt(id, 10, 64) // Telegram answers that 0 is not found
	return posted{destinationOf(in).Chat, message}
}

// Edit removes the message's buttons unless the part has some.
func (b *bot) Edit(ctx context.Context, in channel.Address, id string, part channel.Part) error {
	text := &textPayload{Part: part}
	return b.change(ctx, in.Chat, "editMessageText", text.mend, func() any {
		return struct {
			posted
			wording
			Keyboard keyboard `json:"reply_markup,omitzero"`
		}{postedAt(in, id), text.wording(), keyboardOf(part.Buttons)}
	}, "message is not modified")
}

func (b *bot) Delete(ctx context.Context, in channel.Address, id string) error {
	return b.change(ctx, in.Chat, "deleteMessage", nil, func() any { return postedAt(in, id) }, "message to delete not found")
}

func (b *bot) Drafts(in channel.Address) bool { return !isGroup(in.Chat) && !b.noDrafts.Load() }

func (b *bot) Draft(ctx context.Context, in channel.Address, id int64, part channel.Part) error {
	text := &textPayload{Part: part}
	err := b.change(ctx, in.Chat, "sendMessageDraft", func(refusal *callError) bool {
		if refusal.status == http.StatusNotFound {
			b.noDrafts.Store(true)
		}
		return text.mend(refusal)
	}, func() any {
		return struct {
			destination
			wording
			ID int64 `json:"draft_id"`
		}{destinationOf(in), text.wording(), id}
	})
	if err != nil && b.noDrafts.Load() {
		return &channel.SendError{Verdict: channel.Refused, Reason: "this Bot API server has no drafts"}
	}
	return err
}

// change makes a call that posts nothing, again if mend has changed its parameters.
// A refusal with one of the phrases of done means that there was nothing left to do.
func (b *bot) change(ctx context.Context, chat, method string, mend func(*callError) bool, params func() any, done ...string) error {
	for {
		if err := b.checkHold(chat); err != nil {
			return err
		}
		err := b.call(ctx, method, callTimeout, params(), nil)
		if err == nil {
			return nil
		}
		failure := failureOf(err)
		if failure.says(http.StatusBadRequest, done...) {
			return nil
		}
		if mend == nil || !mend(failure) {
			b.pacer.hold(failure.wait, chat)
			return failure.sendError()
		}
	}
}
